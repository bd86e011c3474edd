//! Text in; a lossless tree out, which the checker, the formatter and the editor read through typed
//! views. `grammar/ltl.pest` says what the text may be, and names the kinds of node.
//!
//! Parsing recurses as deeply as the text nests, so it needs a large stack.

mod builder;
mod error;
pub mod habits;
mod operator;
mod parser;
mod prescan;
mod scan;
mod tree;
mod view;

pub use operator::Operator;
pub use parser::parse;
use pest::Parser;
pub use scan::{names_bound_in, one_line};
pub use tree::{Node, Piece, Tree};
pub use view::*;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/ltl.pest"]
struct Grammar;

/// Whether the whole of `text` is one `token`.
fn is(token: Rule, text: &str) -> bool {
    Grammar::parse(token, text).is_ok_and(|pairs| pairs.as_str().len() == text.len())
}

/// An atom's name as a formula must spell it: in double quotes, unless it is a plain name.
pub fn spell_atom(name: &str) -> String {
    if is(Rule::name, name) { name.to_owned() } else { format!("\"{name}\"") }
}

/// Whether a line break between two items parts them, as a `;` does.
pub fn is_ended_by_line_break(item: &str, next: &str) -> bool {
    let text = format!("{item}\n{next}");
    Grammar::parse(Rule::item, &text).is_ok_and(|pairs| pairs.as_str().len() <= item.len() + 1)
}
