//! Loads before an inner loop the inputs that its every iteration loads at one index.
//!
//! `hoist` leaves such a load where it cannot show the index to be in range. It is in range if the
//! loop runs at all and has no check, so the load goes with the loop under that condition. What is
//! worked out from it can then leave the loop too, and its adjoint is summed in a register.

use rustc_hash::FxHashSet;

use crate::ir::{Block, Builder, Comparison, For, Function, Op, Stmt, contains, walk};

/// For a function whose invariant arithmetic is hoisted.
pub fn run(function: &mut Function) {
    function.rewrite_nests(block);
}

fn block(b: &mut Builder, stmts: Block) {
    let is_obstacle =
        |stmt: &Stmt| matches!(stmt, Stmt::For(_) | Stmt::Check { .. } | Stmt::WriteOnce { .. });
    for mut stmt in stmts {
        let offers = stmt.offers();
        if let Stmt::For(range) = &mut stmt
            && !offers
            && !contains(&range.body, is_obstacle)
            && let loads = take_invariant_loads(b.function, range)
            && !loads.is_empty()
        {
            let runs = b.compare(Comparison::Lt, range.start, range.end);
            b.when(runs, |b| b.extend(loads.into_iter().chain([stmt])));
            continue;
        }
        b.rewrite_blocks(&mut stmt, block);
        b.push(stmt);
    }
}

fn take_invariant_loads(function: &Function, range: &mut For) -> Block {
    let mut inside = FxHashSet::from_iter([range.counter]);
    walk(&range.body, &mut |stmt| inside.extend(stmt.results()));
    let is_invariant = |stmt: &mut Stmt| match stmt {
        Stmt::Let(_, Op::Load(table, index)) => {
            function[*table].kind.is_given() && !index.iter().any(|at| inside.contains(at))
        }
        _ => false,
    };
    range.body.extract_if(.., is_invariant).collect()
}
