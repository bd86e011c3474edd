//! The part of some statements that can run ahead of them, and fails as they do. `prove`,
//! `tabulate` and `lift` take checks out of loops with it.

use rustc_hash::FxHashSet;

use crate::ir::{
    Binary, Block, Builder, Comparison, For, Function, Op, Renamer, Stmt, Table, contains, slice,
    walk,
};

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

/// Writes a copy of part of a loop's body, as its first iteration runs it, if there is one.
pub fn paste_first_iteration(b: &mut Builder, range: &For, part: &[Stmt]) {
    let runs = b.compare(Comparison::Lt, range.start, range.end);
    b.when(runs, |b| {
        let first =
            if range.reversed { b.with_int(Binary::Sub, range.end, 1) } else { range.start };
        Renamer::binding(range.counter, first).paste(b, part);
    });
}
