//! Storage folding: a table that one loop works through row by row keeps only the rows in use.
//!
//! DTW's table has N rows, but row i needs only row i − 1. If all of a loop's accesses lie in a
//! window of rows that moves with its counter, the table keeps K rows, and row r lies at r mod K.
//! It then stays in the cache. What a fill put in a row is stored as the window reaches it.
//!
//! K exceeds the window, so no two rows in use meet. Accesses before the loop must lie in its first
//! window, and those after it in its last. The loop starts at a constant, and K also exceeds every
//! row of a loop that is empty. A table of the tape is never folded, as two stages use it.

use std::collections::BTreeMap;
use std::slice;

use super::parallel::Regions;
use crate::analysis::{AffineForms, Linear};
use crate::ir::{Binary, Builder, Extent, For, Function, Op, Stmt, Table, TableKind, Value, walk};

/// A wider window is no recurrence on neighbours.
const MAX_ROWS: i128 = 64;

/// For each folded table, the power of two by which its first index is reduced.
pub type Folds = BTreeMap<Table, i64>;

/// How a table is used. A position is that of a statement of the stage itself.
#[derive(Default)]
struct Uses {
    stages: Vec<usize>,
    fill: Option<f64>,
    /// The position and the row of each access.
    rows: Vec<(usize, Value)>,
}

struct Window {
    /// That of its loop.
    position: usize,
    /// From the counter to the row that the next iteration adds to the window.
    ahead: i64,
    rows: i64,
}

pub fn run(function: &mut Function, regions: &Regions) -> Folds {
    let mut folds = Folds::new();
    let candidates = candidates(function);
    if candidates.is_empty() {
        return folds;
    }
    let forms = AffineForms::of(function);
    let mut stages = std::mem::take(&mut function.stages);
    for (table, uses) in candidates {
        let stage = &mut stages[uses.stages[0]];
        let Some(window) = window(stage, &uses, &forms) else { continue };
        if matches!(&stage[window.position], Stmt::For(range) if regions.shares(range.counter)) {
            continue;
        }
        if let (Some(x), Stmt::For(range)) = (uses.fill, &mut stage[window.position]) {
            let margin = margin(function, range, table, window.ahead, &forms);
            refill(function, range, table, window.ahead, x, margin);
        }
        let rows = &mut function[table].shape[0];
        *rows = rows.clone().apply(Binary::Min, Extent::Const(window.rows));
        folds.insert(table, window.rows);
    }
    function.stages = stages;
    folds
}

fn candidates(function: &Function) -> BTreeMap<Table, Uses> {
    let mut tables = BTreeMap::<Table, Uses>::new();
    for (stage, block) in function.stages.iter().enumerate() {
        for (position, outermost) in block.iter().enumerate() {
            walk(slice::from_ref(outermost), &mut |stmt| {
                let Some(table) = stmt.table() else { return };
                let uses = tables.entry(table).or_default();
                if !uses.stages.contains(&stage) {
                    uses.stages.push(stage);
                }
                match stmt {
                    Stmt::Fill(_, x) => uses.fill = Some(*x),
                    Stmt::Let(_, Op::Load(_, index))
                    | Stmt::Store { index, .. }
                    | Stmt::Accumulate { index, .. } => {
                        uses.rows.extend(index.first().map(|&row| (position, row)))
                    }
                    _ => {}
                }
            });
        }
    }
    tables.retain(|&table, uses| {
        let info = &function[table];
        // Refilling rows with no cells would keep a nest that does nothing from being skipped.
        let has_cells =
            || info.shape[1..].iter().all(|extent| least(extent).is_some_and(|n| n > 0));
        matches!(info.kind, TableKind::Assigned | TableKind::Accumulator)
            && info.ty.is_real()
            && info.shape.len() > 1
            && uses.stages.len() == 1
            && (uses.fill.is_none() || has_cells())
    });
    tables
}

/// A lower bound that is not negative, where one is plain to see.
fn least(extent: &Extent) -> Option<i64> {
    match extent {
        Extent::Const(n @ 0..) => Some(*n),
        Extent::Size(_) => Some(0),
        Extent::Binary(op @ (Binary::Add | Binary::Mul), a, b) => op.checked(least(a)?, least(b)?),
        Extent::Binary(Binary::Min, a, b) => least(a).min(least(b)),
        Extent::Binary(Binary::Max, a, b) => least(a).max(least(b)),
        _ => None,
    }
}

fn window(stage: &[Stmt], uses: &Uses, forms: &AffineForms) -> Option<Window> {
    let distance = |row: Value, from: &Linear| (forms.integer(row) - from).as_constant();
    let follows_its_loop = |&(position, row): &(usize, Value)| match &stage[position] {
        Stmt::For(range) if !range.lanes => {
            distance(row, forms.integer(range.counter)).map(|_| (position, range))
        }
        _ => None,
    };
    let (position, range) = uses.rows.iter().find_map(follows_its_loop)?;
    let inside = uses.rows.iter().filter(|access| access.0 == position);
    let offsets: Vec<_> = inside
        .map(|&(_, row)| distance(row, forms.integer(range.counter)))
        .collect::<Option<_>>()?;
    let low = *offsets.iter().min()?;
    let high = *offsets.iter().max()?;

    let lowest = forms.integer(range.start);
    let highest = &(forms.integer(range.end).clone() + -1);
    let is_in_a_window = |&(at, row): &(usize, Value)| {
        let counter = if (at < position) == range.reversed { highest } else { lowest };
        at == position
            || distance(row, counter).is_some_and(|offset| (low..=high).contains(&offset))
    };
    let rows = (high - low + 2).max(lowest.as_constant()? + high + 1);
    (rows <= MAX_ROWS
        && low >= -MAX_ROWS
        && high <= MAX_ROWS
        && uses.rows.iter().all(is_in_a_window))
    .then(|| Window {
        position,
        ahead: (if range.reversed { low - 1 } else { high + 1 }) as i64,
        rows: (rows as u64).next_power_of_two() as i64,
    })
}

/// How many cells at its start are all that a new row needs filled, if its iteration stores the rest.
/// None of those is loaded sooner, since no cell is stored after it is loaded.
fn margin(
    function: &Function,
    range: &For,
    table: Table,
    ahead: i64,
    forms: &AffineForms,
) -> Option<i64> {
    let info = &function[table];
    let [_, columns] = &info.shape[..] else { return None };
    let newest = i128::from(ahead) + if range.reversed { 1 } else { -1 };
    let covers = |inner: &For, stmt: &Stmt| {
        let Stmt::Store { table: stored, index, .. } = stmt else { return None };
        (*stored == table && info.kind == TableKind::Assigned).then_some(())?;
        let [row, column] = [(index[0], range), (index[1], inner)]
            .map(|(at, along)| (forms.integer(at) - forms.integer(along.counter)).as_constant());
        let [start, end] = [inner.start, inner.end].map(|bound| forms.integer(bound).clone());
        (row? == newest && forms.symbols.extent(&(end + column?))? == *columns).then_some(())?;
        (start + column?).as_constant()?.try_into().ok()
    };
    range.body.iter().find_map(|stmt| match stmt {
        Stmt::For(inner) => inner.body.iter().find_map(|stmt| covers(inner, stmt)),
        _ => None,
    })
}

/// Ends each iteration by filling the row that is `ahead` of the counter, if the table has it.
fn refill(
    function: &mut Function,
    range: &mut For,
    table: Table,
    ahead: i64,
    x: f64,
    margin: Option<i64>,
) {
    let info = function[table].clone();
    let mut b = Builder::new(function);
    let row = b.with_int(Binary::Add, range.counter, ahead);
    let rows = [b.int(0), b.extent(&info.shape[0])];
    let exists = b.is_within(row, rows);
    b.when(exists, |b| match margin {
        None => fill_cells(b, table, &[row], x),
        Some(cells) => {
            let value = b.number(info.ty, x);
            b.each_cell_in_lanes(&[info.shape[1].clone().min(cells)], &mut |b, column| {
                b.store(table, &[row, column[0]], value)
            })
        }
    });
    range.body.extend(b.finish());
    range.independent = false;
}

/// Stores x in every cell whose index starts so, with lanes along the last axis.
pub(super) fn fill_cells(b: &mut Builder, table: Table, first: &[Value], x: f64) {
    let info = b.function[table].clone();
    let value = b.number(info.ty, x);
    b.each_cell_in_lanes(&info.shape[first.len()..], &mut |b, rest| {
        b.store(table, &[first, rest].concat(), value)
    });
}
