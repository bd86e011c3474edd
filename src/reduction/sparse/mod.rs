//! The sparse maximum, whose weights are the projection of x/τ on the simplex.
//!
//! Its residuals are the top candidate and a threshold, so a weight is max(0, gap − threshold). The
//! candidates above the threshold are its support.

mod threshold;

use self::threshold::share;
use super::moments::on_support;
use super::plain::{Gaps, Top};
use super::{
    Evaluated, Expanded, Expansion, Moments, Properties, Reduction, Tangents, Weighing, largest,
};
use crate::ir::{Binary, Builder, Reduce, Value};
use crate::numerics::Arithmetic;

pub struct Sparse;

impl Reduction for Sparse {
    fn properties(&self) -> Properties {
        Properties {
            associative: false,
            selects: false,
            has_zero_weights: true,
            sums_exponentials: false,
        }
    }

    fn evaluate(&self, tau: f64, candidates: &mut [f64]) -> Evaluated {
        let (_, top) = largest(candidates);
        if !top.is_finite() {
            return Evaluated { result: top, top, rest: 0.0 };
        }
        candidates.sort_unstable_by(|a, b| b.total_cmp(a));
        let gaps = candidates.iter().map(|x| (x - top) / tau);
        let mut support = 0;
        let mut sum = 0.0;
        let mut threshold = f64::NEG_INFINITY;
        for gap in gaps.clone() {
            if gap <= threshold {
                break;
            }
            support += 1;
            sum += gap;
            threshold = (sum - 1.0) / support as f64;
        }
        let gains = gaps.take(support).map(|gap| (gap - threshold) * (gap + threshold) / 2.0);
        Evaluated { result: top + tau * gains.sum::<f64>(), top, rest: threshold }
    }

    fn weight(&self, tau: f64, candidate: f64, top: f64, threshold: f64) -> f64 {
        if top.is_infinite() { 0.0 } else { ((candidate - top) / tau - threshold).max(0.0) }
    }

    /// The threshold moves with the plain mean over the support.
    fn tangents(&self, b: &mut Builder, moments: Moments<Value>) -> Tangents {
        Tangents { result: moments.weighted_mean(b), residuals: Some(moments.mean_on_support(b)) }
    }

    fn weight_tangent(
        &self,
        b: &mut Builder,
        _: Binary,
        weight: Value,
        gap: &dyn Fn(&mut Builder) -> Value,
    ) -> Option<Value> {
        let gap = gap(b);
        Some(on_support(b, weight, gap))
    }

    fn expand(&self, b: &mut Builder, expansion: &mut dyn Expansion, reduce: &Reduce) -> Expanded {
        let mut candidates = expansion.candidates(b, reduce, true);
        let top = Top::find(b, expansion, reduce, &mut candidates);
        let sums = expansion.sum_format(&candidates, expansion.arithmetic().precision);
        let gaps = expansion.mapped(b, candidates, |b, x| top.gaps.of(b, x, 1.0));
        let found = threshold::find(b, expansion, sums, gaps);
        top.plus(b, reduce, found.gain, found.threshold)
    }

    fn expand_weight(&self, b: &mut Builder, arithmetic: Arithmetic, of: Weighing) -> Value {
        let gaps = Gaps { arithmetic, temperature: of.temperature, top: of.top.plain() };
        let gap = gaps.of(b, of.candidate.plain(), 1.0);
        share(b, gap, of.rest)
    }
}
