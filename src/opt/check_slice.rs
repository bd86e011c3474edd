//! The part of some statements that can run ahead of them, and fails as they do. `prove` and
//! `tabulate` take checks out of loops with it.

use rustc_hash::FxHashSet;

use crate::ir::{Block, Function, Op, Stmt, Table, contains, slice, walk};

/// The checks of `block`, its stores to the `wanted` tables, and what these need, under the same
/// names. None if that takes claims, reductions, variables from outside, or cells that the kernel
/// assigns.
pub fn check_slice(
    function: &Function,
    block: &[Stmt],
    wanted: impl Fn(Table) -> bool,
) -> Option<Block> {
    let kept = slice(block, |stmt| match *stmt {
        Stmt::Check { .. } | Stmt::WriteOnce { .. } => true,
        Stmt::Store { table, .. } => wanted(table),
        _ => false,
    });
    let mut declared = FxHashSet::default();
    walk(&kept, &mut |stmt| {
        if let Stmt::Declare(var, _) = *stmt {
            declared.insert(var);
        }
    });
    let must_wait = |stmt: &Stmt| match *stmt {
        Stmt::WriteOnce { .. } | Stmt::Reduce(_) => true,
        Stmt::Let(_, Op::Read(var)) => !declared.contains(&var),
        Stmt::Let(_, Op::Load(table, _)) => !function[table].kind.is_given(),
        _ => false,
    };
    (!contains(&kept, must_wait)).then_some(kept)
}
