//! The functions that a library exports. Each chooses a plan for its arguments and calls a routine.

use std::mem::offset_of;

use ltlc_runtime::abi::Status;

use super::arguments::{Choice, code};
use super::routine::{Routine, Routines};
use super::task::Task;
use super::writer::{self, Int, Writer};
use crate::low::{Callee, Function, Symbol};

/// The descriptions among which the calls of one order choose.
#[derive(Clone, Copy)]
pub struct Dispatch {
    pub routines: Routines,
    /// A function that tells whether this CPU can run the stages, unless the caller has seen to that.
    pub cpu_test: Option<Symbol>,
    pub kernel: Symbol,
    /// For one item at a time, for items that are alike, for any items, and for little memory.
    pub plans: [Symbol; 4],
}

pub fn size_query(name: &str, dispatch: Dispatch) -> Function {
    writer::function(name, Some(dispatch.routines), |w, [args, memory]| {
        let [plan, varying] = dispatch.choose(w, args);
        w.call::<1>(Routine::Query, &[plan, args, varying, memory])
    })
}

pub fn entry_point(name: &str, dispatch: Dispatch, task: Task) -> Function {
    writer::function(name, Some(dispatch.routines), |w, [args]| {
        let [plan, varying] = dispatch.choose(w, args);
        let kernel = w.address(dispatch.kernel);
        w.call::<1>(
            Routine::Run,
            &[kernel, plan, args, varying, w.int(task.stage), w.int(task.derivatives)],
        )
    })
}

impl Dispatch {
    /// The plan that serves these arguments, and what varies among their items. It returns from the
    /// function if the arguments are bad.
    fn choose<'w>(self, w: &'w Writer, args: Int<'w>) -> [Int<'w>; 2] {
        if let Some(test) = self.cpu_test {
            let [can_run] = w.call_any(Callee::Direct(test), &[]);
            w.when(can_run.eq(0), || w.leave(&[w.int(code(Status::BAD_CPU))]));
        }
        let choice = w.stack(size_of::<Choice>());
        let [status] = w.call(Routine::Choose, &[w.address(self.kernel), args, choice]);
        w.when(status, || w.leave(&[status]));
        let items = choice.load(offset_of!(Choice, items));
        let varying = choice.load(offset_of!(Choice, varying));
        let [single, alike, any, lean] = self.plans.map(|plan| w.address(plan));
        let plan = items.select(varying.select(any, alike), single);
        let [exceeds] = w.call(Routine::Exceeds, &[plan, args, varying]);
        [exceeds.select(lean, plan), varying]
    }
}
