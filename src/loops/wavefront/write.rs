//! Writes the swept loops, and each access to a table that is laid out by diagonals.
//!
//! The new loops run over strips of rows, the diagonals of a strip, and the rows of a diagonal.
//! Their bounds are exact, so the body needs no guard, and the product of their lengths stays
//! within a small factor of rows × columns.

use rustc_hash::FxHashMap;

use super::layout::Layouts;
use super::nest::parts;
use super::sweep::{Edge, Sweep};
use crate::analysis::Forms;
use crate::ir::{Binary, Block, Builder, For, Op, Renamer, Stmt, Value, retain};

/// Few enough rows that the caller's arrays, which a diagonal crosses, stay in cache.
const STRIP: i64 = 64;

/// Where a sweep has come to.
#[derive(Clone, Copy)]
pub struct Front<'a> {
    sweep: &'a Sweep,
    diagonal: Value,
    row: Value,
}

pub struct Writer<'a> {
    pub forms: &'a Forms,
    pub layouts: &'a Layouts,
    /// By the counter of the outer loop.
    pub sweeps: &'a FxHashMap<Value, Sweep>,
}

impl Writer<'_> {
    pub fn block(&self, b: &mut Builder, block: Block, front: Option<Front>) {
        for mut stmt in block {
            match stmt {
                Stmt::For(outer) if let Some(sweep) = self.sweeps.get(&outer.counter) => {
                    self.nest(b, &outer, sweep);
                    continue;
                }
                Stmt::Let(_, Op::Load(table, ref mut index))
                | Stmt::Store { table, ref mut index, .. }
                | Stmt::Claim { table, ref mut index, .. }
                    if let Some(&layout) = self.layouts.get(&table) =>
                {
                    // Written from the front, a cell's diagonal is plainly the same in every lane.
                    let from_front = front.and_then(|Front { sweep, diagonal, row }| {
                        let forms = self.forms.index(index);
                        let offsets = layout.offsets(sweep, &forms, &self.forms.symbols)?;
                        let [x, y] = offsets.map(|offset| b.extent(&offset));
                        let slanted = b.with_int(Binary::Mul, x, sweep.slant);
                        let ahead = b.binary(Binary::Add, slanted, y);
                        Some([
                            b.binary(Binary::Add, diagonal, ahead),
                            b.binary(Binary::Add, row, x),
                        ])
                    });
                    let place = from_front.unwrap_or_else(|| layout.locate(b, index));
                    *index = layout.index(b, table, index, place);
                }
                _ => {}
            }
            for inner in stmt.blocks_mut() {
                *inner = b.block(|b| self.block(b, std::mem::take(inner), front)).0;
            }
            b.push(stmt);
        }
    }

    /// The head and the tail get loops of their own, and the head's values are worked out again
    /// wherever they are needed.
    fn nest(&self, b: &mut Builder, outer: &For, sweep: &Sweep) {
        let (head, inner, tail) = parts(outer).expect("only a `Nest` has a sweep");
        let mut values = head.to_vec();
        retain(&mut values, &mut |stmt| !matches!(stmt, Stmt::Store { .. } | Stmt::Check { .. }));
        let each_row = |b: &mut Builder, body: Block| {
            let copy = Renamer::default().copy(b.function, &Stmt::For(For { body, ..*outer }));
            self.block(b, vec![copy], None);
        };
        each_row(b, head.to_vec());
        self.diagonals(b, [outer, inner], [&values[..], &inner.body].concat(), sweep);
        each_row(b, [&values[..], tail].concat());
    }

    fn diagonals(&self, b: &mut Builder, [outer, inner]: [&For; 2], body: Block, sweep: &Sweep) {
        strips(b, outer, |b, top, bottom| {
            let last = b.with_int(Binary::Sub, bottom, 1);
            let start = extreme(b, Binary::Max, None, &sweep.starts, |edge, b| edge.at(b, top));
            let end = extreme(b, Binary::Min, None, &sweep.ends, |edge, b| edge.at(b, last));
            let diagonals = b.range(start, end);
            b.for_each(diagonals, |b, diagonal| {
                let passes = |edge: &Edge, b: &mut Builder| edge.passes(b, diagonal);
                let start = extreme(b, Binary::Max, Some(top), &sweep.ends, passes);
                let end = extreme(b, Binary::Min, Some(bottom), &sweep.starts, passes);
                let rows = For { independent: true, ..b.range(start, end) };
                b.for_each(rows, |b, row| {
                    let slanted = b.with_int(Binary::Mul, row, sweep.slant);
                    let column = b.binary(Binary::Sub, diagonal, slanted);
                    let counters =
                        [(outer.counter, row, sweep.rows), (inner.counter, column, sweep.columns)];
                    for (counter, position, direction) in counters {
                        let sign = b.int(direction.sign);
                        b.push(Stmt::Let(counter, Op::Binary(Binary::Mul, position, sign)));
                    }
                    self.block(b, body, Some(Front { sweep, diagonal, row }));
                });
            });
        });
    }
}

/// A loop that gives `body` the first row of each strip, and the one after its last.
fn strips(b: &mut Builder, outer: &For, body: impl FnOnce(&mut Builder, Value, Value)) {
    let (zero, one) = (b.int(0), b.int(1));
    let [start, end] = match outer.reversed {
        false => [outer.start, outer.end],
        true => [outer.end, outer.start].map(|bound| b.binary(Binary::Sub, one, bound)),
    };
    let rows = b.binary(Binary::Sub, end, start);
    let padded = b.with_int(Binary::Add, rows, STRIP - 1);
    let count = b.with_int(Binary::FloorDiv, padded, STRIP);
    let strips = b.range(zero, count);
    b.for_each(strips, |b, strip| {
        let above = b.with_int(Binary::Mul, strip, STRIP);
        let top = b.binary(Binary::Add, above, start);
        let next = b.with_int(Binary::Add, top, STRIP);
        let bottom = b.binary(Binary::Min, next, end);
        body(b, top, bottom);
    });
}

/// The `Min` or `Max` of a value for each edge, and of `also`.
fn extreme(
    b: &mut Builder,
    op: Binary,
    also: Option<Value>,
    edges: &[Edge],
    value: impl Fn(&Edge, &mut Builder) -> Value,
) -> Value {
    let values: Vec<_> = edges.iter().map(|edge| value(edge, b)).chain(also).collect();
    values.into_iter().reduce(|x, y| b.binary(op, x, y)).expect("each side has an edge")
}
