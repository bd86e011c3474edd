//! Checkpoints: in place of a tape for all n iterations, keep the live rows at every k-th.
//!
//! ```text
//! for c { forward }               for segment { save the live rows; for c in segment { forward } }
//! for c reversed { backward }  →  for segment reversed {
//!                                     restore them in copies of the tables
//!                                     for c in segment { forward, on the copies }
//!                                     for c in segment reversed { backward, on the copies }
//!                                 }
//! ```
//!
//! With k near √n both the checkpoints and one segment's tape take O(√n) rows. The second run does the
//! same arithmetic on the same numbers, since all else that it reads is stored only once. It has no
//! checks, and no effect but on the copies. The first run's saves become dead code.

use rustc_hash::{FxHashMap, FxHashSet};

use super::find::{Stream, Streamed};
use crate::ir::{
    Binary, Block, Builder, Extent, For, Function, Op, Renamer, Stmt, Table, TableKind, Type,
    Value, outer_vars, retain, walk,
};

/// Gives the copies that need only a window's rows, with the number of those.
pub fn run(function: &mut Function, stream: &Stream) -> Vec<(Table, Extent)> {
    let Some(reader) = stream.reader else { return Vec::new() };
    let segments = Segments::of(function, stream);
    let mut tables = Vec::new();
    for streamed in &stream.tables {
        let info = function[streamed.table].clone();
        let mut new = |suffix, kind, rows| {
            let shape = [&[rows], &info.shape[1..]].concat();
            function.new_table(format!("{}_{suffix}", info.name), kind, info.ty, shape)
        };
        let carried = streamed.window.carried();
        let checkpoints = new("checkpoints", TableKind::Saved, segments.count.clone() * carried);
        let copy = new("again", TableKind::Window, info.shape[0].clone());
        tables.push(Kept { streamed, checkpoints, copy });
    }
    let mut writer = Writer { segments, tables, again: None };
    function.rewrite_stages(|b, stage| {
        let mut definitions = FxHashMap::default();
        for stmt in stage {
            match stmt {
                Stmt::For(range) if range.counter == stream.counter => {
                    writer.forward(b, range, &definitions)
                }
                Stmt::For(range) if range.counter == reader => writer.backward(b, range),
                _ => {
                    if let Stmt::Let(value, op) = &stmt {
                        definitions.insert(*value, op.clone());
                    }
                    b.push(stmt)
                }
            }
        }
    });
    let mut folded = Vec::new();
    for Kept { streamed, copy, .. } in writer.tables {
        let window = &streamed.window;
        if streamed.is_read_backwards {
            function[copy].shape[0] =
                writer.segments.length.clone() * window.step() + window.carried();
        } else {
            folded.push((copy, window.rows.clone()));
        }
    }
    folded
}

struct Segments {
    range: [Extent; 2],
    /// The iterations of each, but for the last.
    length: Extent,
    count: Extent,
}

impl Segments {
    /// The length is that at which the checkpoints and one segment's tape are equally large.
    fn of(function: &Function, stream: &Stream) -> Segments {
        let bytes = |streamed: &Streamed, rows: Extent| {
            let info = &function[streamed.table];
            let cell = if info.ty == Type::REAL { 8 } else { 4 };
            let lengths = info.shape[1..].iter().chain([&rows]).map(|it| it.beside(&[]).max(0));
            lengths.fold(f64::from(cell), |bytes, length| bytes * length as f64)
        };
        let checkpoint: f64 = stream.tables.iter().map(|it| bytes(it, it.window.carried())).sum();
        let taped = stream.tables.iter().filter(|it| it.is_read_backwards);
        let tape: f64 = taped.map(|it| bytes(it, it.window.step().into())).sum();
        let sixteenths = (16.0 * checkpoint / tape.max(1.0)).clamp(1.0, 1024.0) as i64;
        let [start, end] = stream.range.clone();
        let iterations = (end - start).max(0);
        let length = root((iterations.clone() * sixteenths).over(16)).max(1);
        let count = (iterations + length.clone() - 1).over(length.clone());
        Segments { range: stream.range.clone(), length, count }
    }

    /// A loop that gives `body` the number and the range of each segment.
    fn each(
        &self,
        b: &mut Builder,
        reversed: bool,
        body: impl FnOnce(&mut Builder, Value, [Value; 2]),
    ) {
        let zero = b.int(0);
        let [count, length, first, last] =
            [&self.count, &self.length, &self.range[0], &self.range[1]].map(|it| b.extent(it));
        let segments = For { reversed, ..b.range(zero, count) };
        b.for_each(segments, |b, segment| {
            let skipped = b.binary(Binary::Mul, segment, length);
            let start = b.binary(Binary::Add, first, skipped);
            let next = b.binary(Binary::Add, start, length);
            let end = b.binary(Binary::Min, next, last);
            body(b, segment, [start, end]);
        });
    }
}

/// At most a quarter above √n up to 2³⁶: the least of the parabola's tangents at powers of 16.
fn root(n: Extent) -> Extent {
    let tangent = |power: i64| n.clone().over(2 << (2 * power)) + (1 << (2 * power - 1));
    (2..=9).map(tangent).fold(tangent(1), Extent::min)
}

struct Kept<'s> {
    streamed: &'s Streamed,
    checkpoints: Table,
    /// What the second run uses. If the backward loop reads it, it has the rows of a whole segment.
    copy: Table,
}

struct Writer<'s> {
    segments: Segments,
    tables: Vec<Kept<'s>>,
    /// The forward loop as it is run again, after what gives it its values from outside.
    again: Option<(Block, For)>,
}

impl Writer<'_> {
    fn forward(&mut self, b: &mut Builder, range: For, definitions: &FxHashMap<Value, Op>) {
        let again = For { body: self.without_effects(b.function, &range.body), ..range };
        let mut outside = Outside { definitions, seen: FxHashSet::default(), block: Block::new() };
        outside.seen.insert(range.counter);
        walk(&again.body, &mut |stmt| outside.seen.extend(stmt.results()));
        walk(&again.body, &mut |stmt| {
            stmt.operands().into_iter().for_each(|it| outside.add(b, it))
        });
        self.again = Some((outside.block, again));

        self.segments.each(b, range.reversed, |b, segment, [start, end]| {
            self.each_live_cell(
                b,
                segment,
                [start, end],
                range.reversed,
                |b, kept, cell, saved| {
                    let value = b.load(kept.streamed.table, cell);
                    b.store(kept.checkpoints, saved, value);
                },
            );
            b.push(Stmt::For(For { start, end, ..range }));
        });
    }

    /// A reduction's buffer gets a copy too, since the backward stage may not write the tape.
    fn without_effects(&self, function: &mut Function, body: &[Stmt]) -> Block {
        let totals = outer_vars(body);
        let is_kept = |table| self.tables.iter().any(|it| it.streamed.table == table);
        let is_buffer = |function: &Function, table: Table| {
            matches!(function[table].kind, TableKind::Buffer { .. })
        };
        let mut body = body.to_vec();
        retain(&mut body, &mut |stmt| match *stmt {
            Stmt::Check { .. } | Stmt::Guard(_) => false,
            Stmt::Update(var, _) => !totals.contains(&var),
            Stmt::Store { table, .. } | Stmt::Accumulate { table, .. } => {
                is_kept(table) || is_buffer(function, table)
            }
            _ => true,
        });
        let mut copies = FxHashMap::default();
        let mut b = Builder::new(function);
        b.reindex(body, &mut |b, table, _| {
            if is_buffer(b.function, *table) {
                let info = b.function[*table].clone();
                let copy = || b.function.new_table(info.name, info.kind, info.ty, info.shape);
                *table = *copies.entry(*table).or_insert_with(copy);
            }
        });
        b.finish()
    }

    fn backward(&mut self, b: &mut Builder, range: For) {
        let (outside, forward) = self.again.take().expect("the forward loop comes first");
        let mut names = Renamer::default();
        names.paste(b, &outside);
        self.segments.each(b, range.reversed, |b, segment, [start, end]| {
            let (body, ()) = b.block(|b| {
                self.each_live_cell(
                    b,
                    segment,
                    [start, end],
                    forward.reversed,
                    |b, kept, cell, saved| {
                        let value = b.load(kept.checkpoints, saved);
                        b.store(kept.streamed.table, cell, value);
                    },
                );
                names.paste(b, &[Stmt::For(For { start, end, ..forward })]);
                b.push(Stmt::For(For { start, end, ..range }));
            });
            self.on_copies(b, body, [start, end]);
        });
    }

    /// Writes a segment's code with the copies in place of the tables.
    fn on_copies(&self, b: &mut Builder, body: Block, [start, end]: [Value; 2]) {
        let last = b.with_int(Binary::Sub, end, 1);
        let with_origin = |&Kept { streamed, copy, .. }| {
            let [x, y] = [start, last].map(|counter| streamed.window.start(b, counter));
            let origin = streamed.is_read_backwards.then(|| b.binary(Binary::Min, x, y));
            (streamed.table, (copy, origin))
        };
        let copies = FxHashMap::from_iter(self.tables.iter().map(with_origin));
        b.reindex(body, &mut |b, table, index| {
            if let Some(&(copy, origin)) = copies.get(table) {
                *table = copy;
                index[0] = origin.map_or(index[0], |it| b.binary(Binary::Sub, index[0], it));
            }
        });
    }

    /// Gives `body` each cell that a segment takes over from the one before, and its checkpoint's index.
    fn each_live_cell(
        &self,
        b: &mut Builder,
        segment: Value,
        [start, end]: [Value; 2],
        reversed: bool,
        body: impl Fn(&mut Builder, &Kept, &[Value], &[Value]),
    ) {
        let counter = if reversed { b.with_int(Binary::Sub, end, 1) } else { start };
        for kept in self.tables.iter().filter(|it| it.streamed.window.carried() != 0.into()) {
            let Streamed { table, window, .. } = kept.streamed;
            let [first, after] = window.staying(b, *table, counter, reversed);
            let carried = b.extent(&window.carried());
            let earlier = b.binary(Binary::Mul, segment, carried);
            let shift = b.binary(Binary::Sub, earlier, first);
            let rows = b.range(first, after);
            b.for_each(rows, |b, row| {
                let saved = b.binary(Binary::Add, row, shift);
                b.each_cell_in_lanes(&b.function[*table].shape.clone()[1..], &mut |b, rest| {
                    body(b, kept, &[&[row], rest].concat(), &[&[saved], rest].concat())
                });
            });
        }
    }
}

/// Code that gives another stage the values of this one: it works them out again, or else saves them.
struct Outside<'d> {
    /// The operations outside every loop and branch.
    definitions: &'d FxHashMap<Value, Op>,
    seen: FxHashSet<Value>,
    block: Block,
}

impl Outside<'_> {
    fn add(&mut self, b: &mut Builder, value: Value) {
        if !self.seen.insert(value) {
            return;
        }
        let repeatable = self.definitions.get(&value).filter(|op| match op {
            Op::Read(_) => false,
            Op::Load(table, _) => b.function[*table].kind.is_stable(),
            _ => true,
        });
        let op = repeatable.cloned().unwrap_or_else(|| {
            let saved = b.function.new_table("saved", TableKind::Saved, b.ty(value), Vec::new());
            b.store(saved, &[], value);
            Op::Load(saved, Vec::new())
        });
        op.operands().into_iter().for_each(|operand| self.add(b, operand));
        self.block.push(Stmt::Let(value, op));
    }
}
