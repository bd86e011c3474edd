//! Loops that every lane runs for itself, though not always equally long.

use std::ops::Range;

use cranelift_codegen::ir::InstBuilder;

use super::Translator;
use super::emit::{Ints, Mask, Reg};
use crate::ir::{Binary, Comparison, For, Stmt, Value};
use crate::loops::Shape;

/// The ranges of the lanes, which have one end in common.
#[derive(Clone, Copy)]
struct Ragged {
    common: Reg,
    edges: Ints,
    /// Whether the edges are where the ranges end, and not where they start.
    ends: bool,
}

impl Translator<'_> {
    pub(super) fn for_loop(&mut self, range: &For) {
        let (start, end) = (self.ints(range.start), self.ints(range.end));
        let shape = self.variance.shape(range.counter);
        let mut origin = None;
        let ragged = match (self.variance.shape(range.start), self.variance.shape(range.end)) {
            (Shape::Step(step), other) if other == Shape::Step(step) => {
                let counter = |_: &mut Self, first| Ints::Stepped { first, step };
                return self.iterate(range, start.first()..end.first(), counter);
            }
            (Shape::UNIFORM, _) => Ragged { common: start.first(), edges: end, ends: true },
            (_, Shape::UNIFORM) => Ragged { common: end.first(), edges: start, ends: false },
            _ => {
                // Each lane counts from its own start, so that all ranges start at 0.
                origin = Some(start);
                Ragged { common: self.emit.int(0), edges: self.lengths(start, end), ends: true }
            }
        };
        let counter = |this: &mut Self, position| {
            let position = Ints::uniform(position);
            origin.map_or(position, |origin| {
                this.emit.ints_binary(shape, Binary::Add, origin, position)
            })
        };
        self.segments(ragged, range.reversed, |this, segment, live| {
            this.masked(live, |this| this.iterate(range, segment, counter));
        });
    }

    /// Runs the body at each position, from which the counter follows.
    fn iterate(
        &mut self,
        range: &For,
        positions: Range<Reg>,
        counter: impl Fn(&mut Self, Reg) -> Ints,
    ) {
        let count = |this: &mut Self, position| {
            let counter = counter(this, position);
            this.define(range.counter, counter.into());
        };
        self.unless_empty(positions.clone(), |this| {
            let (first, step) = match range.reversed {
                true => (this.emit.plus(positions.end, -1), -1),
                false => (positions.start, 1),
            };
            count(this, first);
            let carries = this.open_carries(range);
            this.steps(positions, step, |this, position| {
                count(this, position);
                this.carrying_block(&range.body, &carries);
            });
            this.close_carries(carries);
        });
    }

    /// How many iterations each lane has, or the largest integer if that is fewer.
    fn lengths(&mut self, start: Ints, end: Ints) -> Ints {
        let (start, end, most) =
            (self.emit.each(start), self.emit.each(end), self.emit.int(i64::MAX));
        Ints::Each([0, 1, 2, 3].map(|lane| {
            let length = self.length(start[lane]..end[lane]);
            self.emit.ins().umin(length, most)
        }))
    }

    /// How many integers the range has, as an unsigned number.
    pub(super) fn length(&mut self, range: Range<Reg>) -> Reg {
        let end = self.emit.ins().smax(range.start, range.end);
        self.emit.ins().isub(end, range.start)
    }

    /// Cuts the union of the ranges at each edge, so that within a segment the mask is invariant.
    fn segments(
        &mut self,
        Ragged { common, mut edges, ends }: Ragged,
        reversed: bool,
        body: impl FnOnce(&mut Self, Range<Reg>, Mask),
    ) {
        // A dead lane's range is empty.
        if let Some(live) = self.live {
            edges = self.emit.select_ints(Shape::Varying, live, edges, Ints::uniform(common));
        }
        let lanes = self.emit.each(edges);
        let farthest = self.emit.fold(if ends { Binary::Max } else { Binary::Min }, lanes);
        let (low, high) = if ends { (common, farthest) } else { (farthest, common) };
        let (first, last) = if reversed { (high, low) } else { (low, high) };

        let runs = self.emit.less(low, high);
        let after = self.emit.fork(runs);
        let (header, [from]) = self.emit.open_loop([first]);
        // The segment runs to the nearest edge ahead.
        let nearer = if reversed { Binary::Max } else { Binary::Min };
        let stops = lanes.map(|edge| {
            let ahead =
                if reversed { self.emit.less(edge, from) } else { self.emit.less(from, edge) };
            self.emit.ins().select(ahead, edge, last)
        });
        let nearest = self.emit.fold(nearer, stops);
        let to = self.emit.scalar(nearer, nearest, last);
        let segment = if reversed { to..from } else { from..to };
        let inside = Ints::uniform(segment.start);
        let live = match ends {
            true => self.emit.compare_ints(Shape::Varying, Comparison::Lt, inside, edges),
            false => self.emit.compare_ints(Shape::Varying, Comparison::Le, edges, inside),
        };
        body(self, segment, live);
        let again = self.emit.differ(to, last);
        self.emit.close_loop(header, again, &[to]);
        self.emit.rejoin(after);
    }

    pub(super) fn unless_empty(&mut self, range: Range<Reg>, body: impl FnOnce(&mut Self)) {
        let runs = self.emit.less(range.start, range.end);
        let after = self.emit.fork(runs);
        body(self);
        self.emit.rejoin(after);
    }

    /// The range is not empty, and its length is a multiple of the step.
    pub(super) fn steps(
        &mut self,
        range: Range<Reg>,
        step: i64,
        body: impl FnOnce(&mut Self, Reg),
    ) {
        let [first, stop] = match step {
            0.. => [range.start, range.end],
            _ => [range.end, range.start].map(|bound| self.emit.plus(bound, step)),
        };
        let (header, [counter]) = self.emit.open_loop([first]);
        body(self, counter);
        let next = self.emit.plus(counter, step);
        // Cranelift rewrites `≠` so that it takes both counters, at the cost of a move and a jump.
        let again =
            if step > 0 { self.emit.less(next, stop) } else { self.emit.differ(next, stop) };
        self.emit.close_loop(header, again, &[next]);
    }

    pub(super) fn repeat(&mut self, body: &[Stmt], again: Value) {
        let (header, []) = self.emit.open_loop([]);
        self.block(body);
        let unfinished = self.live_and(self.mask(again));
        let again = self.emit.any(unfinished);
        self.emit.close_loop(header, again, &[]);
    }
}
