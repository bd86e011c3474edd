//! The soft maximum, τ ln Σ e^(x/τ), whose weights are the softmax.
//!
//! Its residuals are the top candidate and 1 / Σ e^gap, so a weight is e^gap times the second. In the exp
//! domain it is a sum, and the top is the largest exponent.

use std::f64::consts::LOG2_E;

use super::candidates::Candidates;
use super::plain::{Gaps, Top};
use super::{
    Evaluated, Expanded, Expansion, Moments, Properties, Reduction, Tangents, Weighing, largest,
};
use crate::ir::Binary::{Add, Max, Mul, Sub};
use crate::ir::{Binary, Builder, Comparison, Float, Reduce, Type, Value};
use crate::numerics::{Arithmetic, Number, Pair, maths};

/// A loop can offer 2 to the power of this many candidates.
const LOOP_OCTAVES: u32 = 32;

pub struct Soft;

impl Reduction for Soft {
    fn properties(&self) -> Properties {
        Properties {
            associative: true,
            selects: false,
            has_zero_weights: false,
            sums_exponentials: true,
        }
    }

    fn evaluate(&self, tau: f64, candidates: &mut [f64]) -> Evaluated {
        let (winner, top) = largest(candidates);
        if !top.is_finite() {
            return Evaluated { result: top, top, rest: 0.0 };
        }
        // Without the winner's 1, a sum far below it keeps its digits.
        candidates.swap(0, winner);
        let others: f64 = candidates[1..].iter().map(|x| ((x - top) / tau).exp()).sum();
        Evaluated { result: top + tau * others.ln_1p(), top, rest: 1.0 / (1.0 + others) }
    }

    fn weight(&self, tau: f64, candidate: f64, top: f64, rest: f64) -> f64 {
        if top.is_infinite() { 0.0 } else { ((candidate - top) / tau).exp() * rest }
    }

    /// Both are the weighted mean of the candidates' tangents.
    fn tangents(&self, b: &mut Builder, moments: Moments<Value>) -> Tangents {
        let result = moments.weighted_mean(b);
        Tangents { result, residuals: Some(result) }
    }

    fn weight_tangent(
        &self,
        b: &mut Builder,
        product: Binary,
        weight: Value,
        gap: &dyn Fn(&mut Builder) -> Value,
    ) -> Option<Value> {
        let gap = gap(b);
        Some(b.binary(product, weight, gap))
    }

    fn expand(&self, b: &mut Builder, expansion: &mut dyn Expansion, reduce: &Reduce) -> Expanded {
        let mut candidates = expansion.candidates(b, reduce, false);
        if let Type::Exp(domain) = b.ty(reduce.residuals.top) {
            return sum_of_pairs(b, expansion, candidates, domain.float);
        }
        let top = Top::find(b, expansion, reduce, &mut candidates);
        let (gain, sum) = match expansion.arithmetic().keeps_small_gains {
            true => compensated_gain(b, expansion, candidates, top.gaps),
            false => gain(b, expansion, candidates, top.gaps),
        };
        let rest = b.real_over(1.0, sum);
        Expanded { sum: Some(sum), ..top.plus(b, reduce, gain, rest) }
    }

    fn expand_weight(&self, b: &mut Builder, arithmetic: Arithmetic, of: Weighing) -> Value {
        let share = match of.candidate {
            Number::Pair(x) => x.share(b, of.top.pair().exponent),
            Number::Plain(x) => {
                share(b, Gaps { arithmetic, temperature: of.temperature, top: of.top.plain() }, x)
            }
        };
        b.binary(Mul, share, of.rest)
    }
}

/// e^gap
fn share(b: &mut Builder, gaps: Gaps, x: Value) -> Value {
    let octaves = gaps.of(b, x, LOG2_E);
    maths::exp2(b, octaves)
}

/// ln of a sum that is at least 1.
fn log_of_sum(b: &mut Builder, precision: Float, sum: Value) -> Value {
    let log = maths::split_log(b, sum, precision);
    maths::join_log(b, b.ty(sum), log)
}

/// The logarithm of Σ e^gap, and that sum.
fn gain(
    b: &mut Builder,
    expansion: &mut dyn Expansion,
    mut candidates: Candidates,
    gaps: Gaps,
) -> (Value, Value) {
    let precision = gaps.arithmetic.precision;
    let total = (Add, expansion.sum_format(&candidates, precision));
    let [sum] = expansion.totals(b, &mut candidates, [total], |b, x| [share(b, gaps, x.plain())]);
    let sum = b.convert(Type::Real(precision), sum);
    let sum = b.with_real(Max, sum, 1.0);
    (log_of_sum(b, precision, sum), sum)
}

/// `gain`, which keeps the shares that are too small to show beside the top's 1.
fn compensated_gain(
    b: &mut Builder,
    expansion: &mut dyn Expansion,
    mut candidates: Candidates,
    gaps: Gaps,
) -> (Value, Value) {
    let precision = gaps.arithmetic.precision;
    let total = (Add, expansion.sum_format(&candidates, precision));
    let [tops, others] = expansion.totals(b, &mut candidates, [total; 2], |b, x| {
        let share = share(b, gaps, x.plain());
        let zero = b.real_as(b.ty(share), 0.0);
        let one = b.real_as(b.ty(share), 1.0);
        let is_less = b.compare(Comparison::Lt, share, one);
        [b.select(is_less, zero, share), b.select(is_less, share, zero)]
    });
    let whole = b.binary(Add, tops, others);
    let sum = b.with_real(Max, whole, 1.0);
    // What the addition rounded away enters through the derivative of the logarithm.
    let kept = b.binary(Sub, whole, tops);
    let lost = b.binary(Sub, others, kept);
    let reciprocal = b.real_over(1.0, sum);
    let log = log_of_sum(b, precision, sum);
    (b.mul_add(lost, reciprocal, log), sum)
}

fn sum_of_pairs(
    b: &mut Builder,
    expansion: &mut dyn Expansion,
    mut candidates: Candidates,
    float: Float,
) -> Expanded {
    let ty = Type::Real(float);
    let mut spread = 0;
    let [top] = expansion.totals(b, &mut candidates, [(Max, float)], |_, x| {
        spread = spread.max(x.pair().spread);
        [x.pair().exponent]
    });
    let total = (Add, expansion.sum_format(&candidates, float));
    let [sum] = expansion.totals(b, &mut candidates, [total], |b, x| [x.pair().share(b, top)]);
    // Only the sum under an infinite exponent is below this, and it must stay positive.
    let sum = b.convert(ty, sum);
    let mantissa = b.with_real(Max, sum, 0.5f64.powi(spread as i32));
    spread += match &candidates {
        Candidates::Flat(all) => all.len().next_power_of_two().ilog2(),
        Candidates::Looped { .. } => LOOP_OCTAVES,
    };
    Expanded {
        result: Number::Pair(Pair { mantissa, exponent: top, spread }),
        top: Number::Pair(Pair::stored([b.real_as(ty, 1.0), top])),
        rest: b.real_over(1.0, mantissa),
        sum: None,
    }
}
