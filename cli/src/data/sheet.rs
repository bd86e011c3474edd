//! Text in; rows of cells out, whichever separator parts them.

use csv::StringRecord;

use super::cell::{SEPARATORS, is_number};

/// A row takes about 200 bytes as it is read, and a cell 25.
const MAX_LINES: usize = 5_000_000;
const MAX_CELLS: usize = 50_000_000;

/// A line that is not blank.
pub struct Row {
    pub line: usize,
    /// Without the empty ones at the end.
    pub cells: StringRecord,
    /// How many those were.
    pub padding: usize,
    /// How many cells are in quotes, if the first is.
    pub quoted: usize,
}

impl Row {
    /// The cells that a row lacks are empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }
}

/// The cells of a file, before their parts are known.
pub struct Sheet {
    pub separator: u8,
    pub rows: Vec<Row>,
    /// The lines that have nothing but separators, in order.
    pub empty_lines: Vec<usize>,
}

impl Sheet {
    /// The lines of `text` end in `\n`.
    pub fn split(text: &str) -> Result<Sheet, String> {
        let too_large =
            |what| Err(format!("it is over a table's limit of {what}; save it as .npy"));
        if text.lines().nth(MAX_LINES).is_some() {
            return too_large("5,000,000 lines");
        }
        let separator = separator_of(text);
        let is_end = |&(before, byte): &(u8, u8)| {
            byte == b'\n' || byte == separator && (before, byte) != (b' ', b' ')
        };
        if text.bytes().zip(text.bytes().skip(1)).filter(is_end).nth(MAX_CELLS).is_some() {
            return too_large("50,000,000 cells");
        }

        let mut sheet = Sheet { separator, rows: Vec::new(), empty_lines: Vec::new() };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).trim(csv::Trim::All);
        for record in builder.from_reader(text.as_bytes()).into_records() {
            let cells = record.map_err(|why| why.to_string())?;
            // The position is that of the blank lines before the record.
            let position = cells.position().expect("a record that was read has a position");
            let from_position = &text[position.byte() as usize..];
            let rest = from_position.trim_start_matches('\n');
            let line = position.line() as usize + from_position.len() - rest.len();
            sheet.add(line, rest.lines().next().unwrap_or_default().trim(), cells);
        }
        Ok(sheet)
    }

    fn add(&mut self, line: usize, written: &str, mut cells: StringRecord) {
        // Above the data, a comment with no number may be a header, as `numpy.savetxt` writes one.
        let is_below_data = || self.rows.last().is_some_and(|row| row.cells.iter().all(is_number));
        if is_comment(written) && (written.split(SEPARATORS).any(is_number) || is_below_data()) {
            return;
        }
        if self.separator == b' ' {
            cells = cells.iter().filter(|&cell| !cell.is_empty() && cell != "#").collect();
        }
        // pandas writes a missing value so where a table has one column.
        if written == "\"\"" {
            cells = StringRecord::from(vec![written]);
        }
        let padding = cells.iter().rev().take_while(|cell| cell.is_empty()).count();
        cells.truncate(cells.len() - padding);
        if !cells.is_empty() {
            let quotes = if written.starts_with('"') { written.matches('"').count() } else { 0 };
            self.rows.push(Row { line, cells, padding, quoted: quotes / 2 });
        } else if padding > 1 {
            self.empty_lines.push(line);
        }
    }
}

fn is_comment(line: &str) -> bool {
    line.starts_with("# ")
}

/// A title may hold any punctuation, so the last line with a digit decides, outside its quotes.
fn separator_of(text: &str) -> u8 {
    let has_data = |line: &&str| !is_comment(line) && line.contains(|c: char| c.is_ascii_digit());
    let sample = text.lines().rfind(has_data).unwrap_or(text).trim();
    let is_used = |&mark: &char| sample.split('"').step_by(2).any(|part| part.contains(mark));
    SEPARATORS.into_iter().find(is_used).unwrap_or(',') as u8
}
