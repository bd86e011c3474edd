//! Formulas in; terms out, in which each name has become a row, a variable or a definition.
//!
//! A definition that rules cannot use is no error until a rule uses it: it may be meant for a `dp`,
//! or be part of a library that names atoms which this file lacks.

mod names;
mod scope;

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::scope::Scope;
use super::scalar::Scalar;
use super::term::{Binder, Link, Quantifier, Term, TermKind, Test};
use crate::check::atoms::Atoms;
use crate::check::declared_twice;
use crate::check::definitions::{DefId, Definitions};
use crate::diag::{Diagnostic, Diagnostics, Span, closest, code};
use crate::syntax::{self, Expr, ExprKind, Name, Operation, Operator, Rule, habits, spell_atom};

/// What is known of the atoms.
pub enum AtomRows {
    Declared(Atoms),
    /// None are declared, so each name is taken for one.
    Guessed(Atoms),
    /// Their declaration has an error, which is reported.
    Unknown,
}

/// An error that waits for a rule to need it, and is then reported once.
type Deferred = Rc<Cell<Option<Diagnostic>>>;

enum Status {
    Usable,
    Reported,
    Unusable(Deferred),
}

pub struct Resolver<'a, 't> {
    pub rows: AtomRows,
    definitions: &'a Definitions<'t>,
    statuses: Vec<Status>,
}

impl<'a, 't> Resolver<'a, 't> {
    /// The resolver, and the body of each definition that rules can use.
    pub fn new(
        rows: AtomRows,
        definitions: &'a Definitions<'t>,
        diagnostics: &mut Diagnostics,
    ) -> (Self, Vec<Option<Term<'t>>>) {
        let mut resolver = Resolver { rows, definitions, statuses: Vec::new() };
        let mut bodies = Vec::new();
        for (id, definition) in definitions.iter() {
            let mut scope = resolver.scope(Some(id), diagnostics);
            let body = definition.def.and_then(|def| {
                def.parameters().for_each(|parameter| scope.bind(parameter.text));
                resolver.term(def.body(), &mut scope)
            });
            resolver.statuses.push(match (&body, scope.deferred) {
                (Some(_), _) => Status::Usable,
                (None, Some(error)) => Status::Unusable(error),
                (None, None) => Status::Reported,
            });
            bodies.push(body);
        }
        (resolver, bodies)
    }

    /// The term for the formula of a rule, or `None` if it or a definition that it uses has an error.
    pub fn rule(&mut self, formula: Expr<'t>, diagnostics: &mut Diagnostics) -> Option<Term<'t>> {
        let mut scope = self.scope(None, diagnostics);
        let term = self.term(formula, &mut scope);
        scope.diagnostics.extend(scope.deferred.and_then(|error| error.take()));
        term
    }

    /// Keeps the uses of a definition from repeating its error.
    pub fn mark_reported(&mut self, id: DefId) {
        self.statuses[id.0] = Status::Reported;
    }

    fn scope<'d>(
        &self,
        definition: Option<DefId>,
        diagnostics: &'d mut Diagnostics,
    ) -> Scope<'d, 't> {
        let file = definition.map_or(self.definitions.main(), |id| self.definitions[id].file);
        Scope::new(file, definition, diagnostics)
    }

    fn defer<T>(&self, error: Diagnostic, scope: &mut Scope) -> Option<T> {
        let error = self.definitions.place(error, scope.file);
        scope.deferred.get_or_insert_with(|| Rc::new(Cell::new(Some(error))));
        None
    }

    fn fail<T>(&self, error: Diagnostic, scope: &mut Scope) -> Option<T> {
        if scope.file != self.definitions.main() {
            return self.defer(error, scope);
        }
        scope.diagnostics.push(error);
        None
    }

    fn only_in_dp<T>(&self, what: &str, span: Span, scope: &mut Scope) -> Option<T> {
        let hint = "a comparison takes `+ - * / ^` and functions of one number, such as `abs`";
        let error = Diagnostic::error(span, format!("only a `dp` has {what}, and rules do not"));
        self.defer(error.hint(hint), scope)
    }

    fn term(&mut self, expr: Expr<'t>, scope: &mut Scope<'_, 't>) -> Option<Term<'t>> {
        if scope.diagnostics.is_full() {
            return None;
        }
        let kind = match expr.kind() {
            ExprKind::Truth(value) => TermKind::Truth(value),
            ExprKind::Int(n) => {
                TermKind::Number(n.try_into().map_or(Scalar::real(n as f64), Scalar::Whole))
            }
            ExprKind::Real(x) => TermKind::Number(Scalar::real(x)),
            ExprKind::Name(name) | ExprKind::Index(name, _)
                if self.is_lone_keyword(expr, name, scope) =>
            {
                let error =
                    Diagnostic::error(name.span, format!("unknown name {}", code(name.text)));
                let hint =
                    "in a rule it is a keyword or an operator, which needs a formula after it";
                return self.fail(error.hint(hint), scope);
            }
            ExprKind::Name(name) => self.name(name, scope)?,
            ExprKind::Quoted(name) => TermKind::Atom(self.atom(name, true, scope)?),
            ExprKind::AllAtoms if matches!(self.rows, AtomRows::Unknown) => return None,
            ExprKind::AllAtoms => TermKind::AllAtoms,
            ExprKind::Set(members) => TermKind::Set(all(members.map(|it| self.term(it, scope)))?),
            ExprKind::Call(name, arguments) => self.call(name, arguments, scope)?,
            ExprKind::Prefix(operation) => TermKind::Prefix(Box::new(self.link(operation, scope)?)),
            ExprKind::Chain(..) if self.is_unquoted_atom(expr, scope) => {
                let error = Diagnostic::error(expr.span(), "this atom's name needs double quotes");
                return self.fail(error.hint(format!("write `\"{}\"`", expr.text())), scope);
            }
            ExprKind::Chain(first, rest) => {
                let first = self.term(first, scope);
                let links = all(rest.map(|operation| self.link(operation, scope)));
                TermKind::Chain(Box::new(first?), links?)
            }
            ExprKind::Quantifier(quantifier) => {
                let outside = scope.variables.len();
                let quantifier = self.quantifier(quantifier, scope);
                scope.truncate(outside);
                TermKind::Quantifier(Box::new(quantifier?))
            }
            ExprKind::Index(..) => return self.only_in_dp("indices", expr.span(), scope),
            ExprKind::If(_) => return self.only_in_dp("`if`", expr.span(), scope),
        };
        Some(Term { expr, kind })
    }

    /// Whether `expr` is like the body of `def f = F[0, 5]`, which only parses as a `dp`'s expression.
    fn is_lone_keyword(&self, expr: Expr, name: Name, scope: &Scope) -> bool {
        expr.0.rule() != Rule::atom
            && scope.find(name.text).is_none()
            && self.definitions.find(scope.file, name.text).is_none()
            && spell_atom(name.text) != name.text
    }

    /// Whether arithmetic such as `clean-up` spells an atom, and can be nothing else.
    fn is_unquoted_atom(&self, chain: Expr, scope: &Scope) -> bool {
        let AtomRows::Declared(atoms) = &self.rows else { return false };
        let mut has_stranger = false;
        if chain.text().len() <= 100 && chain.text().contains(['-', '+', '/']) {
            chain.for_each_operand(&mut |operand| {
                has_stranger |= matches!(operand.kind(), ExprKind::Name(name)
                    if atoms.find(name.text).is_none()
                        && scope.find(name.text).is_none()
                        && self.definitions.find(scope.file, name.text).is_none());
            });
        }
        has_stranger && atoms.find(chain.text()).is_some()
    }

    fn link(&mut self, operation: Operation<'t>, scope: &mut Scope<'_, 't>) -> Option<Link<'t>> {
        use Operator::*;
        let Operation { operator, symbol, window, operand, .. } = operation;
        if matches!(operator, OrElse | AndThen | IsFalse | Eq | Ne) {
            let hint = match habits::in_rules(symbol.text) {
                Some(ours) => format!("in a rule, write `{ours}`"),
                None => "in a rule, write `abs(x - y) < 0.1`".to_owned(),
            };
            let message = format!("only a `dp` has `{}`, and rules do not", symbol.text);
            return self.defer(Diagnostic::error(symbol.span, message).hint(hint), scope);
        }
        let window = window.map(|bounds| bounds.map(|bound| self.bound(bound, scope)));
        let operand = self.term(operand, scope)?;
        let window = match window {
            Some([first, last]) => Some(Box::new([first?, last?])),
            None => None,
        };
        Some(Link { operator, window, operand })
    }

    fn bound(&mut self, expr: Expr<'t>, scope: &mut Scope<'_, 't>) -> Option<Term<'t>> {
        // No trace is long enough to tell the largest bounds apart.
        let ExprKind::Int(n) = expr.kind() else { return self.term(expr, scope) };
        Some(Term { expr, kind: TermKind::Number(Scalar::Whole(n.try_into().unwrap_or(i64::MAX))) })
    }

    fn quantifier(
        &mut self,
        quantifier: syntax::Quantifier<'t>,
        scope: &mut Scope<'_, 't>,
    ) -> Option<Quantifier<'t>> {
        let syntax::Quantifier { is_forall, binders, tests, body } = quantifier;
        let outside = scope.variables.len();
        let mut spans = FxHashMap::default();
        let sets = all(binders.map(|(name, set)| {
            let set = self.set(set, scope);
            scope.bind(name.text);
            match spans.insert(name.text, name.span) {
                Some(earlier) => self.fail(declared_twice("the variable", name, earlier), scope),
                None => set,
            }
        }));
        let tests = all(tests.map(|(left, relation, right)| {
            let [left, right] = [left, right].map(|side| self.term(side, scope));
            Some(Test { relation, sides: [left?, right?] })
        }));
        let body = self.term(body, scope)?;

        let mut binders =
            Vec::from_iter(sets?.into_iter().map(|set| Binder { set, tests: vec![] }));
        for test in tests? {
            let mut last = outside;
            test.sides
                .iter()
                .for_each(|side| side.for_each_variable(&mut |_, at| last = last.max(at)));
            binders[last - outside].tests.push(test);
        }
        Some(match body.kind {
            TermKind::Quantifier(inner) if inner.is_forall == is_forall => {
                binders.extend(inner.binders);
                Quantifier { is_forall, binders, body: inner.body }
            }
            _ => Quantifier { is_forall, binders, body },
        })
    }

    /// What a variable ranges over.
    fn set(&mut self, expr: Expr<'t>, scope: &mut Scope<'_, 't>) -> Option<Term<'t>> {
        if let ExprKind::Name(Name { text, span }) = expr.kind()
            && scope.find(text).is_none()
            && self.definitions.find(scope.file, text).is_none()
        {
            let names = self.definitions.visible(scope.file).map(|it| it.name.text);
            let hint = match closest(text, names.chain(["atoms"])) {
                Some(guess) => format!("did you mean {}?", code(guess)),
                None => "a set is `{a, b}`, a `const`, a parameter or `atoms`".to_owned(),
            };
            let error = Diagnostic::error(span, format!("unknown set {}", code(text)));
            return self.fail(error.hint(hint), scope);
        }
        self.term(expr, scope)
    }
}

/// All of `results`, if all are there. Each is worked out, so that each reports its errors.
fn all<T>(results: impl Iterator<Item = Option<T>>) -> Option<Box<[T]>> {
    let mut is_complete = true;
    let found = results.inspect(|result| is_complete &= result.is_some()).flatten().collect();
    is_complete.then_some(found)
}
