//! Tables of numbers as spreadsheets, pandas, NumPy and R save them: CSV, TSV or spaces.
//!
//! A title, a header and a column of row names are told from the numbers. Where that could go
//! either way, the file is refused.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::heading::{counts_up, stands_for_data};
use super::sheet::{Row, Sheet};
use super::{Array, Element, TEXT_MIB, doubts};
use crate::Error;
use crate::cli::terminal::warn;
use crate::diag::{Source, unreadable};

/// What pandas calls an index that has no name, in lower case.
const INDEX_HEADERS: [&str; 3] = ["", "unnamed: 0", "index"];

/// A rectangle of numbers, and the names around it.
pub struct Table {
    path: PathBuf,
    /// Empty if there is no header.
    pub column_names: Vec<String>,
    /// Empty if there is no index column.
    pub row_names: Vec<String>,
    rows: usize,
    /// A warning that a row or a column may only number the others.
    counter: Option<String>,
    /// A warning that the separators may be decimal marks.
    commas: Option<String>,
    /// Each column's numbers, or why the first of its cells that is no number is none.
    columns: Vec<Result<Vec<f64>, String>>,
}

impl Table {
    pub(super) fn read(path: &Path, reader: impl Read) -> Result<Table, Error> {
        let source = Source::read_from(reader, path, TEXT_MIB)?;
        Table::parse(path, source.text()).map_err(|why| unreadable(path, why))
    }

    /// All the numbers. With no names to go by, it warns of other ways to read the table.
    pub fn to_array<T: Element>(&self) -> Result<Array<T>, Error> {
        let array = self.all()?;
        let takes_fractions = T::from_real(0.5).is_ok();
        let doubts = [
            self.counter.clone(),
            self.commas.clone().filter(|_| takes_fractions),
            doubts::odd_names("row", &self.column_names),
            doubts::odd_names("column", &self.row_names),
        ];
        for doubt in doubts.into_iter().flatten() {
            warn(format!("in {}, {doubt}", self.path.display()));
        }
        Ok(array)
    }

    /// These rows, in this order.
    pub fn rows<T: Element>(&self, places: &[usize]) -> Result<Array<T>, Error> {
        Ok(self.all()?.rows(places))
    }

    fn all<T: Element>(&self) -> Result<Array<T>, Error> {
        self.columns(&Vec::from_iter(0..self.columns.len()))
    }

    /// These columns, in this order. The others may hold anything.
    pub fn columns<T: Element>(&self, places: &[usize]) -> Result<Array<T>, Error> {
        let columns = places.iter().map(|&place| self.columns[place].as_ref());
        let columns: Vec<_> =
            columns.collect::<Result<_, _>>().map_err(|why| unreadable(&self.path, why))?;
        let values = (0..self.rows)
            .flat_map(|row| columns.iter().map(move |column| T::from_real(column[row])));
        let values = values.collect::<Result<_, _>>().map_err(|why| unreadable(&self.path, why))?;
        Ok(Array { shape: vec![self.rows, places.len()], values })
    }

    fn parse(path: &Path, text: &str) -> Result<Table, String> {
        let sheet = Sheet::split(text)?;
        let (header, body) = sheet.header_and_body()?;
        let mut column_names: Vec<String> = header.map_or(Vec::new(), names);
        let width = body[0].cells.len().max(column_names.len());
        let labels = || body.iter().map(|row| &row.cells[0]);
        // R quotes the numbers that name its rows.
        let is_quoted = |row: &Row| row.quotes_first_alone && row.cells[0].parse::<u64>().is_ok();
        let has_names = body.iter().all(is_quoted)
            || labels().all(|label| !sheet.is_numeric(label)) && !labels().all(stands_for_data);
        if header.is_some() && column_names.len() < width {
            // R gives its row names no header at all. Over other rows, this was a title.
            if has_names || counts_up(std::iter::once("0").chain(labels())) {
                column_names.insert(0, String::new());
            } else {
                column_names.clear();
            }
        }
        let is_index = |name: &String| INDEX_HEADERS.contains(&name.to_lowercase().as_str());
        let has_index = width > 1 && (has_names || column_names.first().is_some_and(is_index));
        let skipped = usize::from(has_index);

        // Under a header, the cells that a row lacks are empty ones.
        let least = if column_names.is_empty() { width } else { width.min(2) };
        if let Some(row) = body.iter().find(|row| !(least..=width).contains(&row.cells.len())) {
            return Err(row.is_not(width));
        }
        if column_names.is_empty() {
            doubts::refuse_bare_counters(body, skipped)?;
        }
        doubts::refuse_two_decimal_marks(&sheet, body)?;
        if let Some(doubt) = doubts::empty_rows(&sheet, body) {
            warn(format!("in {}, {doubt}", path.display()));
        }
        let numbers = |column| body.iter().map(|row| number(&sheet, row, column)).collect();
        let row_names = body.iter().filter(|_| has_index).map(|row| row.cells[0].to_owned());
        let (counter, commas) = match header {
            None => (doubts::bare_counters(body, skipped), doubts::decimal_commas(&sheet, body)),
            Some(_) => (doubts::named_counter(body, &column_names).filter(|_| !has_index), None),
        };
        Ok(Table {
            path: path.to_owned(),
            counter,
            commas,
            column_names: column_names.into_iter().skip(skipped).collect(),
            row_names: row_names.collect(),
            rows: body.len(),
            columns: (skipped..width).map(numbers).collect(),
        })
    }
}

/// The cells as a header. `numpy.savetxt` puts a `#` before one.
fn names(header: &Row) -> Vec<String> {
    let mut names: Vec<String> = header.cells.iter().map(str::to_owned).collect();
    names[0] = names[0].trim_start_matches(['#', ' ']).to_owned();
    names
}

fn number(sheet: &Sheet, row: &Row, column: usize) -> Result<f64, String> {
    let cell = row.cells.get(column).unwrap_or_default();
    sheet.number(cell).ok_or_else(|| {
        let place = format!("line {}, column {}", row.line, column + 1);
        match cell.escape_debug().to_string() {
            cell if cell.is_empty() => format!("{place} is empty; write `nan` for a missing value"),
            cell if cell.contains(',') => format!("{place}: write `{cell}` without a comma"),
            cell => format!("{place}: `{cell}` is not a number"),
        }
    })
}
