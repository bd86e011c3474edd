//! Tables that can be read in two ways. Each is refused, with the flag or the edit that settles it.

use ltlc::internals::code;
use rustc_hash::FxHashSet;

use super::cell::{is_integer, is_number, number};
use super::heading::mostly_fractions;
use super::sheet::Row;

const COUNTERS: [&str; 15] = [
    "date", "day", "epoch", "id", "idx", "ms", "nr", "row", "sample", "sec", "seconds", "step",
    "t", "ts", "year",
];

/// Whether a column of this name says which row it is, or when.
pub fn names_a_counter(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    let words = || lowercase.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words().any(|word| COUNTERS.contains(&word))
        // `Item no.` counts, and `no action` is a class.
        || words().next_back() == Some("no")
        || ["frame", "index", "time"].iter().any(|word| lowercase.contains(word))
        || name.ends_with("ID")
        || name.ends_with("Id")
}

pub fn never_falls(cells: &[&str]) -> bool {
    cells.iter().map(|cell| number(cell)).is_sorted()
}

/// The data's columns. Its rows and its columns are both *lines*, and the first of each an *edge*.
pub struct Grid<'a> {
    pub rows: &'a [Row],
    pub columns: &'a [usize],
}

impl Grid<'_> {
    fn row(&self, index: usize) -> Vec<&str> {
        let cells = |row| self.columns.iter().map(move |&column| Row::cell(row, column));
        self.rows.get(index).into_iter().flat_map(cells).collect()
    }

    fn column(&self, index: usize) -> Vec<&str> {
        let cells = |&column| self.rows.iter().map(move |row| row.cell(column));
        self.columns.get(index).into_iter().flat_map(cells).collect()
    }

    fn cells(&self) -> impl Iterator<Item = (usize, &str)> {
        let cells = |row| self.columns.iter().map(move |&at| (Row::cell(row, at), row));
        self.rows.iter().flat_map(cells).map(|(cell, row)| (row.line, cell))
    }

    fn has_mostly_fractions(&self, skipped_rows: usize, skipped_columns: usize) -> bool {
        let rest =
            Grid { rows: &self.rows[skipped_rows..], columns: &self.columns[skipped_columns..] };
        mostly_fractions(rest.cells().map(|(_, cell)| cell))
    }

    /// Whether the first row could name the columns.
    pub fn could_have_header(&self) -> bool {
        let edge = self.row(0);
        let next = self.row(1);
        let decimals = |cells: &[&str]| {
            cells.iter().map(|cell| cell.split(['.', ',']).nth(1).map(str::len)).max()
        };
        // Such as the times or the wavelengths of the columns.
        let is_scale = edge.len() > 2
            && step(&edge).is_some()
            && step(&next).is_none()
            && decimals(&edge) < decimals(&next);
        self.rows.len() > 1
            && (counts_alone(&edge, &next, &self.column(0))
                || (edge == ["0"] || is_scale || are_keys(&edge))
                    && self.has_mostly_fractions(1, 0))
    }

    /// The columns that could say which row it is. `names` is empty, or has every column's.
    pub fn counters(&self, names: &[String]) -> Vec<usize> {
        let is_named =
            |index: usize| names.get(self.columns[index]).is_some_and(|name| names_a_counter(name));
        // Where all have such names, as in `frame 1, frame 2`, they tell no column from another.
        let names_tell = !(0..self.columns.len()).all(is_named);
        let is_counter = |&index: &usize| {
            let cells = self.column(index);
            let by_name =
                || index == 0 || never_falls(&cells) || cells.iter().all(|cell| is_integer(cell));
            // Such as the time, in any language.
            let is_scale =
                || cells.len() > 3 && step(&cells).is_some() && step(&self.column(1)).is_none();
            names_tell && is_named(index) && by_name()
                || index == 0 && counts_alone(&cells, &self.column(1), &self.row(0))
                || index == 0 && !names.is_empty() && is_scale()
                || index == 0 && are_keys(&cells) && self.has_mostly_fractions(0, 1)
        };
        let candidates = (0..self.columns.len()).filter(|&index| index == 0 || is_named(index));
        let candidates = candidates.filter(|_| self.columns.len() > 1);
        candidates.filter(is_counter).map(|index| self.columns[index]).collect()
    }

    /// Whether two columns of integers could be one with decimal commas. Pairs of single digits are
    /// taken for a small matrix that somebody typed.
    pub fn could_be_one_column(&self) -> bool {
        let fractions = self.column(1);
        self.columns == [0, 1]
            && self.rows.len() > 1
            && self.cells().all(|(_, cell)| is_integer(cell))
            && fractions.iter().all(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
            && fractions.iter().any(|cell| cell.len() > 1)
    }

    /// Refuses commas that may stand between thousands. Spreadsheets separate by semicolons exactly
    /// where the comma is the decimal mark.
    pub fn check_decimal_marks(&self, separator: u8) -> Result<(), String> {
        let with =
            |mark| self.cells().filter(move |(_, cell)| cell.contains(mark) && is_number(cell));
        let Some((line, comma)) = with(',').next() else { return Ok(()) };
        let could_be_thousands = |(_, cell): (usize, &str)| {
            let parts = cell.trim_start_matches(['-', '\u{2212}']).split_once(',');
            parts.is_some_and(|(high, low)| high.len() <= 3 && high != "0" && low.len() == 3)
        };
        let has = format!("line {line} has {}", code(comma));
        if let Some((other, point)) = with('.').next() {
            let hint = "use one decimal mark, and nothing between thousands";
            Err(format!("{has} and line {other} has {}; {hint}", code(point)))
        } else if separator != b';' && with(',').all(could_be_thousands) {
            Err(format!("{has}; write a point for a decimal mark, and nothing between thousands"))
        } else {
            Ok(())
        }
    }
}

/// Whether an edge counts, and neither the next line nor the other edge does as in `|i - j|`.
fn counts_alone(edge: &[&str], next: &[&str], other_edge: &[&str]) -> bool {
    let is_from_pandas =
        edge.len() > 1 && edge.iter().zip(0..).all(|(cell, at)| cell.parse() == Ok(at));
    let counts = step(edge).is_some_and(|(first, step)| {
        // `1, 2, 3` starts too many small matrices that people type.
        let is_typed = first + edge.len() as f64 <= 4.0 && other_edge.len() <= 4;
        (edge.len() > 3 && first == 0.0) || (edge.len() > 2 && step == 1.0 && !is_typed)
    });
    (is_from_pandas || counts && step(next).is_none()) && step(other_edge) != step(edge)
}

/// The first number and the step, if the cells rise evenly but for rounding.
fn step(cells: &[&str]) -> Option<(f64, f64)> {
    let numbers: Vec<f64> = cells.iter().map(|cell| number(cell)).collect::<Option<_>>()?;
    let [first, second, ..] = numbers[..] else { return None };
    let step = second - first;
    let is_even = numbers.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 0.05 * step);
    is_even.then_some((first, step))
}

/// Whether the cells are distinct integers, too many, too long or too regular to be so by chance.
fn are_keys(cells: &[&str]) -> bool {
    cells.iter().all(|cell| is_integer(cell))
        && FxHashSet::from_iter(cells).len() == cells.len()
        && (cells.len() > 2
            || cells.len() == 2 && cells.iter().all(|cell| cell.len() > 3)
            || step(cells).is_some_and(|(_, step)| step == 1.0))
}
