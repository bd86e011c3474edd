//! The variables that are in reach, and where errors go.

use rustc_hash::FxHashMap;

use super::Deferred;
use crate::check::definitions::{DefId, FileId};
use crate::diag::Diagnostics;

/// The rule or definition that is being resolved.
pub struct Scope<'a, 't> {
    pub file: FileId,
    pub definition: Option<DefId>,
    /// The places of the parameters and variables of each name; the innermost is last.
    places: FxHashMap<&'t str, Vec<usize>>,
    pub variables: Vec<&'t str>,
    pub deferred: Option<Deferred>,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a, 't> Scope<'a, 't> {
    pub fn new(file: FileId, definition: Option<DefId>, diagnostics: &'a mut Diagnostics) -> Self {
        let places = FxHashMap::default();
        Scope { file, definition, places, variables: Vec::new(), deferred: None, diagnostics }
    }

    pub fn bind(&mut self, name: &'t str) {
        self.places.entry(name).or_default().push(self.variables.len());
        self.variables.push(name);
    }

    pub fn truncate(&mut self, count: usize) {
        for name in self.variables.drain(count..) {
            self.places.entry(name).or_default().pop();
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.places.get(name)?.last().copied()
    }
}
