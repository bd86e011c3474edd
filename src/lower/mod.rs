//! From a plan to the low-level IR, one stage at a time.
//!
//! A stage becomes `fn(frame) -> status`. It finds its buffers and sizes in the [`frame`], calls
//! nothing, and returns 0, `Status::CHECK_FAILED` or [`frame::GUARD_FAILED`].

mod affine;
mod arithmetic;
mod buffers;
mod coalesce;
mod commoning;
mod flatten;
pub mod frame;
mod prefetch;
#[cfg(test)]
mod tests;
pub mod threads;
mod transpose;
mod vectorise;
mod version;

pub use self::buffers::element;
use crate::low::{Function, Machine, Phase, remove_dead_code, verify};
use crate::schedule::Plan;
use crate::{Error, limits};

struct Pass {
    name: &'static str,
    run: fn(Function, Machine) -> Function,
    /// What may remain after it.
    phase: Phase,
}

/// They follow `vectorise`, in this order.
const PASSES: [Pass; 7] = [
    Pass { name: "version", run: |function, _| version::run(function), phase: Phase::Versioned },
    Pass { name: "coalesce", run: |function, _| coalesce::run(function), phase: Phase::Versioned },
    Pass {
        name: "commoning",
        run: |function, _| commoning::run(function),
        phase: Phase::Versioned,
    },
    Pass { name: "prefetch", run: |function, _| prefetch::run(function), phase: Phase::Versioned },
    Pass { name: "transpose", run: transpose::run, phase: Phase::Versioned },
    Pass { name: "address", run: |function, _| flatten::run(function), phase: Phase::Flat },
    Pass { name: "low", run: |function, _| remove_dead_code(function), phase: Phase::Flat },
];

/// The steps that `lower` shows its observer.
pub fn step_names() -> impl Iterator<Item = &'static str> {
    ["vectorise"].into_iter().chain(PASSES.iter().map(|pass| pass.name))
}

/// `observe` is shown the function after each step, with the step's name.
pub fn lower(
    name: String,
    plan: &Plan,
    stage: usize,
    observe: &mut dyn FnMut(&'static str, &Function),
) -> Result<Function, Error> {
    let mut finish = |step, phase, function: Function| {
        debug_assert_eq!(verify(&function, phase), Ok(()), "after `{step}`:\n{function}");
        observe(step, &function);
        function
    };
    let function = remove_dead_code(vectorise::run(name, plan, stage));
    let function = finish("vectorise", Phase::Vectorised, function);
    limits::check_instructions(function.instructions())?;
    let function = PASSES.iter().fold(function, |function, pass| {
        finish(pass.name, pass.phase, (pass.run)(function, plan.machine))
    });
    limits::check_instructions(function.instructions())?;
    Ok(function)
}
