//! Core with every check written out goes in; Core with only those that can fail comes out.
//!
//! - A `Check` goes if it follows from the loops and branches around it and the checks before it.
//! - A table's `WriteOnce`s go if no cell can be assigned twice or after it was read, and its `Fill`
//!   goes with them if every cell that is read is assigned.
//! - A check in a loop that only sizes decide moves to a check slice before the loop.
//!
//! A call fails afterwards exactly when it did before, and with the same message.

mod claims;
mod hoist_checks;
mod refute;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

pub use self::refute::refuted;
use crate::analysis::{AffineForms, Solver, survey_checks};
use crate::ir::{Block, Function, retain};

pub fn run(function: &mut Function) {
    let forms = AffineForms::wary_of(function);
    let mut solver = Solver::new(&forms.symbols);
    function.rewrite_stages(|b, mut body| {
        let mut proved = FxHashSet::default();
        survey_checks(&body, &forms, |holds, _, visit| {
            let is_proved = solver.proves(holds, visit.facts());
            proved.extend(is_proved.then_some(visit.position));
            !is_proved
        });
        remove(&mut body, &proved);
        claims::discharge(&mut body, &forms);
        hoist_checks::write(b, body, &forms);
    });
}

/// Removes the checks at these positions in `ir::walk`.
fn remove(block: &mut Block, checks: &FxHashSet<usize>) {
    let mut positions = 0..;
    retain(block, &mut |_| positions.next().is_some_and(|position| !checks.contains(&position)));
}
