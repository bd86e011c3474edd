//! Arithmetic with its atoms and numbers taken out, so that many comparisons can share one loop.
//!
//! `abs(x - 3) < 0.5` and `abs(y - goal) < 2` would differ in where an operand comes from, but
//! `abs(y - 1) > 2` has the same expression as the first: `abs(_ - _) - _`.

use super::arithmetic::{Function, Operator};

/// The operations in postfix order.
pub type Expression = Box<[Operation]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The step's next operand.
    Operand,
    Negate,
    Call(Function),
    Binary(Operator),
    /// A power with this exponent, which unlike a real one takes a negative base.
    WholePower(i64),
}
