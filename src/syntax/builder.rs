//! Turns what pest matched into nodes. A match becomes a node of its own rule, except that a flat
//! list of operands and operators is grouped by precedence.

use std::iter::Peekable;

use pest::iterators::Pairs;

use super::operator::{Operator, Precedence};
use super::tree::{Id, Siblings, Tree};
use super::{Rule, scan};
use crate::diag::{Diagnostic, Source, Span, code};
use crate::limits;

pub type Pair<'s> = pest::iterators::Pair<'s, Rule>;
pub type Parsed<T = Id> = Result<T, Diagnostic>;
type Operands<'s> = Peekable<Pairs<'s, Rule>>;

/// How many more levels of nesting there may be.
#[derive(Clone, Copy)]
pub struct Room(pub usize);

impl Room {
    /// The room for what is nested in the construct at `span`.
    pub fn inside(self, span: Span) -> Parsed<Room> {
        self.0.checked_sub(1).map(Room).ok_or_else(|| limits::too_deep(span))
    }
}

pub struct Builder<'s> {
    pub source: &'s Source,
    pub tree: Tree,
}

impl<'s> Builder<'s> {
    pub fn node(&mut self, pair: Pair<'s>, room: Room) -> Parsed {
        use Rule::*;
        let rule = pair.as_rule();
        if matches!(rule, formula | expression) {
            return self.chain(None, &mut pair.into_inner().peekable(), room);
        }
        let mut span = self.source.span_of(pair.as_str());
        match rule {
            number | integer | amount => self.check_number(&pair)?,
            prefix | infix | operator | unary | relation | sign | dots | shared | forall
            | exists => {
                span = self.without_gaps(&pair);
            }
            window | parameters | indices
                if let Some(bracket) = pair.clone().into_inner().next_back() =>
            {
                span = self.first_token(&pair).to(self.source.span_of(bracket.as_str()));
            }
            _ => {}
        }
        let nests = matches!(rule, group | parenthesis | call | function | cell | conditional);
        let room = if nests { room.inside(span)? } else { room };
        let (children, _) = self.children(pair, room)?;
        Ok(self.tree.add(rule, span, children))
    }

    /// The nodes of a match's parts, and the room inside the loops that they declare.
    pub fn children(&mut self, pair: Pair<'s>, mut room: Room) -> Parsed<(Siblings, Room)> {
        let declares =
            matches!(pair.as_rule(), Rule::candidate | Rule::for_head | Rule::quantifier);
        let parts = pair.into_inner().filter(|part| !is_punctuation(part.as_rule()));
        // A candidate's value comes before the loops that it is inside.
        for part in declares.then(|| parts.clone()).into_iter().flatten() {
            if matches!(part.as_rule(), Rule::counter | Rule::binder) {
                room = room.inside(self.first_token(&part))?;
            }
        }
        let mut children = Siblings::default();
        for part in parts {
            let child = self.node(part, room)?;
            self.tree.append(&mut children, child);
        }
        Ok((children, room))
    }

    fn first_token(&self, pair: &Pair<'s>) -> Span {
        self.source.span_of(scan::words(pair.as_str()).next().unwrap_or(pair.as_str()))
    }

    fn without_gaps(&self, pair: &Pair<'s>) -> Span {
        if !pair.as_str().contains('#') {
            return self.source.span_of(pair.as_str().trim());
        }
        let last = scan::words(pair.as_str()).last().unwrap_or(pair.as_str());
        self.first_token(pair).to(self.source.span_of(last))
    }

    fn check_number(&self, pair: &Pair<'s>) -> Parsed<()> {
        let text = pair.as_str();
        let is_whole = pair.as_rule() != Rule::amount && text.bytes().all(|c| c.is_ascii_digit());
        let hint = match is_whole {
            true if text.parse::<u64>().is_err() => "whole numbers have 64 bits",
            false if !text.ends_with("inf") && !text.parse().is_ok_and(f64::is_finite) => {
                "the largest real is about 1.8e308; infinity is written `inf`"
            }
            _ => return Ok(()),
        };
        let message = format!("{} is too large", code(text));
        Err(Diagnostic::error(self.source.span_of(text), message).hint(hint))
    }

    /// The operator that comes next, and its span.
    fn peek_operator(&self, operands: &mut Operands<'s>) -> Option<(Operator, Span)> {
        let span = self.without_gaps(operands.peek()?);
        Some((Operator::of(self.source.slice(span)), span))
    }

    /// As much of `operands` as is joined by operators that bind tighter than `above`.
    fn chain(
        &mut self,
        above: Option<Precedence>,
        operands: &mut Operands<'s>,
        room: Room,
    ) -> Parsed {
        let mut left = self.operand(operands, room)?;
        while let Some((operator, _)) = self.peek_operator(operands)
            && Some(operator.precedence()) > above
        {
            left = self.links(left, operator.precedence(), operands, room)?;
        }
        Ok(left)
    }

    /// `first`, with the operators of one `precedence` that follow it and their operands.
    fn links(
        &mut self,
        first: Id,
        precedence: Precedence,
        operands: &mut Operands<'s>,
        room: Room,
    ) -> Parsed {
        let mut children = Siblings::default();
        self.tree.append(&mut children, first);
        let mut last = first;
        while let Some((operator, span)) = self.peek_operator(operands)
            && operator.precedence() == precedence
        {
            self.operator(operator, span, &mut children, operands, room)?;
            last = self.chain(Some(precedence), operands, room)?;
            if let Some((next, next_span)) = self.peek_operator(operands)
                && next.precedence() == precedence
                && !precedence.chains()
            {
                if (operator, next) != (Operator::Implies, Operator::Implies) {
                    return Err(self.needs_parentheses(precedence, span, next_span));
                }
                last = self.links(last, precedence, operands, room.inside(span)?)?;
            }
            self.tree.append(&mut children, last);
        }
        let span = self.tree.node(first).span().to(self.tree.node(last).span());
        Ok(self.tree.add(Rule::chain, span, children))
    }

    fn operand(&mut self, operands: &mut Operands<'s>, room: Room) -> Parsed {
        let is_prefix = |pair: &Pair| matches!(pair.as_rule(), Rule::prefix | Rule::unary);
        if let Some(pair) = operands.next_if(|pair| !is_prefix(pair)) {
            return self.node(pair, room);
        }
        let (operator, span) = self.peek_operator(operands).expect("the grammar has an operand");
        let precedence = match operator {
            Operator::Sub => Precedence::Negation,
            _ => Precedence::Prefix,
        };
        let mut children = Siblings::default();
        self.operator(operator, span, &mut children, operands, room)?;
        let operand = self.chain(Some(precedence), operands, room.inside(span)?)?;
        self.tree.append(&mut children, operand);
        let span = span.to(self.tree.node(operand).span());
        Ok(self.tree.add(Rule::prefixed, span, children))
    }

    /// Moves the operator that comes next, and any window after it, to `children`.
    fn operator(
        &mut self,
        operator: Operator,
        span: Span,
        children: &mut Siblings,
        operands: &mut Operands<'s>,
        room: Room,
    ) -> Parsed<()> {
        operands.next();
        let leaf = self.tree.add(Rule::operator, span, Siblings::default());
        self.tree.append(children, leaf);
        let Some(window) = operands.next_if(|pair| pair.as_rule() == Rule::window) else {
            return Ok(());
        };
        let window = self.node(window, room.inside(span)?)?;
        if !operator.takes_window() {
            let message = format!("{} takes no window", code(self.source.slice(span)));
            let hint = "`F`, `G`, `U`, `R`, `previously`, `historically` and `since` take one";
            return Err(Diagnostic::error(self.tree.node(window).span(), message).hint(hint));
        }
        self.tree.append(children, window);
        Ok(())
    }

    fn needs_parentheses(&self, precedence: Precedence, first: Span, second: Span) -> Diagnostic {
        let [a, b] = [first, second].map(|span| self.source.slice(span));
        if precedence == Precedence::Comparison {
            let hint = "write `a < b & b < c` in a rule, and `a < b and b < c` in a `dp`";
            return Diagnostic::error(second, "comparisons do not chain").hint(hint);
        }
        Diagnostic::error(second, format!("`{b}` after `{a}` needs parentheses"))
            .label("tools disagree on how this groups")
            .also(first, "")
            .hint(format!("write `(a {a} b) {b} c` or `a {a} (b {b} c)`"))
    }
}

fn is_punctuation(rule: Rule) -> bool {
    use Rule::*;
    matches!(rule, comma | colon | equals | arrow | and_sign | end)
        || matches!(rule, open | close | open_square | close_square | open_brace | close_brace)
        || matches!(rule, in_word | for_word | if_word | then_word | else_word | from_word)
}
