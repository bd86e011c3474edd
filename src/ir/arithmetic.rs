//! What the operations on reals mean, for the interpreter and for constant folding.

use ltlc_runtime::Real;

use super::{Binary, Float, Unary};

const MANTISSA_BITS: u32 = Float::F64.fraction_bits();
const EXPONENT_BIAS: i64 = f64::MAX_EXP as i64 - 1;

impl Float {
    pub fn of<T: Real>() -> Float {
        if size_of::<T>() == size_of::<f32>() { Float::F32 } else { Float::F64 }
    }

    /// The nearest number in this format.
    pub fn round(self, x: f64) -> f64 {
        match self {
            Float::F32 => f64::from(x as f32),
            Float::F64 => x,
        }
    }

    /// How many bits of the mantissa lie after the point.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Float::F32 => f32::MANTISSA_DIGITS - 1,
            Float::F64 => f64::MANTISSA_DIGITS - 1,
        }
    }

    /// That of the smallest normal number.
    pub fn smallest_exponent(self) -> f64 {
        f64::from(if self == Float::F32 { f32::MIN_EXP } else { f64::MIN_EXP } - 1)
    }
}

impl Unary {
    /// The operation on a real. Only `Pow2` looks at the format.
    pub fn on_real(self, x: f64, float: Float) -> f64 {
        match self {
            Unary::Not => f64::NAN,
            Unary::Neg => -x,
            Unary::Abs => x.abs(),
            Unary::Sqrt => x.sqrt(),
            Unary::Exp | Unary::Share => x.exp(),
            Unary::Log => x.ln(),
            Unary::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Unary::Sigmoid if x < 0.0 => x.exp() / (1.0 + x.exp()),
            Unary::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Unary::Tanh => x.tanh(),
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
            Unary::LogOfRest => (-x).ln_1p(),
            Unary::Narrow | Unary::Output => x,
            Unary::Pow2 if x < float.smallest_exponent() => 0.0,
            Unary::Pow2 => x.exp2(),
            Unary::Exponent => ((x.to_bits() >> MANTISSA_BITS) as i64 - EXPONENT_BIAS) as f64,
            Unary::Mantissa => {
                f64::from_bits((x.to_bits() & ((1 << MANTISSA_BITS) - 1)) | 1f64.to_bits())
            }
        }
    }
}

impl Binary {
    /// The real that leaves a running sum, maximum or minimum as it is.
    pub fn neutral(self) -> f64 {
        match self {
            Binary::Add => 0.0,
            Binary::Max => f64::NEG_INFINITY,
            Binary::Min => f64::INFINITY,
            _ => unreachable!("no variable combines by {self:?}"),
        }
    }

    pub fn on_reals(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Scale if a == 0.0 || b == 0.0 => 0.0,
            Binary::Mul | Binary::Scale | Binary::Times => a * b,
            Binary::Div => a / b,
            Binary::Pow if a.is_nan() || b.is_nan() => f64::NAN,
            Binary::Pow => (a + 0.0).powf(b),
            Binary::Min if a < b => a,
            Binary::Max if a > b => a,
            Binary::Min | Binary::Max => b,
            Binary::FloorDiv | Binary::Mod | Binary::And | Binary::Or => f64::NAN,
        }
    }
}
