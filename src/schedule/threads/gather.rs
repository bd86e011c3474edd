//! Turns a scatter at constant distances into a gather.
//!
//! Along a front of DTW, one thread adds to the adjoint of cell i and its neighbour to that of cell
//! i − 1, which is the same cell. Atomic additions would land in any order. But neither statement
//! collides with itself, so each can have its own copy of the table, and a load sums the copies:
//!
//! ```text
//! a[i] += x; a[i - 1] += y; … = a[j]        a[i] += x; b[i - 1] += y; … = a[j] + b[j]
//! ```
//!
//! The copies always sum to what the table held, since a fill or a store zeroes all but the first.
//! Only the order of the sum changes, and it is now the same in every run.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Mappings;
use super::collisions::{Meeting, meetings};
use crate::analysis::AffineForms;
use crate::ir::{Binary, Block, Builder, Function, Op, Stmt, Table, TableInfo, TableKind};
use crate::schedule::Folds;

/// More would cost more memory and loads than atomic additions do.
const MAX_COPIES: usize = 4;

struct Split {
    /// The table itself is the first.
    copies: Vec<Table>,
    /// The copy that each statement which writes the table takes, if not the first.
    colours: Vec<usize>,
    /// How many of those statements have been rewritten.
    written: usize,
}

pub fn run(function: &mut Function, folds: &mut Folds, mappings: &Mappings) {
    // Only the last stage has adjoints.
    let Some(stage) = function.stages.last() else { return };
    let meetings = meetings(stage, &AffineForms::of(function), mappings);
    split_tables(function, folds, meetings);
}

/// Splits those tables of the last stage whose meetings a few copies can keep apart.
pub fn split_tables(
    function: &mut Function,
    folds: &mut Folds,
    meetings: BTreeMap<Table, Vec<Meeting>>,
) {
    let mut splits = FxHashMap::default();
    for (table, meetings) in meetings {
        let TableInfo { name, kind, ty, shape, .. } = function[table].clone();
        let Some(colours) = colour(&meetings).filter(|_| kind == TableKind::Accumulator) else {
            continue;
        };
        let mut copies = vec![table];
        for number in 1..=colours.iter().copied().max().unwrap_or(0) {
            let name = format!("{name}_{number}");
            let copy = function.new_table(name, kind.clone(), ty, shape.clone());
            folds.extend(folds.get(&table).map(|&rows| (copy, rows)));
            copies.push(copy);
        }
        splits.insert(table, Split { copies, colours, written: 0 });
    }
    let stage = function.stages.pop().unwrap_or_default();
    let mut b = Builder::new(function);
    rewrite(&mut b, stage, &mut splits);
    let stage = b.finish();
    function.stages.push(stage);
}

/// A copy for each statement, such that no two that meet share one.
pub fn colour(meetings: &[Meeting]) -> Option<Vec<usize>> {
    if meetings.iter().any(|meeting| meeting.first == meeting.second) {
        return None;
    }
    let mut colours = Vec::new();
    for statement in 0..=meetings.iter().map(|meeting| meeting.second).max()? {
        let rivals = meetings.iter().filter(|meeting| meeting.second == statement);
        let is_free = |&colour: &usize| rivals.clone().all(|it| colours[it.first] != colour);
        colours.push((0..MAX_COPIES).find(is_free)?);
    }
    Some(colours)
}

fn rewrite(b: &mut Builder, block: Block, splits: &mut FxHashMap<Table, Split>) {
    for mut stmt in block {
        let Some(split) = stmt.table().and_then(|table| splits.get_mut(&table)) else {
            b.rewrite_blocks(&mut stmt, |b, inner| rewrite(b, inner, splits));
            b.push(stmt);
            continue;
        };
        let others = &split.copies[1..];
        match stmt {
            Stmt::Let(result, Op::Load(table, ref index)) => {
                let mut sum = b.load(table, index);
                for &copy in &others[1..] {
                    let part = b.load(copy, index);
                    sum = b.binary(Binary::Add, sum, part);
                }
                let part = b.load(others[0], index);
                stmt = Stmt::Let(result, Op::Binary(Binary::Add, sum, part));
            }
            Stmt::Accumulate { ref mut table, .. } => {
                *table = split.copies[split.colours.get(split.written).copied().unwrap_or(0)];
                split.written += 1;
            }
            Stmt::Store { ref index, value, .. } => {
                let zero = b.real_as(b.ty(value), 0.0);
                others.iter().for_each(|&copy| b.store(copy, index, zero));
                split.written += 1;
            }
            _ => b.extend(others.iter().map(|&copy| Stmt::Fill(copy, 0.0))),
        }
        b.push(stmt);
    }
}
