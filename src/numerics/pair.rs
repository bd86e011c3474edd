//! Arithmetic in the exp domain, on a mantissa and an exponent that are both floats.
//!
//! The mantissa is always positive and finite, so 0 and ∞ have an infinite exponent.

use std::f64::consts::LOG2_E;

use super::Arithmetic;
use super::maths::{self, float};
use crate::ir::Binary::{Add, Max, Min, Mul, Sub};
use crate::ir::{Builder, Domain, Float, Type, Unary, Value};

/// A mantissa that may lie further from 1 than this many octaves is normalised before it is used.
/// A product of two then fits `f32`, and a term that underflows in a sum is truly negligible.
const MAX_SPREAD: u32 = 40;

/// mantissa · 2^exponent
#[derive(Clone, Copy)]
pub struct Pair {
    pub mantissa: Value,
    pub exponent: Value,
    /// The mantissa is within this many octaves of 1.
    pub spread: u32,
}

/// The mantissa and the exponent of a constant, if they are the same at any temperature.
pub fn exact_parts(x: f64, domain: Domain) -> Option<[f64; 2]> {
    (x == 0.0 || x.is_infinite()).then_some([1.0, if domain.negated { 0.0 - x } else { x }])
}

impl Pair {
    /// The pair that a table holds.
    pub fn stored([mantissa, exponent]: [Value; 2]) -> Pair {
        Pair { mantissa, exponent, spread: 1 }
    }

    /// x · 2ⁿ for any positive, normal x.
    pub fn of_parts(b: &mut Builder, x: Value, n: Value) -> Pair {
        Pair { mantissa: x, exponent: n, spread: u32::MAX }.within(b, 1)
    }

    pub fn parts(self) -> [Value; 2] {
        [self.mantissa, self.exponent]
    }

    pub fn constant(b: &mut Builder, x: f64, domain: Domain, arithmetic: Arithmetic) -> Pair {
        match exact_parts(x, domain) {
            Some(parts) => {
                Pair::stored(parts.map(|part| b.real_as(Type::Real(domain.float), part)))
            }
            None => {
                let x = b.real(x);
                Pair::of_real(b, x, domain, arithmetic)
            }
        }
    }

    /// The exponent is split off in x's own format or better, and only the fraction is rounded.
    pub fn of_real(b: &mut Builder, x: Value, domain: Domain, arithmetic: Arithmetic) -> Pair {
        let Arithmetic { precision, exponents, least_exponent, .. } = arithmetic;
        let ty = Type::Real(float(b, x).max(exponents));
        let x = b.convert(ty, x);
        let tau = b.temperature(domain.temperature);
        let sign = if domain.negated { -1.0 } else { 1.0 };
        let rate = b.real_over(sign * LOG2_E, tau);
        let high = b.convert(ty, rate);
        let held = least_exponent.map_or(x, |least| {
            let floor = b.real_over(least, rate);
            let floor = b.convert(ty, floor);
            b.binary(if domain.negated { Min } else { Max }, x, floor)
        });

        // Guards bound an exponent more tightly above than below, and `round` is the other way about.
        let minus_high = b.unary(Unary::Neg, high);
        let power = b.binary(Mul, held, minus_high);
        let negated = maths::round(b, power);
        let mut exponent = b.unary(Unary::Neg, negated);
        let mut fraction = b.mul_add(held, high, negated);
        if ty != Type::REAL {
            let rounded = b.convert(Type::REAL, high);
            let low = b.binary(Sub, rate, rounded);
            let low = b.convert(ty, low);
            fraction = b.mul_add(held, low, fraction);
        }
        fraction = b.convert(Type::Real(precision), fraction);
        if least_exponent.is_some() {
            // This brings back an infinity. For any other x that counts, it is lost in rounding.
            let tiny = b.real_as(ty, sign * (float(b, x).smallest_exponent() + 26.0).exp2());
            exponent = b.mul_add(x, tiny, exponent);
        }
        // The fraction of an infinite or enormous x is noise, which must not reach the mantissa.
        fraction = b.with_real(Max, fraction, -0.75);
        fraction = b.with_real(Min, fraction, 0.75);
        Pair::stored([maths::exp2_of_fraction(b, fraction), exponent]).in_format(b, domain.float)
    }

    pub fn in_format(self, b: &mut Builder, float: Float) -> Pair {
        let [mantissa, exponent] = self.parts().map(|part| b.convert(Type::Real(float), part));
        Pair { mantissa, exponent, ..self }
    }

    pub fn to_real(self, b: &mut Builder, domain: Domain, precision: Float) -> Value {
        let (octaves, rest) = maths::split_log(b, self.mantissa, precision);
        let octaves = b.binary(Add, octaves, self.exponent);
        let log = maths::join_log(b, Type::REAL, (octaves, rest));
        let tau = b.temperature(domain.temperature);
        let unit = if domain.negated { b.unary(Unary::Neg, tau) } else { tau };
        b.binary(Mul, log, unit)
    }

    /// The same number with a spread of at most `spread`, which is at least 1.
    pub fn within(self, b: &mut Builder, spread: u32) -> Pair {
        if self.spread <= spread {
            return self;
        }
        let octaves = b.unary(Unary::Exponent, self.mantissa);
        let mantissa = b.unary(Unary::Mantissa, self.mantissa);
        Pair::stored([mantissa, b.binary(Add, self.exponent, octaves)])
    }

    pub fn usable(self, b: &mut Builder) -> Pair {
        self.within(b, MAX_SPREAD)
    }

    pub fn times(self, b: &mut Builder, other: Pair) -> Pair {
        let x = self.usable(b);
        let y = other.usable(b);
        let mantissa = b.binary(Mul, x.mantissa, y.mantissa);
        Pair {
            mantissa,
            exponent: b.binary(Add, x.exponent, y.exponent),
            spread: x.spread + y.spread,
        }
    }

    /// For a sum of shares, which is from 1 up to their number.
    pub fn times_sum(self, b: &mut Builder, sum: Value) -> Pair {
        let mantissa = b.binary(Mul, self.mantissa, sum);
        Pair::of_parts(b, mantissa, self.exponent)
    }

    pub fn reciprocal(self, b: &mut Builder) -> Pair {
        let mantissa = b.real_over(1.0, self.mantissa);
        Pair { mantissa, exponent: b.unary(Unary::Neg, self.exponent), ..self }
    }

    /// The number over 2^`top`, for a usable pair. It is 0 if `top` is infinite.
    pub fn share(self, b: &mut Builder, top: Value) -> Value {
        let below = b.binary(Sub, self.exponent, top);
        let scale = maths::pow2(b, below);
        b.binary(Mul, self.mantissa, scale)
    }
}
