//! Finds the reals that must be computed where they stand.
//!
//! Cranelift computes a pure value, and all that leads to it, anew in each loop or branch that uses
//! it. In a block with many of those, that would take quadratic code.

use rustc_hash::FxHashSet;

use crate::ir::{Function, Op, Stmt, Value};

/// The most loops and branches, at any depth, in a block that is left to Cranelift.
const MOST_FORKS: usize = 64;

pub fn find(function: &Function, stage: usize) -> FxHashSet<Value> {
    let deepest_use = vec![0; function.values.len()];
    let mut finder = Finder { function, deepest_use, pinned: FxHashSet::default() };
    finder.block(&function.stages[stage], 0);
    finder.pinned
}

struct Finder<'f> {
    function: &'f Function,
    deepest_use: Vec<usize>,
    pinned: FxHashSet<Value>,
}

impl Finder<'_> {
    /// Gives the number of loops and branches in the block.
    fn block(&mut self, block: &[Stmt], depth: usize) -> usize {
        let mut forks = 0;
        for stmt in block {
            let inner = stmt.blocks();
            // What a branch gives is used inside it.
            let used_at = depth + usize::from(!inner.is_empty());
            for operand in stmt.operands() {
                let deepest = &mut self.deepest_use[operand.index()];
                *deepest = used_at.max(*deepest);
            }
            forks += usize::from(!inner.is_empty());
            forks += inner.into_iter().map(|inner| self.block(inner, depth + 1)).sum::<usize>();
        }
        if forks > MOST_FORKS {
            let computed = block.iter().filter(|stmt| !matches!(stmt, Stmt::Let(_, Op::Const(_))));
            self.pinned.extend(computed.flat_map(Stmt::results).filter(|&value| {
                self.function[value].is_real() && self.deepest_use[value.index()] > depth
            }));
        }
        forks
    }
}
