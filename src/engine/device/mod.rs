//! A kernel on a GPU: one block of threads for each item, on arrays that are already there.
//!
//! It takes the ABI's `Args`, with these differences. The range starts at item 0. Buffers, tape and
//! scratch are on the device, except for `int` scalars, which can shape a table and so are on the
//! host, as sizes and lengths are. Results are in C order.
//!
//! The launcher checks the arguments. The rest of its work is done here, since it writes to buffers
//! and to the tape, and runs items one after another.

mod arguments;
mod checks;
mod frame;
mod launch;
mod layout;
mod staged;
#[cfg(test)]
mod tests;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use ltlc_runtime::abi::{Args, Entry, Memory, Status};
use ltlc_runtime::{Error, Signature};

use self::arguments::Arguments;
use self::checks::Checks;
use self::launch::Launch;
pub use self::staged::Staged;
use super::host::{Description, Host};
use crate::backend::cranelift::failed;
use crate::backend::cuda::{Allocation, Device, Program, Stream, source};
use crate::ir::{Float, Table, TableKind};
use crate::launcher::{Task, describe_kernel};
use crate::lower::frame::Frame;
use crate::lower::threads::lower;
use crate::once::Once;
use crate::schedule::threads::BlockPlan;
use crate::schedule::{Lanes, Order, PrecisionMode, StorageClass, Variant};
use crate::stack::with_deep_stack;

pub type MakeBlockPlan = dyn Fn(Variant) -> Result<BlockPlan, Error> + Send + Sync;

/// No failure is remembered, since the GPU may have more memory free later.
pub struct OnDevice {
    pub signature: Signature,
    float: Float,
    device: Arc<dyn Device>,
    host: &'static Host,
    kernel: Description,
    plan: Box<MakeBlockPlan>,
    /// For each order, the fast plan and the safe one, then the same two when lean. An item that fails a
    /// guard skips the wide one.
    variants: [[Once<Planned>; 4]; 3],
    write: Once<Box<dyn Program>>,
    sum: Once<Box<dyn Program>>,
}

struct Planned {
    block: BlockPlan,
    frame: Frame,
    /// For each stage.
    checks: Vec<Checks>,
    code: [Once<Box<dyn Program>>; 2],
    constants: Once<Vec<(Table, Allocation)>>,
}

/// Whether a call may wait for the device where no check makes it. One that does compiles and
/// launches the safe plan only if an item needs it.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Allowed,
    Avoided,
}

impl OnDevice {
    pub fn new(
        signature: Signature,
        float: Float,
        device: Arc<dyn Device>,
        plan: Box<MakeBlockPlan>,
    ) -> Result<OnDevice, Error> {
        let host = Host::get()?;
        let kernel = host.place(|module| describe_kernel(module, &signature, float, None))?;
        let variants = [const { [const { Once::new() }; 4] }; 3];
        let [write, sum] = [const { Once::new() }; 2];
        Ok(OnDevice { signature, float, device, host, kernel, plan, variants, write, sum })
    }

    /// # Safety
    /// The sizes, lengths and `int` scalars must be valid.
    pub unsafe fn query(
        &self,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the caller vouches for them.
        Ok(match unsafe { Arguments::check(self, args) } {
            Ok(arguments) => {
                *needs = Launch::new(self, Task::of(entry), &arguments)?.needs();
                Status::OK
            }
            Err(status) => status,
        })
    }

    /// Puts the entry point's work on the stream. It waits only where a check can fail.
    ///
    /// # Safety
    /// As for `Backend::run`, with what this module says of `Args`, until the stream has done it.
    pub unsafe fn run(
        &self,
        entry: Entry,
        args: &Args,
        stream: Stream,
        waiting: Waiting,
    ) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            match Arguments::check(self, args) {
                Ok(arguments) => {
                    Launch::new(self, Task::of(entry), &arguments)?.run(stream, waiting)
                }
                Err(status) => Ok(status),
            }
        }
    }

    /// The plan that a call tries first, and the safe one if that is guarded.
    fn plans(&self, order: Order, is_lean: bool) -> Result<Vec<&Planned>, Error> {
        let planned = |mode: PrecisionMode| {
            let slot = 2 * usize::from(is_lean) + usize::from(mode == PrecisionMode::Safe);
            self.variants[order as usize][slot].get_or_try_init(|| {
                let block = (self.plan)(Variant {
                    mode,
                    is_lean,
                    ..Variant::fast(order, Lanes::Loops, 1)
                })?;
                let stages = &block.plan.function.stages;
                let checks = with_deep_stack(|| stages.iter().map(|it| Checks::of(it)).collect());
                let frame = Frame::of(&block.plan);
                let code = [const { Once::new() }; 2];
                Ok::<_, Error>(Planned { block, frame, checks, code, constants: Once::new() })
            })
        };
        let fast = planned(PrecisionMode::Fast)?;
        let safe = fast.block.plan.is_guarded.then(|| planned(PrecisionMode::Safe)).transpose()?;
        Ok([fast].into_iter().chain(safe).collect())
    }

    fn code<'p>(&self, planned: &'p Planned, stage: usize) -> Result<&'p dyn Program, Error> {
        let compile = || {
            let function = lower(self.signature.name.clone(), &planned.block, stage)?;
            self.device.load(&source::stage(&function))
        };
        let code = planned.code[stage].get_or_try_init(|| {
            let compiled = panic::catch_unwind(AssertUnwindSafe(|| with_deep_stack(compile)));
            compiled.unwrap_or_else(|_| Err(failed("the code generator has a bug")))
        });
        Ok(&**code?)
    }

    /// They are uploaded once.
    fn constants<'p>(
        &self,
        planned: &'p Planned,
        stream: Stream,
    ) -> Result<&'p [(Table, Allocation)], Error> {
        if let Some(constants) = planned.constants.get() {
            return Ok(constants);
        }
        let plan = &planned.block.plan;
        let mut constants = Vec::new();
        for table in
            plan.function.all_tables().filter(|&it| plan.class(it) == StorageClass::Constant)
        {
            if let TableKind::Constant(cells) = &plan.function[table].kind {
                let bytes = Vec::from_iter(cells.iter().flat_map(|cell| cell.to_ne_bytes()));
                constants.push((table, Allocation::holding(&self.device, &bytes, stream)?));
            }
        }
        Ok(planned.constants.get_or_init(|| constants))
    }
}
