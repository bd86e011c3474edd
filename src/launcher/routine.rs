//! The names by which the launcher's functions call each other.

use crate::low::Symbol;

/// Each takes and returns words, as does the Rust function of that name which writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Choose,
    Query,
    Exceeds,
    Run,
    RunRange,
    RunGroup,
    MeasureGroup,
    LayOut,
    Locate,
    Clear,
    Sweep,
}

impl Routine {
    /// In the order of their numbers.
    pub const ALL: [Routine; 11] = {
        use Routine::*;
        [
            Choose,
            Query,
            Exceeds,
            Run,
            RunRange,
            RunGroup,
            MeasureGroup,
            LayOut,
            Locate,
            Clear,
            Sweep,
        ]
    };
}

/// Where a module has the routines, one after another.
#[derive(Clone, Copy)]
pub struct Routines {
    pub(super) first: Symbol,
}

impl Routines {
    pub fn symbol(self, routine: Routine) -> Symbol {
        Symbol::from_u32(self.first.as_u32() + routine as u32)
    }
}
