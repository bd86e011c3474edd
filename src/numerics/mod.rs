//! Writes, in Core, the arithmetic that a processor lacks: exponentials and logarithms as
//! polynomials, and reals in the exp domain as two floats.

pub mod elementary;
pub mod maths;
mod pair;

pub use self::pair::{Pair, exact_parts};
use crate::ir::{Float, Value};

/// How the operations of a function are to be worked out, once its number formats are chosen.
#[derive(Clone, Copy, Debug)]
pub struct Arithmetic {
    /// The format of the exponentials and logarithms inside a smooth maximum.
    pub precision: Float,
    /// The least format in which a pair's exponent is split off. It is no narrower than `precision`.
    pub exponents: Float,
    /// Whether a guard keeps τ moderate, so that 1/τ can stand in for a division.
    pub moderate_temperature: bool,
    /// Whether a guard counts the terms of each bounded sum, so that `precision` can hold it.
    pub counted_sums: bool,
    /// Whether a soft maximum must keep what is too small to show beside its top's share of 1.
    pub keeps_small_gains: bool,
    /// What stands for any lower, finite exponent of a new pair, if guards make that harmless.
    pub least_exponent: Option<f64>,
}

/// What a value becomes in expansion.
#[derive(Clone, Copy)]
pub enum Number {
    Plain(Value),
    Pair(Pair),
}

impl Number {
    pub fn plain(self) -> Value {
        match self {
            Number::Plain(value) => value,
            Number::Pair(_) => unreachable!("the verifier allows no pair here"),
        }
    }

    pub fn pair(self) -> Pair {
        match self {
            Number::Pair(pair) => pair,
            Number::Plain(_) => unreachable!("the verifier allows only a pair here"),
        }
    }

    /// One of two numbers, where `choose` picks between two plain values.
    pub fn either(self, other: Number, mut choose: impl FnMut(Value, Value) -> Value) -> Number {
        let Number::Pair(x) = self else {
            return Number::Plain(choose(self.plain(), other.plain()));
        };
        let y = other.pair();
        let mantissa = choose(x.mantissa, y.mantissa);
        let exponent = choose(x.exponent, y.exponent);
        Number::Pair(Pair { mantissa, exponent, spread: x.spread.max(y.spread) })
    }
}
