//! What each name of a `dp` stands for. No name hides another, so one map serves every block.

use rustc_hash::FxHashMap;

use super::{Checked, Lowering, Reported};
use crate::check::definitions::DefId;
use crate::diag::{Diagnostic, Span, closest, code};
use crate::ir::{Table, Value};
use crate::syntax::Name;

#[derive(Clone)]
pub enum Binding {
    /// Its place among the signature's sizes, and its value.
    Size(usize, Value),
    /// An input with no axes.
    Scalar(Value),
    /// A `let` or a loop counter.
    Local(Value),
    Indexable(Indexable),
    /// Its declaration has an error, which its uses need not repeat.
    Broken,
}

/// A table, or an input that has axes.
#[derive(Clone)]
pub struct Indexable {
    pub table: Table,
    pub shape: Vec<Value>,
    /// An input has none.
    pub fill: Option<f64>,
}

#[derive(Default)]
pub struct Scope<'s> {
    symbols: FxHashMap<&'s str, (Span, Binding)>,
    order: Vec<&'s str>,
    /// Where names whose block has ended were declared.
    ended: FxHashMap<&'s str, Span>,
}

impl<'s> Scope<'s> {
    /// The scope of a `def`'s body.
    pub fn of(parameters: impl Iterator<Item = (Name<'s>, Binding)>) -> Scope<'s> {
        let mut scope = Scope::default();
        parameters.for_each(|(name, binding)| scope.insert(name, binding));
        scope
    }

    fn insert(&mut self, name: Name<'s>, binding: Binding) {
        self.symbols.insert(name.text, (name.span, binding));
        self.order.push(name.text);
    }

    pub fn get(&self, name: &str) -> Option<&Binding> {
        self.symbols.get(name).map(|(_, symbol)| symbol)
    }

    pub fn declared_at(&self, name: &str) -> Span {
        self.symbols[name].0
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Forgets all but the first `len` names.
    pub fn truncate(&mut self, len: usize) {
        for name in self.order.drain(len..) {
            self.ended.extend(self.symbols.remove(name).map(|(span, _)| (name, span)));
        }
    }
}

impl<'s> Lowering<'_, 's> {
    /// Gives `name` its meaning, unless it has one.
    pub(super) fn declare(&mut self, name: Name<'s>, symbol: Binding) {
        let Some((earlier, other)) = self.scope.symbols.get(name.text) else {
            if self.expansion.is_none() && self.number_named(name.text).is_some() {
                let error =
                    Diagnostic::error(name.span, format!("{} is a `const`", code(name.text)));
                self.report(error.hint("no name may hide another; choose a new one"));
            }
            return self.scope.insert(name, symbol);
        };
        let hint = match (other, symbol) {
            (Binding::Size(..), Binding::Scalar(_)) | (Binding::Scalar(_), Binding::Size(..)) => {
                "a size takes its value from the shapes of the inputs, and needs no input of its own"
            }
            (Binding::Local(_), Binding::Local(_)) => {
                "a name keeps its value; choose another, or for a running total use `sum(…)` or a table"
            }
            _ => "no name may hide another; choose a new one",
        };
        let error = Diagnostic::error(name.span, format!("{} is declared twice", code(name.text)));
        self.report(error.also(*earlier, "first declared here").hint(hint));
    }

    /// The `const` of this name, unless it is a set.
    pub(super) fn number_named(&self, name: &str) -> Option<DefId> {
        let id = self.definition(name)?;
        (self.definitions[id].is_const() && self.definitions[id].computes).then_some(id)
    }

    pub(super) fn resolve(&mut self, name: Name) -> Checked<Binding> {
        match self.scope.get(name.text) {
            Some(Binding::Broken) => Err(Reported),
            Some(symbol) => Ok(symbol.clone()),
            None => self.fail(self.unknown(name)),
        }
    }

    fn unknown(&self, name: Name) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("unknown name {}", code(name.text)));
        if let Some(&span) = self.scope.ended.get(name.text) {
            let hint = "a name lasts to the end of its block or candidate; a table keeps values";
            return error.also(span, "declared here, in a block that has ended").hint(hint);
        }
        let bare = self.definitions.visible(self.file()).filter(|it| it.is_bare());
        let known = self.scope.order.iter().copied().chain(bare.map(|it| it.name.text));
        error.hint(match (self.definition(name.text), closest(name.text, known)) {
            (Some(id), _) if self.definitions[id].is_bare() => "it has no axes to index".into(),
            (Some(id), _) => format!("call it as {}", self.definitions[id].usage()),
            (_, Some(other)) => format!("did you mean {}?", code(other)),
            _ if self.expansion.is_some() => {
                "a `def` sees only its parameters, which may be inputs, tables and sizes".into()
            }
            _ => "inputs, sizes, tables, loop counters and `let` names are declared before use"
                .into(),
        })
    }
}
