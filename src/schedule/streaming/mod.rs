//! Streaming: a table lives only in the window of rows that one loop has in use, whatever else
//! touches it, and a tape becomes checkpoints. This is what makes a variant lean.
//!
//! Folding needs every access to lie in the loop, or at one of its ends. Here the loop is extended
//! to pass over the whole table, so that each row enters the window once and leaves it once:
//!
//! ```text
//! fill v = inf                    for c in first..last {
//! for i { v[i, 0] = e(i) }            fill the rows that enter; store in them what the first loop logged
//! for c in a..b { body }     →        if a <= c < b { body }
//! for i { use v[i, M] }               log from the rows that leave what the last loop will use
//!                                 }
//! ```
//!
//! A row enters with what it held before the loop, and leaves with what it would hold after it, so
//! every load sees the value that it did. A backward loop that reads the table gets its rows from
//! [`checkpoint`].

mod checkpoint;
mod find;
mod transfer;
mod window;

use rustc_hash::FxHashMap;

use self::find::{Stream, Streamed};
use super::Folds;
use super::folding::fill_cells;
use crate::analysis::{Bounds, Symbols};
use crate::ir::{Binary, Block, Builder, Extent, For, Function, Stmt, Table, TableKind, walk_mut};
use crate::opt::DCE;

/// For an expanded function. Gives the tables that are left to fold; `None` if none is streamed.
pub fn run(function: &mut Function) -> Option<Folds> {
    let bounds = Bounds::of(function);
    let mut streams = find::streams(function, &bounds);
    if streams.is_empty() {
        return None;
    }
    for streamed in streams.iter_mut().flat_map(|stream| &mut stream.tables) {
        put_rows_first(function, streamed);
    }
    let tables = streams.iter_mut().flat_map(|stream| &mut stream.tables);
    transfer::write_logs(function, tables.flat_map(|streamed| &mut streamed.transfers));
    function.rewrite_stages(|b, stage| {
        for stmt in stage {
            match stmt {
                Stmt::Fill(table, _) if b.function[table].kind == TableKind::Window => {}
                Stmt::For(range)
                    if let Some(stream) = streams.iter().find(|it| it.counter == range.counter) =>
                {
                    extend(b, range, stream, &bounds.forms.symbols)
                }
                _ => b.push(stmt),
            }
        }
    });
    let all = streams.iter().flat_map(|stream| &stream.tables);
    let mut live_rows = FxHashMap::from_iter(all.map(|it| (it.table, it.window.rows.clone())));
    for stream in &streams {
        live_rows.extend(checkpoint::run(function, stream));
    }
    DCE.apply(function);
    Some(fold(function, live_rows))
}

fn put_rows_first(function: &mut Function, streamed: &mut Streamed) {
    let axes = ..=streamed.axis;
    function[streamed.table].kind = TableKind::Window;
    streamed.shape[axes].rotate_right(1);
    function[streamed.table].shape = streamed.shape.clone();
    streamed.transfers.iter_mut().for_each(|transfer| transfer.index[axes].rotate_right(1));
    for stage in function.stages.iter_mut().filter(|_| streamed.axis > 0) {
        walk_mut(stage, &mut |stmt| {
            if let Some((_, index)) = stmt.cell_mut().filter(|cell| cell.0 == streamed.table) {
                index[axes].rotate_right(1);
            }
        });
    }
}

/// Writes the loop over the stream's whole range.
fn extend(b: &mut Builder, range: For, stream: &Stream, symbols: &Symbols) {
    let [start, end] = stream.range.each_ref().map(|bound| b.extent(bound));
    let For { start: own_start, end: own_end, reversed, body, .. } = range;
    let whole = For { start, end, independent: false, body: Block::new(), ..range };
    b.for_each(whole, |b, counter| {
        for Streamed { table, window, fill, transfers, .. } in &stream.tables {
            let rows = window.entering(b, *table, counter, reversed);
            if let Some(x) = *fill {
                let rows = b.range(rows[0], rows[1]);
                b.for_each(rows, |b, row| fill_cells(b, *table, &[row], x));
            }
            for transfer in transfers.iter().filter(|it| it.writes()) {
                transfer.write(b, *table, rows, symbols);
            }
        }
        let is_own = b.is_within(counter, [own_start, own_end]);
        b.when(is_own, |b| b.extend(body));
        for Streamed { table, window, transfers, .. } in &stream.tables {
            let rows = window.entering(b, *table, counter, !reversed);
            for transfer in transfers.iter().filter(|it| !it.writes()) {
                transfer.write(b, *table, rows, symbols);
            }
        }
    });
}

/// Cuts each table down to its live rows. Where their number is constant, addressing masks the row.
fn fold(function: &mut Function, mut live_rows: FxHashMap<Table, Extent>) -> Folds {
    let mut folds = Folds::new();
    live_rows.retain(|&table, rows| {
        if let Extent::Const(count) = rows {
            *count = count.cast_unsigned().next_power_of_two().cast_signed();
            folds.insert(table, *count);
        }
        let length = &mut function[table].shape[0];
        *length = length.clone().min(rows.clone());
        !folds.contains_key(&table)
    });
    function.rewrite_stages(|b, stage| {
        b.reindex(stage, &mut |b, table, index| {
            if let Some(rows) = live_rows.get(table) {
                let rows = b.extent(rows);
                index[0] = b.binary(Binary::Mod, index[0], rows);
            }
        })
    });
    folds
}
