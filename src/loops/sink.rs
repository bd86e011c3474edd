//! Moves an outermost independent loop inside the recurrences that it holds.
//!
//! ```text
//! for c { v[c, 0] = 0; for t { .. } }    →    for c { v[c, 0] = 0 }; for t { for c { .. } }
//! ```
//!
//! Only an outermost loop has a window, and a recurrence is as a rule far longer than the number of its
//! channels. Each channel's statements keep their order, and no channel depends on another. Of
//! several failed checks, a call may name another.

use rustc_hash::FxHashSet;

use crate::ir::{Block, Builder, For, Function, Renamer, Stmt, contains, outer_vars, retain};

/// A body with more is left alone, since each piece repeats the values of those before it.
const MAX_RECURRENCES: usize = 4;

/// Tells whether it changed the function, which then has dead code.
pub fn run(function: &mut Function) -> bool {
    let mut has_changed = false;
    function.rewrite_stages(|b, stage| {
        for stmt in stage {
            match stmt {
                Stmt::For(outer) if outer.independent && outer_vars(&outer.body).is_empty() => {
                    has_changed |= sink(b, outer)
                }
                _ => b.push(stmt),
            }
        }
    });
    has_changed
}

fn sink(b: &mut Builder, outer: For) -> bool {
    let inside = outer.body.iter().flat_map(Stmt::results).chain([outer.counter]);
    let inside = FxHashSet::from_iter(inside);
    let is_recurrence = |stmt: &Stmt| {
        matches!(stmt, Stmt::For(inner) if !inner.independent
            && !inside.contains(&inner.start)
            && !inside.contains(&inner.end)
            && outer_vars(&inner.body).is_empty()
            && contains(&inner.body, |stmt| matches!(stmt, Stmt::Store { .. })))
    };
    if !(1..=MAX_RECURRENCES).contains(&outer.body.iter().filter(|it| is_recurrence(it)).count()) {
        b.push(Stmt::For(outer));
        return false;
    }
    let around = |body: Block| Stmt::For(For { body, ..outer });
    // What the pieces so far define. A cell that they load never changes afterwards.
    let mut values = Block::new();
    for piece in outer.body.chunk_by(|a, b| !is_recurrence(a) && !is_recurrence(b)) {
        if let [stmt @ Stmt::For(inner)] = piece
            && is_recurrence(stmt)
        {
            let body = vec![around([&values[..], &inner.body].concat())];
            Renamer::default().paste(b, &[Stmt::For(For { body, ..*inner })]);
            continue;
        }
        Renamer::default().paste(b, &[around([&values[..], piece].concat())]);
        values.extend_from_slice(piece);
        retain(&mut values, &mut |stmt| !matches!(stmt, Stmt::Store { .. } | Stmt::Check { .. }));
    }
    true
}
