//! Writes the swept loops, and each access to a table that is laid out by diagonals.
//!
//! The new loops run over strips of rows, the diagonals of a strip, and the rows of a diagonal. A
//! band needs no strips, and a lean variant can have none.
//!
//! Their bounds are exact, so the body needs no guard, and the product of their lengths stays
//! within a small factor of rows × columns.

use std::slice::from_ref;

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Layout, Layouts};
use super::nest::parts;
use super::sweep::{Edge, Sweep};
use super::tiles::{self, BLOCK, Tile};
use crate::analysis::AffineForms;
use crate::ir::{
    Binary, Block, Builder, Extent, For, Op, Renamer, Stmt, Table, TableKind, Value, retain, slice,
};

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
    pub has_strips: bool,
    pub has_tiles: bool,
    pub tiles: Vec<Tile>,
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
                && let Some(layout) = self.layouts.get(&table)
            {
                let place = front.and_then(|front| self.near(b, front, layout, index));
                let place = place.unwrap_or_else(|| layout.locate(b, index));
                *index = layout.index(b, index, place);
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
        layout: &Layout,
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

    fn diagonals(&mut self, b: &mut Builder, loops: [&For; 2], mut body: Block, sweep: &Sweep) {
        let mut loads = tiles::loads(b.function, self.forms, sweep, &body);
        loads.retain(|_| self.has_tiles);
        let height = STRIP * self.layouts.len().max(1) as i64;
        let has_strips = self.has_strips;
        let strip = |b: &mut Builder, strip: &[Value], [top, bottom]: [Value; 2]| {
            let last = b.with_int(Binary::Sub, bottom, 1);
            // Folding needs plain bounds, and a diagonal with no row does no harm.
            let [starts, ends] = [&sweep.starts, &sweep.ends].map(|edges| match has_strips {
                true => edges,
                false => edges.iter().find(|edge| edge.is_narrow).map_or(&[][..], from_ref),
            });
            let start = extreme(b, Binary::Max, None, starts, |edge, b| edge.at(b, top));
            let end = extreme(b, Binary::Min, None, ends, |edge, b| edge.at(b, last));
            let region = Region { loops, sweep, rows: [top, bottom], diagonals: [start, end] };
            if loads.is_empty() {
                return self.sweep(b, region, body, |_, _, _| {});
            }
            in_pieces(b, [start, end], BLOCK, |b, block, diagonals| {
                let region = Region { diagonals, ..region };
                let pieces = &[strip, &[block]].concat();
                let (tiles, first_row) = self.copy(b, region, &body, &loads, pieces);
                body.retain(|stmt| !matches!(stmt, Stmt::Let(value, _) if loads.contains(value)));
                self.sweep(b, region, body, |b, row, diagonal| {
                    let place = region.place(b, first_row, row, diagonal);
                    for (&value, &tile) in loads.iter().zip(&tiles) {
                        b.push(Stmt::Let(value, Op::Load(tile, [pieces, &place[..]].concat())));
                    }
                });
            });
        };
        let rows = rows_of(b, loops[0]);
        match has_strips {
            true => in_pieces(b, rows, height, |b, number, rows| strip(b, &[number], rows)),
            false => strip(b, &[], rows),
        }
    }

    /// `start` writes what comes before the body, given the row and the diagonal.
    fn sweep(
        &mut self,
        b: &mut Builder,
        region: Region,
        body: Block,
        start: impl FnOnce(&mut Builder, Value, Value),
    ) {
        let diagonals = b.range(region.diagonals[0], region.diagonals[1]);
        b.for_each(diagonals, |b, diagonal| {
            let rows = For { independent: true, ..region.rows_between(b, diagonal, diagonal) };
            self.rows.insert(rows.counter);
            b.for_each(rows, |b, row| {
                region.define_counters(b, row, diagonal);
                start(b, row, diagonal);
                self.block(b, body, Some(Front { sweep: region.sweep, diagonal, row }));
            });
        });
    }

    /// Fills a tile for each of the loads. Gives those, and the row that they start with.
    fn copy(
        &mut self,
        b: &mut Builder,
        region: Region,
        body: &[Stmt],
        loads: &[Value],
        pieces: &[Value],
    ) -> (Vec<Table>, Value) {
        let Region { sweep, diagonals: [first, end], .. } = region;
        let last = b.with_int(Binary::Sub, end, 1);
        // Lanes must run along the rows of the caller's array, so this loop is not marked.
        let rows = region.rows_between(b, first, last);
        let first_row = rows.start;
        let new_tile = |&value: &Value| {
            let shape = vec![Extent::Const(0); pieces.len() + 2];
            let table = b.function.new_table("tile", TableKind::Saved, b.ty(value), shape);
            self.tiles.push(Tile { table, counters: [pieces, &[rows.counter]].concat() });
            table
        };
        let tiles = Vec::from_iter(loads.iter().map(new_tile));
        let is_load = |stmt: &Stmt| matches!(stmt, Stmt::Let(value, _) if loads.contains(value));
        b.for_each(rows, |b, row| {
            let start =
                extreme(b, Binary::Max, Some(first), &sweep.starts, |edge, b| edge.at(b, row));
            let end = extreme(b, Binary::Min, Some(end), &sweep.ends, |edge, b| edge.at(b, row));
            let diagonals = For { independent: true, ..b.range(start, end) };
            b.for_each(diagonals, |b, diagonal| {
                let (cell, ()) = b.block(|b| {
                    region.define_counters(b, row, diagonal);
                    b.extend(slice(body, is_load));
                    let index = [pieces, &region.place(b, first_row, row, diagonal)].concat();
                    loads
                        .iter()
                        .zip(&tiles)
                        .for_each(|(&value, &tile)| b.store(tile, &index, value));
                });
                Renamer::default().paste(b, &cell);
            });
        });
        (tiles, first_row)
    }
}

/// The iterations of a nest that lie in a range of rows and in a range of diagonals.
#[derive(Clone, Copy)]
struct Region<'a> {
    loops: [&'a For; 2],
    sweep: &'a Sweep,
    rows: [Value; 2],
    diagonals: [Value; 2],
}

impl Region<'_> {
    /// A loop over the rows that reach from one diagonal to another.
    fn rows_between(self, b: &mut Builder, first: Value, last: Value) -> For {
        let Region { sweep, rows: [top, bottom], .. } = self;
        let start =
            extreme(b, Binary::Max, Some(top), &sweep.ends, |edge, b| edge.passes(b, first));
        let end =
            extreme(b, Binary::Min, Some(bottom), &sweep.starts, |edge, b| edge.passes(b, last));
        b.range(start, end)
    }

    /// Gives the counters of the nest as written their values.
    fn define_counters(self, b: &mut Builder, row: Value, diagonal: Value) {
        let Region { loops: [outer, inner], sweep, .. } = self;
        let slanted = b.with_int(Binary::Mul, row, sweep.slant);
        let column = b.binary(Binary::Sub, diagonal, slanted);
        for (range, position, direction) in
            [(outer, row, sweep.rows), (inner, column, sweep.columns)]
        {
            let sign = b.int(direction.sign);
            b.push(Stmt::Let(range.counter, Op::Binary(Binary::Mul, position, sign)));
        }
    }

    /// An iteration's cell in a tile.
    fn place(self, b: &mut Builder, first_row: Value, row: Value, diagonal: Value) -> [Value; 2] {
        [(row, first_row), (diagonal, self.diagonals[0])]
            .map(|(at, first)| b.binary(Binary::Sub, at, first))
    }
}

/// The first row, and the one after the last.
fn rows_of(b: &mut Builder, outer: &For) -> [Value; 2] {
    let one = b.int(1);
    match outer.reversed {
        false => [outer.start, outer.end],
        true => [outer.end, outer.start].map(|bound| b.binary(Binary::Sub, one, bound)),
    }
}

/// A loop that gives `body` the number and the range of each piece of a range.
fn in_pieces(
    b: &mut Builder,
    [start, end]: [Value; 2],
    length: i64,
    body: impl FnOnce(&mut Builder, Value, [Value; 2]),
) {
    let zero = b.int(0);
    let whole = b.binary(Binary::Sub, end, start);
    let padded = b.with_int(Binary::Add, whole, length - 1);
    let count = b.with_int(Binary::FloorDiv, padded, length);
    let pieces = b.range(zero, count);
    b.for_each(pieces, |b, piece| {
        let skipped = b.with_int(Binary::Mul, piece, length);
        let first = b.binary(Binary::Add, skipped, start);
        let next = b.with_int(Binary::Add, first, length);
        let end = b.binary(Binary::Min, next, end);
        body(b, piece, [first, end]);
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
