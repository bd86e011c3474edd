//! The ways out of a stage: its end, a failed check and a failed guard. None unwinds.

use ltlc_runtime::abi::Status;

use super::Vectoriser;
use crate::ir::{self, Site};
use crate::low::{Access, If, Op, Place, Rewrite, Space, Stmt, Type, Value};
use crate::lower::frame;

impl Vectoriser<'_> {
    pub(super) fn leave(&mut self, status: i64) {
        let status = self.b.int(status);
        self.b.push(Stmt::Return(vec![status]));
    }

    pub(super) fn guard(&mut self, holds: ir::Value) {
        self.unless(holds, |this, _| this.leave(frame::GUARD_FAILED));
    }

    /// Reports the first lane that fails.
    pub(super) fn check(&mut self, holds: ir::Value, site: Site, shown: &[ir::Value]) {
        self.unless(holds, |this, failing| {
            let zero = this.b.int(0);
            let item = this.b.ramp(zero, (this.plan.variant.items > 1).into());
            this.report(frame::FAULT_LANE, item, failing);
            let site = this.b.int(site.0.into());
            this.report(frame::FAULT_SITE, site, failing);
            for (slot, &value) in (frame::FAULT_VALUES..).step_by(frame::SLOT as usize).zip(shown) {
                this.report(slot, this.get(value), failing);
            }
            this.leave(Status::CHECK_FAILED.0.into());
        });
    }

    fn report(&mut self, offset: i32, mut value: Value, failing: Value) {
        if self.b.ty(value).is_vector {
            let failing = self.b.splat(failing);
            value = self.b.op(Type::INT, Op::FirstWhere(failing, value));
        }
        let base = self.b.function.parameters[0];
        self.b
            .push(Stmt::Store(Access::new(Place::At { space: Space::Frame, base, offset }), value));
    }

    /// Writes an exit for when the condition fails in a live lane.
    fn unless(&mut self, holds: ir::Value, exit: impl FnOnce(&mut Self, Value)) {
        let fails = self.b.not(self.get(holds));
        let failing = self.live_and(fails);
        let condition = self.b.any(failing);
        let then = self.nested(|this| exit(this, failing));
        self.b.push(Stmt::If(If { condition, then, otherwise: Vec::new(), is_rare: true }));
    }
}
