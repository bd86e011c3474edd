//! An atoms file in, with one `INDEX NAME` or one `NAME` a line; its atoms out.

use std::path::Path;
use std::sync::Arc;

use ltlc_runtime::Error;

use super::atoms::Atoms;
use crate::diag::{Diagnostic, Source, code};
use crate::limits;

const FORMAT: &str =
    "an atoms file has one `INDEX NAME` on every line, or one `NAME` on every line";

/// Reads the names of atoms, in the order of their rows, from a file that has one `INDEX NAME` or
/// one `NAME` a line. The indices must cover 0..N, in any order.
pub fn read_atoms(path: impl AsRef<Path>) -> Result<Vec<String>, Error> {
    let file = Source::read(path.as_ref(), limits::SOURCE_MIB)?;
    Ok(parse(&Arc::new(file), false)?.into_names())
}

struct Entry<'s> {
    line: &'s str,
    index: Option<&'s str>,
    name: &'s str,
}

/// Spreadsheets put a comma or a semicolon where the format has a space.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// A table of floats writes its indices as `1.0` or `1E+00`.
fn whole_number(field: &str) -> Option<usize> {
    field.parse().ok().filter(|x: &f64| *x >= 0.0 && x.fract() == 0.0).map(|x| x as usize)
}

impl<'s> Entry<'s> {
    fn new(line: &'s str) -> Entry<'s> {
        let unquoted = |field: &'s str| field.trim_start_matches(is_separator).trim_matches('"');
        let is_index = |field: &str| whole_number(field).is_some();
        match line.split_once(is_separator).map(|(first, rest)| (unquoted(first), rest)) {
            Some((index, name)) if is_index(index) => {
                Entry { line, index: Some(index), name: unquoted(name) }
            }
            _ => Entry { line, index: None, name: unquoted(line) },
        }
    }
}

/// Whether a line could head a list of names, as `label` and `Class ID,Class Name` do.
pub fn is_header_of_names(line: &str) -> bool {
    const WORDS: &str = "action actions activity activities atom atoms category categories class \
        classes classlabel classname event events gesture id idx index label labels name names \
        noun phase prediction step tag tags verb";
    let is_known = |word: &str| WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let words = || line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words().next().is_some() && words().all(is_known)
}

/// `is_stored` says that the file was accepted before, and has no header.
pub fn parse(file: &Arc<Source>, is_stored: bool) -> Result<Atoms, Diagnostic> {
    let lines = file.text().lines().map(|line| line.trim_matches(is_separator));
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut entries: Vec<Entry> = lines.map(Entry::new).collect();
    if let [first, second, ..] = &entries[..]
        && !is_stored
    {
        // pandas heads a column that has no name with `0`, R with `"x"`, and others with a count.
        let is_lone_number = whole_number(first.line).is_some_and(|number| {
            [0, entries.len() - 1].contains(&number) && whole_number(second.name).is_none()
        });
        let is_from_r = first.line == "\"x\"" && second.name != "y";
        if is_header_of_names(first.line) || is_lone_number || is_from_r {
            if second.index.is_none() {
                let message = format!("{} could be a header or an atom", code(first.line));
                let hint = "put `#` before a header, or write `INDEX NAME` on every line";
                return Err(Diagnostic::error(file.span_of(first.line), message)
                    .hint(hint)
                    .in_file(file));
            }
            entries.remove(0);
        }
    }
    if entries.is_empty() {
        return Err(Diagnostic::unplaced(format!("{} has no atoms", file.name())).hint(FORMAT));
    }
    let entries = in_order(file, &entries).map_err(|error| error.in_file(file))?;
    let mut atoms = Atoms::default();
    for entry in &entries {
        let error = |message| Diagnostic::error(file.span_of(entry.name), message).in_file(file);
        if entry.name.is_empty() || entry.name.contains('"') {
            return Err(error("this is not one name".to_owned()).hint(FORMAT));
        }
        atoms.add(entry.name).map_err(|row| {
            error(format!("the atom {} is declared twice", code(entry.name)))
                .also(file.span_of(entries[row as usize].name), "also declared here")
                .hint("each row of the logits needs a name of its own")
        })?;
    }
    Ok(atoms)
}

/// The entries by their indices, if they have any.
fn in_order<'e>(file: &Source, entries: &'e [Entry]) -> Result<Vec<&'e Entry<'e>>, Diagnostic> {
    let Some(indexed) = entries.iter().find(|entry| entry.index.is_some()) else {
        return Ok(entries.iter().collect());
    };
    if let Some(plain) = entries.iter().find(|entry| entry.index.is_none()) {
        return Err(Diagnostic::error(file.span_of(plain.line), "this line is not `INDEX NAME`")
            .also(file.span_of(indexed.line), "but this one is")
            .hint(format!("{FORMAT}; start a title or a header with `#`")));
    }
    let mut rows: Vec<Option<&Entry>> = vec![None; entries.len()];
    let hint = format!("with {} lines, the indices are 0 to {}", rows.len(), rows.len() - 1);
    for entry in entries {
        let index = entry.index.unwrap_or_default();
        let error = |what| {
            Diagnostic::error(file.span_of(index), format!("the index {} is {what}", code(index)))
        };
        let row = whole_number(index).and_then(|row| rows.get_mut(row));
        let row = row.ok_or_else(|| error("too large").hint(&hint))?;
        if let Some(earlier) = row.replace(entry) {
            let earlier = file.span_of(earlier.line);
            return Err(error("used twice").also(earlier, "first used here").hint(hint));
        }
    }
    Ok(rows.into_iter().flatten().collect())
}
