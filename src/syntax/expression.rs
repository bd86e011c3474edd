//! Builds the inputs, statements and expressions of a `dp`.

use super::Rule;
use super::dp::{
    Candidate, ChainLink, Expr, ExprKind, Input, Loop, Operator, Size, Statement, StatementKind,
};
use super::parts::{Pair, Parsed, Parts, TreeBuilder, token};
use crate::diag::{Diagnostic, Span};

/// The infix operators, from the loosest.
const LEVELS: [&[(&str, Operator)]; 5] = {
    use Operator::*;
    [
        &[("or", Or)],
        &[("and", And)],
        &[("==", Eq), ("!=", Ne), ("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)],
        &[("+", Add), ("-", Sub)],
        &[("*", Mul), ("/", Div), ("//", FloorDiv), ("%", Mod)],
    ]
};
const COMPARISONS: usize = 2;

/// An expression, and its span with any parentheses around it.
type SpannedExpr<'s> = (Expr<'s>, Span);

impl<'s> TreeBuilder<'s> {
    pub fn input(self, pair: Pair<'s>) -> Parsed<Input<'s>> {
        let mut parts = Parts::of(pair);
        let shared = parts.optional(Rule::shared).is_some();
        let name = self.name(parts.part());
        let int = parts.optional(Rule::int_type).is_some();
        let sizes = parts.filter(|pair| pair.as_rule() == Rule::size);
        Ok(Input {
            name,
            shared,
            int,
            shape: sizes.map(|pair| self.size(pair)).collect::<Parsed<_>>()?,
        })
    }

    fn size(self, pair: Pair<'s>) -> Parsed<Size<'s>> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let name = parts.optional(Rule::dp_name).map(|pair| self.name(pair));
        let less = parts.optional(Rule::sign).is_some_and(|sign| token(&sign) == "-");
        let offset: i64 = parts.next().map_or(Ok(0), |pair| self.integer(&pair))?;
        Ok(Size { span, name, offset: if less { -offset } else { offset } })
    }

    /// Any statement but a loop.
    pub fn statement(self, pair: Pair<'s>) -> Parsed<Statement<'s>> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair.clone());
        let kind = match pair.as_rule() {
            Rule::result => StatementKind::Return(self.expression(parts.part())?),
            Rule::requirement => {
                let condition = self.expression(parts.part())?;
                StatementKind::Require { condition, message: self.name(parts.part()).text }
            }
            Rule::binding => {
                let name = self.name(parts.part());
                StatementKind::Let { name, value: self.expression(parts.part())? }
            }
            rule @ (Rule::table | Rule::assignment) => {
                let name = self.name(parts.part());
                let mut indices = self.expressions(parts)?;
                let value = indices.pop().expect("the grammar has a value here");
                let close = pair.into_inner().find(|pair| pair.as_rule() == Rule::close_square);
                let cell = close.map_or(name.span, |close| name.span.to(self.span(&close)));
                match rule {
                    Rule::table => StatementKind::Table { name, shape: indices, fill: value },
                    _ => StatementKind::Assign { cell, table: name, indices, value },
                }
            }
            _ => StatementKind::Setting(self.setting(pair)?),
        };
        Ok(Statement { span, kind })
    }

    /// The loops at the front of `parts`, and the builder for what is inside them.
    pub fn loops(mut self, parts: &mut Parts<'s>) -> Parsed<(Vec<Loop<'s>>, TreeBuilder<'s>)> {
        let mut loops = Vec::new();
        while let Some(counter) = parts.optional(Rule::counter) {
            let mut parts = Parts::of(counter);
            let name = self.name(parts.part());
            self = self.inside(name.span)?;
            let reversed = parts.optional(Rule::rev).is_some();
            let start = self.expression(parts.part())?;
            let inclusive = token(&parts.part()) == "..=";
            loops.push(Loop {
                name,
                start,
                end: self.expression(parts.part())?,
                inclusive,
                reversed,
            });
        }
        Ok((loops, self))
    }

    fn expression(self, pair: Pair<'s>) -> Parsed<Expr<'s>> {
        Ok(self.level(0, &mut Parts::of(pair))?.0)
    }

    fn expressions(self, parts: Parts<'s>) -> Parsed<Vec<Expr<'s>>> {
        parts.map(|pair| self.expression(pair)).collect()
    }

    /// An expression whose operators are of `level` or tighter.
    fn level(self, level: usize, parts: &mut Parts<'s>) -> Parsed<SpannedExpr<'s>> {
        let Some(&operators) = LEVELS.get(level) else { return self.factor(parts) };
        let (first, mut span) = self.level(level + 1, parts)?;
        let mut rest = Vec::new();
        while let Some(token) = parts.peek().map(token)
            && let Some(&(_, operator)) = operators.iter().find(|(text, _)| *text == token)
        {
            if level == COMPARISONS && !rest.is_empty() {
                return Err(Diagnostic::error(
                    self.source.span_of(token),
                    "comparisons do not chain",
                )
                .hint("join them with `and`, as in `a < b and b < c`"));
            }
            parts.next();
            let (right, end) = self.level(level + 1, parts)?;
            span = span.to(end);
            rest.push(ChainLink { span, operator, right });
        }
        match rest.is_empty() {
            true => Ok((first, span)),
            false => Ok((Expr { span, kind: ExprKind::Chain(Box::new(first), rest) }, span)),
        }
    }

    fn factor(self, parts: &mut Parts<'s>) -> Parsed<SpannedExpr<'s>> {
        let pair = parts.part();
        let start = self.span(&pair);
        let least = |next: &Pair| next.as_str().parse() == Ok(i64::MIN.unsigned_abs());
        let (kind, end) = match pair.as_rule() {
            Rule::minus if parts.peek().is_some_and(least) => {
                (ExprKind::Int(i64::MIN), self.span(&parts.part()))
            }
            Rule::minus => {
                let (operand, end) = self.inside(start)?.factor(parts)?;
                (ExprKind::Negate(Box::new(operand)), end)
            }
            Rule::not_word => {
                let (operand, end) = self.inside(start)?.level(COMPARISONS, parts)?;
                (ExprKind::Not(Box::new(operand)), end)
            }
            _ => return self.power((self.primary(pair)?, start), parts),
        };
        let span = start.to(end);
        self.power((Expr { span, kind }, span), parts)
    }

    fn power(
        self,
        (base, start): SpannedExpr<'s>,
        parts: &mut Parts<'s>,
    ) -> Parsed<SpannedExpr<'s>> {
        let Some(exponent) = parts.optional(Rule::exponent) else { return Ok((base, start)) };
        let span = start.to(self.span(&exponent));
        Ok((Expr { span, kind: ExprKind::Power(Box::new(base), self.integer(&exponent)?) }, span))
    }

    fn primary(self, pair: Pair<'s>) -> Parsed<Expr<'s>> {
        let span = self.span(&pair);
        let text = pair.as_str();
        let kind = match pair.as_rule() {
            Rule::variable => ExprKind::Name(text),
            Rule::number if text.bytes().all(|byte| byte.is_ascii_digit()) => {
                ExprKind::Int(self.integer(&pair)?)
            }
            Rule::number | Rule::infinity => ExprKind::Real(self.real(&pair)?),
            Rule::parenthesis => return self.inside(span)?.expression(Parts::of(pair).part()),
            Rule::cell => {
                let mut parts = Parts::of(pair);
                ExprKind::Index(self.name(parts.part()), self.inside(span)?.expressions(parts)?)
            }
            Rule::function => {
                let inside = self.inside(span)?;
                let mut parts = Parts::of(pair);
                let name = self.name(parts.part());
                ExprKind::Call(
                    name,
                    parts.map(|pair| inside.candidate(pair)).collect::<Parsed<_>>()?,
                )
            }
            _ => {
                let inside = self.inside(span)?;
                let mut parts = Parts::of(pair);
                let mut next = || inside.expression(parts.part());
                ExprKind::If(Box::new([next()?, next()?, next()?]))
            }
        };
        Ok(Expr { span, kind })
    }

    fn candidate(self, pair: Pair<'s>) -> Parsed<Candidate<'s>> {
        let mut parts = Parts::of(pair);
        let value = parts.part();
        let (loops, inside) = self.loops(&mut parts)?;
        let value = inside.expression(value)?;
        let condition = parts.next().map(|pair| inside.expression(pair)).transpose()?;
        Ok(Candidate { value, loops, condition })
    }
}
