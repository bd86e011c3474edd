//! Makes before a loop the checks that its every iteration would repeat, as on `obs[t]` in
//! `for s: emit[s, obs[t]]`. The loop is then free for the passes that move its loads.
//!
//! Such a check fails in the first iteration or never. So it goes under the test that there is one,
//! and shows that iteration's values. All of a loop's checks move or none does, and they pass no
//! store, so a call fails as it did.

use std::slice;

use rustc_hash::FxHashSet;

use super::check_slice::paste_first_iteration;
use crate::ir::{self, Block, Builder, For, Function, Op, Stmt, Value, contains, walk};

/// For a function whose invariant arithmetic is hoisted. It leaves dead code.
pub fn run(function: &mut Function) {
    function.rewrite_nests(block);
}

fn block(b: &mut Builder, stmts: Block) {
    for mut stmt in stmts {
        b.rewrite_blocks(&mut stmt, block);
        match &mut stmt {
            Stmt::For(range) => lift(b, range),
            Stmt::Reduce(reduce) => {
                let end = leading(&reduce.body).iter().rposition(has_check).map_or(0, |at| at + 1);
                b.extend(reduce.body.drain(..end));
            }
            _ => {}
        }
        b.push(stmt);
    }
}

fn has_check(stmt: &Stmt) -> bool {
    contains(slice::from_ref(stmt), |stmt| matches!(stmt, Stmt::Check { .. }))
}

/// The statements at its start that only compute and check.
fn leading(body: &[Stmt]) -> &[Stmt] {
    let is_obstacle = |stmt: &Stmt| match stmt {
        Stmt::Let(_, Op::Read(_)) => true,
        Stmt::Let(..) | Stmt::If(_) | Stmt::Check { .. } => false,
        _ => true,
    };
    &body[..body.iter().take_while(|stmt| !contains(slice::from_ref(stmt), is_obstacle)).count()]
}

fn lift(b: &mut Builder, range: &mut For) {
    let Some(end) = range.body.iter().rposition(has_check).map(|last| last + 1) else { return };
    let mut moving = FxHashSet::from_iter([range.counter]);
    let goes_alike = |stmt| is_steady(stmt, &mut moving) || !has_check(stmt);
    if leading(&range.body).len() < end || !range.body[..end].iter().all(goes_alike) {
        return;
    }
    let is_check = |stmt: &Stmt| matches!(stmt, Stmt::Check { .. });
    let checks = ir::slice(&range.body[..end], is_check);
    paste_first_iteration(b, range, &checks);
    let mut head = Vec::from_iter(range.body.drain(..end));
    ir::retain(&mut head, &mut |stmt| !is_check(stmt));
    range.body.splice(0..0, head);
}

/// Whether its branches and checks go alike in every iteration. `moving` gains what it defines that
/// may differ between them.
fn is_steady(stmt: &Stmt, moving: &mut FxHashSet<Value>) -> bool {
    let mut is_steady = true;
    walk(slice::from_ref(stmt), &mut |stmt| match stmt {
        Stmt::Check { holds, .. } => is_steady &= !moving.contains(holds),
        Stmt::If(branch) => {
            is_steady &= !moving.contains(&branch.condition);
            moving.extend(stmt.results());
        }
        _ if stmt.operands().iter().any(|it| moving.contains(it)) => moving.extend(stmt.results()),
        _ => {}
    });
    is_steady
}
