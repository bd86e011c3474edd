//! The ways out of a stage: its end, a failed check and a failed guard.

use cranelift_codegen::ir::{InstBuilder, types};
use ltlc_runtime::abi::Status;

use super::Translator;
use super::emit::{Address, Mask, Reg};
use crate::codegen::frame;
use crate::ir::{Site, Value};
use crate::loops::Lanes;

impl Translator<'_> {
    pub(super) fn leave(&mut self, status: i32) {
        let status = self.emit.ins().iconst(types::I32, i64::from(status.cast_unsigned()));
        self.emit.ins().return_(&[status]);
    }

    pub(super) fn guard(&mut self, holds: Value) {
        self.unless(holds, |this, _| this.leave(frame::GUARD_FAILED));
    }

    /// Reports the first lane that fails.
    pub(super) fn check(&mut self, holds: Value, site: Site, shown: &[Value]) {
        self.unless(holds, |this, failing| {
            let flags = this.emit.flags(failing);
            let first_failing = |this: &mut Self, lanes: [Reg; 4]| {
                (0..3).rfold(lanes[3], |later, i| this.emit.ins().select(flags[i], lanes[i], later))
            };
            let slot = |offset| Address { base: this.frame_address, offset };
            let slots = [frame::FAULT_LANE, frame::FAULT_SITE, frame::FAULT_VALUES].map(slot);
            let [item_slot, site_slot, values_slot] = slots;

            let has_items = this.plan.variant.lanes != Lanes::Loops;
            let items = [0, 1, 2, 3].map(|lane| this.emit.int(if has_items { lane } else { 0 }));
            let (item, site) = (first_failing(this, items), this.emit.int(site.0.into()));
            this.emit.put(item_slot, item);
            this.emit.put(site_slot, site);
            for (offset, &value) in (0..).step_by(size_of::<i64>()).zip(shown) {
                let lanes = this.emit.each(this.ints(value));
                let value = first_failing(this, lanes);
                this.emit.put(values_slot.plus(offset), value);
            }
            this.leave(Status::CHECK_FAILED.0);
        });
    }

    /// Writes an exit, out of line, for when the condition fails in a live lane.
    fn unless(&mut self, holds: Value, exit: impl FnOnce(&mut Self, Mask)) {
        let fails = self.emit.not(self.mask(holds));
        let failing = self.live_and(fails);
        let any = match self.live {
            Some(_) => self.emit.any(failing),
            None => self.emit.not_all(self.mask(holds)),
        };
        let after = self.emit.fork(any);
        let block = self.emit.builder.current_block().expect("a fork enters a block");
        self.emit.builder.set_cold_block(block);
        exit(self, failing);
        self.emit.enter(after);
    }
}
