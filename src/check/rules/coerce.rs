//! Takes what a term stands for as the type that its place needs.

use super::expand::{Expanded, Expander};
use super::refusal::{Reason, Refusal};
use super::scalar::Scalar;
use super::term::{Term, TermKind};
use super::value::{Lookahead, Proposition, Signal, Value};
use crate::diag::code;
use crate::logic::{Arithmetic, Infix, Node, Number, Window};
use crate::syntax::{Operator, one_line};

impl<'t> Expander<'_, 't> {
    pub fn formula(
        &mut self,
        term: &Term<'t>,
        variables: &mut Vec<Value>,
    ) -> Expanded<Proposition> {
        match self.expand(term, variables)? {
            Value::Formula(proposition) => Ok(proposition),
            // Without atoms, nothing says whether `inf` is one.
            Value::Number(x) if x.get() == f64::INFINITY && self.atom_count.is_none() => {
                self.apply(Node::Constant(true), &[]).map_err(|why| why.at(term.expr.span()))
            }
            value => {
                let hint = match (&term.kind, value) {
                    (_, Value::Set(_)) => "go over a set with `forall x in …:` or `exists x in …:`",
                    (TermKind::Chain(_, links), _) if links[0].operator == Operator::Pow => {
                        "`^` is a power; between formulas, write `&` or `xor`"
                    }
                    (TermKind::Chain(..), _) if !term.expr.text().contains(' ') => {
                        "compare it with something, or put double quotes around an atom's name"
                    }
                    _ => "compare it with something, as in `speed - limit > 0`",
                };
                Err(self.mismatch(term, value, "a formula", hint))
            }
        }
    }

    pub(super) fn signal(&mut self, term: &Term<'t>, value: Value) -> Expanded<Signal> {
        let leaf = match value {
            Value::Signal(signal) => return Ok(signal),
            Value::Number(x) => Arithmetic::Number(Number::new(x.get())),
            _ if let Some(row) = self.row(value) => Arithmetic::Atom(row),
            _ => {
                let hint = "each side of a comparison is arithmetic on atoms and numbers";
                return Err(self.mismatch(term, value, "a number", hint));
            }
        };
        Ok(Signal { quantity: self.formulas.quantity(leaf), depth: 0 })
    }

    pub(super) fn member(&mut self, term: &Term<'t>, variables: &mut Vec<Value>) -> Expanded<u32> {
        let value = self.expand(term, variables)?;
        let hint = "sets, and the tests after `if`, are of atoms";
        self.row(value).ok_or_else(|| self.mismatch(term, value, "an atom", hint))
    }

    pub(super) fn set(&mut self, term: &Term<'t>, variables: &mut Vec<Value>) -> Expanded<usize> {
        match self.expand(term, variables)? {
            Value::Set(set) => Ok(set),
            value => {
                Err(self.mismatch(term, value, "a set", "a set is written `{a, b}` or `atoms`"))
            }
        }
    }

    pub(super) fn window(
        &mut self,
        bounds: Option<&[Term<'t>; 2]>,
        variables: &mut Vec<Value>,
    ) -> Expanded<Window> {
        let Some([start, end]) = bounds else { return Ok(Window::ALL) };
        let first = self.expand(start, variables)?;
        let first = self.frames(start, first)?;
        let last = match self.expand(end, variables)? {
            Value::Number(x) if x.get() == f64::INFINITY => {
                return Ok(Window { first, last: None });
            }
            last => self.frames(end, last)?,
        };
        if last < first {
            let hint = format!("it is `[{first}, {last}]`, and the nearer frame comes first");
            let reason = Reason::invalid("this window ends before it starts", hint);
            return Err(reason.at(start.expr.span().to(end.expr.span())));
        }
        Ok(Window { first, last: Some(last) })
    }

    fn frames(&self, bound: &Term, value: Value) -> Expanded<u64> {
        let text = quote(bound);
        let found = match value {
            Value::Number(Scalar::Whole(n @ 0..)) => return Ok(n as u64),
            Value::Number(x) if code(&x.to_string()) == text => format!("not {text}"),
            Value::Number(x) => format!("and {text} is {x}"),
            _ => format!("and {text} is {}", self.describe(value)),
        };
        let message = format!("a window's bound is a whole number from 0 up, {found}");
        let hint = "a window counts frames, as in `F[0, 10] a` or `G[n - 1, inf] a`";
        Err(Reason::invalid(message, hint).at(bound.expr.span()))
    }

    /// The row of the value, if it is an atom.
    pub fn row(&self, value: Value) -> Option<u32> {
        let Value::Formula(Proposition { formula, .. }) = value else { return None };
        let Node::Atom(row) = self.formulas[formula] else { return None };
        Some(row)
    }

    pub(super) fn operator_of(&self, Lookahead(formula): Lookahead) -> Infix {
        let Node::Infix(operator, ..) = self.formulas[formula] else { unreachable!("it is infix") };
        operator
    }

    pub(super) fn mismatch(&self, term: &Term, value: Value, wanted: &str, hint: &str) -> Refusal {
        let message = format!("{} is {}, and not {wanted}", quote(term), self.describe(value));
        Reason::invalid(message, hint).at(term.expr.span())
    }

    fn describe(&self, value: Value) -> &'static str {
        match value {
            Value::Formula(_) if self.row(value).is_some() => "an atom",
            Value::Formula(_) => "a formula",
            Value::Number(_) => "a number",
            Value::Signal(_) => "arithmetic on atoms",
            Value::Set(_) => "a set",
        }
    }
}

pub fn quote(term: &Term) -> String {
    code(&one_line(term.expr.text()))
}
