//! Fusion: elementwise work moves into the loop that consumes it, and neighbouring loops over one
//! range become one. `cse` and `dce` then remove the tables in between.
//!
//! It knows nothing of accumulators or the tape, so it must run before differentiation.

mod inline;
mod merge;

use crate::ir::Function;

pub fn run(function: &mut Function) {
    inline::run(function, false);
    merge::run(function);
}

/// Works out a table's cells at each of its loads, even where that repeats the work a few times.
pub fn rematerialise(function: &mut Function) {
    inline::run(function, true);
}
