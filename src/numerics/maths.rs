//! Exponentials and logarithms as polynomials, so that they vectorise and need no library.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use crate::ir::Binary::{Add, And, Div, Max, Min, Mul, Sub};
use crate::ir::{Binary, Builder, Comparison, Float, Type, Unary, Value};

/// 2ˣ on [−½, ½], by Chebyshev interpolation, to 5e-9. It is exactly 1 at 0.
const EXP2_F32: &[f64] = &[
    1.0,
    0.6931471880262288,
    0.24022650760568126,
    0.05550357114219078,
    0.009618082557277852,
    0.0013390863364671234,
    0.0001545316294512069,
];
/// The same to 1e-17.
const EXP2_F64: &[f64] = &[
    1.0,
    LN_2,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
];
/// ln(1 − x) / x on [0, ½], by Chebyshev interpolation, to 4e-8.
const LOG_OF_REST_F32: &[f64] = &[
    -1.0000000193555436,
    -0.4999937467732567,
    -0.33366199174681693,
    -0.24343744024297032,
    -0.2645475827432413,
    0.18157164316274294,
    -1.2050138856440524,
    1.6302116771114763,
    -1.4079566962016543,
];

pub fn float(b: &Builder, x: Value) -> Float {
    b.ty(x).float().expect("only a real has a format")
}

/// The nearest whole number to a moderate x. The sum has no bits left for a fraction. So a large x
/// gives a whole number too, but a very negative one need not.
pub fn round(b: &mut Builder, x: Value) -> Value {
    let shift = 1.5 * 2f64.powi(float(b, x).fraction_bits() as i32);
    let shifted = b.with_real(Add, x, shift);
    b.with_real(Sub, shifted, shift)
}

/// The coefficients start with that of x⁰.
pub fn polynomial(b: &mut Builder, x: Value, coefficients: &[f64]) -> Value {
    let ty = b.ty(x);
    let terms = Vec::from_iter(coefficients.iter().rev().map(|&c| b.real_as(ty, c)));
    terms[1..].iter().fold(terms[0], |sum, &term| b.mul_add(sum, x, term))
}

/// 2ˣ for x in about [−½, ½].
pub fn exp2_of_fraction(b: &mut Builder, x: Value) -> Value {
    polynomial(b, x, if float(b, x) == Float::F32 { EXP2_F32 } else { EXP2_F64 })
}

/// x, but no lower than the exponent at which `Pow2` gives 0. NaN becomes that too.
fn above_underflow(b: &mut Builder, x: Value) -> Value {
    b.with_real(Max, x, float(b, x).smallest_exponent() - 1.0)
}

/// 2ˣ for a whole x that is at most moderate, and 0 for NaN.
pub fn pow2(b: &mut Builder, x: Value) -> Value {
    let x = above_underflow(b, x);
    b.unary(Unary::Pow2, x)
}

/// 2ˣ for an x that is at most moderate, and 0 for NaN.
pub fn exp2(b: &mut Builder, x: Value) -> Value {
    let x = above_underflow(b, x);
    let whole = round(b, x);
    let fraction = b.binary(Sub, x, whole);
    let low = exp2_of_fraction(b, fraction);
    let high = b.unary(Unary::Pow2, whole);
    b.binary(Mul, low, high)
}

/// eˣ for any x.
pub fn exp(b: &mut Builder, x: Value) -> Value {
    let ty = b.ty(x);
    // Past this reach the result is 0 or ∞. NaN passes, as the second operand.
    let reach = -1.5 * float(b, x).smallest_exponent();
    let [least, most] = [-reach, reach].map(|bound| b.real_as(ty, bound));
    let power = b.with_real(Mul, x, LOG2_E);
    let power = b.binary(Max, least, power);
    let power = b.binary(Min, most, power);
    let whole = round(b, power);
    let fraction = b.binary(Sub, power, whole);
    // In two halves, each of which is a normal number.
    let half = b.with_real(Mul, whole, 0.5);
    let half = round(b, half);
    let halves = [half, b.binary(Sub, whole, half)];
    halves.into_iter().fold(exp2_of_fraction(b, fraction), |product, exponent| {
        let factor = b.unary(Unary::Pow2, exponent);
        b.binary(Mul, product, factor)
    })
}

/// ln(1 + x) for 1 + x within a factor of 1 + `most` of 1, from the series of 2 artanh(x / (2 + x)).
fn log_of_one_plus(b: &mut Builder, x: Value, most: f64) -> Value {
    let bits_per_term = -2.0 * (most / (2.0 + most)).log2();
    let terms = (f64::from(float(b, x).fraction_bits()) / bits_per_term).ceil() as u32;
    let coefficients = Vec::from_iter((0..terms).map(|n| 2.0 / f64::from(2 * n + 1)));
    let denominator = b.with_real(Add, x, 2.0);
    let ratio = b.binary(Div, x, denominator);
    let square = b.binary(Mul, ratio, ratio);
    let series = polynomial(b, square, &coefficients);
    b.binary(Mul, ratio, series)
}

/// A positive, normal x as 2ⁿ · eʳ with a small r: n in x's format, and r in `precision`.
pub fn split_log(b: &mut Builder, x: Value, precision: Float) -> (Value, Value) {
    let ty = b.ty(x);
    let scaled = b.with_real(Mul, x, SQRT_2);
    let exponent = b.unary(Unary::Exponent, scaled);
    let negated = b.unary(Unary::Neg, exponent);
    let scale = b.unary(Unary::Pow2, negated);
    let minus_one = b.real_as(ty, -1.0);
    let excess = b.mul_add(x, scale, minus_one);
    let excess = b.convert(Type::Real(precision), excess);
    (exponent, log_of_one_plus(b, excess, SQRT_2 - 1.0))
}

/// n · ln 2 + r, in the given type.
pub fn join_log(b: &mut Builder, ty: Type, (n, r): (Value, Value)) -> Value {
    let n = b.convert(ty, n);
    let ln_2 = b.real_as(ty, LN_2);
    let r = b.convert(ty, r);
    b.mul_add(n, ln_2, r)
}

/// ln x for any x.
pub fn log(b: &mut Builder, x: Value) -> Value {
    /// Takes both ends of a format's range well inside it.
    const SHIFT: f64 = 64.0;
    let ty = b.ty(x);
    let [zero, infinity, nan] = [0.0, f64::INFINITY, f64::NAN].map(|c| b.real_as(ty, c));
    let [one, up, down] = [1.0, SHIFT, -SHIFT].map(|c| b.real_as(ty, c));
    let is_small = b.compare(Comparison::Lt, x, one);
    let shift = b.select(is_small, up, down);
    let scale = b.unary(Unary::Pow2, shift);
    let scaled = b.binary(Mul, x, scale);
    let (exponent, rest) = split_log(b, scaled, float(b, x));
    let exponent = b.binary(Sub, exponent, shift);
    let log = join_log(b, ty, (exponent, rest));

    let is_finite = b.compare(Comparison::Lt, x, infinity);
    let of_positive = b.select(is_finite, log, infinity);
    let is_zero = b.compare(Comparison::Eq, x, zero);
    let of_zero = b.unary(Unary::Neg, infinity);
    let of_others = b.select(is_zero, of_zero, nan);
    let is_positive = b.compare(Comparison::Lt, zero, x);
    b.select(is_positive, of_positive, of_others)
}

/// ln(1 + eˣ), with its part below ln 2 worked out in `precision`.
pub fn softplus(b: &mut Builder, x: Value, precision: Float) -> Value {
    let ty = b.ty(x);
    let size = b.unary(Unary::Abs, x);
    let size = b.convert(Type::Real(precision), size);
    let power = b.with_real(Mul, size, -LOG2_E);
    let small = exp2(b, power);
    let bend = log_of_one_plus(b, small, 1.0);
    let bend = b.convert(ty, bend);
    let zero = b.real_as(ty, 0.0);
    let ramp = b.binary(Max, zero, x);
    b.binary(Add, ramp, bend)
}

/// eˣ for an x of at most 0, and 0 for NaN.
pub fn share(b: &mut Builder, x: Value) -> Value {
    let power = b.with_real(Mul, x, LOG2_E);
    exp2(b, power)
}

/// ln(1 − x) for x from 0 to ½.
pub fn log_of_rest(b: &mut Builder, x: Value) -> Value {
    if float(b, x) == Float::F32 {
        let quotient = polynomial(b, x, LOG_OF_REST_F32);
        return b.binary(Mul, x, quotient);
    }
    let negated = b.unary(Unary::Neg, x);
    log_of_one_plus(b, negated, 1.0)
}

/// x · y, or 0 if either is.
pub fn scale(b: &mut Builder, x: Value, y: Value) -> Value {
    let zero = b.real_as(b.ty(x), 0.0);
    let [x_counts, y_counts] = [x, y].map(|factor| b.compare(Comparison::Ne, factor, zero));
    let counts = b.binary(And, x_counts, y_counts);
    let product = b.binary(Mul, x, y);
    b.select(counts, product, zero)
}

/// 1 where the condition holds, and else 0.
pub fn indicator(b: &mut Builder, ty: Type, holds: Value) -> Value {
    let [one, zero] = [1.0, 0.0].map(|x| b.real_as(ty, x));
    b.select(holds, one, zero)
}

/// A product in the wider of its factors' formats.
pub fn multiply(b: &mut Builder, product: Binary, x: Value, y: Value) -> Value {
    let ty = if b.ty(x) == Type::REAL { Type::REAL } else { b.ty(y) };
    let x = b.convert(ty, x);
    let y = b.convert(ty, y);
    b.binary(product, x, y)
}
