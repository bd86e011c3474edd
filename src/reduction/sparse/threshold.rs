//! Finds the threshold of a sparse maximum: the level at which the gaps above it add up to 1.
//!
//! A gap is at most 0, and the top's own is 0, so the threshold is at least −1. Any set of gaps
//! proposes one, (Σ gap − 1) / their number, and the highest proposal is right. So a few leading gaps,
//! sorted in registers, settle most cases, and give Newton's method a safe start in the rest.

use crate::ir::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::ir::{Builder, Comparison, Float, Stmt, Type, Value};
use crate::numerics::maths::indicator;
use crate::reduction::Expansion;
use crate::reduction::candidates::Candidates;

/// Up to this many candidates in registers are simply sorted.
const MAX_SORTED: usize = 8;
/// Of more, this many of the largest are. Few supports are larger.
const LEADERS: usize = 6;

#[derive(Clone, Copy)]
pub struct Found {
    pub threshold: Value,
    /// What the maximum adds to its top, in units of τ.
    pub gain: Value,
}

/// max(0, gap − threshold), and 0 for NaN.
pub fn share(b: &mut Builder, gap: Value, threshold: Value) -> Value {
    let gap = b.convert(b.ty(threshold), gap);
    let above = b.binary(Sub, gap, threshold);
    b.with_real(Max, above, 0.0)
}

/// `sums` is the format for sums over all the gaps.
pub fn find(
    b: &mut Builder,
    expansion: &mut dyn Expansion,
    sums: Float,
    mut gaps: Candidates,
) -> Found {
    let lowest = b.real_as(Type::Real(expansion.arithmetic().precision), -1.0);
    if let Candidates::Flat(gaps) = &gaps
        && gaps.len() <= MAX_SORTED
    {
        let mut sorted: Vec<Value> = Vec::new();
        for gap in gaps {
            let mut lesser = b.binary(Max, gap.plain(), lowest);
            for greater in &mut sorted {
                let held = *greater;
                *greater = b.binary(Max, held, lesser);
                lesser = b.binary(Min, held, lesser);
            }
            sorted.push(lesser);
        }
        return of_sorted(b, lowest, &sorted);
    }
    if !gaps.come_in_turn() {
        // The first sweep may fill a buffer, which the search must not do again and again.
        expansion.sweep(b, &mut gaps, &mut |_, _| {});
        return search(b, expansion, sums, lowest, gaps);
    }

    let leaders = [(); LEADERS].map(|()| b.declare(Max, lowest));
    expansion.sweep(b, &mut gaps, &mut |b, gap| {
        let mut lesser = gap.plain();
        for leader in leaders {
            let held = b.read(leader);
            b.update(leader, lesser);
            lesser = b.binary(Min, held, lesser);
        }
    });
    let leaders = leaders.map(|leader| b.read(leader));
    let guess = of_sorted(b, lowest, &leaders);
    let threshold = b.declare(Max, guess.threshold);
    let gain = b.declare(Add, guess.gain);
    let may_be_more = b.compare(Comparison::Lt, guess.threshold, leaders[LEADERS - 1]);
    b.when(may_be_more, |b| {
        let found = search(b, expansion, sums, guess.threshold, gaps);
        let more = b.binary(Sub, found.gain, guess.gain);
        b.update(threshold, found.threshold);
        b.update(gain, more);
    });
    Found { threshold: b.read(threshold), gain: b.read(gain) }
}

/// From the sum of the squared shares. Any threshold but the right one gives a larger gain.
fn gain(b: &mut Builder, threshold: Value, squares: Value) -> Value {
    let half = b.real_as(b.ty(threshold), 0.5);
    b.mul_add(squares, half, threshold)
}

/// The gaps are in falling order, and none is below `lowest`, which is −1.
fn of_sorted(b: &mut Builder, lowest: Value, gaps: &[Value]) -> Found {
    let mut threshold = lowest;
    let mut excess = lowest;
    let mut squares = b.real_as(b.ty(lowest), 0.0);
    for (count, &gap) in (1..).zip(gaps).skip(1) {
        excess = b.binary(Add, excess, gap);
        let proposed = b.with_real(Mul, excess, f64::from(count).recip());
        threshold = b.binary(Max, proposed, threshold);
    }
    for &gap in gaps {
        let share = share(b, gap, threshold);
        squares = b.mul_add(share, share, squares);
    }
    Found { threshold, gain: gain(b, threshold, squares) }
}

/// Newton's method, from a start that is not too high. It is exact once the support stops shrinking.
fn search(
    b: &mut Builder,
    expansion: &mut dyn Expansion,
    sums: Float,
    start: Value,
    mut gaps: Candidates,
) -> Found {
    let ty = Type::Real(sums);
    let result_type = b.ty(start);
    let start = b.convert(ty, start);
    let unknown = b.real_as(ty, f64::INFINITY);
    let best = b.declare(Max, start);
    let fewest = b.declare(Min, unknown);
    let least_gain = b.declare(Min, unknown);
    let (body, again) = b.block(|b| {
        let threshold = b.read(best);
        let earlier_support = b.read(fewest);
        let [mass, support, squares] =
            expansion.totals(b, &mut gaps, [(Add, sums); 3], |b, gap| {
                let share = share(b, gap.plain(), threshold);
                let zero = b.real_as(ty, 0.0);
                let counts = b.compare(Comparison::Lt, zero, share);
                [share, indicator(b, ty, counts), b.binary(Mul, share, share)]
            });
        let excess = b.with_real(Sub, mass, 1.0);
        let rise = b.binary(Div, excess, support);
        let higher = b.binary(Add, threshold, rise);
        let gain = gain(b, threshold, squares);
        b.update(best, higher);
        b.update(fewest, support);
        b.update(least_gain, gain);
        b.compare(Comparison::Lt, support, earlier_support)
    });
    b.push(Stmt::Repeat { body, again });
    let mut result = |var| {
        let x = b.read(var);
        b.convert(result_type, x)
    };
    Found { threshold: result(best), gain: result(least_gain) }
}
