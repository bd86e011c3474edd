//! Tables that can be read in two ways. Where neither is much the likelier they are refused, and
//! else they get a warning.

use super::heading::counts_up;
use super::sheet::{Row, Sheet};
use crate::cli::terminal::counted;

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

pub fn warnings(sheet: &Sheet, body: &[Row], has_header: bool) -> impl Iterator<Item = String> {
    let (first, last) = (body[0].line, body[body.len() - 1].line);
    let gaps = Vec::from_iter(sheet.empty_rows.iter().filter(|line| (first..last).contains(line)));
    let gaps = gaps.first().map(|line| {
        let rows = counted(gaps.len(), "empty row");
        format!("left out {rows}, from line {line}; write `nan` for a missing value")
    });
    let width = body[0].cells.len();
    let zero = (!has_header && width == 1 && starts_with_counters(body, 0)).then(|| {
        format!("the `0` on line {first} is read as data; delete it if it is pandas' header")
    });
    let is_fraction = |row: &Row| {
        !is_float(&row.cells[0]) && row.cells.get(1).is_some_and(|cell| cell.parse::<u64>().is_ok())
    };
    let has_title = !has_header && sheet.rows.len() > body.len();
    let commas = has_title && (sheet.separator, width) == (b',', 2) && body.iter().all(is_fraction);
    let commas = commas
        .then(|| "the commas part two columns; if they are decimal marks, write points".into());
    [gaps, zero, commas].into_iter().flatten()
}
