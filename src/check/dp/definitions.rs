//! The file's `def`s and `const`s, as a `dp` uses them.
//!
//! A call is lowered in place. Its arguments are evaluated first, and its body sees only its
//! parameters and the definitions above it. An argument may be a whole input or table.

use super::scope::{Binding, Scope};
use super::{Checked, Lowering, Reported, reduce};
use crate::check::definitions::{DefId, Definitions, FileId};
use crate::diag::{Diagnostic, Span, code};
use crate::ir::Constant;
use crate::limits;
use crate::syntax::{Candidate, Def, Expr, ExprKind, List, Name};

/// The definition whose body is being lowered.
#[derive(Clone, Copy)]
pub struct Expansion {
    pub id: DefId,
    /// The use in the `dp` that led to it.
    pub call: Span,
    /// How deep the expressions nest since that use.
    depth: usize,
}

/// The definition that `name` stands for in a `dp`. A formula does not hide a built-in function,
/// since rules may have a `def max(a, b) = a | b` of their own.
pub fn find(definitions: &Definitions, file: FileId, name: &str) -> Option<DefId> {
    definitions
        .find(file, name)
        .filter(|&id| definitions[id].computes || !reduce::is_built_in(name))
}

impl<'t> Lowering<'_, 't> {
    /// The file of the text that is being lowered.
    pub(super) fn file(&self) -> FileId {
        self.expansion.map_or(self.definitions.main(), |it| self.definitions[it.id].file)
    }

    pub(super) fn definition(&self, name: &str) -> Option<DefId> {
        find(self.definitions, self.file(), name)
    }

    /// Runs `work` one level deeper. The parser has limited the depth of the `dp`'s own text.
    pub(super) fn nested(
        &mut self,
        span: Span,
        work: impl FnOnce(&mut Self) -> Checked,
    ) -> Checked {
        let outer = self.expansion;
        if let Some(expansion) = &mut self.expansion {
            expansion.depth += 1;
            if expansion.depth > limits::DEPTH {
                return self.fail(limits::too_deep(span));
            }
        }
        let result = work(self);
        self.expansion = outer;
        result
    }

    /// Lowers the use at `name` of a definition.
    pub(super) fn expand(
        &mut self,
        id: DefId,
        name: Name<'t>,
        arguments: Option<List<'t, Candidate<'t>>>,
    ) -> Checked {
        let arguments = Vec::from_iter(arguments.into_iter().flatten());
        let user = self.expansion.map(|expansion| expansion.id);
        if let Err(error) = self.definitions.check_use(id, name, arguments.len(), user) {
            return self.fail(error);
        }
        let def = self.definitions[id].def.ok_or(Reported)?;
        if self.definitions[id].is_built_in() {
            let error = Diagnostic::error(name.span, format!("{} is for rules", code(name.text)));
            return self.fail(error.hint("a `dp` can use only the `def`s that are expressions"));
        }
        if def.is_const() {
            return self.constant_named(id, def, name);
        }
        let mut bindings = Vec::new();
        for argument in arguments {
            let Some(value) = argument.plain() else {
                let error = Diagnostic::error(argument.value.span(), "a `def` takes no candidates");
                return self
                    .fail(error.hint("only a reduction, such as `sum`, takes `for` and `if`"));
            };
            bindings.push(self.argument(value)?);
        }
        self.body_of(id, def, name, bindings)
    }

    fn argument(&mut self, argument: Expr<'t>) -> Checked<Binding> {
        if let ExprKind::Name(name) = argument.kind()
            && let Some(array @ Binding::Indexable(_)) = self.scope.get(name.text)
        {
            return Ok(array.clone());
        }
        self.expr(argument).map(Binding::Local)
    }

    fn body_of(&mut self, id: DefId, def: Def<'t>, name: Name, arguments: Vec<Binding>) -> Checked {
        let outer = self.expansion;
        let (call, depth) = outer.map_or((name.span, 0), |it| (it.call, it.depth));
        self.expansion = Some(Expansion { id, call, depth });
        let scope = std::mem::replace(&mut self.scope, Scope::of(def.parameters().zip(arguments)));
        let value = self.expr(def.body());
        self.scope = scope;
        self.expansion = outer;
        value
    }

    /// A `const` is worked out once.
    fn constant_named(&mut self, id: DefId, def: Def<'t>, name: Name) -> Checked {
        if !self.constants.contains_key(&id) {
            let constant = self.block(|this| this.body_of(id, def, name, Vec::new()));
            let constant = constant.and_then(|(_, value)| match self.constant(value) {
                Some(constant) => Ok(constant),
                None => {
                    let message = format!("{} has no constant value", code(name.text));
                    let hint = "a `const` is arithmetic on numbers, with no `if`, overflow or division of an integer by 0";
                    self.fail(Diagnostic::error(name.span, message).hint(hint))
                }
            });
            self.constants.insert(id, constant);
        }
        Ok(match self.constants[&id]? {
            Constant::Int(n) => self.int(n),
            Constant::Real(bits) => self.float(f64::from_bits(bits)),
            Constant::Bool(_) => unreachable!("no condition is known as a constant"),
        })
    }
}
