//! The names by which the functions of the entry code call each other.

/// Each takes and returns 64-bit words, as does the Rust function of that name which writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Schedule,
    Query,
    Run,
    RunGroup,
    MeasureGroup,
    LayOut,
    Evaluate,
    Locate,
    Clear,
    Sweep,
}

impl Routine {
    /// In the order of their numbers.
    pub const ALL: [Routine; 10] = {
        use Routine::*;
        [Schedule, Query, Run, RunGroup, MeasureGroup, LayOut, Evaluate, Locate, Clear, Sweep]
    };
}
