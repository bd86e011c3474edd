//! Array contraction: a table whose first axes follow the outermost loops around its every access
//! keeps the cells of one iteration.
//!
//! A wavefront's tile has an axis for its strip and one for its block, since Core stores a cell only
//! once. But no iteration touches another's cells, so all can use the same ones, which then stay in
//! the cache. What a fill put there is stored at the start of each iteration.
//!
//! One axis is left to folding, and a table of the tape is left alone, as two stages use it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::folding::fill_cells;
use super::parallel::Regions;
use crate::ir::{
    Binary, Block, Builder, Extent, Function, Stmt, Table, TableKind, Value, walk_mut,
};

#[derive(Default)]
struct Uses {
    stages: FxHashSet<usize>,
    fill: Option<f64>,
    /// The counters that all its indices start with, which are those of the outermost loops.
    counters: Option<Vec<Value>>,
}

/// Gives each table that it contracts the counter of the loop whose iterations now reuse it.
pub fn run(function: &mut Function, regions: &Regions) -> BTreeMap<Table, Value> {
    let mut contracted = BTreeMap::new();
    let mut tables = BTreeMap::new();
    for (stage, block) in function.stages.iter().enumerate() {
        survey(block, stage, &[], &mut tables);
    }
    for (table, Uses { stages, fill, counters }) in tables {
        let info = &mut function[table];
        let counters = counters.unwrap_or_default();
        let is_own = matches!(info.kind, TableKind::Saved | TableKind::Accumulator);
        let has_rest = (2..info.shape.len()).contains(&counters.len());
        let Some(&last) = counters.last().filter(|&&last| !regions.interleaves(last)) else {
            continue;
        };
        if !(is_own && has_rest && info.ty.is_real() && stages.len() == 1) {
            continue;
        }
        contracted.insert(table, last);
        for length in &mut info.shape[..counters.len()] {
            *length = length.clone().apply(Binary::Min, Extent::Const(1));
        }
        function.rewrite_stages(|b, stage| contract(b, stage, table, &counters, fill));
    }
    contracted
}

/// `outer` has the counters of the loops around the block, with `None` for one that takes the lanes.
fn survey(
    block: &[Stmt],
    stage: usize,
    outer: &[Option<Value>],
    tables: &mut BTreeMap<Table, Uses>,
) {
    for stmt in block {
        if let Some(table) = stmt.table() {
            let uses = tables.entry(table).or_default();
            uses.stages.insert(stage);
            if let Stmt::Fill(_, x) = stmt {
                uses.fill = Some(*x);
            } else {
                let known =
                    uses.counters.get_or_insert_with(|| outer.iter().map_while(|&it| it).collect());
                let agreeing = known.iter().zip(outer).zip(stmt.operands());
                known.truncate(
                    agreeing.take_while(|&((&a, &b), at)| Some(a) == b && a == at).count(),
                );
            }
        }
        let inner = match stmt {
            Stmt::For(range) => &[outer, &[Some(range.counter).filter(|_| !range.lanes)]].concat(),
            _ => outer,
        };
        stmt.blocks().into_iter().for_each(|block| survey(block, stage, inner, tables));
    }
}

fn contract(
    b: &mut Builder,
    mut stage: Block,
    table: Table,
    counters: &[Value],
    fill: Option<f64>,
) {
    let zero = b.int(0);
    let first = vec![zero; counters.len()];
    walk_mut(&mut stage, &mut |stmt| {
        if let Some((_, index)) = stmt.cell_mut().filter(|cell| cell.0 == table) {
            index[..first.len()].copy_from_slice(&first);
        }
        if let Stmt::For(range) = stmt
            && counters.contains(&range.counter)
        {
            range.independent = false;
            if let Some(x) = fill.filter(|_| counters.last() == Some(&range.counter)) {
                range.body.splice(0..0, b.block(|b| fill_cells(b, table, &first, x)).0);
            }
        }
    });
    b.extend(stage);
}
