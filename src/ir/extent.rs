//! The length of a table's axis, known before a kernel starts.

use std::ops::{Add, Mul, Neg, Sub};

use indexmap::IndexMap;
use ltlc_runtime::abi::MAX_SIZE;

use super::{Binary, Table};

const FAR: i64 = 1 << 40;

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
    pub const LONG: i64 = 1 << 20;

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
            (Binary::Add | Binary::Sub, _, &Extent::Const(n))
                if let (rest, offset) = self.split_offset()
                    && let Some(sum) = op.checked(offset, n)
                    && (offset != 0 || op == Binary::Sub) =>
            {
                rest.clone() + sum
            }
            (Binary::Mul | Binary::FloorDiv, _, Extent::Const(1)) => self,
            (Binary::Add, Extent::Const(0), _) | (Binary::Mul, Extent::Const(1), _) => other,
            (Binary::Min | Binary::Max, a, b) if a == b => self,
            _ => Extent::Binary(op, Box::new(self), Box::new(other)),
        }
    }

    pub fn plus(self, offset: i64) -> Extent {
        self.apply(Binary::Add, Extent::Const(offset))
    }

    pub fn min(self, other: impl Into<Extent>) -> Extent {
        self.apply(Binary::Min, other.into())
    }

    pub fn max(self, other: impl Into<Extent>) -> Extent {
        self.apply(Binary::Max, other.into())
    }

    /// Rounded down.
    pub fn over(self, divisor: impl Into<Extent>) -> Extent {
        self.apply(Binary::FloorDiv, divisor.into())
    }

    /// The `Min` or `Max` of some extents. Of those that differ by a constant, it keeps one.
    pub fn extreme(op: Binary, extents: impl IntoIterator<Item = Extent>) -> Option<Extent> {
        let mut offsets = IndexMap::<Extent, i64>::new();
        for extent in extents {
            let (rest, offset) = extent.split_offset();
            let best = offsets.entry(rest.clone()).or_insert(offset);
            *best = op.wrapping(*best, offset);
        }
        offsets.into_iter().map(|(rest, offset)| rest + offset).reduce(|a, b| a.apply(op, b))
    }

    /// It as something plus a constant.
    fn split_offset(&self) -> (&Extent, i64) {
        match self {
            Extent::Const(n) => (&Extent::Const(0), *n),
            Extent::Binary(Binary::Add, rest, offset) if let Extent::Const(n) = **offset => {
                (rest, n)
            }
            _ => (self, 0),
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        if let Extent::Const(n) = *self { Some(n) } else { None }
    }

    /// Whether its small multiples cannot overflow.
    pub fn is_narrow(&self) -> bool {
        self.magnitude() < FAR as f64
    }

    /// The most that it, or any sum or product in it, can be in absolute value.
    pub fn magnitude(&self) -> f64 {
        let (range, steps) = self.range();
        range.into_iter().map(f64::abs).fold(steps, f64::max)
    }

    /// Its least and largest values, and the magnitude of its sums and products.
    fn range(&self) -> ([f64; 2], f64) {
        let (op, ([a, b], left), ([c, d], right)) = match self {
            Extent::Const(n) => return ([*n as f64; 2], 0.0),
            Extent::Size(_) => return ([0.0, MAX_SIZE as f64], 0.0),
            Extent::Scalar(_) => return ([i64::MIN as f64, i64::MAX as f64], 0.0),
            Extent::Binary(op, a, b) => (op, a.range(), b.range()),
        };
        let [x, y] = [b.max(-a), d.max(-c)];
        let range = match op {
            Binary::Min => return ([a.min(c), b.min(d)], left.max(right)),
            Binary::Max => return ([a.max(c), b.max(d)], left.max(right)),
            Binary::Add => [a + c, b + d],
            Binary::Sub => [a - d, b - c],
            Binary::Mul => [-x * y, x * y],
            Binary::FloorDiv if c >= 1.0 => [a.min(0.0) / c - 1.0, b.max(0.0) / c],
            _ => [-x.max(y), x.max(y)],
        };
        (range, range[1].max(-range[0]).max(left).max(right))
    }

    /// An upper bound on it that a kernel can work out in 64 bits, where it counts only up to 2³⁹.
    /// Any part with a scalar too large for that is at least 2³⁹.
    pub fn saturated(&self) -> Option<Extent> {
        const ROOMY: f64 = (1i64 << 54) as f64;
        if self.magnitude() < ROOMY {
            return Some(self.clone());
        }
        if let Extent::Binary(op @ (Binary::Min | Binary::Max), a, b) = self {
            return Some(a.saturated()?.apply(*op, b.saturated()?));
        }
        let clamped = Some(self.clamped()).filter(|it| it.magnitude() < ROOMY)?;
        if let (Extent::Scalar(_), offset) = self.split_offset()
            && offset.unsigned_abs() < FAR as u64 / 2
        {
            return Some(clamped);
        }
        let scalars = self.unknowns().into_iter().filter(|it| matches!(it, Extent::Scalar(_)));
        let sizes = scalars.flat_map(|scalar| [scalar.clamped(), -scalar.clamped()]);
        Some(clamped.max(Extent::extreme(Binary::Max, sizes)?.over(FAR) * (2 * FAR) - FAR))
    }

    /// With each scalar cut to ±[`FAR`].
    fn clamped(&self) -> Extent {
        match self {
            Extent::Scalar(_) => self.clone().min(FAR).max(-FAR),
            Extent::Binary(op, a, b) => a.clamped().apply(*op, b.clamped()),
            _ => self.clone(),
        }
    }

    /// Its sizes and scalars.
    pub fn unknowns(&self) -> Vec<&Extent> {
        match self {
            Extent::Const(_) => Vec::new(),
            Extent::Size(_) | Extent::Scalar(_) => vec![self],
            Extent::Binary(_, a, b) => [a.unknowns(), b.unknowns()].concat(),
        }
    }

    /// A typical value, where the unknowns of `long` are [`Extent::LONG`] and all others are small.
    /// It only guides choices that are sound either way.
    pub fn beside(&self, long: &[Extent]) -> i128 {
        let guess = |unknown: Extent| {
            let is_long = long.iter().any(|extent| extent.unknowns().contains(&&unknown));
            if is_long { Extent::LONG } else { 16 }
        };
        self.evaluate(&|size| guess(Extent::Size(size)), &|table| guess(Extent::Scalar(table)))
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

impl From<i64> for Extent {
    fn from(n: i64) -> Extent {
        Extent::Const(n)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Extent>> $operator<T> for Extent {
            type Output = Extent;
            fn $method(self, other: T) -> Extent {
                self.apply(Binary::$operator, other.into())
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul);

impl Neg for Extent {
    type Output = Extent;
    fn neg(self) -> Extent {
        Extent::Const(0) - self
    }
}
