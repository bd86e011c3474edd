//! The length of a table's axis, known before a kernel starts.

use super::{Binary, Table};

/// An integer expression of sizes and `int` scalars. It is evaluated in 128 bits, and a negative
/// result counts as 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Const(i64),
    Size(usize),
    /// An `int` input that has no axes.
    Scalar(Table),
    /// `Add`, `Sub`, `Mul`, `FloorDiv`, `Mod`, `Min` or `Max`.
    Binary(Binary, Box<Extent>, Box<Extent>),
}

impl Extent {
    /// `None` if the number takes more than 64 bits.
    pub fn constant(n: i128) -> Option<Extent> {
        n.try_into().ok().map(Extent::Const)
    }

    /// `self op other`, folded where that is plain.
    pub fn apply(self, op: Binary, other: Extent) -> Extent {
        match (op, &self, &other) {
            (_, &Extent::Const(a), &Extent::Const(b)) if let Some(n) = op.checked(a, b) => {
                Extent::Const(n)
            }
            (Binary::Add | Binary::Sub, _, Extent::Const(0)) => self,
            (Binary::Mul | Binary::FloorDiv, _, Extent::Const(1)) => self,
            (Binary::Add, Extent::Const(0), _) | (Binary::Mul, Extent::Const(1), _) => other,
            (Binary::Min | Binary::Max, a, b) if a == b => self,
            _ => Extent::Binary(op, Box::new(self), Box::new(other)),
        }
    }

    pub fn plus(self, offset: i64) -> Extent {
        self.apply(Binary::Add, Extent::Const(offset))
    }

    /// Whether that is plain to see, whatever the sizes are.
    pub fn is_at_most(&self, most: i64) -> bool {
        match self {
            Extent::Const(n) => *n <= most,
            Extent::Binary(Binary::Min, a, b) => a.is_at_most(most) || b.is_at_most(most),
            _ => false,
        }
    }

    /// The value, given that of each size and scalar.
    pub fn evaluate(&self, size: &impl Fn(usize) -> i64, scalar: &impl Fn(Table) -> i64) -> i128 {
        let (op, a, b) = match self {
            Extent::Const(n) => return (*n).into(),
            Extent::Size(index) => return size(*index).into(),
            Extent::Scalar(table) => return scalar(*table).into(),
            Extent::Binary(op, a, b) => (op, a.evaluate(size, scalar), b.evaluate(size, scalar)),
        };
        let narrow = |n: i128| n.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        match op {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            _ => op.wrapping(narrow(a), narrow(b)).into(),
        }
    }
}
