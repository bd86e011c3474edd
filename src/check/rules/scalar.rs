//! The numbers of rules. A whole number stays one as long as it can, since a window needs them.

use std::fmt;

use crate::ir::Binary;
use crate::logic::{self, Function, Number};
use crate::syntax::Operator;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scalar {
    Whole(i64),
    Real(Number),
}

impl Scalar {
    pub fn real(x: f64) -> Scalar {
        Scalar::Real(Number::new(x))
    }

    pub fn get(self) -> f64 {
        match self {
            Scalar::Whole(n) => n as f64,
            Scalar::Real(x) => x.get(),
        }
    }

    pub fn negated(self) -> Scalar {
        match self {
            Scalar::Whole(n) if let Some(negated) = n.checked_neg() => Scalar::Whole(negated),
            _ => Scalar::real(-self.get()),
        }
    }

    pub fn call(self, function: Function) -> Scalar {
        match (function, self) {
            (Function::Abs, Scalar::Whole(..0)) => self.negated(),
            (Function::Abs, Scalar::Whole(_)) => self,
            _ => Scalar::real(function.apply(self.get())),
        }
    }

    /// `None` where `//` or `%` has no result.
    pub fn apply(self, operator: Operator, other: Scalar) -> Option<Scalar> {
        let whole = match (self, other) {
            (Scalar::Whole(a), Scalar::Whole(b)) => on_whole_numbers(operator, a, b),
            _ => None,
        };
        let real = || Some(Scalar::real(on_reals(operator)?.apply(self.get(), other.get())));
        whole.map(Scalar::Whole).or_else(real)
    }
}

fn on_whole_numbers(operator: Operator, a: i64, b: i64) -> Option<i64> {
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mul => a.checked_mul(b),
        Operator::FloorDiv => Binary::FloorDiv.checked(a, b),
        Operator::Mod => Binary::Mod.checked(a, b),
        Operator::Pow => a.checked_pow(b.try_into().ok()?),
        _ => None,
    }
}

/// The operator, if reals have it.
pub fn on_reals(operator: Operator) -> Option<logic::Operator> {
    Some(match operator {
        Operator::Add => logic::Operator::Add,
        Operator::Sub => logic::Operator::Subtract,
        Operator::Mul => logic::Operator::Multiply,
        Operator::Div => logic::Operator::Divide,
        Operator::Pow => logic::Operator::Power,
        _ => return None,
    })
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Whole(n) => write!(f, "{n}"),
            Scalar::Real(x) => write!(f, "{:?}", x.get()),
        }
    }
}
