//! The limits of the language.

pub const SOURCE_MIB: usize = 64;
pub const DEPTH: usize = 1_000;
pub const RULES: usize = 1_000_000;
pub const SUBFORMULAS: usize = 4_000_000;
pub const EDGES: usize = 10_000_000;
