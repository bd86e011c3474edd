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
    let first =
        file.text().lines().find_map(|line| Some((line, pair(file, &mut { line }).transpose()?)));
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
    let is_weighted = has_weights(file);
    let edge = move |line| edge(file, line, is_weighted).transpose();
    let edges = || file.text().lines().filter_map(edge);
    // Counting them first is ten times as fast as numbering their nodes.
    if file.text().lines().nth(limits::EDGES).is_some()
        && let Some(extra) =
            edges().enumerate().find(|(at, edge)| *at == limits::EDGES || edge.is_err())
    {
        return Err(limits::too_many_edges(extra.1?[1].span));
    }
    Ok(edges())
}

/// Whether every edge has a number after it. An integer could be a node if the first column only
/// rises, as in an adjacency list or a table with an index.
fn has_weights(file: &Source) -> bool {
    let mut rises = true;
    let mut previous = None;
    for mut line in file.text().lines() {
        let Ok(edge) = pair(file, &mut line) else { return false };
        let Some([parent, _]) = edge else { continue };
        if attributes(line).parse::<f64>().is_err() {
            return false;
        }
        let index = parent.text.parse::<i64>().ok();
        rises &= index.is_some_and(|index| previous.is_none_or(|above| above < index));
        previous = index;
    }
    !rises
}

fn attributes(rest: &str) -> &str {
    rest.trim_matches(is_separator).trim_matches('"')
}

/// Takes the two nodes off `line`, unless it is blank.
fn pair<'s>(file: &Source, line: &mut &'s str) -> Result<Option<[Name<'s>; 2]>, Diagnostic> {
    let Some(parent) = node(file, line)? else { return Ok(None) };
    let Some(child) = node(file, line)? else {
        return Err(Diagnostic::error(
            parent.span,
            "this line has one node, and an edge needs two",
        )
        .hint("write `FROM TO`, or put `#` before a line that is not an edge"));
    };
    Ok(Some([parent, child]))
}

fn edge<'s>(
    file: &Source,
    mut line: &'s str,
    is_weighted: bool,
) -> Result<Option<[Name<'s>; 2]>, Diagnostic> {
    let Some([parent, child]) = pair(file, &mut line)? else { return Ok(None) };
    let rest = attributes(line);
    let is_real = rest.parse::<f64>().is_ok() && rest.parse::<i64>().is_err();
    if is_weighted || is_real || rest.starts_with('{') && rest.ends_with('}') {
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
