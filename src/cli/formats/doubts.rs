//! Tables that can be read in two ways. Where neither is much the likelier they are refused, and
//! else they get a warning.

use super::heading::counts_up;
use super::sheet::{Row, Sheet};
use crate::cli::terminal::counted;
use crate::diag::code;

fn is_float(cell: &str) -> bool {
    cell.parse::<i64>().is_err()
}

/// Whether the first row counts the columns after the `skipped` ones, above nothing but floats.
fn starts_with_counters(body: &[Row], skipped: usize) -> bool {
    let mut others = body[1..].iter().flat_map(|row| row.cells.iter().skip(skipped));
    body.len() > 1 && counts_up(body[0].cells.iter().skip(skipped)) && others.all(is_float)
}

/// pandas may number the rows or the columns with nothing to say so, but that it writes its
/// floats with a point and those numbers without.
pub fn refuse_bare_counters(body: &[Row], skipped: usize) -> Result<(), String> {
    if body.len() < 2 || body[0].cells.len() < 2 {
        Ok(())
    } else if starts_with_counters(body, skipped) {
        Err(format!(
            "line {} could be column numbers or data; delete it, or write `0.0` for its `0`",
            body[0].line
        ))
    } else if skipped == 0
        && counts_up(body.iter().map(|row| &row.cells[0]))
        && body.iter().flat_map(|row| row.cells.iter().skip(1)).all(is_float)
    {
        Err("column 1 could be row numbers or data; delete it, or write `0.0` for its `0`".into())
    } else {
        Ok(())
    }
}

/// One of the two may then part thousands.
pub fn refuse_two_decimal_marks(sheet: &Sheet, body: &[Row]) -> Result<(), String> {
    let first_with = |mark: char| {
        let mut cells = body.iter().flat_map(|row| row.cells.iter().map(|cell| (row.line, cell)));
        cells.find(|(_, cell)| cell.contains(mark) && sheet.number(cell).is_some())
    };
    match first_with(',').and_then(|comma| Some((comma, first_with('.')?))) {
        Some(((line, comma), (other, point))) => Err(format!(
            "line {line} has `{comma}` and line {other} has `{point}`; use one decimal mark, and \
             nothing between thousands"
        )),
        None => Ok(()),
    }
}

pub fn empty_rows(sheet: &Sheet, body: &[Row]) -> Option<String> {
    let lines = body[0].line..body[body.len() - 1].line;
    let gaps = Vec::from_iter(sheet.empty_rows.iter().filter(|line| lines.contains(line)));
    let (first, rows) = (gaps.first()?, counted(gaps.len(), "empty row"));
    Some(format!("left out {rows}, from line {first}; write `nan` for a missing value"))
}

/// Among integers, nothing tells pandas' numbering from data. Where it numbers both edges, it
/// leaves the corner empty.
pub fn bare_counters(body: &[Row], skipped: usize) -> Option<String> {
    let (first, width) = (&body[0], body[0].cells.len());
    let across = body.len() > 1 && counts_up(first.cells.iter().skip(skipped));
    let down = skipped == 0 && body.len() > 1 && counts_up(body.iter().map(|row| &row.cells[0]));
    if across && !down {
        Some(format!("line {} is read as data; delete it if it is pandas' header", first.line))
    } else {
        let is_index = down && !across && width > 1 && body.len() > 2;
        is_index.then(|| "column 1 is read as data; delete it if it numbers the rows".to_owned())
    }
}

/// A first column that counts from 0 or 1, under a name such as `id`.
pub fn named_counter(body: &[Row], names: &[String]) -> Option<String> {
    let labels = || body.iter().map(|row| &row.cells[0]);
    let counts = counts_up(labels()) || counts_up(std::iter::once("0").chain(labels()));
    (counts && body.len() > 2 && names.len() > 1).then(|| {
        format!("the column {} is read as data; call it `index` to leave it out", code(&names[0]))
    })
}

/// Names that are all like `tensor(0.5)` or `?` may be data that could not be read.
pub fn odd_names(part: &str, names: &[String]) -> Option<String> {
    let is_odd = |name: &String| {
        let has_fraction = name.split('.').skip(1).any(|rest| rest.starts_with(char::is_numeric));
        has_fraction || !name.contains(char::is_alphanumeric)
    };
    let first = names.iter().find(|name| !name.is_empty())?;
    names.iter().all(is_odd).then(|| {
        format!("the first {part} is taken for names, since {} is not a number", code(first))
    })
}

/// One column with decimal commas reads as two of integers.
pub fn decimal_commas(sheet: &Sheet, body: &[Row]) -> Option<String> {
    let is_fraction = |row: &Row| {
        row.cells.len() == 2 && !is_float(&row.cells[0]) && row.cells[1].parse::<u64>().is_ok()
    };
    // Pairs of single digits are more likely a small matrix that somebody typed.
    let is_likely =
        || sheet.rows.len() > body.len() || body.iter().any(|row| row.cells[1].len() > 1);
    (sheet.separator == b',' && body.iter().all(is_fraction) && is_likely())
        .then(|| "the commas part two columns; if they are decimal marks, write points".to_owned())
}
