//! Turns the tables that a diagonal crosses along one axis, so that it meets consecutive cells.
//!
//! That axis goes last, and is mirrored if the diagonal runs down it: the copies of two series
//! `x[i, d]` and `y[j, d]` become `x[d, i]` and `y[d, M - 1 - j]`.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::analysis::{Forms, Touch};
use crate::ir::{Binary, Block, Builder, Function, Table, TableKind, Value};

#[derive(Clone, Copy)]
struct Turn {
    axis: usize,
    mirrored: bool,
}

/// `rows` has the counters that run along diagonals. The first to cross a table decides.
pub fn turn_tables(function: &mut Function, rows: &FxHashSet<Value>) {
    let forms = Forms::of(function);
    let is_own = |table: Table| function[table].kind == TableKind::Assigned;
    let touches = Touch::all(&function.stages[0], &forms, is_own);
    let turn = |(table, touches): (Table, Vec<Touch>)| {
        Some((table, touches.iter().find_map(|touch| Turn::along(touch, rows))?))
    };
    let turns: BTreeMap<_, _> = touches.into_iter().filter_map(turn).collect();
    function.rewrite_stages(|b, body| write(b, body, &turns));
    for (table, turn) in turns {
        function[table].shape[turn.axis..].rotate_left(1);
    }
}

impl Turn {
    fn along(touch: &Touch, rows: &FxHashSet<Value>) -> Option<Turn> {
        let row = touch.place.loops.iter().find(|each| rows.contains(&each.value))?.counter;
        let steps = touch.index.iter().map(|at| at.coefficient(row)).enumerate();
        match Vec::from_iter(steps.filter(|&(_, step)| step != 0))[..] {
            [(axis, step @ (1 | -1))] => Some(Turn { axis, mirrored: step < 0 }),
            _ => None,
        }
    }
}

fn write(b: &mut Builder, block: Block, turns: &BTreeMap<Table, Turn>) {
    for mut stmt in block {
        if let Some((table, index)) = stmt.cell_mut()
            && let Some(&Turn { axis, mirrored }) = turns.get(&table)
        {
            if mirrored {
                let last = b.extent(&b.function[table].shape[axis].clone().plus(-1));
                index[axis] = b.binary(Binary::Sub, last, index[axis]);
            }
            index[axis..].rotate_left(1);
        }
        b.rewrite_blocks(&mut stmt, |b, inner| write(b, inner, turns));
        b.push(stmt);
    }
}
