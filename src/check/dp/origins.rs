//! What the source says of a kernel's values, and Core does not.

use rustc_hash::FxHashSet;

use crate::diag::Span;
use crate::ir::{Function, Value};

#[derive(Clone, Debug, Default)]
pub struct Origins {
    /// The results of `max`, `min` and `logsumexp`, which under hard smoothing look like `hardmax`.
    pub choices: FxHashSet<Value>,
    /// The negations that make a minimum of a maximum.
    pub mirrors: FxHashSet<Value>,
    /// How many values there were at the end of each expression that made any.
    ends: Vec<(usize, Span)>,
}

impl Origins {
    /// Gives `span` to the values that have none yet.
    pub(super) fn mark(&mut self, function: &Function, span: Span) {
        let end = function.values.len();
        if self.ends.last().is_none_or(|&(last, _)| last < end) {
            self.ends.push((end, span));
        }
    }

    /// The innermost expression that made the value.
    pub fn span(&self, value: Value) -> Option<Span> {
        let position = self.ends.partition_point(|&(end, _)| end <= value.index());
        self.ends.get(position).map(|&(_, span)| span)
    }
}
