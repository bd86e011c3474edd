//! The text of `--emit threads`: each nest's schedule, and its loops.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::slice;

use super::{BlockPlan, Mapping, is_shared, walk_loops, writes};
use crate::ir::{For, Stmt, walk};

impl Display for BlockPlan {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (stage, name) in self.plan.function.stages.iter().zip(["forward", "backward"]) {
            writeln!(f, "{name}")?;
            self.outline(f, stage, 1)?;
        }
        Ok(())
    }
}

impl BlockPlan {
    fn outline(&self, f: &mut Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        for stmt in block {
            let Stmt::For(range) = stmt else {
                stmt.blocks().into_iter().try_for_each(|inner| self.outline(f, inner, depth))?;
                continue;
            };
            write!(f, "{:1$}{2}", "", 2 * depth, self.schedule(range))?;
            let mut written = BTreeSet::new();
            walk(slice::from_ref(stmt), &mut |stmt| {
                written.extend(stmt.table().filter(|_| writes(stmt)));
            });
            let atomic =
                written.iter().filter(|&&it| self.collisions.contains(&(range.counter, it)));
            let atomic = BTreeSet::from_iter(atomic.copied());
            written.retain(|_| depth == 1);
            for (verb, tables) in [("writes", written), ("adds atomically to", atomic)] {
                let names = tables.into_iter().map(|table| &self.plan.function[table].name[..]);
                let names = Vec::from_iter(BTreeSet::from_iter(names));
                if !names.is_empty() {
                    write!(f, "; {verb} {}", names.join(", "))?;
                }
            }
            writeln!(f)?;
            if self.shares_inside(range) {
                self.outline(f, &range.body, depth + 1)?;
            }
        }
        Ok(())
    }

    fn schedule(&self, range: &For) -> &'static str {
        match self.mappings.get(&range.counter) {
            Some(Mapping::Threads) => "across threads",
            Some(Mapping::Subteams { .. }) => "across subteams",
            None if self.shares_inside(range) => "in order",
            Some(Mapping::Leader) | None => "as one thread",
        }
    }

    fn shares_inside(&self, range: &For) -> bool {
        let mut found = false;
        walk_loops(&range.body, |inner| found |= is_shared(&self.mappings, inner.counter));
        found
    }
}
