//! Operations: each makes one value and has no effect.

use super::{Smoothing, Table, Value, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Constant),
    /// The item's length along a size: from 0 to `abi::MAX_SIZE`.
    Size(usize),
    /// The call's τ, which is 1/γ for rules.
    Temperature,
    /// The index is in range: a check before it, or the lowering, has seen to that.
    Load(Table, Vec<Value>),
    /// The variable's value so far.
    Read(Var),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// Of two integers, or of two reals as IEEE has it.
    Compare(Comparison, Value, Value),
    /// Whether the integer operation neither overflows nor divides by zero.
    Fits(Binary, Value, Value),
    /// `if condition then a else b`, with both evaluated.
    Select(Value, Value, Value),
    /// a·b + c, rounded once or twice.
    MulAdd(Value, Value, Value),
    /// The same number in the result's type: an integer as a real, or a real in another format.
    Convert(Value),
    /// The exponent of a pair, whose mantissa is near 1. It is not differentiated.
    Octaves(Value),
    /// A pair over 2ⁿ, as a plain real, for an n of at least its exponent. It is 0 if n is infinite.
    Scaled(Value, Value),
    /// A positive real times 2ⁿ, as a pair.
    Unscaled(Value, Value),
    /// A reduction's slope along one candidate; 0 if the reduction is infinite. For a hard
    /// maximum, `candidate` is its position as a real: how many offers came before it.
    Weight {
        max: Max,
        candidate: Value,
        residuals: Residuals,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Int(i64),
    Bool(bool),
    /// The bits of an `f64`, so that operations can be hashed.
    Real(u64),
}

impl Constant {
    pub fn real(x: f64) -> Constant {
        Constant::Real(x.to_bits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of a condition. All the others take a real.
    Not,
    Neg,
    Abs,
    Sqrt,
    Exp,
    Log,
    /// ln(1 + eˣ), without overflow.
    Softplus,
    /// eˣ for an x of at most 0, which spares it the care for overflow and NaN.
    Share,
    /// ln(1 − x) for an x from 0 to ½.
    LogOfRest,
    /// x itself. The lowering vouches that the operation or the running sum which gives x magnifies
    /// no error, and needs no more digits than the kernel's inputs have.
    Narrow,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    Tanh,
    Sin,
    Cos,
    /// x itself, with slope 0 where it is infinite. Every output passes through it, or, as
    /// `mean_loss` does, is made of terms that have.
    Output,
    /// 2ˣ for a whole x up to the format's largest exponent, and 0 for the one below its smallest.
    Pow2,
    /// ⌊log₂ x⌋ for a positive, normal x.
    Exponent,
    /// x / 2^⌊log₂ x⌋ for a positive, normal x.
    Mantissa,
}

impl Unary {
    /// Whether a processor lacks it, so that it is expanded into a polynomial.
    pub fn is_transcendental(self) -> bool {
        use Unary::*;
        matches!(self, Exp | Log | Softplus | Share | LogOfRest | Sigmoid | Tanh | Sin | Cos)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `Add`, `Sub` and `Mul` take two reals, or two integers, which wrap.
    Add,
    Sub,
    Mul,
    /// Of reals.
    Div,
    /// Of reals, as IEEE's `pow`, except that a NaN always gives NaN and −0 counts as 0.
    Pow,
    /// The product of derivatives, in which zero times anything is zero.
    Scale,
    /// The product of two finite reals. A running sum may take it without rounding it first.
    Times,
    /// `FloorDiv` and `Mod` take integers, round down, and give 0 for a divisor of 0.
    FloorDiv,
    Mod,
    /// `if a < b then a else b`, so b if either is NaN. On reals it is not differentiated.
    Min,
    /// `if a > b then a else b`, so b if either is NaN. On reals it is not differentiated.
    Max,
    /// `And` and `Or` take conditions.
    And,
    Or,
}

impl Binary {
    /// The operation on integers, unless it overflows or divides by zero.
    pub fn checked(self, a: i64, b: i64) -> Option<i64> {
        self.exact(a, b).and_then(|n| n.try_into().ok())
    }

    /// The operation on integers, as Core has it.
    pub fn wrapping(self, a: i64, b: i64) -> i64 {
        self.exact(a, b).unwrap_or(0) as i64
    }

    fn exact(self, a: i64, b: i64) -> Option<i128> {
        let (a, b) = (i128::from(a), i128::from(b));
        let quotient = || (a * b.signum()).checked_div_euclid(b.abs());
        match self {
            Binary::Add => Some(a + b),
            Binary::Sub => Some(a - b),
            Binary::Mul => Some(a * b),
            Binary::FloorDiv => quotient(),
            Binary::Mod => quotient().map(|q| a - q * b),
            Binary::Min => Some(a.min(b)),
            Binary::Max => Some(a.max(b)),
            Binary::Div
            | Binary::Pow
            | Binary::Scale
            | Binary::Times
            | Binary::And
            | Binary::Or => None,
        }
    }
}

/// `>` and `>=` are written with their operands swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
}

impl Comparison {
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Comparison::Eq => a == b,
            Comparison::Ne => a != b,
            Comparison::Lt => a < b,
            Comparison::Le => a <= b,
        }
    }
}

/// A smoothed maximum. There is no minimum: min(x) is −max(−x).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Max {
    pub smoothing: Smoothing,
    pub temperature: Temperature,
}

impl Max {
    pub const HARD: Max = Max { smoothing: Smoothing::Hard, temperature: Temperature::One };
    pub const LOG_SUM_EXP: Max = Max { smoothing: Smoothing::Soft, temperature: Temperature::One };

    /// The maximum that follows a kernel's smoothing and the call's temperature.
    pub fn of_call(smoothing: Smoothing) -> Max {
        match smoothing {
            Smoothing::Hard => Max::HARD,
            _ => Max { smoothing, temperature: Temperature::Call },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Temperature {
    Call,
    One,
}

/// What a reduction leaves for its weights. It takes two floats, because weights worked out from
/// the rounded result would not sum to 1. With gap = (x − top)/τ:
///
/// | smoothing | top | rest | weight |
/// | --- | --- | --- | --- |
/// | soft | the largest candidate | 1 / Σ e^gap | e^gap · rest |
/// | sparse | the largest candidate | the cut | max(0, gap − rest) |
/// | hard | the winner's position, or −1 | 0 | position = top |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Residuals {
    pub top: Value,
    pub rest: Value,
}

/// Lists an operation's operands, through `&` or `&mut` alike.
macro_rules! operands {
    ($op:expr) => {
        match $op {
            Op::Const(_) | Op::Size(_) | Op::Temperature | Op::Read(_) => vec![],
            Op::Load(_, index) => IntoIterator::into_iter(index).collect(),
            Op::Unary(_, a) | Op::Convert(a) | Op::Octaves(a) => vec![a],
            Op::Scaled(a, b) | Op::Unscaled(a, b) => vec![a, b],
            Op::Binary(_, a, b) | Op::Compare(_, a, b) | Op::Fits(_, a, b) => vec![a, b],
            Op::Select(a, b, c) | Op::MulAdd(a, b, c) => vec![a, b, c],
            Op::Weight { candidate, residuals: Residuals { top, rest }, .. } => {
                vec![candidate, top, rest]
            }
        }
    };
}

impl Op {
    pub fn operands(&self) -> Vec<Value> {
        operands!(self).into_iter().copied().collect()
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        operands!(self)
    }

    /// The same operation on other operands.
    pub fn with_operands(&self, replace: impl Fn(Value) -> Value) -> Op {
        let mut op = self.clone();
        op.operands_mut().into_iter().for_each(|operand| *operand = replace(*operand));
        op
    }
}
