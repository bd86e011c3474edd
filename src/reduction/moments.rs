//! Totals over the tangents ẋ and the weights w of a reduction's candidates, from which each kind
//! makes its own tangents.
//!
//! The search for the residuals is never differentiated. The tangent of `top` stands for that of the
//! residuals. Every total is written, and dead-code elimination drops those that a kind ignores.

use crate::ir::{Binary, Builder, Comparison, Type, Unary, Value, Var};
use crate::numerics::maths::multiply;

/// A smaller weight is lost in the rounding of a mean, unless its tangent is far the largest.
const LEAST_WEIGHT: f64 = 1e-18;
/// The most that rounding can move a mean, in proportion to it.
const MAX_ROUNDING: f64 = 1e-11;

/// In order: Σ w·ẋ and Σ w; Σ ẋ and Σ 1 where w > 0; the least and the greatest ẋ where w is above
/// `LEAST_WEIGHT`.
#[derive(Clone, Copy)]
pub struct Moments<T>([T; 6]);

const COMBINE: [Binary; 6] =
    [Binary::Add, Binary::Add, Binary::Add, Binary::Add, Binary::Min, Binary::Max];

pub struct Tangents {
    pub result: Value,
    /// `None` if the residuals do not move with the candidates.
    pub residuals: Option<Value>,
}

impl Moments<Value> {
    /// Those of one candidate.
    pub fn of(b: &mut Builder, product: Binary, weight: Value, tangent: Value) -> Self {
        let weighted = multiply(b, product, weight, tangent);
        let ty = b.ty(weighted);
        let tangent = b.convert(ty, tangent);
        let one = b.real_as(ty, 1.0);
        let total = b.convert(ty, weight);
        let [plain, support] = [tangent, one].map(|x| on_support(b, weight, x));
        let [least, greatest] = [Binary::Min, Binary::Max]
            .map(|combine| if_above(b, weight, LEAST_WEIGHT, tangent, combine.neutral()));
        Moments([weighted, total, plain, support, least, greatest])
    }

    pub fn join(self, b: &mut Builder, other: Self) -> Self {
        Moments(std::array::from_fn(|n| b.binary(COMBINE[n], self.0[n], other.0[n])))
    }

    /// Σ w·ẋ, for weights that are exact.
    pub(super) fn weighted_sum(self) -> Value {
        self.0[0]
    }

    /// Rounded weights sum to 1 + ε, which would scale the tangent at every step of a path. 2 − Σ w
    /// is as good as 1 / Σ w, and is finite where the weights are all 0.
    pub(super) fn weighted_mean(self, b: &mut Builder) -> Value {
        let Moments([weighted, weights, ..]) = self;
        let two = b.real_as(b.ty(weights), 2.0);
        let correction = b.binary(Binary::Sub, two, weights);
        let mean = b.binary(Binary::Mul, weighted, correction);
        self.exact_if_agreed(b, mean)
    }

    /// The plain mean of ẋ over the candidates that have any weight.
    pub(super) fn mean_on_support(self, b: &mut Builder) -> Value {
        let Moments([_, _, plain, support, ..]) = self;
        let support = b.with_real(Binary::Max, support, 1.0);
        let mean = b.binary(Binary::Div, plain, support);
        self.exact_if_agreed(b, mean)
    }

    /// A mean of equal tangents must be exactly what they are, as in max(x, x): the tangent of a
    /// weight multiplies any difference by 1/τ. Guarded formats save the work, and refuse a small τ.
    fn exact_if_agreed(self, b: &mut Builder, mean: Value) -> Value {
        if b.function.adjoint_facts.guarded {
            return mean;
        }
        let Moments([.., least, greatest]) = self;
        let error = b.binary(Binary::Sub, mean, least);
        let [error, size] = [error, mean].map(|x| b.unary(Unary::Abs, x));
        let rounding = b.with_real(Binary::Mul, size, MAX_ROUNDING);
        let is_rounding = b.compare(Comparison::Lt, error, rounding);
        let are_equal = b.compare(Comparison::Eq, least, greatest);
        let is_agreed = b.binary(Binary::And, are_equal, is_rounding);
        b.select(is_agreed, least, mean)
    }
}

impl Moments<Var> {
    pub fn declare(b: &mut Builder) -> Self {
        Moments(COMBINE.map(|combine| {
            let start = b.real(combine.neutral());
            b.declare(combine, start)
        }))
    }

    pub fn update(self, b: &mut Builder, terms: Moments<Value>) {
        for (total, term) in self.0.into_iter().zip(terms.0) {
            let term = b.convert(Type::REAL, term);
            b.update(total, term);
        }
    }

    pub fn read(self, b: &mut Builder) -> Moments<Value> {
        Moments(self.0.map(|total| b.read(total)))
    }
}

/// `x` where the weight is above 0, and else 0.
pub fn on_support(b: &mut Builder, weight: Value, x: Value) -> Value {
    if_above(b, weight, 0.0, x, 0.0)
}

fn if_above(b: &mut Builder, weight: Value, bound: f64, x: Value, otherwise: f64) -> Value {
    let bound = b.real_as(b.ty(weight), bound);
    let otherwise = b.real_as(b.ty(x), otherwise);
    let counts = b.compare(Comparison::Lt, bound, weight);
    b.select(counts, x, otherwise)
}
