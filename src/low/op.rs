//! Operations: each makes one value from others, and has no effect.

use smallvec::{SmallVec, smallvec};

use super::{Symbol, Value};

/// Unless one says otherwise, it works lane by lane, on operands that are all scalars or all
/// vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// These bits in every lane.
    Const(u64),
    /// What lies at this offset from the first parameter, where the function never writes.
    Slot(i32),
    Address(Symbol),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Compare(Comparison, Value, Value),
    /// Whether the operation on signed integers neither overflows nor divides by zero.
    Fits(Binary, Value, Value),
    /// `if condition then a else b`.
    Select(Value, Value, Value),
    /// a·b + c, rounded once or twice.
    MulAdd(Value, Value, Value),
    /// The nearest real of the result's type to an integer or another real.
    Convert(Value),
    /// A scalar `f64` as the integer with its bits, or the reverse.
    Bitcast(Value),

    /// A scalar in every lane.
    Splat(Value),
    /// A scalar integer in the first lane, and `step` more in each than in the one before.
    Ramp(Value, i64),
    /// The mask of the lanes below a scalar count, which is unsigned.
    FirstLanes(Value),
    /// The lanes combined into a scalar, in any order. `Or` is "any" and `And` is "all".
    Reduce(Binary, Value),
    /// The scalar that an integer vector has in the first lane of a mask that is not empty.
    FirstWhere(Value, Value),
    /// The last `count` lanes of one real vector, and then the first lanes of another.
    ShiftIn(Value, Value, usize),
    /// The lanes of the first halves of two real vectors, one from each in turn.
    ZipLow(Value, Value),
    /// Likewise of their second halves.
    ZipHigh(Value, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of a condition. All the others take a real.
    Not,
    Neg,
    Abs,
    Sqrt,
    /// 2ˣ for a whole x up to the format's largest exponent, and 0 for the one below its smallest.
    Pow2,
    /// ⌊log₂ x⌋ for a positive, normal x.
    Exponent,
    /// x / 2^⌊log₂ x⌋ for a positive, normal x.
    Mantissa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `Add`, `Sub` and `Mul` take reals, or integers, which wrap.
    Add,
    Sub,
    Mul,
    /// `if a < b then a else b`, so b if either is NaN.
    Min,
    /// `if a > b then a else b`, so b if either is NaN.
    Max,
    /// Of reals.
    Div,
    /// `And` and `Or` take conditions or integers. All that follow take integers.
    And,
    Or,
    Xor,
    /// `FloorDiv` and `Mod` round down, and give 0 for a divisor of 0.
    FloorDiv,
    Mod,
    /// Keeps the sign. The count is from 0 to 63.
    ShiftRight,
    /// The upper half of the unsigned product.
    MulHigh,
}

impl Binary {
    /// The operation on integers, in 128 bits. `None` for a division by zero.
    pub fn exact(self, a: i64, b: i64) -> Option<i128> {
        let unsigned = |n: i64| u128::from(n.cast_unsigned());
        let high = (unsigned(a) * unsigned(b)) >> 64;
        let [a, b] = [a, b].map(i128::from);
        let quotient = || (a * b.signum()).checked_div_euclid(b.abs());
        Some(match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::FloorDiv => quotient()?,
            Binary::Mod => a - quotient()? * b,
            Binary::ShiftRight => a >> (b & 63),
            Binary::MulHigh => high.cast_signed(),
            Binary::Div => unreachable!("`Div` takes reals"),
        })
    }

    pub fn wrapping(self, a: i64, b: i64) -> i64 {
        self.exact(a, b).unwrap_or(0) as i64
    }
}

/// Of integers, or of reals as IEEE has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    /// `Lt` of unsigned integers.
    Below,
}

impl Op {
    pub fn operands(mut self) -> SmallVec<[Value; 3]> {
        self.operands_mut().into_iter().map(|operand| *operand).collect()
    }

    pub fn operands_mut(&mut self) -> SmallVec<[&mut Value; 3]> {
        match self {
            Op::Const(_) | Op::Slot(_) | Op::Address(_) => smallvec![],
            Op::Unary(_, a)
            | Op::Convert(a)
            | Op::Bitcast(a)
            | Op::Splat(a)
            | Op::Ramp(a, _)
            | Op::FirstLanes(a)
            | Op::Reduce(_, a) => smallvec![a],
            Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Fits(_, a, b)
            | Op::FirstWhere(a, b)
            | Op::ZipLow(a, b)
            | Op::ZipHigh(a, b)
            | Op::ShiftIn(a, b, _) => smallvec![a, b],
            Op::Select(a, b, c) | Op::MulAdd(a, b, c) => smallvec![a, b, c],
        }
    }
}
