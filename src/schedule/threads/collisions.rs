//! Finds the additions that two threads may make to one cell at once.
//!
//! Backward turns each load into an addition, so where two iterations of an independent loop read
//! one cell, they now both add to it. Where the solver gives up, additions count as colliding.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{Mappings, is_shared};
use crate::analysis::{AffineForms, Solver, TableAccess};
use crate::ir::{Function, Stmt, Table, Value, walk};

/// In a nest with more pairs of additions to one table than this, all count as colliding.
const MAX_PAIRS: usize = 1 << 10;

/// A shared loop's counter, and a table to which additions in that loop must be atomic.
pub type Collisions = FxHashSet<(Value, Table)>;

/// Two of the statements that write a table, by their places among those, and the loop in which
/// they may meet. `first` is at most `second`.
#[derive(Clone)]
pub struct Meeting {
    pub first: usize,
    pub second: usize,
    pub along: Value,
}

pub fn find(function: &Function, mappings: &Mappings) -> Collisions {
    let forms = AffineForms::of(function);
    let tables = function.stages.iter().flat_map(|stage| meetings(stage, &forms, mappings));
    tables.flat_map(|(table, all)| all.into_iter().map(move |it| (it.along, table))).collect()
}

/// For each table that the stage adds to.
pub fn meetings(
    stage: &[Stmt],
    forms: &AffineForms,
    mappings: &Mappings,
) -> BTreeMap<Table, Vec<Meeting>> {
    let mut added = FxHashSet::default();
    walk(stage, &mut |stmt| {
        if let Stmt::Accumulate { table, .. } = *stmt {
            added.insert(table);
        }
    });
    let mut solver = Solver::new(&forms.symbols);
    let of_table = |(table, mut accesses): (Table, Vec<TableAccess>)| {
        accesses.retain(TableAccess::writes);
        let writes = Vec::from_iter(accesses.iter().enumerate());
        let outermost = |access: &TableAccess| access.domain.loops.first().map(|it| it.value);
        let nests = writes.chunk_by(|a, b| outermost(a.1) == outermost(b.1));
        (table, nests.flat_map(|nest| in_nest(nest, &mut solver, mappings)).collect())
    };
    TableAccess::all(stage, forms, |table| added.contains(&table))
        .into_iter()
        .map(of_table)
        .collect()
}

fn in_nest(
    writes: &[(usize, &TableAccess)],
    solver: &mut Solver,
    mappings: &Mappings,
) -> Vec<Meeting> {
    let gives_up = writes.len().pow(2) > 2 * MAX_PAIRS;
    let mut found = Vec::new();
    for (at, &(first, a)) in writes.iter().enumerate() {
        for &(second, b) in if gives_up { &writes[at..=at] } else { &writes[at..] } {
            for along in a.domain.common_loops(&b.domain) {
                if is_shared(mappings, along.value)
                    && (gives_up || solver.may_carry(along, a, b) || solver.may_carry(along, b, a))
                {
                    found.push(Meeting { first, second, along: along.value });
                }
            }
        }
    }
    found
}
