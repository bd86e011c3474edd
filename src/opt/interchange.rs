//! Swaps the two loops of a nest that walks all its arrays down their columns.
//!
//! The nest must be rectangular and free of checks, and no load may then come before its store.
//!
//! With an item in each lane, no loop need be independent, and only the items' own arrays are slow
//! to walk down. So those decide alone, and the program's tables are transposed to follow.

use std::slice;

use rustc_hash::FxHashSet;

use crate::analysis::{AffineForms, Solver, TableAccess};
use crate::ir::{For, Function, Op, Stmt, Table, TableKind, contains, walk_mut};

/// For a function whose independent loops are yet to be marked. It leaves work for `hoist`.
pub fn run(function: &mut Function) {
    let forms = AffineForms::of(function);
    let mut solver = Solver::new(&forms.symbols);
    for nest in function.stages.iter_mut().flatten() {
        if loops(nest).is_some_and(|loops| !loops.iter().any(|range| range.independent))
            && tables_to_turn(nest, &forms, &mut solver).is_some_and(|tables| tables.is_empty())
        {
            swap(nest);
        }
    }
}

/// For an optimised function that is to have an item in each lane. It leaves the same work.
pub fn run_for_items(function: &mut Function) {
    let forms = AffineForms::of(function);
    let mut solver = Solver::new(&forms.symbols);
    // A failed claim shows its index.
    let mut fixed = FxHashSet::default();
    function
        .walk(|stmt| fixed.extend(stmt.table().filter(|_| matches!(stmt, Stmt::WriteOnce { .. }))));
    let mut stage = std::mem::take(&mut function.stages[0]);
    let mut turned = FxHashSet::default();
    for nest in stage.iter_mut().filter(|nest| loops(nest).is_some()) {
        let can_turn = |table: &Table| {
            let info = &function[*table];
            info.kind == TableKind::Assigned && info.shape.len() == 2 && !fixed.contains(table)
        };
        let is_own = |stmt: &Stmt| {
            stmt.table().is_some_and(|table| {
                matches!(function[table].kind, TableKind::Port { shared: false, .. })
                    && function[table].shape.len() > 1
            })
        };
        if contains(slice::from_ref(nest), is_own)
            && let Some(tables) = tables_to_turn(nest, &forms, &mut solver)
            && tables.iter().all(can_turn)
        {
            swap(nest);
            turned.extend(tables);
        }
    }
    walk_mut(&mut stage, &mut |stmt| {
        if let Some((_, index)) = stmt.cell_mut().filter(|cell| turned.contains(&cell.0)) {
            index.reverse();
        }
    });
    turned.into_iter().for_each(|table| function[table].shape.reverse());
    function.stages[0] = stage;
}

/// The loops of `for { arithmetic; for { cells } }`, with inner bounds that come from outside.
fn loops(nest: &Stmt) -> Option<[&For; 2]> {
    let Stmt::For(outer) = nest else { return None };
    let [head @ .., Stmt::For(inner)] = &outer.body[..] else { return None };
    let is_bound = |value| value == inner.start || value == inner.end;
    let can_sink = |stmt: &Stmt| match *stmt {
        Stmt::Let(_, Op::Load(..) | Op::Read(_)) => false,
        Stmt::Let(value, _) => !is_bound(value),
        _ => false,
    };
    let is_obstacle = |stmt: &Stmt| {
        !matches!(
            stmt,
            Stmt::Let(..) | Stmt::Store { .. } | Stmt::If(_) | Stmt::Reduce(_) | Stmt::Offer(_)
        )
    };
    (!contains(&inner.body, is_obstacle) && !is_bound(outer.counter) && head.iter().all(can_sink))
        .then_some([outer, inner])
}

/// The tables that a swap would have to transpose, so that every walk is along a row. `None` unless
/// some walk gains and the results stay.
fn tables_to_turn(nest: &Stmt, forms: &AffineForms, solver: &mut Solver) -> Option<Vec<Table>> {
    let accesses = TableAccess::all(slice::from_ref(nest), forms, |_| true);
    let all = || accesses.values().flatten();
    let by_rows = |of: &[TableAccess]| of.iter().any(|it| walks_by_columns(it) == Some(false));
    let may_swap = all().any(|access| walks_by_columns(access) == Some(true))
        && !all().any(|access| access.depends_on_data(&forms.symbols))
        && accesses.values().all(|accesses| keeps_order(accesses, solver));
    may_swap.then(|| accesses.iter().filter(|(_, of)| by_rows(of)).map(|(&it, _)| it).collect())
}

/// `None` unless the last axis follows one loop, and an earlier axis the other.
fn walks_by_columns(access: &TableAccess) -> Option<bool> {
    let (last, earlier) = access.index.split_last()?;
    let [outer, inner] = [0, 1].map(|depth| access.domain.loops[depth].counter);
    let follows = |along, across| {
        last.coefficient(along) != 0 && earlier.iter().any(|at| at.coefficient(across) != 0)
    };
    if follows(inner, outer) { Some(false) } else { follows(outer, inner).then_some(true) }
}

/// Whether no load is later than its cell's store in the outer loop, but earlier in the inner one.
fn keeps_order(accesses: &[TableAccess], solver: &mut Solver) -> bool {
    !TableAccess::flows(accesses)
        .any(|(store, load)| solver.may_overtake(store, load, |_, inner| inner))
}

fn swap(nest: &mut Stmt) {
    let Stmt::For(outer) = nest else { return };
    let Some(Stmt::For(mut inner)) = outer.body.pop() else { return };
    outer.body.append(&mut inner.body);
    // What was independent within one row need not be so across rows.
    inner.independent &= outer.independent;
    std::mem::swap(outer, &mut inner);
    outer.body.push(Stmt::For(inner));
}
