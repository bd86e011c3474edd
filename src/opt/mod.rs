//! Passes from Core to Core, one a file, and the orders in which they run.
//!
//! Each takes near-linear time, keeps infinities and NaN exact, and changes no result beyond
//! rounding.

mod cse;
mod dce;
mod flatten;
mod fold;
mod fuse;
mod hoist;
mod interchange;
mod prove;
mod rehearsal;
mod split;
mod stage;
mod tabulate;
#[cfg(test)]
mod tests;
mod values;

pub use prove::refuted;

use crate::ir::{Function, verify};

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    run: fn(&mut Function),
}

pub const CSE: Pass = Pass { name: "cse", run: cse::run };
pub const DCE: Pass = Pass { name: "dce", run: dce::run };
pub const FLATTEN: Pass = Pass { name: "flatten", run: flatten::run };
pub const FOLD: Pass = Pass { name: "fold", run: fold::run };
pub const FUSE: Pass = Pass { name: "fuse", run: fuse::run };
pub const HOIST: Pass = Pass { name: "hoist", run: hoist::run };
pub const INTERCHANGE: Pass = Pass { name: "interchange", run: interchange::run };
/// For a function as it was lowered.
pub const PROVE: Pass = Pass { name: "prove", run: prove::run };
pub const SPLIT: Pass = Pass { name: "split", run: split::run };
pub const STAGE: Pass = Pass { name: "stage", run: stage::run };
pub const TABULATE: Pass = Pass { name: "tabulate", run: tabulate::run };

/// For a function that is yet to be differentiated. Fusion brings maxima together for `flatten`,
/// and unrolling brings tables together for `fuse`.
pub const RESTRUCTURE: &[Pass] = &[
    FOLD, CSE, DCE, FLATTEN, FOLD, CSE, DCE, FUSE, FOLD, CSE, DCE, FLATTEN, FOLD, HOIST, CSE, DCE,
];

/// For a restructured function. It takes out of inner loops the work that they repeat.
pub const LIGHTEN: &[Pass] = &[INTERCHANGE, TABULATE, STAGE, DCE, SPLIT, FOLD, HOIST, CSE, DCE];

/// For any function. Dead code goes first, since its uses would hold `fold` back.
pub const SIMPLIFY: &[Pass] = &[DCE, FOLD, HOIST, CSE, DCE];

impl Pass {
    /// Runs the pass, and in a debug build verifies what it leaves.
    pub fn apply(self, function: &mut Function) {
        (self.run)(function);
        debug_assert_eq!(verify(function), Ok(()), "after `{}`:\n{function}", self.name);
    }
}
