//! The loops that compute each kind of step.

use super::loops::{downwards, each, parallel, upwards};
use super::rows::{Operand, Row, Rows};
use crate::ir::{Binary, Builder, Comparison, Max, Unary, Value};
use crate::logic::kind::{Kind, Resolution};

/// The frames in a block. A look-up reads up to this many, and a scan takes one step for each.
pub const BLOCK: i64 = 128;

/// What all the loops of a kernel have in common.
#[derive(Clone, Copy)]
pub struct Trace {
    pub max: Max,
    pub frames: Value,
    pub blocks: Value,
    pub zero: Value,
}

impl Trace {
    pub fn new(b: &mut Builder, max: Max) -> Trace {
        let frames = b.size(0);
        let width = b.int(BLOCK);
        Trace { max, frames, blocks: pieces(b, frames, width), zero: b.int(0) }
    }

    pub fn compute(self, b: &mut Builder, kind: Kind, rows: &Rows) {
        match kind.resolution() {
            Resolution::Frames => rows.each(b, |b, row| self.over_frames(b, kind, row)),
            Resolution::Blocks => self.over_blocks(b, kind, rows),
            Resolution::Start => rows.each(b, |b, row| {
                let score = self.at_start(b, kind, row);
                row.put_only(b, score);
            }),
            Resolution::Position => rows.each(b, |b, row| {
                let position = self.first(b, row.operands[0]);
                row.put_only(b, position);
            }),
        }
    }

    fn over_frames(self, b: &mut Builder, kind: Kind, row: &Row) {
        let p = row.operands[0];
        let q = row.operands[row.operands.len() - 1];
        match kind {
            Kind::Shift => self.shift(b, row),
            Kind::Delay => self.delay(b, row, p, |b, early| {
                each(b, early, |b, t| row.put_nothing(b, t));
            }),
            Kind::Trailing => self.delay(b, row, q, |b, early| self.prefix(b, row, early)),
            Kind::ToCut => self.up_to_cuts(b, row),
            Kind::AfterCut => self.after_cuts(b, row),
            Kind::Suffix => self.scan_back(b, row, |b, t, next| self.join(b, p, t, next)),
            Kind::Until => self.scan_back(b, row, |b, t, next| self.until(b, [p, q], t, next)),
            Kind::Since => {
                let nothing = b.real(f64::NEG_INFINITY);
                let first = self.until(b, [p, q], self.zero, nothing);
                row.put(b, self.zero, first);
                let one = b.int(1);
                upwards(b, one, self.frames, |b, t| {
                    let previous = row.own(b, t, -1);
                    let score = self.until(b, [p, q], t, previous);
                    row.put(b, t, score);
                });
            }
            Kind::Before => self.scan_back(b, row, |b, t, next| {
                let stops = q.holds(b, t);
                let nothing = b.real(f64::NEG_INFINITY);
                let goes_on = self.join(b, p, t, next);
                b.select(stops, nothing, goes_on)
            }),
            Kind::AtNext => self.scan_back(b, row, |b, t, next| {
                let found = q.holds(b, t);
                let here = p.at(b, t);
                b.select(found, here, next)
            }),
            Kind::Prefix => self.prefix(b, row, self.frames),
            Kind::TimesSign => self.map(b, row, |b, t| {
                // Selected and not multiplied, so that ∞ times the sign of 0 is 0.
                let above = q.holds(b, t);
                let below = q.negate().holds(b, t);
                let same = p.at(b, t);
                let opposite = p.negate().at(b, t);
                let zero = b.real(0.0);
                let otherwise = b.select(below, opposite, zero);
                b.select(above, same, otherwise)
            }),
            Kind::Or(_) => self.map(b, row, |b, t| self.or(b, row, t)),
            _ => unreachable!("{kind:?} is no loop over frames"),
        }
    }

    fn or(self, b: &mut Builder, row: &Row, place: Value) -> Value {
        let candidates: Vec<_> = row.operands.iter().map(|operand| operand.at(b, place)).collect();
        b.max(self.max, &candidates)
    }

    /// max(p at `place`, `other`)
    fn join(self, b: &mut Builder, p: Operand, place: Value, other: Value) -> Value {
        let here = p.at(b, place);
        b.max(self.max, &[here, other])
    }

    /// max(q, min(p, `neighbour`)) at frame t
    fn until(self, b: &mut Builder, [p, q]: [Operand; 2], t: Value, neighbour: Value) -> Value {
        let neighbour_fails = b.unary(Unary::Neg, neighbour);
        let breaks = self.join(b, p.negate(), t, neighbour_fails);
        let goes_on = b.unary(Unary::Neg, breaks);
        self.join(b, q, t, goes_on)
    }

    pub fn map(self, b: &mut Builder, row: &Row, score: impl FnOnce(&mut Builder, Value) -> Value) {
        each(b, self.frames, |b, t| {
            let score = score(b, t);
            row.put(b, t, score);
        });
    }

    /// Each frame's score from the next frame's, which is −∞ past the end.
    fn scan_back(
        self,
        b: &mut Builder,
        row: &Row,
        score: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) {
        row.put_nothing(b, self.frames);
        downwards(b, self.zero, self.frames, |b, t| {
            let next = row.own(b, t, 1);
            let score = score(b, t, next);
            row.put(b, t, score);
        });
    }

    /// The running max of p, read `ahead` of each frame. It goes on from the frame before `start`.
    fn scan_on(self, b: &mut Builder, row: &Row, [start, end]: [Value; 2], ahead: Value) {
        upwards(b, start, end, |b, t| {
            let previous = row.own(b, t, -1);
            let later = b.binary(Binary::Add, t, ahead);
            let score = self.join(b, row.operands[0], later, previous);
            row.put(b, t, score);
        });
    }

    /// The running max of p over the frames before `end`, of which there is at least one.
    fn prefix(self, b: &mut Builder, row: &Row, end: Value) {
        let first = row.operands[0].at(b, self.zero);
        row.put(b, self.zero, first);
        let one = b.int(1);
        self.scan_on(b, row, [one, end], self.zero);
    }

    /// `source` at frame t − m. `start` writes the frames that have none, and is given their number.
    fn delay(
        self,
        b: &mut Builder,
        row: &Row,
        source: Operand,
        start: impl FnOnce(&mut Builder, Value),
    ) {
        let by = row.parameter(b, 0);
        let early = b.binary(Binary::Min, by, self.frames);
        start(b, early);
        parallel(b, by, self.frames, |b, t| {
            let earlier = b.binary(Binary::Sub, t, by);
            let score = source.at(b, earlier);
            row.put(b, t, score);
        });
    }

    fn shift(self, b: &mut Builder, row: &Row) {
        let by = row.parameter(b, 0);
        let left = b.binary(Binary::Sub, self.frames, by);
        let left = b.binary(Binary::Max, left, self.zero);
        each(b, left, |b, t| {
            let later = b.binary(Binary::Add, t, by);
            let score = row.operands[0].at(b, later);
            row.put(b, t, score);
        });
        parallel(b, left, self.frames, |b, t| row.put_nothing(b, t));
    }

    fn up_to_cuts(self, b: &mut Builder, row: &Row) {
        let width = row.parameter(b, 0);
        let count = pieces(b, self.frames, width);
        row.put_nothing(b, self.frames);
        downwards(b, self.zero, count, |b, piece| {
            let (start, end) = self.piece(b, piece, width);
            // Unlike `end`, this is the same for all the items of a ragged batch.
            let cut = b.binary(Binary::Add, start, width);
            let last = b.with_int(Binary::Sub, cut, 1);
            downwards(b, start, end, |b, t| {
                let next = row.own(b, t, 1);
                let nothing = b.real(f64::NEG_INFINITY);
                let at_cut = b.compare(Comparison::Eq, t, last);
                let rest = b.select(at_cut, nothing, next);
                let score = self.join(b, row.operands[0], t, rest);
                row.put(b, t, score);
            });
        });
    }

    fn after_cuts(self, b: &mut Builder, row: &Row) {
        let width = row.parameter(b, 0);
        let count = pieces(b, self.frames, width);
        let reach = b.with_int(Binary::Sub, width, 1);
        // From this frame on, the window ends with the trace and gains nothing.
        let clipped = b.binary(Binary::Sub, self.frames, reach);
        each(b, count, |b, piece| {
            let (start, end) = self.piece(b, piece, width);
            row.put_nothing(b, start);
            let second = b.with_int(Binary::Add, start, 1);
            let growing = b.binary(Binary::Min, end, clipped);
            self.scan_on(b, row, [second, growing], reach);
            let level = b.binary(Binary::Max, second, clipped);
            upwards(b, level, end, |b, t| {
                let previous = row.own(b, t, -1);
                row.put(b, t, previous);
            });
        });
    }

    /// The frames of one piece of a trace that is cut every `width` frames.
    fn piece(self, b: &mut Builder, index: Value, width: Value) -> (Value, Value) {
        let start = b.binary(Binary::Mul, index, width);
        let cut = b.binary(Binary::Add, start, width);
        (start, b.binary(Binary::Min, cut, self.frames))
    }

    fn block(self, b: &mut Builder, index: Value) -> (Value, Value) {
        let width = b.int(BLOCK);
        self.piece(b, index, width)
    }

    fn over_blocks(self, b: &mut Builder, kind: Kind, rows: &Rows) {
        // A scan has a value at each boundary between blocks. It reads that of the block's start
        // if `from` is 0 and of its end if it is 1, and writes the other.
        let advance = |b: &mut Builder, block: Value, from: i64| {
            let to = b.with_int(Binary::Add, block, 1 - from);
            rows.each(b, |b, row| {
                let so_far = row.own(b, block, from);
                let total = self.join(b, row.operands[0], block, so_far);
                row.put(b, to, total);
            });
        };
        match kind {
            Kind::EarlierBlocks => {
                rows.each(b, |b, row| row.put_nothing(b, self.zero));
                upwards(b, self.zero, self.blocks, |b, block| advance(b, block, 0));
            }
            Kind::LaterBlocks => {
                rows.each(b, |b, row| row.put_nothing(b, self.blocks));
                downwards(b, self.zero, self.blocks, |b, block| advance(b, block, 1));
            }
            Kind::BlockTotals => rows.each(b, |b, row| {
                each(b, self.blocks, |b, block| {
                    let (start, end) = self.block(b, block);
                    let total = self.max_over(b, row.operands[0], start, end);
                    row.put(b, block, total);
                });
            }),
            _ => unreachable!("{kind:?} is no loop over blocks"),
        }
    }

    fn at_start(self, b: &mut Builder, kind: Kind, row: &Row) -> Value {
        let p = row.operands[0];
        match kind {
            Kind::Total => self.max_over(b, p, self.zero, self.blocks),
            Kind::Range => {
                let start = row.parameter(b, 0);
                let end = row.parameter(b, 1);
                let end = b.binary(Binary::Min, end, self.frames);
                self.max_over(b, p, start, end)
            }
            Kind::BeforePosition => {
                let position = row.operands[2].only(b);
                let boundary = b.with_int(Binary::FloorDiv, position, BLOCK);
                let start = b.with_int(Binary::Mul, boundary, BLOCK);
                self.look_up(b, row, boundary, start, position)
            }
            Kind::FromPosition => {
                let position = row.operands[2].only(b);
                let width = b.int(BLOCK);
                let boundary = pieces(b, position, width);
                let end = b.binary(Binary::Mul, boundary, width);
                let end = b.binary(Binary::Min, end, self.frames);
                self.look_up(b, row, boundary, position, end)
            }
            Kind::Or(_) => self.or(b, row, self.zero),
            _ => unreachable!("{kind:?} is no score of the whole trace"),
        }
    }

    fn max_over(self, b: &mut Builder, p: Operand, start: Value, end: Value) -> Value {
        let (body, ()) = b.block(|b| parallel(b, start, end, |b, place| p.offer(b, place)));
        b.reduce(self.max, body)
    }

    /// The max of the whole blocks on one side of a boundary, and of the frames `start..end`.
    fn look_up(
        self,
        b: &mut Builder,
        row: &Row,
        boundary: Value,
        start: Value,
        end: Value,
    ) -> Value {
        // Counted from 0, so that items whose positions lie far apart still share the loop.
        let count = b.binary(Binary::Sub, end, start);
        let (body, ()) = b.block(|b| {
            each(b, count, |b, offset| {
                let t = b.binary(Binary::Add, start, offset);
                row.operands[0].offer(b, t);
            });
        });
        // Apart from the blocks, so that the frames keep their own number format.
        let frames = b.reduce(self.max, body);
        self.join(b, row.operands[1], boundary, frames)
    }

    fn first(self, b: &mut Builder, q: Operand) -> Value {
        let first = b.declare(Binary::Min, self.frames);
        upwards(b, self.zero, self.blocks, |b, block| {
            let so_far = b.read(first);
            let searching = b.compare(Comparison::Eq, so_far, self.frames);
            let (start, end) = self.block(b, block);
            b.when(searching, |b| {
                let is_here = q.holds_within(b, start, end);
                b.when(is_here, |b| {
                    upwards(b, start, end, |b, t| {
                        let holds = q.holds(b, t);
                        b.when(holds, |b| b.update(first, t));
                    });
                });
            });
        });
        b.read(first)
    }
}

/// ⌈length / width⌉
fn pieces(b: &mut Builder, length: Value, width: Value) -> Value {
    let spare = b.with_int(Binary::Sub, width, 1);
    let padded = b.binary(Binary::Add, length, spare);
    b.binary(Binary::FloorDiv, padded, width)
}
