//! Writes the swept loops, and each access to a table that is laid out by diagonals.
//!
//! The new loops run over strips of rows, the diagonals of a strip, and the rows of a diagonal.
//! Their bounds are exact, so the body needs no guard, and the product of their lengths stays
//! within a small factor of rows × columns.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Layout, Layouts};
use super::nest::parts;
use super::sweep::{Edge, Sweep};
use crate::analysis::AffineForms;
use crate::ir::{Binary, Block, Builder, For, Op, Renamer, Stmt, Value, retain};

/// The rows of a strip, for each table. Short strips keep in cache the caller's arrays, which a
/// diagonal crosses, and long ones let the processor fetch the tables' cells ahead.
const STRIP: i64 = 256;

/// Where a sweep has come to.
#[derive(Clone, Copy)]
pub struct Front<'a> {
    sweep: &'a Sweep,
    diagonal: Value,
    row: Value,
}

pub struct Writer<'a> {
    pub forms: &'a AffineForms,
    pub layouts: &'a Layouts,
    /// By the counter of the outer loop.
    pub sweeps: &'a FxHashMap<Value, Sweep>,
    /// The counters along diagonals, so far.
    pub rows: FxHashSet<Value>,
}

impl Writer<'_> {
    pub fn block(&mut self, b: &mut Builder, block: Block, front: Option<Front>) {
        for mut stmt in block {
            if let Stmt::For(outer) = &stmt
                && let Some(sweep) = self.sweeps.get(&outer.counter)
            {
                self.nest(b, outer, sweep);
                continue;
            }
            if let Some((table, index)) = stmt.cell_mut()
                && let Some(&layout) = self.layouts.get(&table)
            {
                let place = front.and_then(|front| self.near(b, front, layout, index));
                let place = place.unwrap_or_else(|| layout.locate(b, index));
                *index = layout.index(b, table, index, place);
            }
            b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner, front));
            b.push(stmt);
        }
    }

    /// A cell's diagonal and its x, from the front's: the first is then plainly one for all lanes.
    fn near(
        &self,
        b: &mut Builder,
        front: Front,
        layout: Layout,
        index: &[Value],
    ) -> Option<[Value; 2]> {
        let offsets = layout.offsets(front.sweep, &self.forms.index(index), &self.forms.symbols)?;
        let [x, y] = offsets.map(|offset| b.extent(&offset));
        let slanted = b.with_int(Binary::Mul, x, front.sweep.slant);
        let ahead = b.binary(Binary::Add, slanted, y);
        Some([b.binary(Binary::Add, front.diagonal, ahead), b.binary(Binary::Add, front.row, x)])
    }

    /// The head and the tail get loops of their own, and the head's values are worked out again
    /// wherever they are needed.
    fn nest(&mut self, b: &mut Builder, outer: &For, sweep: &Sweep) {
        let (head, inner, tail) = parts(outer).expect("only a `Nest` has a sweep");
        let mut values = head.to_vec();
        retain(&mut values, &mut |stmt| !matches!(stmt, Stmt::Store { .. } | Stmt::Check { .. }));
        let [heads, tails] = [head.to_vec(), [&values[..], tail].concat()]
            .map(|body| Renamer::default().copy(b.function, &Stmt::For(For { body, ..*outer })));
        self.block(b, vec![heads], None);
        self.diagonals(b, [outer, inner], [&values[..], &inner.body].concat(), sweep);
        self.block(b, vec![tails], None);
    }

    fn diagonals(
        &mut self,
        b: &mut Builder,
        [outer, inner]: [&For; 2],
        body: Block,
        sweep: &Sweep,
    ) {
        strips(b, outer, STRIP * self.layouts.len().max(1) as i64, |b, top, bottom| {
            let last = b.with_int(Binary::Sub, bottom, 1);
            let start = extreme(b, Binary::Max, None, &sweep.starts, |edge, b| edge.at(b, top));
            let end = extreme(b, Binary::Min, None, &sweep.ends, |edge, b| edge.at(b, last));
            let diagonals = b.range(start, end);
            b.for_each(diagonals, |b, diagonal| {
                let passes = |edge: &Edge, b: &mut Builder| edge.passes(b, diagonal);
                let start = extreme(b, Binary::Max, Some(top), &sweep.ends, passes);
                let end = extreme(b, Binary::Min, Some(bottom), &sweep.starts, passes);
                let rows = For { independent: true, ..b.range(start, end) };
                self.rows.insert(rows.counter);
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
fn strips(
    b: &mut Builder,
    outer: &For,
    height: i64,
    body: impl FnOnce(&mut Builder, Value, Value),
) {
    let zero = b.int(0);
    let one = b.int(1);
    let [start, end] = match outer.reversed {
        false => [outer.start, outer.end],
        true => [outer.end, outer.start].map(|bound| b.binary(Binary::Sub, one, bound)),
    };
    let rows = b.binary(Binary::Sub, end, start);
    let padded = b.with_int(Binary::Add, rows, height - 1);
    let count = b.with_int(Binary::FloorDiv, padded, height);
    let strips = b.range(zero, count);
    b.for_each(strips, |b, strip| {
        let above = b.with_int(Binary::Mul, strip, height);
        let top = b.binary(Binary::Add, above, start);
        let next = b.with_int(Binary::Add, top, height);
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
