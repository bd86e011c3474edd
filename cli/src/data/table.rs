//! Tables of numbers as spreadsheets, pandas, NumPy and R save them: CSV, TSV or spaces.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use ltlc::Error;
use ltlc::internals::{TextFile, code, unreadable};

use super::ambiguity::{Grid, names_a_counter, never_falls};
use super::cell::{is_number, number};
use super::sheet::{Row, Sheet};
use super::{Array, Element, TEXT_MIB, TableFlags, heading};

/// The labels of a last row that sums up the others.
const TOTALS: [&str; 5] = ["average", "grand total", "mean", "sum", "total"];

/// Rows of data, and the names around them.
pub struct Table {
    path: PathBuf,
    separator: u8,
    /// Empty if there is no header.
    names: Vec<String>,
    rows: Vec<Row>,
    /// How many of the first columns label the rows.
    labels: usize,
    /// Those that `--columns` lists, or else all.
    columns: Vec<usize>,
    /// Whether `--columns` was given.
    pub is_chosen: bool,
    /// Whether the table or `--header` says if there is a header.
    is_header_known: bool,
}

impl Table {
    pub(super) fn read(path: &Path, from: impl Read, flags: &TableFlags) -> Result<Table, Error> {
        let sheet = Sheet::split(TextFile::read_from(from, path, TEXT_MIB)?.text());
        sheet.and_then(|sheet| Table::new(path, sheet, flags)).map_err(|why| unreadable(path, why))
    }

    fn new(path: &Path, mut sheet: Sheet, flags: &TableFlags) -> Result<Table, String> {
        let separator = sheet.separator;
        let header = flags.header(path);
        let empty_lines = std::mem::take(&mut sheet.empty_lines);
        let (names, rows) = heading::split(sheet, header)?;
        let data_lines = rows[0].line..rows[rows.len() - 1].line;
        if let Some(line) = empty_lines.iter().find(|line| data_lines.contains(line)) {
            return Err(format!(
                "line {line} could be a gap or a row of missing values; delete it, or write `nan`"
            ));
        }
        let mut width = names.len();
        if names.is_empty() {
            // With no header to say otherwise, an empty column at the end is one of missing values.
            let padded = rows.iter().map(|row| row.cells.len() + row.padding).min();
            width = heading::commonest_width(rows.iter()).max(padded).unwrap_or(0);
        }
        let least = if names.is_empty() { width } else { 0 };
        let fits = |row: &&Row| row.cells.len() <= width && row.cells.len() + row.padding >= least;
        if let Some(row) = rows.iter().find(|row| !fits(row)) {
            return Err(heading::wrong_width(row, width));
        }

        let mut columns = Vec::from_iter(0..width);
        let mut labels = heading::label_columns(&names, &rows, width);
        let chosen = flags.columns(path);
        if let Some(ranges) = chosen {
            let last = |range: &RangeInclusive<usize>| match *range.end() {
                usize::MAX => *range.start(),
                end => end,
            };
            if let Some(column) = ranges.iter().map(last).find(|&column| column > width) {
                return Err(format!("`--columns` lists column {column}, but it has {width}"));
            }
            let listed = ranges.iter().flat_map(|range| range.start() - 1..width.min(*range.end()));
            columns = listed.collect();
            labels = labels.min(columns.iter().copied().min().unwrap_or(0));
        }
        let last = &rows[rows.len() - 1];
        if labels > 0 && TOTALS.iter().any(|word| word.eq_ignore_ascii_case(last.cell(0))) {
            return Err(format!("line {} could be a total; delete or rename it", last.line));
        }
        Ok(Table {
            path: path.to_owned(),
            separator,
            is_header_known: header.is_some() || !names.is_empty(),
            is_chosen: chosen.is_some(),
            names,
            rows,
            labels,
            columns,
        })
    }

    /// Empty if there is no header. [`Table::columns`] takes indices into these.
    pub fn column_names(&self) -> Vec<&str> {
        self.columns
            .iter()
            .filter_map(|&column| self.names.get(column))
            .map(|name| &**name)
            .collect()
    }

    /// Those of the columns that do not label the rows.
    pub fn data_names(&self) -> Vec<&str> {
        let data = self.columns.iter().filter(|&&column| column >= self.labels);
        data.filter_map(|&column| self.names.get(column)).map(String::as_str).collect()
    }

    /// Empty if no column labels the rows.
    pub fn row_names(&self) -> Vec<&str> {
        let names = |column| self.rows.iter().map(move |row| row.cell(column));
        self.labels.checked_sub(1).into_iter().flat_map(names).collect()
    }

    /// Those of the [`Table::column_names`] that have numbers, and neither label nor count the rows.
    pub fn with_scores(&self, indices: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut has_number = vec![false; self.names.len()];
        for (column, cell) in self.rows.iter().flat_map(|row| row.cells.iter().enumerate()) {
            has_number[column] = has_number[column] || is_number(cell);
        }
        let has_scores = |&index: &usize| {
            let column = self.columns[index];
            let cells = || Vec::from_iter(self.rows.iter().map(|row| row.cell(column)));
            let is_counter = || names_a_counter(&self.names[column]) && never_falls(&cells());
            column >= self.labels && has_number[column] && !is_counter()
        };
        indices.filter(has_scores).collect()
    }

    /// These of the [`Table::column_names`], in this order. The others may hold anything.
    pub fn columns<T: Element>(&self, indices: &[usize]) -> Result<Array<T>, Error> {
        let columns = Vec::from_iter(indices.iter().map(|&index| self.columns[index]));
        self.numbers(&columns).map_err(|why| unreadable(&self.path, why))
    }

    /// All the data, unless some of it could be something else.
    pub fn to_array<T: Element>(&self) -> Result<Array<T>, Error> {
        let columns = Vec::from_iter(self.columns.iter().copied().filter(|&at| at >= self.labels));
        let takes_fractions = T::from_real(0.5).is_ok();
        let array = self.numbers(&columns).and_then(|array| {
            self.check_unambiguous(&columns, takes_fractions)?;
            Ok(array)
        });
        array.map_err(|why| unreadable(&self.path, why))
    }

    fn check_unambiguous(&self, columns: &[usize], takes_fractions: bool) -> Result<(), String> {
        let grid = Grid { rows: &self.rows, columns };
        if !self.is_header_known && grid.could_have_header() {
            let yes = self.flag("header", "yes");
            let no = self.flag("header", "no");
            let line = self.rows[0].line;
            return Err(format!(
                "line {line} could be a header or data\n = hint: pass {yes} or {no}"
            ));
        }
        if self.is_chosen {
            return Ok(());
        }
        let keep = self.flag("columns", &ranges(columns));
        let is_bare_pair = self.separator == b',' && self.names.is_empty();
        if takes_fractions && is_bare_pair && grid.could_be_one_column() {
            return Err(format!(
                "its commas could part two columns or be decimal marks\n = hint: pass {keep} for \
                 two columns, or write points"
            ));
        }
        let counters = grid.counters(&self.names);
        let Some(first) = counters.first() else { return Ok(()) };
        let name =
            self.names.get(*first).map_or(String::new(), |name| format!(", {},", code(name)));
        Err(format!(
            "column {}{name} could label the rows or be data\n = hint: pass {} to leave it out, or \
             {keep} to keep it",
            first + 1,
            self.without(columns, &counters),
        ))
    }

    fn numbers<T: Element>(&self, columns: &[usize]) -> Result<Array<T>, String> {
        let mut values = Vec::new();
        for row in &self.rows {
            for &column in columns {
                let value = number(row.cell(column));
                let value = value.ok_or_else(|| self.not_a_number(row, column, columns))?;
                let placed = |why| format!("line {}, column {}: {why}", row.line, column + 1);
                values.push(T::from_real(value).map_err(placed)?);
            }
        }
        Grid { rows: &self.rows, columns }.check_decimal_marks(self.separator)?;
        Ok(Array { shape: vec![self.rows.len(), columns.len()], values })
    }

    fn not_a_number(&self, row: &Row, column: usize, columns: &[usize]) -> String {
        let what = match row.cell(column) {
            "" => "the cell is empty".to_owned(),
            cell => format!("{} is not a number", code(cell)),
        };
        let mut hints = vec!["write `nan` for a missing value".to_owned()];
        let is_first = row.line == self.rows[0].line;
        let is_number_below = self.rows.get(1).is_some_and(|next| is_number(next.cell(column)));
        if !self.is_header_known && is_first && is_number_below {
            hints.push(format!("pass {} for a header", self.flag("header", "yes")));
        }
        if columns.len() > 1 {
            hints
                .push(format!("pass {} to leave the column out", self.without(columns, &[column])));
        }
        format!(
            "line {}, column {}: {what}\n = hint: {}",
            row.line,
            column + 1,
            hints.join(", or ")
        )
    }

    /// The flag that chooses these of the [`Table::column_names`].
    pub fn flag_for(&self, indices: &[usize]) -> String {
        let columns = Vec::from_iter(indices.iter().map(|&index| self.columns[index]));
        self.flag("columns", &ranges(&columns))
    }

    /// The flag that chooses all the data.
    pub fn flag_for_all(&self) -> String {
        self.flag("columns", &format!("{}-", self.labels + 1))
    }

    /// `unwanted` is sorted.
    fn without(&self, columns: &[usize], unwanted: &[usize]) -> String {
        let rest = columns.iter().copied().filter(|column| unwanted.binary_search(column).is_err());
        self.flag("columns", &ranges(&Vec::from_iter(rest)))
    }

    fn flag(&self, name: &str, value: &str) -> String {
        format!("`--{name} {}={value}`", self.path.display())
    }
}

/// Columns as `--columns` lists them.
fn ranges(columns: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{}-{}", first + 1, last + 1),
        _ => (run[0] + 1).to_string(),
    };
    Vec::from_iter(columns.chunk_by(|a, b| a + 1 == *b).map(range)).join(",")
}
