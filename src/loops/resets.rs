//! Shows the dependence analysis where a recurrence starts afresh.
//!
//! A window's scan is cut into pieces, and at each cut it selects a constant in place of the cell
//! before. That cell is loaded all the same, so the pieces seem to depend on each other. A load that
//! only one side of a selection uses goes into a branch, where the solver knows the condition:
//!
//! ```text
//! x = v[t + 1]; y = select(t == cut, -inf, x)        y = if t == cut { -inf } else { v[t + 1] }
//! ```
//!
//! A cell that is loaded is never stored later, so the load may wait, or not run at all.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Function, If, Merge, Op, Stmt, TableKind, Value, walk_mut};

/// Tells whether it changed the function, which may then have more independent loops.
pub fn run(function: &mut Function) -> bool {
    let mut uses = FxHashMap::<Value, usize>::default();
    function
        .walk(|stmt| stmt.operands().into_iter().for_each(|it| *uses.entry(it).or_default() += 1));
    let mut changed = false;
    function.map_stages(|function, mut stage| {
        walk_mut(&mut stage, &mut |stmt| {
            if let Stmt::For(range) = stmt
                && !range.independent
            {
                changed |= sink(function, &mut range.body, &uses);
            }
        });
        stage
    });
    changed
}

/// Only the loads of the recurrence itself matter.
fn sink(function: &Function, body: &mut Block, uses: &FxHashMap<Value, usize>) -> bool {
    let is_store = |stmt: &&Stmt| matches!(stmt, Stmt::Store { .. });
    let stored = FxHashSet::from_iter(body.iter().filter(is_store).filter_map(Stmt::table));
    let sides = |stmt: &Stmt| match *stmt {
        Stmt::Let(_, Op::Select(_, then, otherwise)) => Some([then, otherwise]),
        _ => None,
    };
    let selected = FxHashSet::from_iter(body.iter().filter_map(sides).flatten());
    let is_selected = |value: Value| selected.contains(&value) && uses[&value] == 1;
    let sinks = |stmt: &&Stmt| match **stmt {
        Stmt::Let(value, Op::Load(table, _)) => {
            stored.contains(&table)
                && function[table].kind == TableKind::Assigned
                && is_selected(value)
        }
        _ => false,
    };
    let loads =
        FxHashMap::from_iter(body.iter().filter(sinks).map(|it| (it.results()[0], it.clone())));
    body.retain(|stmt| !matches!(stmt, Stmt::Let(value, _) if loads.contains_key(value)));
    for stmt in body {
        if let Stmt::Let(result, Op::Select(condition, then, otherwise)) = *stmt
            && (loads.contains_key(&then) || loads.contains_key(&otherwise))
        {
            let merges = vec![Merge { result, then, otherwise }];
            let [then, otherwise] =
                [then, otherwise].map(|it| Block::from_iter(loads.get(&it).cloned()));
            *stmt = Stmt::If(If { condition, then, otherwise, merges });
        }
    }
    !loads.is_empty()
}
