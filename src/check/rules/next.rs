//! Refuses the rules of a tool whose `X` is the strong next.
//!
//! Such tools spell the weak next `WX`. Here both are weak, so a file that tells them apart would
//! change its meaning at the last frame. A file that also has `X[!]` is written for this language.

use crate::diag::{Diagnostic, Source, Span};
use crate::syntax::{Def, Formula, FormulaKind, Item, Prefix};

pub fn check(items: &[Item], source: &Source) -> Result<(), Diagnostic> {
    let mut spellings = Spellings::default();
    for item in items {
        if let Item::Rule { formula, .. }
        | Item::Bare(formula)
        | Item::Def(Def { body: formula, .. }) = item
        {
            spellings.find(formula, source);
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
    fn find(&mut self, formula: &Formula, source: &Source) {
        let operands = match &formula.kind {
            FormulaKind::Constant(_) | FormulaKind::Name(_) | FormulaKind::Quoted(_) => return,
            FormulaKind::Prefix(prefix, operand) => {
                self.note(*prefix, formula.span, source);
                std::slice::from_ref(&**operand)
            }
            FormulaKind::Infix(_, operands) => &operands[..],
            FormulaKind::Call(_, operands)
            | FormulaKind::And(operands)
            | FormulaKind::Or(operands) => operands,
        };
        operands.iter().for_each(|operand| self.find(operand, source));
    }

    fn note(&mut self, prefix: Prefix, span: Span, source: &Source) {
        let start = span.start;
        match prefix {
            Prefix::StrongNext => self.has_strong = true,
            Prefix::Next if source.slice(span).starts_with("WX") => {
                self.wx.get_or_insert(Span { start, end: start + 2 });
            }
            Prefix::Next => _ = self.x.get_or_insert(Span { start, end: start + 1 }),
            _ => {}
        }
    }
}
