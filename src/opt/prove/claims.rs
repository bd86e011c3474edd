//! Removes the `WriteOnce`s of each table whose cells are assigned once and before they are read, and
//! then its `Fill` if no cell is read without being assigned.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{
    AccessKind, AffineForms, Assume, Constraint, Linear, Meaning, Primed, Solver, TableAccess,
};
use crate::ir::{Block, Stmt, Table, retain, walk};

/// A table with more pairs of accesses to tell apart than this keeps its claims.
const MAX_PAIRS: usize = 1 << 16;
/// A table with more assignments than this keeps its fill.
const MAX_COVERING_WRITES: usize = 8;

pub fn discharge(body: &mut Block, forms: &AffineForms) {
    let mut solver = Solver::new(&forms.symbols);
    let mut orderly = FxHashSet::default();
    let mut covered = FxHashSet::default();
    for (table, claims) in claims(body, forms) {
        let Some(pairs) = suspects(&claims) else { continue };
        if pairs.into_iter().any(|(first, write)| solver.may_follow(first, write)) {
            continue;
        }
        orderly.insert(table);
        let (writes, reads): (Vec<_>, Vec<_>) = claims.iter().partition(|claim| claim.writes());
        if writes.len() <= MAX_COVERING_WRITES
            && reads.iter().all(|read| is_assigned(read, &writes, &mut solver))
        {
            covered.insert(table);
        }
    }
    retain(body, &mut |stmt| match stmt {
        Stmt::WriteOnce { table, .. } => !orderly.contains(table),
        Stmt::Fill(table, _) => !covered.contains(table),
        _ => true,
    });
}

/// The claims on each table that has any. Every load and store of such a table has one.
pub fn claims(body: &Block, forms: &AffineForms) -> Vec<(Table, Vec<TableAccess>)> {
    let mut claimed = FxHashSet::default();
    walk(body, &mut |stmt| {
        if let Stmt::WriteOnce { table, .. } = stmt {
            claimed.insert(*table);
        }
    });
    let mut tables = TableAccess::all(body, forms, |table| claimed.contains(&table));
    for accesses in tables.values_mut() {
        accesses.retain(|access| matches!(access.kind, AccessKind::WriteOnce(_)));
    }
    tables.into_iter().collect()
}

/// The pairs of an access and a write that might follow it on one cell, unless they are too many.
/// Cells with a constant index are told apart by hashing: a generated program may list thousands.
pub fn suspects(claims: &[TableAccess]) -> Option<Vec<(&TableAccess, &TableAccess)>> {
    let is_fixed = |access: &TableAccess| access.index.iter().all(|at| at.as_constant().is_some());
    let (fixed, moving): (Vec<_>, Vec<_>) = claims.iter().partition(|access| is_fixed(access));
    let mut on_cell = FxHashMap::<&[Linear], Vec<&TableAccess>>::default();
    fixed.iter().for_each(|access| on_cell.entry(&access.index).or_default().push(access));
    let mut pairs = Vec::new();
    let mut allowance = MAX_PAIRS + claims.len();
    for write in claims.iter().filter(|access| access.writes()) {
        let fixed = on_cell.get(&write.index[..]).unwrap_or(&fixed);
        allowance = allowance.checked_sub(fixed.len() + moving.len())?;
        for &first in fixed.iter().chain(&moving) {
            if first.position < write.position
                || !first.domain.common_loops(&write.domain).is_empty()
            {
                pairs.push((first, write));
            }
        }
    }
    Some(pairs)
}

/// Whether one of the writes assigns the cell, wherever it is read.
fn is_assigned(read: &TableAccess, writes: &[&TableAccess], solver: &mut Solver) -> bool {
    let mut constraints = Vec::new();
    for (copy, write) in (1..).zip(writes) {
        let primed = Primed { copy, ..solver.primed(0) };
        if let Some(iteration) = iteration_at(read, write, primed) {
            let assigns =
                primed.same_cell(read, write).and(primed.constraint(&write.domain.is_reached()));
            constraints.extend([iteration, assigns.negated()]);
            let definitions = write.definitions(solver.symbols, Assume::Narrow).constraints;
            constraints.extend(definitions.iter().map(|definition| primed.constraint(definition)));
        }
    }
    constraints.extend(read.facts(solver.symbols));
    !solver.is_spent() && solver.contradicts(&constraints)
}

/// Equations that choose the counters of `write` so that it aims at the cell of `read`. They always
/// have a solution, as each brings in one counter, with a coefficient of ±1.
fn iteration_at(read: &TableAccess, write: &TableAccess, primed: Primed) -> Option<Constraint> {
    let mut open: Vec<_> = write.domain.loops.iter().map(|each| each.counter).collect();
    let mut equations = Vec::new();
    while !open.is_empty() {
        let (axis, counter) = write.index.iter().enumerate().find_map(|(axis, at)| {
            let mut varying = at.symbols().filter(|&symbol| {
                let info = &primed.symbols[symbol];
                let is_counter = matches!(info.meaning, Meaning::Counter { .. });
                if is_counter { open.contains(&symbol) } else { info.depth > 0 }
            });
            let only = varying.next().filter(|_| varying.next().is_none())?;
            (open.contains(&only) && at.coefficient(only).abs() == 1).then_some((axis, only))
        })?;
        open.retain(|&other| other != counter);
        equations.push(Constraint::equal(&read.index[axis], &primed.form(&write.index[axis])));
    }
    Some(Constraint::all(equations))
}
