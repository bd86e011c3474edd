//! Reads what pest matched: the parts of a match in order, and its names and numbers.

use std::iter::Peekable;
use std::str::FromStr;

use ltlc_runtime::{Compat, Scores, Smoothing};
use pest::iterators::Pairs;

use super::{Name, Rule, Setting, SettingValue, scan};
use crate::diag::{Diagnostic, Source, Span, code};
use crate::limits;

pub type Pair<'s> = pest::iterators::Pair<'s, Rule>;
pub type Parsed<T> = Result<T, Diagnostic>;

/// The parts of a match, without its punctuation.
pub struct Parts<'s>(Peekable<Pairs<'s, Rule>>);

impl<'s> Parts<'s> {
    pub fn of(pair: Pair<'s>) -> Parts<'s> {
        Parts(pair.into_inner().peekable())
    }

    pub fn peek(&mut self) -> Option<&Pair<'s>> {
        while self.0.next_if(|pair| is_punctuation(pair.as_rule())).is_some() {}
        self.0.peek()
    }

    /// The next part, where the grammar promises one.
    pub fn part(&mut self) -> Pair<'s> {
        self.next().expect("the grammar has another part here")
    }

    /// The next part, if it is a `rule`.
    pub fn optional(&mut self, rule: Rule) -> Option<Pair<'s>> {
        (self.peek()?.as_rule() == rule).then(|| self.part())
    }

    /// The next part, if it is one of the `operators`.
    pub fn operator(&mut self, rule: Rule, operators: &[&str]) -> Option<&'s str> {
        let token = self.peek().filter(|pair| pair.as_rule() == rule).map(token)?;
        operators.contains(&token).then(|| self.next()).and(Some(token))
    }
}

impl<'s> Iterator for Parts<'s> {
    type Item = Pair<'s>;

    fn next(&mut self) -> Option<Pair<'s>> {
        self.peek()?;
        self.0.next()
    }
}

fn is_punctuation(rule: Rule) -> bool {
    use Rule::*;
    matches!(rule, comma | colon | equals | open | close | open_square | close_square | open_brace)
        || matches!(rule, in_word | for_word | if_word | then_word | else_word | from_word)
        || matches!(rule, caret | arrow | end)
}

/// The first token of `pair`, without the gaps that an operator takes in.
pub fn token<'s>(pair: &Pair<'s>) -> &'s str {
    scan::words(pair.as_str()).next().unwrap_or_default()
}

/// Turns matches into trees. Its other methods are beside the trees' other concerns, in
/// `formula` and `expression`.
#[derive(Clone, Copy)]
pub struct TreeBuilder<'s> {
    pub source: &'s Source,
    /// How many more levels of nesting there may be.
    pub room: usize,
}

impl<'s> TreeBuilder<'s> {
    pub fn span(self, pair: &Pair<'s>) -> Span {
        self.source.span_of(pair.as_str())
    }

    /// The builder for what is nested in the construct at `span`.
    pub fn inside(self, span: Span) -> Parsed<TreeBuilder<'s>> {
        let room = self.room.checked_sub(1).ok_or_else(|| limits::too_deep(span))?;
        Ok(TreeBuilder { room, ..self })
    }

    pub fn name(self, pair: Pair<'s>) -> Name<'s> {
        Name { text: pair.as_str().trim_matches('"'), span: self.span(&pair) }
    }

    pub fn integer<T: FromStr>(self, pair: &Pair<'s>) -> Parsed<T> {
        pair.as_str().trim_matches(['(', ')']).parse().map_err(|_| {
            Diagnostic::error(self.span(pair), format!("{} is too large", code(pair.as_str())))
                .hint("whole numbers have 64 bits")
        })
    }

    pub fn real(self, pair: &Pair<'s>) -> Parsed<f64> {
        let text = pair.as_str();
        let fits = |value: &f64| value.is_finite() || text.ends_with("inf");
        text.parse().ok().filter(fits).ok_or_else(|| {
            Diagnostic::error(self.span(pair), format!("{} is too large", code(text)))
                .hint("the largest real is about 1.8e308; infinity is written `inf`")
        })
    }

    pub fn setting(self, pair: Pair<'s>) -> Parsed<Setting> {
        let span = self.span(&pair);
        let rule = pair.as_rule();
        let value = Parts::of(pair).part();
        let value = match value.as_str() {
            "logits" => SettingValue::Scores(Scores::Logits),
            "softmax" => SettingValue::Scores(Scores::Softmax),
            "dtl" => SettingValue::Compat(Compat::Dtl),
            "soft" => SettingValue::Smoothing(Smoothing::Soft),
            "sparse" => SettingValue::Smoothing(Smoothing::Sparse),
            "hard" => SettingValue::Smoothing(Smoothing::Hard),
            _ if rule == Rule::gamma => SettingValue::Gamma(self.real(&value)?),
            _ => SettingValue::Temperature(self.real(&value)?),
        };
        Ok(Setting { span, value })
    }
}
