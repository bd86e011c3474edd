//! Formulas as source text.

use super::arithmetic::{Arithmetic, Operator, Quantity};
use super::formula::{Formula, Node};
use super::operator::{Infix, Prefix, Window};
use super::rule_set::RuleSet;
use crate::syntax::spell_atom;

/// Arithmetic that nests more deeply is left out.
const ARITHMETIC_DEPTH: usize = 8;

/// How tightly arithmetic holds together, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Sum,
    Product,
    Sign,
    Power,
    Primary,
}

impl RuleSet {
    /// The formula with its `def`s expanded, and `…` for operators more than `depth` deep.
    pub fn text(&self, formula: Formula, depth: usize) -> String {
        let operand = |operand: Formula, chain: Option<Infix>| {
            let text = self.text(operand, depth - 1);
            let is_compound = match self.formulas[operand] {
                Node::Infix(inner, ..) => Some(inner) != chain,
                Node::Comparison(..) => chain.is_none(),
                _ => false,
            };
            if is_compound && depth > 1 { format!("({text})") } else { text }
        };
        match self.formulas[formula] {
            Node::Constant(truth) => truth.to_string(),
            Node::Atom(row) => spell_atom(&self.atoms[row as usize]),
            _ if depth == 0 => "…".to_owned(),
            Node::Comparison(relation, left, right) => {
                let side = |side| self.quantity_text(side, Precedence::Sum, ARITHMETIC_DEPTH);
                format!("{} {} {}", side(left), relation.symbol(), side(right))
            }
            Node::Prefix(operator, p) => {
                let spelling = spell_prefix(operator);
                let p = operand(p, None);
                let is_word = spelling.ends_with(|c: char| c.is_ascii_lowercase());
                let is_glued = operator == Prefix::Not || (p.starts_with('(') && !is_word);
                if is_glued { spelling + &p } else { format!("{spelling} {p}") }
            }
            Node::Infix(operator, p, q) => {
                let chain = matches!(operator, Infix::And | Infix::Or).then_some(operator);
                format!("{} {} {}", operand(p, chain), spell_infix(operator), operand(q, chain))
            }
        }
    }

    /// In parentheses if it holds together less tightly than `least`.
    fn quantity_text(&self, quantity: Quantity, least: Precedence, depth: usize) -> String {
        use Precedence::*;
        let part = |part, least| self.quantity_text(part, least, depth - 1);
        let (own, text) = match self.formulas[quantity] {
            Arithmetic::Atom(row) => (Primary, spell_atom(&self.atoms[row as usize])),
            Arithmetic::Number(number) => {
                let x = number.get();
                let text = format!("{x:?}").trim_end_matches(".0").to_owned();
                (if x.is_sign_negative() { Sign } else { Primary }, text)
            }
            _ if depth == 0 => (Primary, "…".to_owned()),
            Arithmetic::Negate(x) => (Sign, format!("-{}", part(x, Power))),
            Arithmetic::Call(function, x) => {
                (Primary, format!("{}({})", function.name(), part(x, Sum)))
            }
            Arithmetic::Binary(operator, x, y) => {
                let [own, left, right] = match operator {
                    Operator::Add | Operator::Subtract => [Sum, Sum, Product],
                    Operator::Multiply | Operator::Divide => [Product, Product, Sign],
                    Operator::Power => [Power, Primary, Primary],
                };
                (own, format!("{} {} {}", part(x, left), operator.symbol(), part(y, right)))
            }
        };
        if own < least { format!("({text})") } else { text }
    }
}

fn windowed(word: &str, window: Window) -> String {
    match window {
        Window::ALL => word.to_owned(),
        Window { first, last: None } => format!("{word}[{first}, inf]"),
        Window { first, last: Some(last) } => format!("{word}[{first}, {last}]"),
    }
}

fn spell_prefix(operator: Prefix) -> String {
    match operator {
        Prefix::Not => "!".to_owned(),
        Prefix::Next => "X".to_owned(),
        Prefix::StrongNext => "X[!]".to_owned(),
        Prefix::Eventually(window) => windowed("F", window),
        Prefix::Always(window) => windowed("G", window),
        Prefix::Previous => "prev".to_owned(),
        Prefix::Previously(window) => windowed("previously", window),
        Prefix::Historically(window) => windowed("historically", window),
    }
}

fn spell_infix(operator: Infix) -> String {
    match operator {
        Infix::Until(window) | Infix::Release(window) | Infix::Since(window) => {
            windowed(operator.symbol(), window)
        }
        _ => operator.symbol().to_owned(),
    }
}
