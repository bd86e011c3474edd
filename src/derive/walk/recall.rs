//! Works out a value of the finished program again, from the counters of the loops around it.
//!
//! Only what the value needs is copied. That is safe for a value that the program did work out with
//! those counters, since a cell keeps what was read from it.

use rustc_hash::FxHashSet;

use super::outline::Outline;
use crate::ir::{Builder, Renamer, Stmt, Value, slice, walk};

#[derive(Clone)]
pub struct Recall<'a> {
    outline: &'a Outline<'a>,
    /// The copies that are visible where code is now written. Counters are bound by the caller.
    pub names: Renamer,
}

impl<'a> Recall<'a> {
    pub fn new(outline: &'a Outline<'a>) -> Self {
        Recall { outline, names: Renamer::default() }
    }

    pub fn get(&mut self, b: &mut Builder, value: Value) -> Value {
        // What the outermost block defines is still visible.
        let definition = self.outline.definition(value).filter(|it| it.depth > 0);
        if let Some(definition) = definition.filter(|_| self.names.get(value) == value) {
            let wanted = [definition.statements(), &[Stmt::Offer(value)]].concat();
            let mut needed = slice(&wanted, |stmt| matches!(*stmt, Stmt::Offer(it) if it == value));
            needed.pop();
            self.get_free(b, &needed, &[]);
            // The copy may define other values too, in blocks that end with it.
            let mut names = self.names.clone();
            names.paste(b, &needed);
            self.names.bind(value, names.get(value));
        }
        self.names.get(value)
    }

    pub fn all(&mut self, b: &mut Builder, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(b, value)).collect()
    }

    /// Gets what the block uses and does not define, and the same of `more`.
    pub fn get_free(&mut self, b: &mut Builder, block: &[Stmt], more: &[Value]) {
        let mut defined = FxHashSet::default();
        let mut used = more.to_vec();
        walk(block, &mut |stmt| {
            defined.extend(stmt.results());
            used.extend(stmt.operands());
        });
        used.retain(|value| !defined.contains(value));
        self.all(b, &used);
    }
}
