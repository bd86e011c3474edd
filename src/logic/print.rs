//! Formulas as source text.

use super::formula::{Formula, Infix, Node, Prefix, Window};
use super::rule_set::RuleSet;
use crate::syntax::spell_atom;

impl RuleSet {
    /// The formula with its `def`s expanded, and `…` for operators more than `depth` deep.
    pub fn text(&self, formula: Formula, depth: usize) -> String {
        let operand = |operand: Formula, chain: Option<Infix>| {
            let text = self.text(operand, depth - 1);
            match self.formulas[operand] {
                Node::Infix(inner, ..) if depth > 1 && Some(inner) != chain => format!("({text})"),
                _ => text,
            }
        };
        match self.formulas[formula] {
            Node::Constant(truth) => truth.to_string(),
            Node::Atom(row) => spell_atom(&self.atoms[row as usize]),
            _ if depth == 0 => "…".to_owned(),
            Node::Prefix(operator, p) => match (spell_prefix(operator), operand(p, None)) {
                (operator, p) if operator == "!" || p.starts_with('(') => operator + &p,
                (operator, p) => format!("{operator} {p}"),
            },
            Node::Infix(operator, p, q) => {
                let chain = matches!(operator, Infix::And | Infix::Or).then_some(operator);
                format!("{} {} {}", operand(p, chain), spell_infix(operator), operand(q, chain))
            }
        }
    }
}

fn spell_prefix(operator: Prefix) -> String {
    let windowed = |letter: &str, window: Window| match window {
        Window::ALL => letter.to_owned(),
        Window { first, last: None } => format!("{letter}[{first}, inf]"),
        Window { first, last: Some(last) } => format!("{letter}[{first}, {last}]"),
    };
    match operator {
        Prefix::Not => "!".to_owned(),
        Prefix::Next => "X".to_owned(),
        Prefix::StrongNext => "X[!]".to_owned(),
        Prefix::Eventually(window) => windowed("F", window),
        Prefix::Always(window) => windowed("G", window),
    }
}

fn spell_infix(operator: Infix) -> &'static str {
    match operator {
        Infix::And => "&",
        Infix::Or => "|",
        Infix::Implies => "->",
        Infix::Iff => "<->",
        Infix::Until => "U",
        Infix::Release => "R",
        Infix::WeakUntil => "W",
        Infix::Since => "S",
    }
}
