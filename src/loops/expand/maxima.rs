//! The soft, sparse and hard maxima and their weights, as sweeps over the candidates.
//!
//! Where the top candidate is infinite, every gap below it is −∞ or NaN, and both give weight 0.

use std::f64::consts::LOG2_E;

use super::candidates::Candidates;
use super::cut::{self, Cut};
use super::maths::{self, float, indicator};
use super::pair::Pair;
use super::{Expander, Number};
use crate::ir::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::ir::{
    self, Builder, Comparison, Float, Level, Reduce, Smoothing, Temperature, Type, Value,
};
use crate::loops::formats::Arithmetic;

/// A loop can offer 2 to the power of this many candidates.
const LOOP_OCTAVES: u32 = 32;

/// The gap of a plain candidate below the top, in units of τ / `per_tau`.
fn gap(
    b: &mut Builder,
    how: Arithmetic,
    tau: Temperature,
    per_tau: f64,
    [x, top]: [Value; 2],
) -> Value {
    let (ty, precise) = (Type::Real(float(b, x).max(how.precision)), Type::Real(how.precision));
    let (x, top, tau) = (b.convert(ty, x), b.convert(ty, top), b.temperature(tau));
    let below = b.binary(Sub, x, top);
    let (below, per_tau) = (b.convert(precise, below), b.real(per_tau));
    if how.moderate_temperature {
        let rate = b.binary(Div, per_tau, tau);
        let rate = b.convert(precise, rate);
        b.binary(Mul, below, rate)
    } else {
        let gap = b.binary(Div, below, tau);
        b.binary(Mul, gap, per_tau)
    }
}

/// e^gap
fn soft_share(b: &mut Builder, how: Arithmetic, tau: Temperature, x: Value, top: Value) -> Value {
    let octaves = gap(b, how, tau, LOG2_E, [x, top]);
    maths::exp2(b, octaves)
}

/// ln of a sum that is at least 1.
fn log_of_sum(b: &mut Builder, how: Arithmetic, sum: Value) -> Value {
    let log = maths::split_log(b, sum, how.precision);
    maths::join_log(b, b.ty(sum), log)
}

/// A term whose sum over the candidates is NaN just when one of them is.
fn taint(b: &mut Builder, x: Value) -> Value {
    let zero = b.real_as(b.ty(x), 0.0);
    b.binary(Min, zero, x)
}

/// `result`, unless the sum of the taints is NaN.
fn unless_tainted(b: &mut Builder, taints: Value, result: Value) -> Value {
    let (is_clean, nan) =
        (b.compare(Comparison::Eq, taints, taints), b.real_as(b.ty(result), f64::NAN));
    b.select(is_clean, result, nan)
}

/// The type in which a plain reduction's candidates are offered.
fn offered_type(b: &Builder, reduce: &Reduce) -> Type {
    let is_hard = reduce.max.smoothing == Smoothing::Hard;
    b.ty(if is_hard { reduce.result } else { reduce.level.top })
}

impl Expander {
    /// The result, and the two parts of the level.
    pub(super) fn reduce(&mut self, b: &mut Builder, reduce: &Reduce) -> [Number; 3] {
        match (reduce.max.smoothing, offered_type(b, reduce)) {
            (Smoothing::Hard, ty) => self.hard(b, reduce, ty).map(Number::Plain),
            (_, Type::Exp(domain)) => self.sum_of_pairs(b, reduce, domain.float),
            _ => self.smooth(b, reduce).map(Number::Plain),
        }
    }

    pub(super) fn weight(
        &self,
        b: &mut Builder,
        max: ir::Max,
        candidate: Value,
        level: Level,
    ) -> Value {
        let (how, rest) = (self.arithmetic, self.plain(level.rest));
        let share = match (max.smoothing, self.offered(b, candidate), self.number(level.top)) {
            (_, Number::Pair(x), top) => x.share(b, top.pair().exponent),
            (Smoothing::Hard, position, top) => {
                let has_won = b.compare(Comparison::Eq, position.plain(), top.plain());
                return indicator(b, Type::Real(b.function.slopes.float), has_won);
            }
            (Smoothing::Sparse, x, top) => {
                let gap = gap(b, how, max.temperature, 1.0, [x.plain(), top.plain()]);
                return cut::share(b, gap, rest);
            }
            (_, x, top) => soft_share(b, how, max.temperature, x.plain(), top.plain()),
        };
        b.binary(Mul, share, rest)
    }

    fn sum_of_pairs(&mut self, b: &mut Builder, reduce: &Reduce, float: Float) -> [Number; 3] {
        let (ty, mut spread) = (Type::Real(float), 0);
        let mut candidates = self.candidates(b, reduce);
        let [top] = self.totals(b, &mut candidates, [(Max, float)], |_, x| {
            spread = spread.max(x.pair().spread);
            [x.pair().exponent]
        });
        let total = (Add, self.sum_format(&candidates, float));
        let [sum] = self.totals(b, &mut candidates, [total], |b, x| [x.pair().share(b, top)]);
        // Only the sum under an infinite exponent is below this, and it must stay positive.
        let sum = b.convert(ty, sum);
        let mantissa = b.with_real(Max, sum, 0.5f64.powi(spread as i32));
        spread += match &candidates {
            Candidates::Flat(all) => all.len().next_power_of_two().ilog2(),
            Candidates::Looped { .. } => LOOP_OCTAVES,
        };
        [
            Number::Pair(Pair { mantissa, exponent: top, spread }),
            Number::Pair(Pair::stored([b.real_as(ty, 1.0), top])),
            Number::Plain(b.real_over(1.0, mantissa)),
        ]
    }

    /// A soft or sparse maximum of plain reals: the top, plus τ times a small gain.
    fn smooth(&mut self, b: &mut Builder, reduce: &Reduce) -> [Value; 3] {
        let (how, tau) = (self.arithmetic, reduce.max.temperature);
        let format = float(b, reduce.level.top);
        let mut candidates = self.candidates(b, reduce);
        let [top, taints] =
            self.totals(b, &mut candidates, [(Max, format), (Add, format)], |b, x| {
                [x.plain(), taint(b, x.plain())]
            });
        let sums = self.sum_format(&candidates, how.precision);
        let (gain, rest) = if reduce.max.smoothing == Smoothing::Sparse {
            let gaps = self.mapped(b, candidates, |b, x| gap(b, how, tau, 1.0, [x, top]));
            let Cut { gain, cut } = self.cut(b, sums, gaps);
            (gain, cut)
        } else if how.keeps_small_gains {
            let [tops, others] = self.totals(b, &mut candidates, [(Add, sums); 2], |b, x| {
                let share = soft_share(b, how, tau, x.plain(), top);
                let [zero, one] = [0.0, 1.0].map(|x| b.real_as(b.ty(share), x));
                let is_less = b.compare(Comparison::Lt, share, one);
                [b.select(is_less, zero, share), b.select(is_less, share, zero)]
            });
            let whole = b.binary(Add, tops, others);
            let sum = b.with_real(Max, whole, 1.0);
            // What the addition rounded away enters through the slope of the logarithm.
            let kept = b.binary(Sub, whole, tops);
            let (lost, slope) = (b.binary(Sub, others, kept), b.real_over(1.0, sum));
            let log = log_of_sum(b, how, sum);
            (b.mul_add(lost, slope, log), slope)
        } else {
            let [sum] = self.totals(b, &mut candidates, [(Add, sums)], |b, x| {
                [soft_share(b, how, tau, x.plain(), top)]
            });
            let sum = b.convert(Type::Real(how.precision), sum);
            let sum = b.with_real(Max, sum, 1.0);
            (log_of_sum(b, how, sum), b.real_over(1.0, sum))
        };
        let [gain, base] = [gain, top].map(|x| b.convert(Type::REAL, x));
        let tau = b.temperature(tau);
        let result = b.mul_add(gain, tau, base);
        [unless_tainted(b, taints, result), top, b.convert(b.ty(reduce.level.rest), rest)]
    }

    /// One sweep in order, since the first of several equal candidates wins.
    fn hard(&mut self, b: &mut Builder, reduce: &Reduce, ty: Type) -> [Value; 3] {
        let positions = b.ty(reduce.level.top);
        let [none, start, step] = [-1.0, 0.0, 1.0].map(|x| b.real_as(positions, x));
        let [lowest, clean, infinity] =
            [f64::NEG_INFINITY, 0.0, f64::INFINITY].map(|x| b.real_as(ty, x));
        let (best, taints) = (b.declare(Max, lowest), b.declare(Add, clean));
        let (winner, count) = (b.declare(Max, none), b.declare(Add, start));
        self.splice(b, &reduce.body, &mut |b, candidate| {
            let x = candidate.plain();
            let (best_so_far, position) = (b.read(best), b.read(count));
            let leads = b.compare(Comparison::Lt, best_so_far, x);
            let (leader, taint) = (b.select(leads, position, none), taint(b, x));
            for (var, term) in [(best, x), (taints, taint), (winner, leader), (count, step)] {
                b.update(var, term);
            }
        });
        let [best, taints, winner] = [best, taints, winner].map(|var| b.read(var));
        let result = unless_tainted(b, taints, best);
        let is_finite = b.compare(Comparison::Lt, result, infinity);
        [result, b.select(is_finite, winner, none), b.real_as(b.ty(reduce.level.rest), 0.0)]
    }
}
