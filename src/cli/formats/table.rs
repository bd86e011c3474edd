//! Tables of numbers as spreadsheets, pandas, NumPy and R save them: CSV, TSV or spaces.
//!
//! A title, a header and a column of row names are told from the numbers. Where that could go
//! either way, the file is refused.

use std::io::Read;
use std::path::{Path, PathBuf};

use csv::StringRecord;
use rustc_hash::FxHashMap;

use super::{Array, Element, unreadable};
use crate::Error;

/// What pandas calls an index that has no name, in lower case.
const INDEX_HEADERS: [&str; 3] = ["", "unnamed: 0", "index"];

/// A rectangle of numbers, and the names around it.
pub struct Table {
    path: PathBuf,
    /// Empty if there is no header.
    pub column_names: Vec<String>,
    /// Empty if there is no index column.
    pub row_names: Vec<String>,
    numbers: Array<f64>,
}

impl Table {
    pub(super) fn read(path: &Path, mut reader: impl Read) -> Result<Table, Error> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(|why| unreadable(path, why))?;
        let text = str::from_utf8(&bytes)
            .map_err(|_| unreadable(path, "it is neither .npy nor UTF-8 text; save it as one"))?;
        let text = text.trim_start_matches('\u{feff}');
        Table::parse(path, text).map_err(|why| unreadable(path, why))
    }

    pub fn to_array<T: Element>(&self) -> Result<Array<T>, Error> {
        let values: Result<_, _> = self.numbers.values.iter().map(|&x| T::from_real(x)).collect();
        let values = values.map_err(|why| unreadable(&self.path, why))?;
        Ok(Array { shape: self.numbers.shape.clone(), values })
    }

    fn parse(path: &Path, text: &str) -> Result<Table, String> {
        let sheet = Sheet::split(text)?;
        let (header, body) = sheet.header_and_body()?;
        let width = body[0].cells.len();
        let mut column_names: Vec<String> = header.map_or(Vec::new(), Row::names);
        if header.is_some() && column_names.len() < width {
            // R gives the row names no header at all.
            column_names.insert(0, String::new());
        }
        let is_index = |name: &String| INDEX_HEADERS.contains(&name.to_lowercase().as_str());
        let has_index = width > 1
            && (column_names.first().is_some_and(is_index)
                || body.iter().all(|row| sheet.number(&row.cells[0]).is_none()));
        let skipped = usize::from(has_index);
        if header.is_none() && !has_index {
            refuse_bare_counters(body)?;
        }

        let mut values = Vec::with_capacity(body.len() * width);
        for row in body {
            if row.cells.len() != width {
                return Err(row.is_not(width));
            }
            for column in skipped..width {
                values.push(sheet.value(row, column)?);
            }
        }
        let row_names = body.iter().filter(|_| has_index).map(|row| row.cells[0].to_owned());
        Ok(Table {
            path: path.to_owned(),
            column_names: column_names.into_iter().skip(skipped).collect(),
            row_names: row_names.collect(),
            numbers: Array { shape: vec![body.len(), width - skipped], values },
        })
    }
}

/// A line that is not blank, without the empty cells at its end.
pub(super) struct Row {
    pub line: usize,
    pub cells: StringRecord,
}

impl Row {
    /// The cells as a header. `numpy.savetxt` puts a `#` before one.
    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.cells.iter().map(str::to_owned).collect();
        names[0] = names[0].trim_start_matches(['#', ' ']).to_owned();
        names
    }

    fn is_not(&self, width: usize) -> String {
        format!("line {} has {} cells, but other rows have {width}", self.line, self.cells.len())
    }
}

/// The cells of a file, before their parts are known.
pub(super) struct Sheet {
    pub separator: u8,
    pub rows: Vec<Row>,
}

impl Sheet {
    pub fn split(text: &str) -> Result<Sheet, String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        // A title may hold any punctuation, so the last line with a number decides.
        let sample = text.lines().rfind(|line| line.contains(|c: char| c.is_ascii_digit()));
        let sample = sample.unwrap_or(&text).trim();
        let separator = b";\t,|".iter().copied().find(|&byte| sample.contains(byte as char));
        let separator = separator.unwrap_or(if sample.contains(' ') { b' ' } else { b',' });

        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).trim(csv::Trim::All);
        let mut rows = Vec::new();
        for record in builder.from_reader(text.as_bytes()).into_records() {
            let mut cells = record.map_err(|why| why.to_string())?;
            // The position is that of the blank lines before the record.
            let position = cells.position().expect("a record that was read has a position");
            let rest = text.as_bytes()[position.byte() as usize..].iter();
            let line = position.line() as usize + rest.take_while(|&&byte| byte == b'\n').count();
            if separator == b' ' {
                cells = cells.iter().filter(|&cell| !cell.is_empty() && cell != "#").collect();
            }
            let blank = cells.iter().rev().take_while(|cell| cell.is_empty()).count();
            cells.truncate(cells.len() - blank);
            if !cells.is_empty() {
                rows.push(Row { line, cells });
            }
        }
        Ok(Sheet { separator, rows })
    }

    pub fn number(&self, cell: &str) -> Option<f64> {
        cell.parse().ok().or_else(|| {
            // Spreadsheets use semicolons exactly where the comma is the decimal mark.
            let mark = if self.separator == b';' { "." } else { "," };
            cell.replace('\u{2212}', "-").replace(',', mark).parse().ok()
        })
    }

    fn value(&self, row: &Row, column: usize) -> Result<f64, String> {
        let cell = &row.cells[column];
        self.number(cell).ok_or_else(|| {
            let place = format!("line {}, column {}", row.line, column + 1);
            match cell {
                "" => format!("{place} is empty; write `nan` for a missing value"),
                _ if cell.contains(',') => format!("{place}: write `{cell}` without a comma"),
                _ => format!("{place}: `{}` is not a number", cell.escape_debug()),
            }
        })
    }

    /// Drops titles, which hold text and are not as wide as the numbers.
    fn header_and_body(&self) -> Result<(Option<&Row>, &[Row]), String> {
        let is_number = |cell: &str| self.number(cell).is_some();
        let has_number = |row: &Row| row.cells.iter().any(is_number);
        let mut widths = FxHashMap::<usize, usize>::default();
        for row in self.rows.iter().filter(|row| has_number(row)) {
            *widths.entry(row.cells.len()).or_default() += 1;
        }
        let commonest = widths.into_iter().max_by_key(|&(width, rows)| (rows, width));
        let (width, _) = commonest.ok_or("it holds no numbers")?;

        let mut header = None;
        for (index, row) in self.rows.iter().enumerate() {
            let cells = &row.cells;
            // pandas numbers the columns that have no names, and leaves the corner empty.
            let is_numbered = cells[0].is_empty() && counts_up(cells.iter().skip(1));
            if cells.len() == width && has_number(row) && !(is_numbered && header.is_none()) {
                return Ok((header, &self.rows[index..]));
            } else if cells.len() == width || (cells.len() + 1 == width && cells.len() > 1) {
                if cells.len() != width && has_number(row) {
                    return Err(row.is_not(width));
                }
                header = Some(row);
            } else if cells.len() > 1 && cells.iter().skip(1).all(is_number) || is_number(&cells[0])
            {
                return Err(row.is_not(width));
            }
        }
        Err("it holds a header, but no numbers".to_owned())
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
