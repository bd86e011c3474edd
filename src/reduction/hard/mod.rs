//! The plain maximum, in which the first largest candidate has all the weight.
//!
//! Its residual is the winner's position, or −1 if the result is not finite and could get an adjoint.
//! Equal candidates differ only in their positions, so a weight compares those.

mod nest;

use super::plain::{taint, unless_tainted};
use super::{
    Evaluated, Expanded, Expansion, Moments, Properties, Reduction, Tangents, Weighing, largest,
};
use crate::ir::Binary::{Add, Max};
use crate::ir::{Binary, Builder, Comparison, Reduce, Residuals, Type, Unary, Value};
use crate::numerics::maths::indicator;
use crate::numerics::{Arithmetic, Number};

pub struct Hard;

impl Reduction for Hard {
    fn properties(&self) -> Properties {
        Properties {
            associative: true,
            selects: true,
            has_zero_weights: true,
            sums_exponentials: false,
        }
    }

    fn evaluate(&self, _: f64, candidates: &mut [f64]) -> Evaluated {
        let (winner, result) = largest(candidates);
        Evaluated { result, top: if result.is_finite() { winner as f64 } else { -1.0 }, rest: 0.0 }
    }

    fn weight(&self, _: f64, position: f64, winner: f64, _: f64) -> f64 {
        f64::from(position == winner)
    }

    fn prepare(&self, b: &mut Builder, reduce: Reduce) {
        nest::write(b, reduce);
    }

    fn weight_operands(
        &self,
        b: &mut Builder,
        _: Value,
        position: Value,
        residuals: Residuals,
    ) -> (Value, Residuals) {
        // It is always 0, so it need not be saved.
        let rest = b.real_as(b.ty(residuals.rest), 0.0);
        (b.convert(b.ty(residuals.top), position), Residuals { rest, ..residuals })
    }

    fn tangents(&self, _: &mut Builder, moments: Moments<Value>) -> Tangents {
        Tangents { result: moments.weighted_sum(), residuals: None }
    }

    fn weight_tangent(
        &self,
        _: &mut Builder,
        _: Binary,
        _: Value,
        _: &dyn Fn(&mut Builder) -> Value,
    ) -> Option<Value> {
        None
    }

    /// One sweep in order.
    fn expand(&self, b: &mut Builder, expansion: &mut dyn Expansion, reduce: &Reduce) -> Expanded {
        if let Some([first, others @ ..]) = reduce.flat_candidates().as_deref() {
            let first = expansion.candidate(b, *first).plain();
            let others =
                Vec::from_iter(others.iter().map(|&it| expansion.candidate(b, it).plain()));
            return expand_flat(b, reduce, first, &others);
        }
        let ty = b.ty(reduce.result);
        let positions = b.ty(reduce.residuals.top);
        let [none, start, step] = [-1.0, 0.0, 1.0].map(|x| b.real_as(positions, x));
        let [lowest, clean, infinity] =
            [f64::NEG_INFINITY, 0.0, f64::INFINITY].map(|x| b.real_as(ty, x));
        let best = b.declare(Max, lowest);
        let taints = b.declare(Add, clean);
        let winner = b.declare(Max, none);
        let count = b.declare(Add, start);
        expansion.splice(b, &reduce.body, &mut |b, candidate| {
            let x = candidate.plain();
            let best_so_far = b.read(best);
            let position = b.read(count);
            let leads = b.compare(Comparison::Lt, best_so_far, x);
            let leader = b.select(leads, position, none);
            let taint = taint(b, x);
            b.update(best, x);
            b.update(taints, taint);
            b.update(winner, leader);
            b.update(count, step);
        });
        let [best, taints, winner] = [best, taints, winner].map(|var| b.read(var));
        let result = unless_tainted(b, taints, best);
        let is_finite = b.compare(Comparison::Lt, result, infinity);
        Expanded {
            result: Number::Plain(result),
            top: Number::Plain(b.select(is_finite, winner, none)),
            rest: b.real_as(b.ty(reduce.residuals.rest), 0.0),
            sum: None,
        }
    }

    fn expand_weight(&self, b: &mut Builder, _: Arithmetic, of: Weighing) -> Value {
        let has_won = b.compare(Comparison::Eq, of.candidate.plain(), of.top.plain());
        indicator(b, Type::Real(b.function.adjoint_facts.float), has_won)
    }
}

/// The first candidate leads from the start. If it is NaN it stays the best, so only the others taint.
fn expand_flat(b: &mut Builder, reduce: &Reduce, first: Value, others: &[Value]) -> Expanded {
    let positions = b.ty(reduce.residuals.top);
    let mut best = first;
    let mut winner = b.real_as(positions, 0.0);
    for (position, &x) in (1..).zip(others) {
        let leads = b.compare(Comparison::Lt, best, x);
        let position = b.real_as(positions, f64::from(position));
        winner = b.select(leads, position, winner);
        best = b.binary(Max, x, best);
    }
    let taints = match *others {
        [only] => Some(only),
        _ => Vec::from_iter(others.iter().map(|&x| taint(b, x)))
            .into_iter()
            .reduce(|sum, term| b.binary(Add, sum, term)),
    };
    let result = taints.map_or(best, |taints| unless_tainted(b, taints, best));
    // Where no slope is large, an infinite result gets no adjoint, and so any winner will do.
    if !b.function.adjoint_facts.bounded {
        let size = b.unary(Unary::Abs, result);
        let infinity = b.real_as(b.ty(result), f64::INFINITY);
        let is_finite = b.compare(Comparison::Lt, size, infinity);
        let none = b.real_as(positions, -1.0);
        winner = b.select(is_finite, winner, none);
    }
    Expanded {
        result: Number::Plain(result),
        top: Number::Plain(winner),
        rest: b.real_as(b.ty(reduce.residuals.rest), 0.0),
        sum: None,
    }
}
