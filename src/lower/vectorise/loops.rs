//! Loops: those whose iterations take the lanes, and those that every lane runs for itself, though
//! not always equally long.

use std::ops::Range;

use super::Vectoriser;
use crate::ir::{self, For, contains, size_within};
use crate::low::{Binary, Comparison, If, Rewrite, Stmt, Strip, Type, Value};
use crate::schedule::{LaneStride, Lanes};

/// The most statements in a loop that is written twice.
const MAX_COPIED: usize = 600;

/// The ranges of the lanes, which have one end in common.
#[derive(Clone, Copy)]
struct Ragged {
    common: Value,
    edges: Value,
    /// Whether the edges are where the ranges end, and not where they start.
    are_ends: bool,
}

impl Vectoriser<'_> {
    /// The iterations are independent, so they run upwards even if the loop is reversed.
    pub(super) fn strip(&mut self, range: &For) {
        self.with_split_vars(&range.body, |this| {
            let first = this.b.fresh(Type::INT);
            let live = this.b.fresh(Type::MASK);
            this.is_wide = true;
            let body = this.nested(|this| {
                let counter = this.b.ramp(first, 1);
                this.define(range.counter, counter);
                this.masked(live, |this| this.block(&range.body));
            });
            this.is_wide = false;
            let [start, end] = [range.start, range.end].map(|bound| this.get(bound));
            this.b.push(Stmt::Strip(Strip { first, live, start, end, body }));
        });
    }

    pub(super) fn for_loop(&mut self, range: &For) {
        let [start, end] = [range.start, range.end].map(|bound| self.get(bound));
        let mut is_relative = false;
        let ragged = match (self.stride(range.start), self.stride(range.end)) {
            (LaneStride::Step(step), other) if other == LaneStride::Step(step) => {
                let positions = self.first(range.start)..self.first(range.end);
                return self.iterate(range, positions, |this, first| this.b.ramp(first, step));
            }
            (LaneStride::UNIFORM, _) => Ragged { common: start, edges: end, are_ends: true },
            (_, LaneStride::UNIFORM) => Ragged { common: end, edges: start, are_ends: false },
            _ => {
                // Each lane counts from its own start, so that all ranges start at 0.
                is_relative = true;
                Ragged { common: self.b.int(0), edges: self.lengths(start, end), are_ends: true }
            }
        };
        let counter = |this: &mut Self, position| {
            if !is_relative {
                return position;
            }
            let start = this.held_for(range.counter, range.start);
            let held = this.b.binary(Binary::Add, start, position);
            this.spread(range.counter, held)
        };
        self.segments(ragged, range.reversed, |this, segment, live| {
            let masked = |this: &mut Self| {
                this.masked(live, |this| this.iterate(range, segment.clone(), counter))
            };
            if !this.repays_a_copy(range) {
                return masked(this);
            }
            // Items of a batch are about equally long, so most of their work is in this segment.
            let condition = this.b.reduce(Binary::And, live);
            let outer = this.live.take();
            let then = this.nested(|this| this.iterate(range, segment.clone(), counter));
            this.live = outer;
            let otherwise = this.nested(masked);
            this.b.push(Stmt::If(If { condition, then, otherwise, is_rare: false }));
        });
    }

    /// Whether a ragged loop is worth writing again without masks. One around another is not, since
    /// the code would double at each level.
    fn repays_a_copy(&self, range: &For) -> bool {
        let is_ragged = |stmt: &ir::Stmt| matches!(stmt, ir::Stmt::For(it) if !self.stride(it.start).is_parallel_to(self.stride(it.end)));
        self.plan.variant.lanes != Lanes::Loops
            && size_within(&range.body, MAX_COPIED).is_some()
            && !contains(&range.body, is_ragged)
    }

    /// Runs the body at each position, from which the counter follows.
    fn iterate(
        &mut self,
        range: &For,
        Range { start, end }: Range<Value>,
        counter: impl FnOnce(&mut Self, Value) -> Value,
    ) {
        self.unless_empty(start, end, |this| {
            let [first, stop] = match range.reversed {
                true => [end, start].map(|bound| this.b.with_int(Binary::Add, bound, -1)),
                false => [start, end],
            };
            this.count(first, stop, if range.reversed { -1 } else { 1 }, |this, position| {
                let counter = counter(this, position);
                this.define(range.counter, counter);
                this.block(&range.body);
            });
        });
    }

    /// How many iterations each lane has, or the largest integer if that is fewer.
    fn lengths(&mut self, start: Value, end: Value) -> Value {
        let unsigned = self.b.length(start, end);
        let excess = self.b.with_int(Binary::ShiftRight, unsigned, 63);
        let saturated = self.b.binary(Binary::Or, unsigned, excess);
        self.b.with_int(Binary::And, saturated, i64::MAX)
    }

    /// Cuts the union of the ranges at each edge, so that within a segment the mask is invariant.
    fn segments(
        &mut self,
        Ragged { common, edges, are_ends }: Ragged,
        reversed: bool,
        body: impl FnOnce(&mut Self, Range<Value>, Value),
    ) {
        // A dead lane's range is empty.
        let edges = self.live.map_or(edges, |live| self.b.select(live, edges, common));
        let farthest = self.b.reduce(if are_ends { Binary::Max } else { Binary::Min }, edges);
        let [low, high] = if are_ends { [common, farthest] } else { [farthest, common] };
        let [first, last] = if reversed { [high, low] } else { [low, high] };
        let nearer = if reversed { Binary::Max } else { Binary::Min };
        self.unless_empty(low, high, |this| {
            let position = this.b.declare(first);
            this.repeat(|this| {
                // The segment runs to the nearest edge ahead.
                let from = this.b.read(position);
                let [below, above] = if reversed { [edges, from] } else { [from, edges] };
                let is_ahead = this.b.compare(Comparison::Lt, below, above);
                let stops = this.b.select(is_ahead, edges, last);
                let nearest = this.b.reduce(nearer, stops);
                let to = this.b.binary(nearer, nearest, last);
                let segment = if reversed { to..from } else { from..to };
                let live = match are_ends {
                    true => this.b.compare(Comparison::Lt, segment.start, edges),
                    false => this.b.compare(Comparison::Le, edges, segment.start),
                };
                body(this, segment, live);
                this.b.assign(position, to);
                this.b.compare(Comparison::Ne, to, last)
            });
        });
    }
}
