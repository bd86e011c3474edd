//! Counts rules, edges, tokens and the parts of `dp`s without parsing, so that a source which is
//! over a limit is refused in a fraction of the time that reading it would take.
//!
//! For a source with no syntax error, no count is too high. The count of edges is exact; what the
//! others miss, the parser and the checker find.

use super::scan::{self, ITEM_WORDS};
use crate::diag::{Diagnostic, Source};
use crate::limits;

/// The words that no item can end with, and those that may continue one from a new line.
const PREFIX_WORDS: [&str; 8] = ["X", "WX", "F", "G", "prev", "previously", "historically", "not"];
const INFIX_WORDS: [&str; 11] =
    ["U", "W", "R", "S", "since", "xor", "and", "or", "if", "then", "else"];

/// The error for the first limit that `source` is found to pass.
pub fn check(source: &Source) -> Result<(), Diagnostic> {
    // Whatever is counted takes a byte or more.
    if source.text().len() <= limits::RULES {
        return Ok(());
    }
    let mut counts = Counts::default();
    for token in scan::tokens(source.text()).chain(["\n", ";"]) {
        let start = counts.item.first;
        counts.count(token);
        if counts.rules > limits::RULES {
            return Err(limits::too_many_rules(source.span_of(start)));
        } else if counts.item.edges > limits::EDGES {
            return Err(limits::too_many_edges(source.span_of(token)));
        } else if counts.dp_parts > limits::DP_PARTS {
            return Err(limits::dps_too_long(source.span_of(token)));
        } else if counts.tokens_in_line > limits::TOKENS {
            return Err(limits::too_many_tokens(source.span_of(token)));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Counts<'s> {
    /// In the items that have ended.
    rules: usize,
    tokens_in_line: usize,
    dp_parts: usize,
    item: ScannedItem<'s>,
}

#[derive(Default)]
struct ScannedItem<'s> {
    first: &'s str,
    last: &'s str,
    tokens: usize,
    /// How many brackets and braces are open.
    depth: usize,
    /// The `&`s outside all brackets, and whether a looser operator stands there too.
    ands: usize,
    has_looser: bool,
    /// A `forall` can make any number of rules, even none.
    has_quantifier: bool,
    edges: usize,
}

impl<'s> Counts<'s> {
    fn count(&mut self, token: &'s str) {
        let starts_line = self.tokens_in_line == 0;
        let parts_lines = matches!(token, "\n" | ";" | "{" | "}");
        self.tokens_in_line = if parts_lines { 0 } else { self.tokens_in_line + 1 };
        let item = &self.item;
        let block_ended = item.last == "}" && matches!(item.first, "dp" | "graph");
        if item.depth == 0
            && (token == ";" || block_ended || starts_line && item.ends_before(token))
        {
            self.rules += std::mem::take(&mut self.item).rules();
        }
        if self.item.first == "dp" {
            // A sign elsewhere may be part of a number or a setting.
            let is_infix = matches!(token, "+" | "-") && matches!(self.item.last, "]" | ")");
            self.dp_parts += usize::from(is_infix || matches!(token, "[" | "*" | "/"));
        }
        if !matches!(token, "\n" | ";") {
            self.item.push(token);
        }
    }
}

impl<'s> ScannedItem<'s> {
    fn push(&mut self, token: &'s str) {
        if self.tokens == 0 {
            self.first = token;
        }
        (self.last, self.tokens) = (token, self.tokens + 1);
        match token {
            "(" | "[" | "{" => self.depth += 1,
            ")" | "]" | "}" => self.depth = self.depth.saturating_sub(1),
            "->" | "," if self.first == "graph" => self.edges += 1,
            "&" | "&&" if self.depth == 0 => self.ands += 1,
            "|" | "||" | "xor" | "->" | "<->" if self.depth == 0 => self.has_looser = true,
            "forall" | "exists" => self.has_quantifier = true,
            _ => {}
        }
    }

    /// Whether a line break before `next` ends the item.
    fn ends_before(&self, next: &str) -> bool {
        let least_tokens = match self.first {
            _ if self.has_quantifier => return next == "rule",
            "graph" => 4,
            "def" | "const" | "dp" => 3,
            "atoms" if self.last == "from" && next.starts_with('"') => 3,
            first => 1 + usize::from(ITEM_WORDS.contains(&first)),
        };
        let is_operand = |token: &str| {
            token.starts_with(|c: char| c == '"' || c == '_' || c.is_ascii_alphanumeric())
                && !INFIX_WORDS.contains(&token)
        };
        self.tokens >= least_tokens
            && (matches!(self.last, ")" | "}")
                || is_operand(self.last) && !PREFIX_WORDS.contains(&self.last))
            && (matches!(next, "(" | "!" | "~") || is_operand(next))
    }

    fn rules(&self) -> usize {
        match self.first {
            _ if self.has_quantifier => 0,
            "rule" => 1,
            first if first.is_empty() || ITEM_WORDS.contains(&first) => 0,
            _ if self.has_looser => 1,
            _ => 1 + self.ands,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(text: &str) -> Counts<'_> {
        let mut counts = Counts::default();
        scan::tokens(text).for_each(|token| counts.count(token));
        counts
    }

    /// Each space may as well be a line break.
    #[test]
    fn rules_are_counted_wherever_the_lines_break() {
        for (text, rules) in [
            ("a & b && !c", 3),
            ("a & b | c", 1),
            ("a & b xor prev c since d", 1),
            ("rule forall x in { a } if x < a & x != a : x & b", 0),
            ("const n = 2 ; import \"x\" ; def d = if n > 1 then 1 else n ; a > n", 1),
            ("a & b -> c & d", 1),
            ("F a & G [ 1 , 2 ] b & X [ ! ] c U \"d\" & BD(a , b)", 4),
            ("rule r : a & b ; rule ( a ) & b ; a & b", 4),
            ("def d ( p ) = p & a ; gamma 2 ; scores softmax ; a", 1),
            ("atoms from \"x\" ; graph rule from \"y\" ; a", 1),
            ("dp rule ( def : [ N ] ) { let a = 1 ; return a } a & b", 2),
            ("graph g { a -> b , rule ; b -> rule } a", 1),
        ] {
            for text in [format!("{text};"), format!("{};", text.replace(' ', "\n"))] {
                assert_eq!(counts(&text).rules, rules, "{text}");
            }
        }
        assert_eq!(counts("atoms a, b\ngamma 1\na\n(b)\n!a & b\nrule a\n\"a\" # & b\n;").rules, 6);
    }

    #[test]
    fn indices_and_operators_count_as_parts_of_a_dp() {
        let text = "F[1, 2] a; dp f(x: [N]) { temperature +1e-2; return x[0] * 2 - x[1] + 1 }";
        assert_eq!(counts(text).dp_parts, 5);
    }

    #[test]
    fn edges_are_counted_for_each_graph() {
        assert_eq!(counts("graph f { a -> b }\ngraph g {\na -> b,\nc; \",\" -> c").item.edges, 3);
    }
}
