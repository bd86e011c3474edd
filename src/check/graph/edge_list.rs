//! Reads a file of edges: one `FROM TO` pair a line.
//!
//! Spaces, tabs, a comma, a semicolon or `->` part the two. A name that holds one of those goes
//! in double quotes. `#` starts a comment, and rows with no names are skipped. So are the
//! attributes or the weight that networkx writes after a pair.

use crate::diag::{Diagnostic, Source};
use crate::limits;
use crate::syntax::Name;

/// What tables of edges call their two columns.
const HEADERS: [[&str; 2]; 7] = [
    ["from", "to"],
    ["head", "tail"],
    ["parent", "child"],
    ["source", "destination"],
    ["source", "target"],
    ["src", "dst"],
    ["tail", "head"],
];

/// Refuses a first line that could name the columns. Any other header makes a second root.
pub fn refuse_header(file: &Source) -> Result<(), Diagnostic> {
    let first = file.text().lines().find_map(|line| Some((line, edge(file, line).transpose()?)));
    let Some((line, Ok([from, to]))) = first else { return Ok(()) };
    let names = [from.text.to_lowercase(), to.text.to_lowercase()];
    if line.contains("->") || HEADERS.iter().all(|header| *header != names) {
        return Ok(());
    }
    Err(Diagnostic::error(from.span.to(to.span), "this line could be a header or an edge")
        .hint("put `#` before a header, or `->` between the nodes of an edge"))
}

pub fn edges(
    file: &Source,
) -> Result<impl Iterator<Item = Result<[Name<'_>; 2], Diagnostic>>, Diagnostic> {
    let edges = || file.text().lines().filter_map(|line| edge(file, line).transpose());
    // Counting them first is ten times as fast as numbering their nodes.
    if file.text().lines().nth(limits::EDGES).is_some()
        && let Some(extra) =
            edges().enumerate().find(|(at, edge)| *at == limits::EDGES || edge.is_err())
    {
        return Err(limits::too_many_edges(extra.1?[1].span));
    }
    Ok(edges())
}

fn edge<'s>(file: &Source, mut line: &'s str) -> Result<Option<[Name<'s>; 2]>, Diagnostic> {
    let Some(parent) = node(file, &mut line)? else { return Ok(None) };
    let Some(child) = node(file, &mut line)? else {
        return Err(Diagnostic::error(
            parent.span,
            "this line has one node, and an edge needs two",
        )
        .hint("write `FROM TO`, or put `#` before a line that is not an edge"));
    };
    // A third integer could be a node, as in an adjacency list.
    let rest = line.trim_matches(is_separator).trim_matches('"');
    let is_weight = rest.parse::<f64>().is_ok() && rest.parse::<i64>().is_err();
    if is_weight || rest.starts_with('{') && rest.ends_with('}') {
        return Ok(Some([parent, child]));
    }
    match node(file, &mut line)? {
        None => Ok(Some([parent, child])),
        Some(extra) => Err(Diagnostic::error(extra.span, "this line has more than `FROM TO`").hint(
            "weights go in the input `theta`, a name with spaces in quotes, and a title after `#`",
        )),
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// Takes the next name off `line`.
fn node<'s>(file: &Source, line: &mut &'s str) -> Result<Option<Name<'s>>, Diagnostic> {
    let rest = line.trim_start_matches(is_separator);
    let rest = rest.strip_prefix("->").unwrap_or(rest).trim_start();
    if rest.is_empty() || rest.starts_with('#') {
        return Ok(None);
    }
    let (text, length) = match rest.strip_prefix('"').map(|quoted| quoted.split_once('"')) {
        Some(Some((text, _))) => (text, text.len() + 2),
        Some(None) => {
            let error = Diagnostic::error(file.span_of(rest), "this quote is never closed");
            return Err(error.hint("end the name with `\"` on the same line"));
        }
        None => {
            let ends = |&(at, c): &(usize, char)| {
                is_separator(c) || c == '-' && rest[at..].starts_with("->")
            };
            let length = rest.char_indices().skip(1).find(ends).map_or(rest.len(), |(at, _)| at);
            (&rest[..length], length)
        }
    };
    *line = &rest[length..];
    Ok(Some(Name { text, span: file.span_of(&rest[..length]) }))
}
