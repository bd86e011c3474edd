//! What a name stands for: a variable, a definition, a function or an atom.

use super::scope::Scope;
use super::{AtomRows, Resolver, Status, all};
use crate::check::atoms::unglue;
use crate::check::definitions::DefId;
use crate::check::dp::REDUCTIONS;
use crate::check::rules::scalar::Scalar;
use crate::check::rules::term::TermKind;
use crate::diag::{Diagnostic, closest, code};
use crate::logic::Function;
use crate::syntax::{Candidate, List, Name, habits};

impl<'t> Resolver<'_, 't> {
    pub(super) fn name(
        &mut self,
        name: Name<'t>,
        scope: &mut Scope<'_, 't>,
    ) -> Option<TermKind<'t>> {
        if let Some(index) = scope.find(name.text) {
            return Some(TermKind::Variable(index));
        }
        let is_atom =
            matches!(&self.rows, AtomRows::Declared(atoms) if atoms.find(name.text).is_some());
        match self.definitions.find(scope.file, name.text) {
            Some(id) if self.definitions[id].is_bare() || self.definitions[id].def.is_none() => {
                self.check_use(id, name, 0, scope)?;
                Some(TermKind::Call(id, Box::new([])))
            }
            _ if name.text == "inf" && !is_atom => {
                Some(TermKind::Number(Scalar::real(f64::INFINITY)))
            }
            _ => self.atom(name, false, scope).map(TermKind::Atom),
        }
    }

    pub(super) fn atom(&mut self, name: Name, quoted: bool, scope: &mut Scope) -> Option<u32> {
        let Name { text, span } = name;
        let def = self.definitions.find(scope.file, text).filter(|_| !quoted);
        let is_guessed = matches!(self.rows, AtomRows::Guessed(_));
        let def =
            def.map(|id| &self.definitions[id]).filter(|def| !(is_guessed && def.is_built_in()));
        let error = match (&mut self.rows, def) {
            (AtomRows::Unknown, _) => return None,
            (AtomRows::Declared(atoms), _) if let Some(row) = atoms.find(text) => return Some(row),
            (_, Some(def)) => {
                Diagnostic::error(span, format!("{} is a `def`, and not an atom", code(text)))
                    .hint(format!("call it as {}, with no space before the `(`", def.usage()))
            }
            (AtomRows::Declared(atoms), None) => {
                let bare = self.definitions.visible(scope.file).filter(|it| it.is_bare());
                let others = bare.map(|it| it.name.text).chain(scope.variables.iter().copied());
                atoms.unknown(text, span, &Vec::from_iter(others))
            }
            (AtomRows::Guessed(atoms), None) => {
                let row = atoms.add(text);
                let is_operand = |rest: &str| rest.starts_with(|c: char| c.is_ascii_lowercase());
                if let Some(guess) = unglue(text, is_operand).filter(|_| row.is_ok() && !quoted) {
                    let message = format!("{} is read as one atom", code(text));
                    let hint = format!("did you mean {}? If not, declare the atoms", code(&guess));
                    let warning = Diagnostic::warning(span, message).hint(hint);
                    scope.diagnostics.push(self.definitions.place(warning, scope.file));
                }
                return Some(row.unwrap_or_else(|row| row));
            }
        };
        self.fail(error, scope)
    }

    pub(super) fn call(
        &mut self,
        name: Name<'t>,
        arguments: List<'t, Candidate<'t>>,
        scope: &mut Scope<'_, 't>,
    ) -> Option<TermKind<'t>> {
        let id = self.definitions.find(scope.file, name.text);
        let Some(arguments) = arguments.map(|it| it.plain()).collect::<Option<Vec<_>>>() else {
            return self.only_in_dp("candidates with `for` or `if`", name.span, scope);
        };
        if id.is_none() && scope.definition.is_some() && name.text == "not" {
            return self.defer(self.not_a_def(name, scope), scope);
        }
        if id.is_none() && REDUCTIONS.contains(&name.text) {
            return self.only_in_dp(&code(name.text), name.span, scope);
        }
        let function = Function::named(name.text).filter(|_| id.is_none());
        let is_sound = match id {
            Some(id) => self.check_use(id, name, arguments.len(), scope),
            None if function.is_none() => self.fail(self.not_a_def(name, scope), scope),
            None if arguments.len() == 1 => Some(()),
            None => {
                let error =
                    Diagnostic::error(name.span, format!("`{}` takes one number", name.text));
                self.fail(
                    error.hint(format!("write, for example, `{}(x - y) < 1`", name.text)),
                    scope,
                )
            }
        };
        let arguments = all(arguments.into_iter().map(|it| self.term(it, scope)))?;
        is_sound?;
        Some(match function {
            Some(function) => TermKind::Function(function, Box::new(arguments.into_iter().next()?)),
            None => TermKind::Call(id?, arguments),
        })
    }

    /// `None` if the use, or the definition itself, has an error.
    fn check_use(&self, id: DefId, name: Name, given: usize, scope: &mut Scope) -> Option<()> {
        if let Err(error) = self.definitions.check_use(id, name, given, scope.definition) {
            return self.fail(error, scope);
        }
        match &self.statuses[id.0] {
            Status::Usable => return Some(()),
            Status::Reported => {}
            Status::Unusable(error) => _ = scope.deferred.get_or_insert_with(|| error.clone()),
        }
        None
    }

    fn not_a_def(&self, name: Name, scope: &Scope) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("{} is not a `def`", code(name.text)));
        if let Some(ours) = habits::in_rules(name.text) {
            return error.hint(habits::advice(name.text, ours));
        }
        let is_def = |rest: &str| self.definitions.find(scope.file, rest).is_some();
        let guess = unglue(name.text, |rest| rest.is_empty() || is_def(rest));
        let names = self.definitions.visible(scope.file).map(|it| it.name.text);
        let names = names.chain(Function::ALL.map(Function::name));
        error.hint(match guess.as_deref().or_else(|| closest(name.text, names)) {
            Some(guess) => format!("did you mean {}?", code(guess.trim_end())),
            None => "declare it with `def`, or use a built-in one such as `BD` or `OnlyAfter`"
                .to_owned(),
        })
    }
}
