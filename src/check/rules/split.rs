//! One item in; its rules out, each with its text. A `forall` makes a rule for each instance, and
//! a bare formula one for each conjunct, through parentheses and `def`s.

use super::expand::{Expanded, Expander};
use super::refusal::Reason;
use super::term::{Quantifier, Term, TermKind};
use super::value::{Proposition, Value};
use crate::diag::Span;
use crate::limits;
use crate::syntax::{Operator, one_line, spell_atom};

/// Text with arguments filled in is cut to this many bytes, since it can double with each call.
const LONGEST_TEXT: usize = 200;

/// A rule, before its name and its formula go their ways.
pub struct Conjunct<'t> {
    pub value: Proposition,
    /// As it is written, on one line, with arguments in place of parameters.
    pub text: String,
    /// Where it is written, or else the call that it comes out of.
    pub span: Span,
    /// The name after `rule`, and the atoms of this instance if that is a `forall`.
    pub name: Option<(&'t str, String)>,
}

impl Conjunct<'_> {
    /// What the rule is called: its name and its instance, or else its formula.
    pub fn full_name(&self) -> String {
        match &self.name {
            Some((name, instance)) => format!("{name}{instance}"),
            None => self.text.clone(),
        }
    }
}

/// The variables that are in reach: those of a call that is being split, and of a `forall`.
#[derive(Clone, Default)]
struct Frame<'a, 't> {
    /// The name of the `def`, and the call in the source that led to it.
    call: Option<(&'t str, Span)>,
    arguments: &'a [Term<'t>],
    caller: Option<&'a Frame<'a, 't>>,
    values: Vec<Value>,
    texts: Vec<String>,
}

impl Frame<'_, '_> {
    /// Where to point for `term`: at itself, or at the call in a rule that it comes out of.
    fn place(&self, term: &Term) -> Span {
        self.call.map_or(term.expr.span(), |(_, span)| span)
    }

    /// Runs `work` on the frame's variables, and moves a refusal to the source.
    fn run<T>(&self, work: impl FnOnce(&mut Vec<Value>) -> Expanded<T>) -> Expanded<T> {
        work(&mut self.values.clone()).map_err(|refusal| match self.call {
            Some((name, span)) => refusal.out_of(name, span),
            None => refusal,
        })
    }

    fn text(&self, term: &Term) -> String {
        if self.call.is_none() && self.texts.is_empty() {
            return one_line(term.expr.text());
        }
        let mut places = Vec::new();
        term.for_each_variable(&mut |variable, index| {
            places.extend(self.texts.get(index).map(|text| (variable.expr.span(), text)));
        });
        places.sort_by_key(|(span, _)| span.start);
        let source = term.expr.0.source();
        let mut rest = term.expr.span();
        let mut text = String::new();
        for (span, argument) in places {
            text += source.slice(Span { end: span.start, ..rest });
            text += &argument[..argument.floor_char_boundary(2 * LONGEST_TEXT)];
            rest.start = span.end;
        }
        let text = one_line(&(text + source.slice(rest)));
        match text.len() > LONGEST_TEXT {
            true => format!("{}…", &text[..text.floor_char_boundary(LONGEST_TEXT)]),
            false => text,
        }
    }
}

pub struct Splitter<'a, 't> {
    /// Each atom's name, and its spelling in a formula. Without them, no `forall` is split.
    atoms: Vec<(&'a str, String)>,
    /// Every rule so far.
    pub rules: Vec<Conjunct<'t>>,
}

impl<'a, 't> Splitter<'a, 't> {
    pub fn new(atoms: &'a [String]) -> Self {
        let atoms = atoms.iter().map(|name| (name.as_str(), spell_atom(name))).collect();
        Splitter { atoms, rules: Vec::new() }
    }

    /// Adds the formula after `rule`.
    pub fn rule(
        &mut self,
        name: Option<&'t str>,
        term: &Term<'t>,
        expander: &mut Expander<'_, 't>,
    ) -> Expanded<()> {
        let frame = Frame::default();
        if let Some(forall) = self.forall(term) {
            return self.instances(name, term, forall, &frame, expander);
        }
        let value = expander.formula(term, &mut Vec::new())?;
        self.add(name.map(|name| (name, String::new())), term, value, &frame)
    }

    /// Adds each conjunct of `term` as a rule.
    pub fn bare(&mut self, term: &Term<'t>, expander: &mut Expander<'_, 't>) -> Expanded<()> {
        self.split(term, &Frame::default(), expander)
    }

    fn forall<'b>(&self, term: &'b Term<'t>) -> Option<&'b Quantifier<'t>> {
        let TermKind::Quantifier(quantifier) = &term.kind else { return None };
        (quantifier.is_forall && !self.atoms.is_empty()).then_some(quantifier)
    }

    fn split(
        &mut self,
        term: &Term<'t>,
        frame: &Frame<'_, 't>,
        expander: &mut Expander<'_, 't>,
    ) -> Expanded<()> {
        expander.step(frame.place(term), |expander| {
            if let Some(mut operands) = term.conjuncts() {
                operands.try_for_each(|operand| self.split(operand, frame, expander))
            } else if let Some(forall) = self.forall(term) {
                self.instances(None, term, forall, frame, expander)
            } else if let (&TermKind::Variable(index), Some(caller)) = (&term.kind, frame.caller) {
                self.split(&frame.arguments[index], caller, expander)
            } else {
                self.split_call(term, frame, expander)
            }
        })
    }

    /// Adds `term` as a rule, unless it is a call that expands to a conjunction.
    fn split_call(
        &mut self,
        term: &Term<'t>,
        frame: &Frame<'_, 't>,
        expander: &mut Expander<'_, 't>,
    ) -> Expanded<()> {
        let value = frame.run(|variables| expander.formula(term, variables))?;
        let (&TermKind::Call(id, ref arguments), 0 | 2..) = (&term.kind, value.conjuncts) else {
            return self.add(None, term, value, frame);
        };
        let span = frame.place(term);
        self.make_room(value.conjuncts as usize, span)?;
        let values = frame.run(|variables| {
            arguments.iter().map(|argument| expander.expand(argument, variables)).collect()
        })?;
        let texts = arguments.iter().map(|argument| match &argument.kind {
            TermKind::Prefix(link) if link.operator != Operator::Sub => frame.text(argument),
            TermKind::Prefix(_) | TermKind::Chain(..) | TermKind::Quantifier(_) => {
                format!("({})", frame.text(argument))
            }
            _ => frame.text(argument),
        });
        let call = Some((expander.definitions[id].name.text, span));
        let inner = Frame { call, arguments, caller: Some(frame), values, texts: texts.collect() };
        self.split(expander.body(id), &inner, expander)
    }

    /// Adds a rule for each instance of `term`, which is this `forall`.
    fn instances(
        &mut self,
        name: Option<&'t str>,
        term: &Term<'t>,
        Quantifier { binders, body, .. }: &Quantifier<'t>,
        frame: &Frame<'_, 't>,
        expander: &mut Expander<'_, 't>,
    ) -> Expanded<()> {
        let span = frame.place(term);
        let room = limits::RULES - self.rules.len();
        let count =
            frame.run(|variables| expander.count_instances(binders, room, span, variables))?;
        count.ok_or_else(|| Reason::TooManyRules.at(span))?;

        let outside = frame.values.len();
        let mut inner = frame.clone();
        let mut add = |expander: &mut Expander<'_, 't>, variables: &mut Vec<Value>| {
            let value = expander.formula(body, variables)?;
            let rows = variables[outside..].iter().filter_map(|&value| expander.row(value));
            let atoms = Vec::from_iter(rows.map(|row| &self.atoms[row as usize]));
            inner.texts.truncate(outside);
            inner.texts.extend(atoms.iter().map(|(_, spelling)| spelling.clone()));
            let names = || Vec::from_iter(atoms.iter().map(|&&(name, _)| name)).join(", ");
            let name = name.map(|name| (name, format!("[{}]", names())));
            self.add(name, body, value, &inner)
        };
        frame.run(|variables| {
            expander.for_each_instance(binders, span, variables, &mut |it, variables| {
                add(it, variables)
            })
        })
    }

    fn make_room(&self, more: usize, span: Span) -> Expanded<()> {
        match self.rules.len() + more > limits::RULES {
            true => Err(Reason::TooManyRules.at(span)),
            false => Ok(()),
        }
    }

    fn add(
        &mut self,
        name: Option<(&'t str, String)>,
        term: &Term,
        value: Proposition,
        frame: &Frame,
    ) -> Expanded<()> {
        let span = frame.place(term);
        self.make_room(1, span)?;
        self.rules.push(Conjunct { value, text: frame.text(term), span, name });
        Ok(())
    }
}
