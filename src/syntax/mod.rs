//! Text in, a tree with spans out. `grammar/ltl.pest` says what the text may be.
//!
//! Parsing recurses as deeply as the text nests, so it needs a large stack.

pub mod dp;
mod error;
mod expression;
mod file;
mod formula;
mod leaves;
mod parts;
mod prescan;
mod scan;
mod tree;

pub use file::parse;
pub use leaves::*;
use pest::Parser;
pub use scan::one_line;
pub use tree::*;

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
