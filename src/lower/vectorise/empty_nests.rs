//! Skips a nest whose inner loop is empty. A table with no cells may still have enormous axes, and
//! passes write nests, and reorder them, that would walk along those for ever.

use std::slice;

use rustc_hash::FxHashSet;

use super::Vectoriser;
use crate::ir::{For, Stmt};
use crate::low::{Comparison, Rewrite};

impl Vectoriser<'_> {
    /// A statement of the stage itself, where one more test costs nothing.
    pub(super) fn outermost(&mut self, stmt: &Stmt) {
        match stmt {
            // It holds a piece of the stage.
            Stmt::If(branch) if self.plan.parallel.is_some() => {
                self.when(self.get(branch.condition), |this| {
                    branch.then.iter().for_each(|it| this.unless_any_is_empty(&vital_loops(it), it))
                });
            }
            _ => self.unless_any_is_empty(&vital_loops(stmt), stmt),
        }
    }

    fn unless_any_is_empty(&mut self, loops: &[&For], nest: &Stmt) {
        let [range, others @ ..] = loops else { return self.block(slice::from_ref(nest)) };
        let runs = self.b.compare(Comparison::Lt, self.get(range.start), self.get(range.end));
        let runs = self.b.any(runs);
        self.when(runs, |this| this.unless_any_is_empty(others, nest));
    }
}

/// The inner loops that hold all of a nest's effects, and whose bounds are known before it.
pub fn vital_loops(nest: &Stmt) -> Vec<&For> {
    let mut loops = Vec::new();
    let mut inside = FxHashSet::default();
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
