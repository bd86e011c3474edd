//! The sigmoid, `tanh`, `sin`, `cos` and real powers, from polynomials and `maths::exp`.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2};

use super::maths::{exp, float, log, polynomial, round, scale};
use crate::ir::Binary::{Add, Div, Max, Min, Mul, Or, Sub};
use crate::ir::{Builder, Comparison, Type, Unary, Value};

/// Their sum is π to 3e-33. The first two have at most 27 bits, so that their products with a
/// multiple of ½ below 2²⁵ are exact.
const PI_PARTS: [f64; 3] = [3.1415926218032837, 3.1786509424591713e-8, 1.2246467991473532e-16];

/// 1 / (1 + e⁻ˣ), from an exponential that cannot overflow.
pub fn sigmoid(b: &mut Builder, x: Value) -> Value {
    let small = decay(b, x, 1.0);
    let one = b.real_as(b.ty(x), 1.0);
    let is_negative = is_below(b, x, 0.0);
    let numerator = b.select(is_negative, small, one);
    let denominator = b.binary(Add, small, one);
    b.binary(Div, numerator, denominator)
}

/// (1 − e⁻²ˣ) / (1 + e⁻²ˣ). That cancels near 0, where sinh x / cosh x takes its place.
pub fn tanh(b: &mut Builder, x: Value) -> Value {
    let small = decay(b, x, 2.0);
    let one = b.real_as(b.ty(x), 1.0);
    let far = b.binary(Sub, one, small);
    let is_negative = is_below(b, x, 0.0);
    let far = negate_if(b, is_negative, far);
    // 1 − e⁻²ˣ is also 2 e⁻ˣ sinh x.
    let sinh = odd_series(b, x, 1.0, 6);
    let root = b.unary(Unary::Sqrt, small);
    let near = b.binary(Mul, sinh, root);
    let near = b.with_real(Mul, near, 2.0);
    let size = b.unary(Unary::Abs, x);
    let is_near = is_below(b, size, 0.25);
    let numerator = b.select(is_near, near, far);
    let denominator = b.binary(Add, one, small);
    b.binary(Div, numerator, denominator)
}

pub fn sin(b: &mut Builder, x: Value) -> Value {
    shifted_sine(b, x, 0.0)
}

pub fn cos(b: &mut Builder, x: Value) -> Value {
    shifted_sine(b, x, 0.5)
}

/// sin(x + `shift` · π), as ±sin r with r = x − (k − `shift`) π and k whole (Cody and Waite).
/// Past 10⁸, r errs by about as much as one rounding of x.
fn shifted_sine(b: &mut Builder, x: Value, shift: f64) -> Value {
    let x = b.convert(Type::REAL, x);
    let half_turns = b.with_real(Mul, x, FRAC_1_PI);
    let half_turns = b.with_real(Add, half_turns, shift);
    let whole = round(b, half_turns);
    let multiple = b.with_real(Sub, whole, shift);
    let rest = PI_PARTS.into_iter().fold(x, |rest, part| {
        let part = b.real(-part);
        b.mul_add(multiple, part, rest)
    });
    // This keeps the result within ±1 however large x is. NaN passes, as the second operand.
    let [least, most] = [-1.0, 1.0].map(|sign| b.real(sign * (FRAC_PI_2 + 1e-6)));
    let rest = b.binary(Max, least, rest);
    let rest = b.binary(Min, most, rest);
    let sine = odd_series(b, rest, -1.0, 11);
    let is_odd = is_odd(b, whole);
    negate_if(b, is_odd, sine)
}

/// e^(y ln |x|), with the sign, or the NaN, that a negative x gives it.
pub fn pow(b: &mut Builder, x: Value, y: Value) -> Value {
    let size = b.unary(Unary::Abs, x);
    let logarithm = log(b, size);
    let power = scale(b, y, logarithm);
    let of_size = exp(b, power);

    let is_odd = is_odd(b, y);
    let signed = negate_if(b, is_odd, of_size);
    let nan = b.real_as(b.ty(x), f64::NAN);
    let is_finite = is_below(b, size, f64::INFINITY);
    let of_fraction = b.select(is_finite, nan, of_size);
    let is_fraction = has_fraction(b, y);
    let of_negative = b.select(is_fraction, of_fraction, signed);
    let is_negative = is_below(b, x, 0.0);
    let result = b.select(is_negative, of_negative, of_size);

    let [x_is_nan, y_is_nan] = [x, y].map(|it| b.compare(Comparison::Ne, it, it));
    let is_nan = b.binary(Or, x_is_nan, y_is_nan);
    b.select(is_nan, nan, result)
}

/// e^(−`rate` · |x|).
fn decay(b: &mut Builder, x: Value, rate: f64) -> Value {
    let size = b.unary(Unary::Abs, x);
    let power = b.with_real(Mul, size, -rate);
    exp(b, power)
}

/// The first `terms` of Σ `sign`ⁿ x²ⁿ⁺¹ / (2n + 1)!, which is sinh x or sin x.
fn odd_series(b: &mut Builder, x: Value, sign: f64, terms: u32) -> Value {
    let mut coefficients = vec![1.0];
    for n in 1..terms {
        coefficients.push(coefficients[n as usize - 1] * sign / f64::from(2 * n * (2 * n + 1)));
    }
    let square = b.binary(Mul, x, x);
    let series = polynomial(b, square, &coefficients);
    b.binary(Mul, x, series)
}

fn has_fraction(b: &mut Builder, x: Value) -> Value {
    // Every number from here on is whole, and so adding it rounds a smaller one.
    let first_whole = 2f64.powi(float(b, x).fraction_bits() as i32);
    let size = b.unary(Unary::Abs, x);
    let size = b.with_real(Min, size, first_whole);
    let shifted = b.with_real(Add, size, first_whole);
    let rounded = b.with_real(Sub, shifted, first_whole);
    b.compare(Comparison::Ne, rounded, size)
}

/// For a whole x.
fn is_odd(b: &mut Builder, x: Value) -> Value {
    let half = b.with_real(Mul, x, 0.5);
    has_fraction(b, half)
}

fn is_below(b: &mut Builder, x: Value, bound: f64) -> Value {
    let bound = b.real_as(b.ty(x), bound);
    b.compare(Comparison::Lt, x, bound)
}

fn negate_if(b: &mut Builder, condition: Value, x: Value) -> Value {
    let negated = b.unary(Unary::Neg, x);
    b.select(condition, negated, x)
}
