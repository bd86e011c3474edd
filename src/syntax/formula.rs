//! Builds a formula from the flat list of operands and operators that the grammar gives.

use super::parts::{Pair, Parsed, Parts, TreeBuilder, token};
use super::{Formula, FormulaKind, Infix, Prefix, Rule, Window};
use crate::diag::{Diagnostic, Span};

/// A formula, and its span with any parentheses around it.
type SpannedFormula<'s> = (Formula<'s>, Span);

impl<'s> TreeBuilder<'s> {
    pub fn formula(self, pair: Pair<'s>) -> Parsed<Formula<'s>> {
        Ok(self.arrows(&mut Parts::of(pair), None)?.0)
    }

    /// `before` is the arrow whose right side this is.
    fn arrows(self, parts: &mut Parts<'s>, before: Option<&'s str>) -> Parsed<SpannedFormula<'s>> {
        let left = self.disjunction(parts)?;
        let Some(arrow) = parts.operator(Rule::infix, &["->", "<->"]) else { return Ok(left) };
        if let Some(before) = before.filter(|&before| before == "<->" || arrow == "<->") {
            return Err(self.ambiguous(before, arrow));
        }
        let right = self.inside(self.source.span_of(arrow))?.arrows(parts, Some(arrow))?;
        Ok(join(if arrow == "->" { Infix::Implies } else { Infix::Iff }, left, right))
    }

    fn disjunction(self, parts: &mut Parts<'s>) -> Parsed<SpannedFormula<'s>> {
        chain(parts, &["|", "||"], FormulaKind::Or, |parts| {
            chain(parts, &["&", "&&"], FormulaKind::And, |parts| self.temporal(parts))
        })
    }

    fn temporal(self, parts: &mut Parts<'s>) -> Parsed<SpannedFormula<'s>> {
        const LETTERS: [&str; 4] = ["U", "W", "R", "S"];
        let left = self.operand(parts)?;
        let Some(letter) = parts.operator(Rule::infix, &LETTERS) else { return Ok(left) };
        let right = self.operand(parts)?;
        if let Some(second) = parts.operator(Rule::infix, &LETTERS) {
            return Err(self.ambiguous(letter, second));
        }
        let operator = match letter {
            "U" => Infix::Until,
            "W" => Infix::WeakUntil,
            "R" => Infix::Release,
            _ => Infix::Since,
        };
        Ok(join(operator, left, right))
    }

    fn ambiguous(self, first: &str, second: &str) -> Diagnostic {
        let message = format!("`{second}` after `{first}` needs parentheses");
        Diagnostic::error(self.source.span_of(second), message)
            .label("tools disagree on how this groups")
            .also(self.source.span_of(first), "")
            .hint(format!("write `(a {first} b) {second} c` or `a {first} (b {second} c)`"))
    }

    fn operand(self, parts: &mut Parts<'s>) -> Parsed<SpannedFormula<'s>> {
        let pair = parts.part();
        let mut span = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::group => return Ok((self.inside(span)?.formula(Parts::of(pair).part())?, span)),
            Rule::constant => FormulaKind::Constant(pair.as_str().eq_ignore_ascii_case("true")),
            Rule::atom => FormulaKind::Name(pair.as_str()),
            Rule::quoted_atom => FormulaKind::Quoted(self.name(pair).text),
            Rule::call => {
                let inside = self.inside(span)?;
                let mut parts = Parts::of(pair);
                let name = Box::new(self.name(parts.part()));
                FormulaKind::Call(
                    name,
                    parts.map(|pair| inside.formula(pair)).collect::<Parsed<_>>()?,
                )
            }
            _ => {
                let inside = self.inside(self.source.span_of(token(&pair)))?;
                let prefix = self.prefix(pair)?;
                let (operand, end) = inside.operand(parts)?;
                span = span.to(end);
                FormulaKind::Prefix(prefix, Box::new(operand))
            }
        };
        Ok((Formula { span, kind }, span))
    }

    fn prefix(self, pair: Pair<'s>) -> Parsed<Prefix> {
        Ok(match pair.as_rule() {
            Rule::not => Prefix::Not,
            Rule::next => Prefix::Next,
            Rule::strong_next => Prefix::StrongNext,
            Rule::eventually => Prefix::Eventually(self.window(Parts::of(pair))?),
            _ => Prefix::Always(self.window(Parts::of(pair))?),
        })
    }

    fn window(self, mut bounds: Parts<'s>) -> Parsed<Window> {
        let Some(start) = bounds.next() else { return Ok(Window::ALL) };
        let first = self.integer(&start)?;
        let Some(end) = bounds.optional(Rule::integer) else {
            return Ok(Window { first, last: None });
        };
        let last = self.integer(&end)?;
        if last < first {
            let span = self.span(&start).to(self.span(&end));
            return Err(Diagnostic::error(span, "this window ends before it starts")
                .hint(format!("the nearer frame comes first: `[{last}, {first}]`")));
        }
        Ok(Window { first, last: Some(last) })
    }
}

fn join<'s>(
    operator: Infix,
    left: SpannedFormula<'s>,
    right: SpannedFormula<'s>,
) -> SpannedFormula<'s> {
    let span = left.1.to(right.1);
    (Formula { span, kind: FormulaKind::Infix(operator, Box::new([left.0, right.0])) }, span)
}

/// One or more operands, with one of the `spellings` of an operator between them.
fn chain<'s>(
    parts: &mut Parts<'s>,
    spellings: &[&str],
    kind: fn(Box<[Formula<'s>]>) -> FormulaKind<'s>,
    operand: impl Fn(&mut Parts<'s>) -> Parsed<SpannedFormula<'s>>,
) -> Parsed<SpannedFormula<'s>> {
    let (mut last, mut span) = operand(parts)?;
    let mut operands = Vec::new();
    while parts.operator(Rule::infix, spellings).is_some() {
        let (next, end) = operand(parts)?;
        operands.push(std::mem::replace(&mut last, next));
        span = span.to(end);
    }
    if operands.is_empty() {
        return Ok((last, span));
    }
    operands.push(last);
    Ok((Formula { span, kind: kind(operands.into()) }, span))
}
