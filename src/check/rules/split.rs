//! A bare formula in; its conjuncts out, through parentheses and `def`s, each with its text.

use super::expand::{DefExpander, Reason, Refusal, Value};
use super::resolve::{Term, TermKind};
use crate::diag::{Source, Span};
use crate::limits;
use crate::logic::Infix;
use crate::syntax::one_line;

/// Text that comes out of a `def` is cut to this many bytes, since it can double with each call.
const LONGEST_TEXT: usize = 200;

/// A rule's formula.
pub struct Conjunct {
    pub value: Value,
    /// As it is written, on one line, with arguments in place of parameters.
    pub text: String,
    /// Where it is written, or else the call that it comes out of.
    pub span: Span,
}

/// A call that is being split, whose arguments its `def`'s parameters stand for.
struct OpenCall<'a> {
    span: Span,
    arguments: &'a [Term],
    values: Vec<Value>,
    texts: Vec<String>,
    caller: Option<&'a OpenCall<'a>>,
}

pub struct Splitter<'a> {
    pub source: &'a Source,
    pub bodies: &'a [Term],
    /// Every rule so far.
    pub rules: &'a mut Vec<Conjunct>,
}

impl Splitter<'_> {
    /// Adds `term` as one rule.
    pub fn whole(&mut self, term: &Term, expander: &mut DefExpander) -> Result<(), Refusal> {
        let value = expander.expand(term, &[], self.bodies)?;
        self.add(term, value, None)
    }

    /// Adds each conjunct of `term` as a rule.
    pub fn bare(&mut self, term: &Term, expander: &mut DefExpander) -> Result<(), Refusal> {
        self.split(term, None, expander)
    }

    fn split(
        &mut self,
        term: &Term,
        frame: Option<&OpenCall>,
        expander: &mut DefExpander,
    ) -> Result<(), Refusal> {
        expander.step(place(term, frame), |expander| match (&term.kind, frame) {
            (TermKind::Infix(Infix::And, operands), _) => {
                operands.iter().try_for_each(|operand| self.split(operand, frame, expander))
            }
            (&TermKind::Parameter(index), Some(frame)) => {
                self.split(&frame.arguments[index], frame.caller, expander)
            }
            _ => self.split_call(term, frame, expander),
        })
    }

    /// Adds `term` as a rule, unless it is a call that expands to a conjunction.
    fn split_call(
        &mut self,
        term: &Term,
        frame: Option<&OpenCall>,
        expander: &mut DefExpander,
    ) -> Result<(), Refusal> {
        let span = place(term, frame);
        let bodies = self.bodies;
        let mut expand = |term| match frame {
            None => expander.expand(term, &[], bodies),
            Some(frame) => {
                expander.expand(term, &frame.values, bodies).map_err(|why| Refusal(why.0, span))
            }
        };
        let value = expand(term)?;
        let (&TermKind::Call(def, ref arguments), 2..) = (&term.kind, value.conjuncts) else {
            return self.add(term, value, frame);
        };
        self.make_room(value.conjuncts as usize, span)?;
        let values = arguments.iter().map(expand).collect::<Result<_, _>>()?;
        let texts = arguments.iter().map(|argument| match argument.kind {
            TermKind::Infix(..) => format!("({})", self.text(argument, frame)),
            _ => self.text(argument, frame),
        });
        let frame = OpenCall { span, arguments, values, texts: texts.collect(), caller: frame };
        self.split(&bodies[def], Some(&frame), expander)
    }

    fn make_room(&self, more: usize, span: Span) -> Result<(), Refusal> {
        match self.rules.len() + more > limits::RULES {
            true => Err(Refusal(Reason::TooManyRules, span)),
            false => Ok(()),
        }
    }

    fn add(&mut self, term: &Term, value: Value, frame: Option<&OpenCall>) -> Result<(), Refusal> {
        let span = place(term, frame);
        self.make_room(1, span)?;
        self.rules.push(Conjunct { value, text: self.text(term, frame), span });
        Ok(())
    }

    fn text(&self, term: &Term, frame: Option<&OpenCall>) -> String {
        let Some(frame) = frame else { return one_line(self.source.slice(term.span)) };
        let mut text = String::new();
        let mut copied = term.span.start;
        for_each_parameter(term, &mut |span, index| {
            text += self.source.slice(Span { start: copied, end: span.start });
            text += &frame.texts[index][..frame.texts[index].floor_char_boundary(2 * LONGEST_TEXT)];
            copied = span.end;
        });
        let text = one_line(&(text + self.source.slice(Span { start: copied, ..term.span })));
        match text.len() > LONGEST_TEXT {
            true => format!("{}…", &text[..text.floor_char_boundary(LONGEST_TEXT)]),
            false => text,
        }
    }
}

/// Where to point for `term`: at itself, or at the call in a rule that it comes out of.
fn place(term: &Term, frame: Option<&OpenCall>) -> Span {
    frame.map_or(term.span, |frame| frame.span)
}

/// Visits the parameters in `term` from left to right.
fn for_each_parameter(term: &Term, visit: &mut impl FnMut(Span, usize)) {
    match &term.kind {
        TermKind::Constant(_) | TermKind::Atom(_) => {}
        &TermKind::Parameter(index) => visit(term.span, index),
        TermKind::Prefix(_, operand) => for_each_parameter(operand, visit),
        TermKind::Call(_, operands) | TermKind::Infix(_, operands) => {
            operands.iter().for_each(|operand| for_each_parameter(operand, visit));
        }
    }
}
