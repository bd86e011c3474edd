//! The cut of a sparse maximum: the level at which the gaps above it add up to 1.
//!
//! A gap is at most 0, and the top's own is 0, so the cut is at least −1. Any set of gaps proposes
//! a cut, (Σ gap − 1) / their number, and the highest proposal is right.

use super::Expander;
use super::candidates::Candidates;
use super::maths::indicator;
use crate::ir::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::ir::{Builder, Comparison, Float, Stmt, Type, Value};

/// Up to this many candidates in registers are simply sorted.
const MOST_SORTED: usize = 8;
/// Of more, this many of the largest are. Few supports are larger.
const LEADERS: usize = 6;

#[derive(Clone, Copy)]
pub struct Cut {
    pub cut: Value,
    /// What the maximum adds to its top, in units of τ.
    pub gain: Value,
}

/// max(0, gap − cut), and 0 for NaN.
pub fn share(b: &mut Builder, gap: Value, cut: Value) -> Value {
    let gap = b.convert(b.ty(cut), gap);
    let above = b.binary(Sub, gap, cut);
    b.with_real(Max, above, 0.0)
}

/// From the sum of the squared shares. Any cut but the right one gives a larger gain.
fn gain(b: &mut Builder, cut: Value, squares: Value) -> Value {
    let half = b.real_as(b.ty(cut), 0.5);
    b.mul_add(squares, half, cut)
}

/// The cut of gaps in falling order, none of which is below `lowest`, which is −1.
fn of_sorted(b: &mut Builder, lowest: Value, gaps: &[Value]) -> Cut {
    let (mut cut, mut excess, mut squares) = (lowest, lowest, b.real_as(b.ty(lowest), 0.0));
    for (count, &gap) in (1..).zip(gaps).skip(1) {
        excess = b.binary(Add, excess, gap);
        let proposed = b.with_real(Mul, excess, f64::from(count).recip());
        cut = b.binary(Max, proposed, cut);
    }
    for &gap in gaps {
        let share = share(b, gap, cut);
        squares = b.mul_add(share, share, squares);
    }
    Cut { cut, gain: gain(b, cut, squares) }
}

impl Expander {
    /// `sums` is the format for sums over all the gaps.
    pub(super) fn cut(&mut self, b: &mut Builder, sums: Float, mut gaps: Candidates) -> Cut {
        let lowest = b.real_as(Type::Real(self.arithmetic.precision), -1.0);
        if let Candidates::Flat(gaps) = &gaps
            && gaps.len() <= MOST_SORTED
        {
            let mut sorted: Vec<Value> = Vec::new();
            for gap in gaps {
                let mut lesser = b.binary(Max, gap.plain(), lowest);
                for greater in &mut sorted {
                    (*greater, lesser) =
                        (b.binary(Max, *greater, lesser), b.binary(Min, *greater, lesser));
                }
                sorted.push(lesser);
            }
            return of_sorted(b, lowest, &sorted);
        }
        if !gaps.come_in_turn() {
            // The first sweep may fill a buffer, which the search must not do again and again.
            self.sweep(b, &mut gaps, &mut |_, _| {});
            return self.search(b, sums, lowest, gaps);
        }

        let leaders = [(); LEADERS].map(|()| b.declare(Max, lowest));
        self.sweep(b, &mut gaps, &mut |b, gap| {
            let mut lesser = gap.plain();
            for leader in leaders {
                let held = b.read(leader);
                b.update(leader, lesser);
                lesser = b.binary(Min, held, lesser);
            }
        });
        let leaders = leaders.map(|leader| b.read(leader));
        let guess = of_sorted(b, lowest, &leaders);
        let (cut, gain) = (b.declare(Max, guess.cut), b.declare(Add, guess.gain));
        let may_be_more = b.compare(Comparison::Lt, guess.cut, leaders[LEADERS - 1]);
        b.when(may_be_more, |b| {
            let found = self.search(b, sums, guess.cut, gaps);
            let more = b.binary(Sub, found.gain, guess.gain);
            b.update(cut, found.cut);
            b.update(gain, more);
        });
        Cut { cut: b.read(cut), gain: b.read(gain) }
    }

    /// Newton's method, from a cut that is not too high. It is exact once the support stops
    /// shrinking.
    fn search(&mut self, b: &mut Builder, sums: Float, start: Value, mut gaps: Candidates) -> Cut {
        let (ty, result) = (Type::Real(sums), b.ty(start));
        let (start, unknown) = (b.convert(ty, start), b.real_as(ty, f64::INFINITY));
        let [best, fewest, least_gain] =
            [(Max, start), (Min, unknown), (Min, unknown)].map(|(op, x)| b.declare(op, x));
        let (body, again) = b.block(|b| {
            let (cut, earlier_support) = (b.read(best), b.read(fewest));
            let [mass, support, squares] = self.totals(b, &mut gaps, [(Add, sums); 3], |b, gap| {
                let (share, zero) = (share(b, gap.plain(), cut), b.real_as(ty, 0.0));
                let counts = b.compare(Comparison::Lt, zero, share);
                [share, indicator(b, ty, counts), b.binary(Mul, share, share)]
            });
            let excess = b.with_real(Sub, mass, 1.0);
            let rise = b.binary(Div, excess, support);
            let (higher, gain) = (b.binary(Add, cut, rise), gain(b, cut, squares));
            for (var, x) in [(best, higher), (fewest, support), (least_gain, gain)] {
                b.update(var, x);
            }
            b.compare(Comparison::Lt, support, earlier_support)
        });
        b.push(Stmt::Repeat { body, again });
        let [cut, gain] = [best, least_gain].map(|var| {
            let x = b.read(var);
            b.convert(result, x)
        });
        Cut { cut, gain }
    }
}
