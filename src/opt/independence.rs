//! Marks the loops whose iterations may run in any order.
//!
//! A loop is marked if it holds no `WriteOnce`, if no iteration touches a cell that another stores, and
//! if it does not both read and update a variable from outside it. No mark is ever cleared.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{AccessKind, AffineForms, Solver, TableAccess, survey};
use crate::ir::{Function, Op, Stmt, Table, Value, Var, walk_mut};

/// A table with more pairs of accesses than this in one nest is not looked into.
const MAX_PAIRS: usize = 1 << 12;

pub fn run(function: &mut Function) {
    let forms = AffineForms::of(function);
    let mut solver = Solver::new(&forms.symbols);
    for stage in &mut function.stages {
        let mut ordered = FxHashSet::default();
        let stored = order_by_statements(stage, &forms, &mut ordered);
        for accesses in TableAccess::all(stage, &forms, |table| stored.contains(&table)).values() {
            let outermost =
                |access: &TableAccess| access.domain.loops.first().map(|first| first.value);
            for nest in
                accesses.chunk_by(|a, b| outermost(a).is_some() && outermost(a) == outermost(b))
            {
                order_by_cells(nest, &mut solver, &mut ordered);
            }
        }
        walk_mut(stage, &mut |stmt| {
            if let Stmt::For(range) = stmt {
                range.independent |= !ordered.contains(&range.counter);
            }
        });
    }
}

/// Adds the loops that claims and variables keep in order, and gives the tables stored in loops.
fn order_by_statements(
    block: &[Stmt],
    forms: &AffineForms,
    ordered: &mut FxHashSet<Value>,
) -> FxHashSet<Table> {
    let mut stored = FxHashSet::default();
    let mut depths = FxHashMap::<Var, usize>::default();
    let mut reading = FxHashSet::default();
    let mut updating = FxHashSet::default();
    survey(block, forms, |visit| {
        let counters = visit.domain.loops.iter().map(|each| each.value);
        let carrying =
            |var: Var| counters.clone().skip(depths[&var]).map(move |counter| (counter, var));
        match *visit.stmt {
            Stmt::WriteOnce { .. } => ordered.extend(counters),
            Stmt::Store { table, .. } | Stmt::Accumulate { table, .. } if counters.len() > 0 => {
                stored.insert(table);
            }
            Stmt::Declare(var, _) => _ = depths.insert(var, counters.len()),
            Stmt::Let(_, Op::Read(var)) => reading.extend(carrying(var)),
            Stmt::Update(var, _) => updating.extend(carrying(var)),
            _ => {}
        }
    });
    ordered.extend(reading.intersection(&updating).map(|&(counter, _)| counter));
    stored
}

/// Adds the loops that carry a cell from one of these accesses, all of one table, to another.
fn order_by_cells(accesses: &[TableAccess], solver: &mut Solver, ordered: &mut FxHashSet<Value>) {
    let stores: Vec<_> =
        accesses.iter().filter(|access| access.kind == AccessKind::Store).collect();
    if stores.len() * accesses.len() > MAX_PAIRS {
        ordered.extend(stores.iter().flat_map(|store| &store.domain.loops).map(|each| each.value));
        return;
    }
    for store in stores {
        for other in accesses {
            for along in store.domain.common_loops(&other.domain) {
                if !ordered.contains(&along.value)
                    && (solver.may_carry(along, store, other)
                        || other.kind != AccessKind::Store && solver.may_carry(along, other, store))
                {
                    ordered.insert(along.value);
                }
            }
        }
    }
}
