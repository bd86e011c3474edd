//! Transposes the tables that a diagonal crosses along one axis, so that it meets consecutive cells.
//!
//! That axis goes last, and is mirrored if the diagonal runs down it: the copies of two series
//! `x[i, d]` and `y[j, d]` become `x[d, i]` and `y[d, M - 1 - j]`.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::analysis::{AffineForms, TableAccess};
use crate::ir::{Binary, Block, Builder, Function, Table, TableKind, Value};
use crate::loops::Bands;

#[derive(Clone, Copy)]
struct Transposition {
    axis: usize,
    mirrored: bool,
}

/// `rows` has the counters that run along diagonals. The first to cross a table decides. One with
/// a band keeps its axes.
pub fn transpose_tables(function: &mut Function, rows: &FxHashSet<Value>, bands: &Bands) {
    let forms = AffineForms::of(function);
    let is_own =
        |table: Table| function[table].kind == TableKind::Assigned && !bands.contains_key(&table);
    let accesses = TableAccess::all(&function.stages[0], &forms, is_own);
    let turn = |(table, accesses): (Table, Vec<TableAccess>)| {
        Some((table, accesses.iter().find_map(|access| Transposition::along(access, rows))?))
    };
    let turns: BTreeMap<_, _> = accesses.into_iter().filter_map(turn).collect();
    function.rewrite_stages(|b, body| write(b, body, &turns));
    for (table, turn) in turns {
        function[table].shape[turn.axis..].rotate_left(1);
    }
}

impl Transposition {
    fn along(access: &TableAccess, rows: &FxHashSet<Value>) -> Option<Transposition> {
        let row = access.domain.loops.iter().find(|each| rows.contains(&each.value))?.counter;
        let steps = access.index.iter().map(|at| at.coefficient(row)).enumerate();
        match Vec::from_iter(steps.filter(|&(_, step)| step != 0))[..] {
            [(axis, step @ (1 | -1))] => Some(Transposition { axis, mirrored: step < 0 }),
            _ => None,
        }
    }
}

fn write(b: &mut Builder, block: Block, turns: &BTreeMap<Table, Transposition>) {
    b.reindex(block, &mut |b, table, index| {
        let Some(&Transposition { axis, mirrored }) = turns.get(table) else { return };
        if mirrored {
            let last = b.extent(&b.function[*table].shape[axis].clone().plus(-1));
            index[axis] = b.binary(Binary::Sub, last, index[axis]);
        }
        index[axis..].rotate_left(1);
    });
}
