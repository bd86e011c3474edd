//! Tells a table's titles, header and row labels from its data.

use rustc_hash::FxHashMap;

use super::cell::{is_integer, is_missing, is_number, is_word};
use super::sheet::{Row, Sheet};
use crate::terminal::counted;

/// Under these, one word shows that the numbers are labels too.
const LABELS: [&str; 7] = ["id", "item", "key", "label", "name", "token", "word"];

/// The name of each column, or none where there is no header, and the rows of data. `header` says
/// whether a first row that holds numbers is a header.
pub fn split(sheet: Sheet, header: Option<bool>) -> Result<(Vec<String>, Vec<Row>), String> {
    let Sheet { separator, rows: mut above, .. } = sheet;
    let width = commonest_width(above.iter().filter(|row| is_data(row)));
    let width = width.ok_or("it holds no numbers")?;
    let leading = above.iter().take_while(|row| !is_data(row) || row.cells.len() < width).count();
    let last_text = above[..leading].iter().rposition(|row| !is_data(row));
    let mut body = above.split_off(last_text.map_or(0, |index| index + 1));
    if let Some(row) = above.iter().find(|row| is_data(row) && !is_word(row.cell(0))) {
        return Err(wrong_width(row, width));
    }

    // A title has spaces of its own.
    let widest = if separator == b' ' { width } else { usize::MAX };
    let is_header = |row: &mut Row| {
        (width..=widest).contains(&row.cells.len()) || is_header_from_r(row, &body, width)
    };
    let mut heading = above.pop_if(is_header);
    if let Some((first, second)) = above.last().zip(heading.as_ref())
        && separator != b' '
        && first.cells.len() == second.cells.len().max(2)
    {
        let lines = format!("lines {} and {}", first.line, second.line);
        return Err(format!("{lines} could both be the header; delete one"));
    }
    if heading.is_none() && header.unwrap_or_else(|| is_marked_as_header(&body)) {
        heading = Some(body.remove(0));
    }
    if body.is_empty() {
        return Err("it holds a header, but no numbers".to_owned());
    }
    let Some(heading) = heading else { return Ok((Vec::new(), body)) };
    let mut names = Vec::from_iter(heading.cells.iter().map(str::to_owned));
    // `numpy.savetxt` puts a `#` before a header.
    names[0] = names[0].trim_start_matches(['#', ' ']).to_owned();
    if is_header_from_r(&heading, &body, width) {
        names.insert(0, String::new());
    }
    Ok((names, body))
}

pub fn commonest_width<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<usize> {
    let mut counts = FxHashMap::<usize, usize>::default();
    rows.for_each(|row| *counts.entry(row.cells.len()).or_default() += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).map(|(width, _)| width)
}

pub fn wrong_width(row: &Row, width: usize) -> String {
    let cells = counted(row.cells.len(), "cell");
    format!("line {} has {cells}, but other rows have {width}", row.line)
}

fn is_data(row: &Row) -> bool {
    row.cells.iter().any(is_number) || !row.cells.iter().any(is_word)
}

/// R gives its column of row names no header.
fn is_header_from_r(row: &Row, body: &[Row], width: usize) -> bool {
    let is_numbered = (1..).zip(body).all(|(index, row)| row.cell(0).parse() == Ok(index));
    row.cells.len() + 1 == width && (is_numbered || holds_labels(body, 0, true))
}

/// R quotes numbers that name columns, and pandas leaves the corner before them empty.
fn is_marked_as_header(body: &[Row]) -> bool {
    let [first, .., last] = body else { return false };
    let is_quoted = |row: &Row| row.quoted == row.cells.len();
    let counts = first.cells.iter().skip(1).enumerate().all(|(at, cell)| cell.parse() == Ok(at));
    let has_corner = first.cell(0).is_empty() && !last.cell(0).is_empty();
    (is_quoted(first) && !is_quoted(last) && first.cells.iter().all(is_integer))
        || (has_corner && counts)
}

/// How many of the first columns label the rows.
pub fn label_columns(names: &[String], body: &[Row], width: usize) -> usize {
    let is_index = |name: &String| {
        let name = name.to_lowercase();
        ["", "index", "level_0"].contains(&name.as_str()) || name.starts_with("unnamed: ")
    };
    let is_labels = |&column: &usize| {
        let name = names.get(column);
        let has_words = || body.iter().any(|row| is_word(row.cell(column)));
        name.is_some_and(is_index)
            || name.is_some_and(|name| LABELS.contains(&name.to_lowercase().as_str()))
                && has_words()
            || holds_labels(body, column, name.is_some())
    };
    (0..width - 1).take_while(is_labels).count()
}

/// Whether a column is names, and not numbers with a few mistakes among them.
fn holds_labels(body: &[Row], column: usize, has_header: bool) -> bool {
    let cells = || body.iter().map(|row| row.cell(column));
    let words = cells().filter(|cell| is_word(cell)).count();
    let numbers = cells().filter(|cell| !is_word(cell) && !is_missing(cell)).count();
    let is_name = |cell: &str| is_word(cell) && !cell.split(' ').any(is_number);
    let is_mixed = || {
        has_header
            && words > 0
            && cells().all(|cell| is_integer(cell) || is_name(cell) || is_missing(cell))
            && (words == numbers || has_mostly_fractions(body, column + 1))
    };
    let is_quoted_by_r = |row: &Row| column == 0 && row.quoted == 1 && is_integer(row.cell(0));
    words > numbers || is_mixed() || body.iter().all(is_quoted_by_r)
}

/// From this column on.
fn has_mostly_fractions(body: &[Row], column: usize) -> bool {
    mostly_fractions(body.iter().flat_map(|row| row.cells.iter().skip(column)))
}

pub fn mostly_fractions<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.map(|cell| if cell.contains(['.', ',']) { 1 } else { -1 }).sum::<i64>() > 0
}
