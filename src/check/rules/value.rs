//! What a term stands for.

use super::scalar::Scalar;
use crate::logic::{Formula, Quantity};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// An atom is one too, and is taken as a signal where arithmetic needs one.
    Formula(Proposition),
    Number(Scalar),
    Signal(Signal),
    /// An index into the expander's sets.
    Set(usize),
}

/// A formula, with what the checks need to know of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Proposition {
    pub formula: Formula,
    /// How many rules it splits into as a bare formula.
    pub conjuncts: u32,
    /// A chain of `&` or `|` is one level.
    pub depth: u16,
    /// One of `W`, `S`, `U` and `R` that it holds.
    pub lookahead: Option<Lookahead>,
    /// Whether it holds `!p S p`.
    pub has_self_since: bool,
}

/// An operator that `compat dtl` has at frame 0 only. It is smaller than an `Infix`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lookahead(pub Formula);

/// Arithmetic on atoms.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signal {
    pub quantity: Quantity,
    pub depth: u16,
}
