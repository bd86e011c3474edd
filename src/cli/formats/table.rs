//! Tables of numbers as spreadsheets, pandas, NumPy and R save them: CSV, TSV or spaces.
//!
//! A title, a header and a column of row names are told from the numbers. Where that could go
//! either way, the file is refused.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::sheet::{Row, Sheet};
use super::{Array, Element, TEXT_MIB};
use crate::Error;
use crate::cli::terminal::counted;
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
    /// Each column's numbers, or why the first of its cells that is no number is none.
    columns: Vec<Result<Vec<f64>, String>>,
}

impl Table {
    pub(super) fn read(path: &Path, reader: impl Read) -> Result<Table, Error> {
        let source = Source::read_from(reader, path, TEXT_MIB)?;
        Table::parse(path, source.text()).map_err(|why| unreadable(path, why))
    }

    pub fn to_array<T: Element>(&self) -> Result<Array<T>, Error> {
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
        let mut column_names: Vec<String> = header.map_or(Vec::new(), Row::names);
        let width = body[0].cells.len().max(column_names.len());
        let labels = || body.iter().map(|row| &row.cells[0]);
        let has_names = labels().all(|label| !sheet.is_numeric(label));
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
        if column_names.is_empty() && !has_index {
            refuse_bare_counters(body)?;
        }

        // Under a header, the cells that a row lacks are empty ones.
        let least = if column_names.is_empty() { width } else { width.min(2) };
        if let Some(row) = body.iter().find(|row| !(least..=width).contains(&row.cells.len())) {
            return Err(row.is_not(width));
        }
        let numbers = |column: usize| {
            let number =
                |row: &Row| sheet.number(row.cell(column)).ok_or_else(|| row.has_no_number(column));
            body.iter().map(number).collect()
        };
        let row_names = body.iter().filter(|_| has_index).map(|row| row.cells[0].to_owned());
        Ok(Table {
            path: path.to_owned(),
            column_names: column_names.into_iter().skip(skipped).collect(),
            row_names: row_names.collect(),
            rows: body.len(),
            columns: (skipped..width).map(numbers).collect(),
        })
    }
}

impl Row {
    /// The cells as a header. `numpy.savetxt` puts a `#` before one.
    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.cells.iter().map(str::to_owned).collect();
        names[0] = names[0].trim_start_matches(['#', ' ']).to_owned();
        names
    }

    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    fn is_not(&self, width: usize) -> String {
        let cells = counted(self.cells.len(), "cell");
        format!("line {} has {cells}, but other rows have {width}", self.line)
    }

    fn has_no_number(&self, column: usize) -> String {
        let place = format!("line {}, column {}", self.line, column + 1);
        match self.cell(column).escape_debug().to_string() {
            cell if cell.is_empty() => format!("{place} is empty; write `nan` for a missing value"),
            cell if cell.contains(',') => format!("{place}: write `{cell}` without a comma"),
            cell => format!("{place}: `{cell}` is not a number"),
        }
    }
}

impl Sheet {
    /// Whether it is a number, perhaps with a comma that cannot be read.
    fn is_value(&self, cell: &str) -> bool {
        self.number(&cell.replace(',', "")).is_some()
    }

    /// Whether it is meant as a number, as `12%` and `$4` are, and so is no row's name.
    fn is_numeric(&self, cell: &str) -> bool {
        let has_digit = cell.contains(|c: char| c.is_numeric());
        self.is_value(cell) || (has_digit && !cell.starts_with(char::is_alphabetic))
    }

    /// Drops titles, which hold text and are not as wide as the numbers.
    fn header_and_body(&self) -> Result<(Option<&Row>, &[Row]), String> {
        let is_number = |cell: &str| self.number(cell).is_some();
        let has_number = |row: &Row| row.cells.iter().any(|cell| self.is_value(cell));
        let mut widths = FxHashMap::<usize, usize>::default();
        for row in self.rows.iter().filter(|row| has_number(row)) {
            *widths.entry(row.cells.len()).or_default() += 1;
        }
        let commonest = widths.into_iter().max_by_key(|&(width, rows)| (rows, width));
        let (width, _) = commonest.ok_or("it holds no numbers")?;

        let mut header: Option<&Row> = None;
        for (index, row) in self.rows.iter().enumerate() {
            let cells = &row.cells;
            // pandas numbers the columns that have no names, and leaves the corner empty.
            let is_numbered = cells[0].is_empty() && counts_up(cells.iter().skip(1));
            let is_data = (has_number(row) || cells.iter().all(|cell| self.is_numeric(cell)))
                && !(is_numbered && header.is_none());
            let is_named =
                header.is_some_and(|header| header.cells.len() >= cells.len().max(width));
            // A title has spaces of its own, and R leaves out the header's first cell.
            let widest = if self.separator == b' ' { width } else { usize::MAX };
            let could_name = (width.min(2).max(width - 1)..=widest).contains(&cells.len());
            if is_data && (cells.len() == width || (is_named && cells.len() > 1)) {
                return Ok((header, &self.rows[index..]));
            } else if could_name && !is_data {
                if let Some(above) = header.filter(|above| self.could_both_name(above, row)) {
                    let (first, second) = (above.line, row.line);
                    return Err(format!(
                        "lines {first} and {second} could both be the header; delete one"
                    ));
                }
                header = Some(row);
            } else if cells.len() > 1 && cells.iter().skip(1).all(is_number)
                || is_number(&cells[0])
                || (could_name && cells.len() < width)
            {
                return Err(row.is_not(width));
            }
        }
        Err("it holds a header, but no numbers".to_owned())
    }

    /// As names and their units could. A title is seldom as wide as the header, but for one of words
    /// or over one column.
    fn could_both_name(&self, above: &Row, below: &Row) -> bool {
        self.separator != b' ' && above.cells.len() == below.cells.len() && below.cells.len() > 1
    }
}

fn counts_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.enumerate().all(|(index, cell)| cell.parse() == Ok(index))
}

/// pandas may number the rows or the columns with nothing to say so, but that it writes its
/// floats with a point and those numbers without.
fn refuse_bare_counters(body: &[Row]) -> Result<(), String> {
    let is_float = |cell: &str| cell.parse::<i64>().is_err();
    let (first, others) = (&body[0].cells, &body[1..]);
    if others.is_empty() || first.len() < 2 {
        Ok(())
    } else if counts_up(first.iter()) && others.iter().flat_map(|row| &row.cells).all(is_float) {
        Err(format!(
            "line {} could be column numbers or data; delete it, or write `0.0` for its `0`",
            body[0].line
        ))
    } else if counts_up(body.iter().map(|row| &row.cells[0]))
        && body.iter().flat_map(|row| row.cells.iter().skip(1)).all(is_float)
    {
        Err("column 1 could be row numbers or data; delete it, or write `0.0` for its `0`".into())
    } else {
        Ok(())
    }
}
