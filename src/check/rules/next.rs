//! Refuses the rules of a tool whose `X` is the strong next.
//!
//! Such tools spell the weak next `WX`. Here both are weak, so a file that tells them apart would
//! change its meaning at the last frame. A file that also has `X[!]` is written for this language.

use crate::diag::{Diagnostic, Span};
use crate::syntax::{Expr, ExprKind, Item, Operation, Operator};

pub fn check(items: &[Item]) -> Result<(), Diagnostic> {
    let mut spellings = Spellings::default();
    for item in items {
        match *item {
            Item::Rule { formula, .. } | Item::Bare(formula) => spellings.find(formula),
            Item::Def(def) => spellings.find(def.body()),
            _ => {}
        }
    }
    let Spellings { x: Some(x), wx: Some(wx), has_strong: false } = spellings else {
        return Ok(());
    };
    Err(Diagnostic::error(x, "this file has both `X` and `WX`, which mean the same here")
        .label("true at the last frame, like `WX`")
        .also(wx, "the other spelling")
        .hint(
            "if `X` is the strong next, as in tools that have `WX`, write `X[!]` for every `X`; \
             if it is weak, keep to one spelling",
        ))
}

/// Where each spelling of the weak next first occurs.
#[derive(Default)]
struct Spellings {
    x: Option<Span>,
    wx: Option<Span>,
    has_strong: bool,
}

impl Spellings {
    fn find(&mut self, formula: Expr) {
        if let ExprKind::Prefix(Operation { operator, symbol, .. }) = formula.kind() {
            match operator {
                Operator::StrongNext => self.has_strong = true,
                Operator::Next if symbol.text == "WX" => _ = self.wx.get_or_insert(symbol.span),
                Operator::Next => _ = self.x.get_or_insert(symbol.span),
                _ => {}
            }
        }
        formula.for_each_operand(&mut |operand| self.find(operand));
    }
}
