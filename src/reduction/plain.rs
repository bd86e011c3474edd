//! What the expansions share when candidates are plain reals.
//!
//! A smooth maximum is its top candidate plus τ times a small gain. The gain depends only on the
//! gaps below the top, so it can be worked out in a narrow format however large the candidates are.
//! Where the top is infinite, every gap is −∞ or NaN, and both give weight 0.

use super::candidates::Candidates;
use super::{Expanded, Expansion};
use crate::ir::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::ir::{Builder, Comparison, Reduce, Temperature, Type, Value};
use crate::numerics::maths::float;
use crate::numerics::{Arithmetic, Number};

/// Measures candidates from the top one.
#[derive(Clone, Copy)]
pub struct Gaps {
    pub arithmetic: Arithmetic,
    pub temperature: Temperature,
    pub top: Value,
}

impl Gaps {
    /// (x − top) · `factor` / τ
    pub fn of(self, b: &mut Builder, x: Value, factor: f64) -> Value {
        let precise = Type::Real(self.arithmetic.precision);
        let wide = Type::Real(float(b, x).max(self.arithmetic.precision));
        let x = b.convert(wide, x);
        let top = b.convert(wide, self.top);
        let tau = b.temperature(self.temperature);
        let below = b.binary(Sub, x, top);
        let below = b.convert(precise, below);
        let factor = b.real(factor);
        if self.arithmetic.moderate_temperature {
            let rate = b.binary(Div, factor, tau);
            let rate = b.convert(precise, rate);
            b.binary(Mul, below, rate)
        } else {
            let gap = b.binary(Div, below, tau);
            b.binary(Mul, gap, factor)
        }
    }
}

/// What the first sweep of a smooth maximum finds.
pub struct Top {
    pub gaps: Gaps,
    taints: Value,
}

impl Top {
    pub fn find(
        b: &mut Builder,
        expansion: &mut dyn Expansion,
        reduce: &Reduce,
        candidates: &mut Candidates,
    ) -> Top {
        let format = float(b, reduce.residuals.top);
        let totals = [(Max, format), (Add, format)];
        let [top, taints] =
            expansion.totals(b, candidates, totals, |b, x| [x.plain(), taint(b, x.plain())]);
        let arithmetic = expansion.arithmetic();
        Top { gaps: Gaps { arithmetic, temperature: reduce.max.temperature, top }, taints }
    }

    /// The reduction whose result is the top plus τ times `gain`.
    pub fn plus(self, b: &mut Builder, reduce: &Reduce, gain: Value, rest: Value) -> Expanded {
        let gain = b.convert(Type::REAL, gain);
        let base = b.convert(Type::REAL, self.gaps.top);
        let tau = b.temperature(self.gaps.temperature);
        let result = b.mul_add(gain, tau, base);
        Expanded {
            result: Number::Plain(unless_tainted(b, self.taints, result)),
            top: Number::Plain(unless_tainted(b, self.taints, self.gaps.top)),
            sum: None,
            rest: b.convert(b.ty(reduce.residuals.rest), rest),
        }
    }
}

/// A term whose sum over the candidates is NaN just when one of them is.
pub fn taint(b: &mut Builder, x: Value) -> Value {
    let zero = b.real_as(b.ty(x), 0.0);
    b.binary(Min, zero, x)
}

/// `result`, unless the sum of the taints is NaN.
pub fn unless_tainted(b: &mut Builder, taints: Value, result: Value) -> Value {
    let is_clean = b.compare(Comparison::Eq, taints, taints);
    let nan = b.real_as(b.ty(result), f64::NAN);
    b.select(is_clean, result, nan)
}
