//! Skips a nest whose inner loop is empty. A table with no cells may still have enormous axes, and
//! passes write nests, and reorder them, that would walk along those for ever.

use std::slice;

use rustc_hash::FxHashSet;

use super::Translator;
use crate::ir::{Comparison, For, Stmt};
use crate::loops::Shape;

impl Translator<'_> {
    /// A statement of the stage itself, where one more test costs nothing.
    pub(super) fn outermost(&mut self, stmt: &Stmt) {
        let mut skips = Vec::new();
        for range in vital_loops(stmt) {
            let is_uniform = self.is_uniform(range.start) && self.is_uniform(range.end);
            let shape = if is_uniform { Shape::UNIFORM } else { Shape::Varying };
            let (start, end) = (self.ints(range.start), self.ints(range.end));
            let runs = self.emit.compare_ints(shape, Comparison::Lt, start, end);
            let runs = self.emit.any(runs);
            skips.push(self.emit.fork(runs));
        }
        self.block(slice::from_ref(stmt));
        skips.into_iter().rev().for_each(|after| self.emit.rejoin(after));
    }
}

/// The inner loops that hold all of a nest's effects, and whose bounds are known before it.
fn vital_loops(nest: &Stmt) -> Vec<&For> {
    let (mut loops, mut inside) = (Vec::new(), FxHashSet::default());
    let Stmt::For(outermost) = nest else { return loops };
    let mut outer = outermost;
    loop {
        inside.insert(outer.counter);
        inside.extend(outer.body.iter().flat_map(Stmt::results));
        let mut effects = outer.body.iter().filter(|stmt| !matches!(stmt, Stmt::Let(..)));
        let (Some(Stmt::For(inner)), None) = (effects.next(), effects.next()) else { return loops };
        if !inside.contains(&inner.start) && !inside.contains(&inner.end) {
            loops.push(inner);
        }
        outer = inner;
    }
}
