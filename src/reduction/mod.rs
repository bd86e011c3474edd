//! The kinds of reduction. Each is one module, which holds all that is particular to it.
//!
//! Core has one statement for every reduction, and one operation for its weights. What they mean
//! differs by kind, and five parts of the compiler depend on that: the passes, the choice of number
//! formats, differentiation, the interpreter and expansion. None of them names a kind. They read its
//! [`Properties`], or call its [`Reduction`].
//!
//! Every kind keeps the same promises. It gives −∞ for no candidates and NaN if any is NaN. A
//! candidate of −∞ has no weight, and an infinite result gives none a weight. Each weight follows from
//! its own candidate and the two numbers of the [`Residuals`], so the backward pass needs no other.

mod candidates;
mod hard;
mod moments;
mod offers;
mod plain;
mod soft;
mod sparse;

pub use self::moments::{Moments, Tangents};
pub use self::offers::{map_offers, nests};
use crate::analysis::Bounds;
use crate::ir::{
    Binary, Builder, Function, Max, Reduce, Residuals, Smoothing, Stmt, Temperature, Value,
};
use crate::numerics::{Arithmetic, Number};

impl Max {
    pub fn kind(self) -> &'static dyn Reduction {
        match self.smoothing {
            Smoothing::Soft => &soft::Soft,
            Smoothing::Sparse => &sparse::Sparse,
            Smoothing::Hard => &hard::Hard,
            other => unreachable!("{other:?} has no module"),
        }
    }

    pub fn properties(self) -> Properties {
        self.kind().properties()
    }
}

impl Function {
    /// Whether it has reductions, and each gives most of its candidates no weight.
    pub fn has_sparse_adjoints(&self) -> bool {
        let mut kinds = Vec::new();
        self.walk(|stmt| {
            if let Stmt::Reduce(reduce) = stmt {
                kinds.push(reduce.max.properties().has_zero_weights);
            }
        });
        !kinds.is_empty() && !kinds.contains(&false)
    }
}

/// What the passes may rely on.
#[derive(Clone, Copy)]
pub struct Properties {
    /// Nested reductions are one over all their candidates, and a lone candidate is its own result.
    /// If not, each reduction along a path adds a rounded amount of its own.
    pub associative: bool,
    /// The result is the first largest candidate. So nothing is rounded, the order of the candidates
    /// matters, and a weight follows from a candidate's position and not from its value.
    pub selects: bool,
    /// Most weights are exactly 0.
    pub has_zero_weights: bool,
    /// It is a plain sum in the exp domain.
    pub sums_exponentials: bool,
}

/// A reduction's result and its [`Residuals`], in the interpreter.
#[derive(Debug, PartialEq)]
pub struct Evaluated {
    pub result: f64,
    pub top: f64,
    pub rest: f64,
}

/// A reduction's result and its [`Residuals`], in expanded code.
pub struct Expanded {
    pub result: Number,
    pub top: Number,
    pub rest: Value,
    /// For a plain result of a kind that `sums_exponentials`: e^((result − top)/τ), from 1 up.
    pub sum: Option<Value>,
}

/// The operands of a weight, in expanded code.
pub struct Weighing {
    pub temperature: Temperature,
    pub candidate: Number,
    pub top: Number,
    pub rest: Value,
}

pub trait Reduction {
    fn properties(&self) -> Properties;

    /// The definition, in `f64`. It may reorder `candidates`.
    fn evaluate(&self, tau: f64, candidates: &mut [f64]) -> Evaluated;

    /// The definition of the result's derivative by one candidate.
    fn weight(&self, tau: f64, candidate: f64, top: f64, rest: f64) -> f64;

    /// Writes the reduction in a form that can be differentiated.
    fn prepare(&self, b: &mut Builder, reduce: Reduce) {
        b.push(Stmt::Reduce(reduce));
    }

    /// The operands of the weight of a candidate, before which `position` others came.
    fn weight_operands(
        &self,
        _: &mut Builder,
        candidate: Value,
        _position: Value,
        residuals: Residuals,
    ) -> (Value, Residuals) {
        (candidate, residuals)
    }

    /// The tangents of the result and of the residuals.
    fn tangents(&self, b: &mut Builder, moments: Moments<Value>) -> Tangents;

    /// The tangent of a weight, or `None` for 0. `gap` writes (ẋ − l̇)/τ, where l̇ is the tangent of
    /// the residuals, and `product` multiplies a tangent by a weight.
    fn weight_tangent(
        &self,
        b: &mut Builder,
        product: Binary,
        weight: Value,
        gap: &dyn Fn(&mut Builder) -> Value,
    ) -> Option<Value>;

    /// Writes the reduction as sweeps over its candidates.
    fn expand(&self, b: &mut Builder, expansion: &mut dyn Expansion, reduce: &Reduce) -> Expanded;

    /// Writes a weight as plain arithmetic.
    fn expand_weight(&self, b: &mut Builder, arithmetic: Arithmetic, of: Weighing) -> Value;
}

/// What takes the candidates of the innermost reduction.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Builder, Number);

/// What a reduction needs from the pass that expands it. `candidates` builds sweeps on it.
pub trait Expansion {
    fn arithmetic(&self) -> Arithmetic;

    fn bounds(&self) -> &Bounds;

    /// Whether a loop around the reduction runs in lanes.
    fn in_lanes(&self) -> bool;

    /// What a candidate that is already expanded has become.
    fn candidate(&self, b: &mut Builder, value: Value) -> Number;

    /// Expands a block once more, and gives each candidate in it to `sink`.
    fn splice(&mut self, b: &mut Builder, block: &[Stmt], sink: Sink);
}

/// The position and the value of the first largest candidate, or of a NaN.
fn largest(candidates: &[f64]) -> (usize, f64) {
    let better = |best: (usize, f64), (position, &x): (usize, &f64)| {
        if x > best.1 || x.is_nan() { (position, x) } else { best }
    };
    candidates.iter().enumerate().fold((0, f64::NEG_INFINITY), better)
}

#[cfg(test)]
mod tests {
    use ltlc_runtime::Choice;

    use super::*;

    const INF: f64 = f64::INFINITY;

    fn solve(smoothing: Smoothing, tau: f64, candidates: &[f64]) -> (f64, Vec<f64>) {
        let kind = Max::of_call(smoothing).kind();
        let Evaluated { result, top, rest } = kind.evaluate(tau, &mut candidates.to_vec());
        let weights = candidates.iter().enumerate().map(|(position, &x)| {
            let candidate = if kind.properties().selects { position as f64 } else { x };
            kind.weight(tau, candidate, top, rest)
        });
        (result, weights.collect())
    }

    #[test]
    fn weights_are_the_derivatives_of_the_result() {
        let candidates = [0.3, -INF, 0.9, -4.0, 0.7];
        for &smoothing in Smoothing::ALL {
            let (result, weights) = solve(smoothing, 0.5, &candidates);
            assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-15);
            for (position, weight) in weights.into_iter().enumerate() {
                let mut moved = candidates;
                moved[position] += 1e-7;
                let slope = (solve(smoothing, 0.5, &moved).0 - result) / 1e-7;
                assert!((slope - weight).abs() < 1e-6, "{smoothing:?} at {position}");
            }
        }
    }

    #[test]
    fn each_kind_is_as_associative_as_it_says() {
        for &smoothing in Smoothing::ALL {
            let inner = solve(smoothing, 1.0, &[0.3, 0.9]).0;
            let nested = solve(smoothing, 1.0, &[inner, 0.7]).0;
            let flat = solve(smoothing, 1.0, &[0.3, 0.9, 0.7]).0;
            let associative = Max::of_call(smoothing).properties().associative;
            assert_eq!((nested - flat).abs() < 1e-12, associative, "{smoothing:?}");
        }
    }

    #[test]
    fn ties_follow_the_definitions() {
        assert_eq!(solve(Smoothing::Soft, 2.0, &[0.0, 0.0]), (2.0 * 2f64.ln(), vec![0.5, 0.5]));
        assert_eq!(solve(Smoothing::Sparse, 2.0, &[1.0, 1.0]), (0.5, vec![0.5, 0.5]));
        assert_eq!(solve(Smoothing::Hard, 1.0, &[0.0, 1.0, 1.0]), (1.0, vec![0.0, 1.0, 0.0]));
    }

    #[test]
    fn infinities_are_exact_and_nan_spreads() {
        for &smoothing in Smoothing::ALL {
            assert_eq!(solve(smoothing, 1.0, &[]).0, -INF);
            assert_eq!(solve(smoothing, 1.0, &[-INF, -INF]), (-INF, vec![0.0; 2]));
            assert_eq!(solve(smoothing, 1.0, &[INF, 1.0, INF]), (INF, vec![0.0; 3]));
            assert_eq!(solve(smoothing, 1e-300, &[1e300, -1e300]), (1e300, vec![1.0, 0.0]));
            assert!(solve(smoothing, 1.0, &[1.0, f64::NAN, INF]).0.is_nan());
        }
    }
}
