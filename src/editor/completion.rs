//! The names that can stand at a place.

use super::Outline;
use super::symbol::locals;
use crate::check::dp;
use crate::diag::Span;
use crate::logic::Function;
use crate::syntax::{Node, Rule, names_bound_in, spell_atom};

#[doc(hidden)]
pub struct Completion {
    /// As the source must spell it.
    pub text: String,
    pub kind: CompletionKind,
    pub detail: String,
}

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum CompletionKind {
    Atom,
    Local,
    Constant,
    Function,
    Keyword,
}

const RULES_WORDS: [&str; 7] =
    ["forall", "exists", "prev", "previously", "historically", "since", "xor"];

impl<'t> Outline<'_, 't> {
    /// The item or statement that is being typed at `offset`, if it does not parse yet.
    fn unfinished_line(&self, offset: u32) -> Option<&'t str> {
        let inner =
            |node: &Node<'t>| node.children().take_while(|it| it.span().start <= offset).last();
        let innermost = std::iter::successors(Some(self.tree.root()), inner).last()?;
        (innermost.rule() == Rule::broken).then(|| innermost.text())
    }

    /// `None` in a comment.
    pub(super) fn completions(&self, offset: u32) -> Option<(Span, Vec<Completion>)> {
        let source = self.tree.source();
        let line = source.text()[..offset as usize].rsplit('\n').next().unwrap_or_default();
        if line.split('"').step_by(2).any(|outside| outside.contains('#')) {
            return None;
        }
        let mut all = Vec::new();
        let mut offer = |text: &str, kind, detail: &str| {
            all.push(Completion { text: text.to_owned(), kind, detail: detail.to_owned() });
        };
        let atoms = self.atoms.names().iter().enumerate();
        let atoms = atoms.map(|(row, atom)| (atom, format!("row {row}")));

        // After an opening quote there can only be an atom, which brings its closing one.
        if line.matches('"').count() % 2 == 1 {
            let start = source.span_of(&line[line.rfind('"')?..]).start;
            let is_closed = source.text()[offset as usize..].starts_with('"');
            atoms.for_each(|(atom, row)| offer(&format!("\"{atom}\""), CompletionKind::Atom, &row));
            return Some((Span { start, end: offset + u32::from(is_closed) }, all));
        }

        let path = self.path_to(offset);
        let keyword = path.first().and_then(|item| item.tokens().next());
        let in_dp = keyword == Some("dp");
        for local in locals(&path, offset) {
            offer(local.name.text, CompletionKind::Local, local.noun());
        }
        for name in self.unfinished_line(offset).map_or(Vec::new(), names_bound_in) {
            offer(name, CompletionKind::Local, "a name of this line");
        }
        if in_dp {
            dp::REDUCTIONS
                .iter()
                .for_each(|name| offer(name, CompletionKind::Function, "a reduction"));
        } else {
            atoms.for_each(|(atom, row)| offer(&spell_atom(atom), CompletionKind::Atom, &row));
            RULES_WORDS.iter().for_each(|word| offer(word, CompletionKind::Keyword, ""));
        }
        for function in Function::ALL {
            offer(function.name(), CompletionKind::Function, "a function of one number");
        }
        for definition in self.definitions.visible(self.definitions.main()) {
            let kind = if definition.is_const() {
                CompletionKind::Constant
            } else {
                CompletionKind::Function
            };
            if definition.computes || !in_dp {
                offer(definition.name.text, kind, definition.def.map_or("", |def| def.0.text()));
            }
        }
        all.sort_by(|a, b| a.text.cmp(&b.text));
        all.dedup_by(|a, b| a.text == b.text);
        let rest = line.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        Some((source.span_of(&line[rest.len()..]), all))
    }
}
