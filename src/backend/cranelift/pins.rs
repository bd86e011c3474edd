//! Finds the reals that must be computed where they stand.
//!
//! Cranelift computes a pure value, and all that leads to it, anew in each loop or branch that uses
//! it. In a block with many of those, that would take quadratic code.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::low::{Function, If, Stmt, Value};

/// The most loops and branches, at any depth, in a block that is left to Cranelift.
const MAX_FORKS: usize = 128;

pub fn find(function: &Function) -> EntitySet<Value> {
    let mut finder =
        Finder { function, deepest_use: SecondaryMap::new(), pinned: EntitySet::new() };
    finder.block(&function.body, 0);
    finder.pinned
}

struct Finder<'f> {
    function: &'f Function,
    deepest_use: SecondaryMap<Value, usize>,
    pinned: EntitySet<Value>,
}

impl Finder<'_> {
    /// Gives the number of loops and branches in the block.
    fn block(&mut self, block: &[Stmt], depth: usize) -> usize {
        let mut forks = 0;
        for stmt in block {
            for operand in stmt.operands(self.function) {
                self.deepest_use[operand] = depth.max(self.deepest_use[operand]);
            }
            let inner = stmt.blocks();
            if !inner.is_empty() && !matches!(stmt, Stmt::If(If { is_rare: true, .. })) {
                forks += 1 + inner.into_iter().map(|it| self.block(it, depth + 1)).sum::<usize>();
            }
        }
        if forks > MAX_FORKS {
            for value in block.iter().flat_map(Stmt::results) {
                if self.function.ty(value).element.is_real()
                    && self.function.constant(value).is_none()
                    && self.deepest_use[value] > depth
                {
                    self.pinned.insert(value);
                }
            }
        }
        forks
    }
}
