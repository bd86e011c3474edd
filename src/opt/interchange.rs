//! Swaps the two loops of a nest that walks all its arrays down their columns.
//!
//! The nest must be rectangular and free of checks, and no load may then come before its store.

use crate::analysis::{AffineForms, Solver, TableAccess};
use crate::ir::{Function, Op, Stmt, contains};

/// For a function whose independent loops are yet to be marked. It leaves work for `hoist`.
pub fn run(function: &mut Function) {
    let forms = AffineForms::of(function);
    let mut solver = Solver::new(&forms.symbols);
    for nest in function.stages.iter_mut().flatten() {
        if is_rectangular(nest) && gains(nest, &forms, &mut solver) {
            swap(nest);
        }
    }
}

/// Whether it is `for { arithmetic; for { cells } }`, with inner bounds that come from outside.
fn is_rectangular(nest: &Stmt) -> bool {
    let Stmt::For(outer) = nest else { return false };
    let [head @ .., Stmt::For(inner)] = &outer.body[..] else { return false };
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
    let is_plain = !outer.independent && !inner.independent && !contains(&inner.body, is_obstacle);
    is_plain && !is_bound(outer.counter) && head.iter().all(can_sink)
}

/// Whether the swap turns every walk down a column into one along a row, and keeps the results.
fn gains(nest: &Stmt, forms: &AffineForms, solver: &mut Solver) -> bool {
    let accesses = TableAccess::all(std::slice::from_ref(nest), forms, |_| true);
    let all = || accesses.values().flatten();
    let by_columns = Vec::from_iter(all().filter_map(walks_by_columns));
    !by_columns.is_empty()
        && !by_columns.contains(&false)
        && !all().any(|access| access.depends_on_data(&forms.symbols))
        && accesses.values().all(|accesses| keeps_order(accesses, solver))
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
    std::mem::swap(outer, &mut inner);
    outer.body.push(Stmt::For(inner));
}
