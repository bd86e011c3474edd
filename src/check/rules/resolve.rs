//! Formulas in; terms out, in which each name has become a row, a parameter or a `def`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::check::atoms::{Atoms, unglue};
use crate::check::declared_twice;
use crate::diag::{Diagnostic, Diagnostics, Source, Span, closest, code};
use crate::logic::{Infix, Prefix, Window};
use crate::syntax::{self, Def, Formula, FormulaKind, Item, Name};

static BUILT_IN: LazyLock<Source> = LazyLock::new(|| Source::new("", include_str!("built_in.ltl")));

pub struct Term {
    pub span: Span,
    pub kind: TermKind,
}

pub enum TermKind {
    Constant(bool),
    Atom(u32),
    Parameter(usize),
    /// An index into [`Resolver::bodies`], and as many arguments as that `def` takes.
    Call(usize, Box<[Term]>),
    Prefix(Prefix, Box<Term>),
    /// Two operands, or for `&` and `|` any greater number.
    Infix(Infix, Box<[Term]>),
}

/// What is known of the atoms.
pub enum AtomRows {
    Declared(Atoms),
    /// None are declared, so each name is taken for one.
    Guessed(Atoms),
    /// Their declaration has an error, which is reported.
    Unknown,
}

#[derive(Clone)]
struct Callee<'s> {
    name: Name<'s>,
    parameters: Vec<&'s str>,
    /// Its place among the file's items; `None` for a built-in.
    position: Option<usize>,
    /// `None` if it has an error.
    body: Option<usize>,
}

/// The `def` whose body is being resolved.
#[derive(Default)]
struct DefScope<'s> {
    position: Option<usize>,
    parameters: FxHashMap<&'s str, usize>,
}

pub struct Resolver<'s> {
    pub rows: AtomRows,
    pub bodies: Vec<Term>,
    callees: FxHashMap<&'s str, Callee<'s>>,
}

impl<'s> Resolver<'s> {
    /// Resolves the built-in `def`s and those among `items`.
    pub fn new(rows: AtomRows, items: &[Item<'s>], diagnostics: &mut Diagnostics) -> Resolver<'s> {
        let mut resolver = Resolver { rows, bodies: Vec::new(), callees: FxHashMap::default() };
        for item in syntax::parse(&BUILT_IN, diagnostics).unwrap_or_default() {
            if let Item::Def(def) = item {
                resolver.declare(def.name, &def.parameters, None, diagnostics);
                resolver.define(&def, None, diagnostics);
            }
        }
        // Every name is declared first, so that a call that comes too early can be told so.
        for (position, item) in items.iter().enumerate() {
            let (name, parameters) = match item {
                Item::Def(def) => (def.name, &def.parameters[..]),
                &Item::Broken { keyword: "def", name: Some(name) } => (name, &[][..]),
                _ => continue,
            };
            resolver.declare(name, parameters, Some(position), diagnostics);
        }
        for (position, item) in items.iter().enumerate() {
            if let Item::Def(def) = item {
                resolver.define(def, Some(position), diagnostics);
            }
        }
        resolver
    }

    /// Where the file declares a `def` of this name.
    pub fn def_named(&self, name: &str) -> Option<Span> {
        self.callees.get(name).filter(|def| def.position.is_some()).map(|def| def.name.span)
    }

    fn declare(
        &mut self,
        name: Name<'s>,
        parameters: &[Name<'s>],
        position: Option<usize>,
        diagnostics: &mut Diagnostics,
    ) {
        if let Some(earlier) = self.def_named(name.text) {
            return diagnostics.push(declared_twice("the `def`", name, earlier));
        }
        let parameters = parameters.iter().map(|parameter| parameter.text).collect();
        self.callees.insert(name.text, Callee { name, parameters, position, body: None });
    }

    fn define(&mut self, def: &Def<'s>, position: Option<usize>, diagnostics: &mut Diagnostics) {
        let mut scope = DefScope { position, parameters: FxHashMap::default() };
        for (index, &name) in def.parameters.iter().enumerate() {
            if let Some(earlier) = scope.parameters.insert(name.text, index) {
                diagnostics.push(declared_twice(
                    "the parameter",
                    name,
                    def.parameters[earlier].span,
                ));
            }
        }
        if let Some(body) = self.term(&def.body, &scope, diagnostics)
            && let Some(callee) = self.callees.get_mut(def.name.text)
            && callee.position == position
        {
            callee.body = Some(self.bodies.len());
            self.bodies.push(body);
        }
    }

    /// The term for the formula of a rule, or `None` if it or a `def` that it uses has an error.
    pub fn rule(&mut self, formula: &Formula<'s>, diagnostics: &mut Diagnostics) -> Option<Term> {
        self.term(formula, &DefScope::default(), diagnostics)
    }

    fn term(
        &mut self,
        formula: &Formula,
        scope: &DefScope,
        found: &mut Diagnostics,
    ) -> Option<Term> {
        if found.is_full() {
            return None;
        }
        let span = formula.span;
        let mut infix = |operator, operands| {
            Some(TermKind::Infix(operator, self.terms(operands, scope, found)?))
        };
        let kind = match &formula.kind {
            &FormulaKind::Constant(value) => TermKind::Constant(value),
            FormulaKind::And(operands) => infix(Infix::And, operands)?,
            FormulaKind::Or(operands) => infix(Infix::Or, operands)?,
            FormulaKind::Infix(operator, operands) => infix(infix_of(*operator), &operands[..])?,
            FormulaKind::Prefix(operator, operand) => {
                TermKind::Prefix(prefix_of(*operator), Box::new(self.term(operand, scope, found)?))
            }
            &FormulaKind::Name(text) if let Some(&index) = scope.parameters.get(text) => {
                TermKind::Parameter(index)
            }
            &FormulaKind::Name(text) | &FormulaKind::Quoted(text) => {
                let quoted = matches!(formula.kind, FormulaKind::Quoted(_));
                TermKind::Atom(self.atom(Name { text, span }, quoted, scope, found)?)
            }
            FormulaKind::Call(name, arguments) => {
                let body = found.ok(self.callee(**name, arguments.len(), scope)).flatten();
                let arguments = self.terms(arguments, scope, found);
                TermKind::Call(body?, arguments?)
            }
        };
        Some(Term { span, kind })
    }

    /// Resolves all of `formulas`, so that each reports its errors.
    fn terms(
        &mut self,
        formulas: &[Formula],
        scope: &DefScope,
        found: &mut Diagnostics,
    ) -> Option<Box<[Term]>> {
        let mut terms = Vec::with_capacity(formulas.len());
        terms.extend(formulas.iter().filter_map(|formula| self.term(formula, scope, found)));
        (terms.len() == formulas.len()).then(|| terms.into())
    }

    fn atom(
        &mut self,
        name: Name,
        quoted: bool,
        scope: &DefScope,
        found: &mut Diagnostics,
    ) -> Option<u32> {
        let Name { text, span } = name;
        let error = match (&mut self.rows, self.callees.get(text).filter(|_| !quoted)) {
            (AtomRows::Unknown, _) => return None,
            (AtomRows::Declared(atoms), _) if let Some(row) = atoms.find(text) => return Some(row),
            (AtomRows::Declared(_), Some(def))
            | (AtomRows::Guessed(_), Some(def @ Callee { position: Some(_), .. })) => {
                Diagnostic::error(span, format!("{} is a `def`, and not an atom", code(text)))
                    .hint(format!("call it as {}, with no space before the `(`", def.usage()))
            }
            (AtomRows::Declared(atoms), None) => {
                atoms.unknown(text, span, &Vec::from_iter(scope.parameters.keys().copied()))
            }
            (AtomRows::Guessed(atoms), _) => {
                let row = atoms.add(text);
                let is_operand = |rest: &str| rest.starts_with(|c: char| c.is_ascii_lowercase());
                if let Some(guess) = unglue(text, is_operand).filter(|_| row.is_ok() && !quoted) {
                    let message = format!("{} is read as one atom", code(text));
                    let hint = format!("did you mean {}? If not, declare the atoms", code(&guess));
                    found.push(Diagnostic::warning(span, message).hint(hint));
                }
                return Some(row.unwrap_or_else(|row| row));
            }
        };
        found.push(error);
        None
    }

    /// The body that a call expands to; `None` if the `def` has an error of its own.
    fn callee(
        &self,
        name: Name,
        given: usize,
        scope: &DefScope,
    ) -> Result<Option<usize>, Diagnostic> {
        let error =
            |what: &str| Diagnostic::error(name.span, format!("{} {what}", code(name.text)));
        let Some(def) = self.callees.get(name.text) else {
            let guess =
                unglue(name.text, |rest| rest.is_empty() || self.callees.contains_key(rest));
            let guess =
                guess.as_deref().or_else(|| closest(name.text, self.callees.keys().copied()));
            return Err(error("is not a `def`").hint(match guess {
                Some(guess) => format!("did you mean {}?", code(guess.trim_end())),
                None => "declare it with `def`, or use `BD`, `FC`, `Ip`, `Ex` or `Once`".to_owned(),
            }));
        };
        if scope.position.is_some() && def.position == scope.position {
            return Err(error("calls itself")
                .hint("a `def` cannot recurse; `G`, `F` and `U` repeat a formula over time"));
        }
        if scope.position.is_some() && def.position > scope.position {
            return Err(error("is used before it is declared")
                .also(def.name.span, "declared here")
                .hint("a `def` may use only the `def`s above it"));
        }
        let takes = def.parameters.len();
        if def.body.is_some() && takes != given {
            let plural = if takes == 1 { "" } else { "s" };
            return Err(error(&format!("takes {takes} formula{plural}, but is given {given}"))
                .hint(format!("call it as {}", def.usage())));
        }
        Ok(def.body)
    }
}

impl Callee<'_> {
    fn usage(&self) -> String {
        code(&format!("{}({})", self.name.text, self.parameters.join(", ")))
    }
}

fn prefix_of(operator: syntax::Prefix) -> Prefix {
    let window = |syntax::Window { first, last }| Window { first, last };
    match operator {
        syntax::Prefix::Not => Prefix::Not,
        syntax::Prefix::Next => Prefix::Next,
        syntax::Prefix::StrongNext => Prefix::StrongNext,
        syntax::Prefix::Eventually(bounds) => Prefix::Eventually(window(bounds)),
        syntax::Prefix::Always(bounds) => Prefix::Always(window(bounds)),
    }
}

fn infix_of(operator: syntax::Infix) -> Infix {
    match operator {
        syntax::Infix::Implies => Infix::Implies,
        syntax::Infix::Iff => Infix::Iff,
        syntax::Infix::Until => Infix::Until(Window::ALL),
        syntax::Infix::WeakUntil => Infix::WeakUntil,
        syntax::Infix::Release => Infix::Release(Window::ALL),
        syntax::Infix::Since => Infix::Onwards,
    }
}
