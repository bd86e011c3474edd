//! Passes from Core to Core, one a file, and the orders in which they run.
//!
//! Each takes near-linear time, keeps infinities and NaN exact, and changes no result beyond
//! rounding.

mod check_slice;
mod cse;
mod dce;
mod fission;
mod flatten;
mod fold;
mod fuse;
mod hoist;
mod independence;
mod interchange;
mod lift_checks;
mod pack;
mod peel;
mod preload;
mod prove;
mod tabulate;
#[cfg(test)]
mod tests;
mod unroll;
mod values;

pub use fission::applies as has_gathers;
pub use prove::refuted;
pub use unroll::applies as can_unroll;

use crate::ir::{Function, verify};

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    run: fn(&mut Function),
}

const CSE: Pass = Pass { name: "cse", run: cse::run };
pub const DCE: Pass = Pass { name: "dce", run: dce::run };
const FISSION: Pass = Pass { name: "fission", run: fission::run };
const FLATTEN: Pass = Pass { name: "flatten", run: flatten::run };
const FOLD: Pass = Pass { name: "fold", run: fold::run };
const FUSE: Pass = Pass { name: "fuse", run: fuse::run };
const HOIST: Pass = Pass { name: "hoist", run: hoist::run };
pub const INDEPENDENCE: Pass = Pass { name: "independence", run: independence::run };
const INTERCHANGE: Pass = Pass { name: "interchange", run: interchange::run };
/// For a function as it was lowered.
const PROVE: Pass = Pass { name: "prove", run: prove::run };
const PEEL: Pass = Pass { name: "peel", run: peel::run };
const LIFT: Pass = Pass { name: "lift", run: lift_checks::run };
const PACK: Pass = Pass { name: "pack", run: pack::run };
const PRELOAD: Pass = Pass { name: "preload", run: preload::run };
const UNROLL: Pass = Pass { name: "unroll", run: unroll::run };
const TABULATE: Pass = Pass { name: "tabulate", run: tabulate::run };

/// For a function that is yet to be differentiated. Fusion brings maxima together for `flatten`,
/// and unrolling brings tables together for `fuse`.
const RESTRUCTURE: &[Pass] = &[
    FOLD, CSE, DCE, FLATTEN, FOLD, CSE, DCE, FUSE, FOLD, CSE, DCE, FLATTEN, FOLD, HOIST, CSE, DCE,
];

/// For a restructured function. It takes out of inner loops the work that they repeat.
const LIGHTEN: &[Pass] = &[INTERCHANGE, TABULATE, LIFT, PACK, DCE, PEEL, FOLD, HOIST, CSE, DCE];

/// All that a function goes through between its lowering and its schedule.
pub fn optimisations() -> impl Iterator<Item = &'static Pass> {
    [&PROVE].into_iter().chain(reoptimisations())
}

/// The same for a function whose checks are already proved, as a factored one's are.
pub fn reoptimisations() -> impl Iterator<Item = &'static Pass> {
    [RESTRUCTURE, LIGHTEN, &[INDEPENDENCE]].into_iter().flatten()
}

/// `optimisations` with unrolling, for lanes along items.
pub fn optimisations_with_unrolling() -> impl Iterator<Item = &'static Pass> {
    const UNROLLING: &[Pass] = &[UNROLL, FOLD, DCE, FLATTEN, FOLD, HOIST, CSE, DCE];
    [&[PROVE], RESTRUCTURE, UNROLLING, LIGHTEN].into_iter().flatten()
}

/// For an optimised function that is to have an item in each lane.
pub const FOLLOW_ITEMS: &[Pass] =
    &[Pass { name: "interchange", run: interchange::run_for_items }, HOIST];

/// For such a function, if it has gathers or was unrolled.
pub const SPLIT_LOADS: &[Pass] = &[FISSION, PRELOAD, FOLD, HOIST, CSE, DCE, INDEPENDENCE];

/// For an optimised function that is to take as little memory as it can.
pub const REMATERIALISE: &[Pass] =
    &[Pass { name: "fuse", run: fuse::rematerialise }, FOLD, HOIST, CSE, DCE];

/// For any function. Dead code goes first, since its uses would hold `fold` back.
pub const SIMPLIFY: &[Pass] = &[DCE, FOLD, HOIST, CSE, DCE];

impl Pass {
    /// Runs the pass, and in a debug build verifies what it leaves.
    pub fn apply(self, function: &mut Function) {
        (self.run)(function);
        debug_assert_eq!(verify(function), Ok(()), "after `{}`:\n{function}", self.name);
    }
}
