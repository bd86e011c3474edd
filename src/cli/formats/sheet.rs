//! Text in; rows of cells out, whichever separator parts them.

use csv::StringRecord;

use crate::cli::terminal::counted;

/// A row takes about 200 bytes as it is read, and a cell 25.
const MOST_LINES: usize = 5_000_000;
const MOST_CELLS: usize = 50_000_000;
pub const SEPARATORS: [char; 5] = [';', '\t', ',', '|', ' '];

/// A line that is not blank, without the empty cells at its end.
pub struct Row {
    pub line: usize,
    pub cells: StringRecord,
    /// Its first cell is in quotes, and no other.
    pub quotes_first_alone: bool,
}

impl Row {
    /// The error for a row that should be this wide.
    pub fn is_not(&self, width: usize) -> String {
        let cells = counted(self.cells.len(), "cell");
        format!("line {} has {cells}, but other rows have {width}", self.line)
    }
}

/// The cells of a file, before their parts are known.
pub struct Sheet {
    pub separator: u8,
    pub rows: Vec<Row>,
    /// The lines that have cells, all of them empty.
    pub empty_rows: Vec<usize>,
}

impl Sheet {
    /// The lines of `text` end in `\n`.
    pub fn split(text: &str) -> Result<Sheet, String> {
        let too_large =
            |what| Err(format!("it is over a table's limit of {what}; save it as .npy"));
        if text.lines().nth(MOST_LINES).is_some() {
            return too_large("5,000,000 lines");
        }
        let separator = separator_of(text);
        let mut sheet = Sheet { separator, rows: Vec::new(), empty_rows: Vec::new() };
        let is_end = |&(before, byte): &(u8, u8)| {
            byte == b'\n' || byte == separator && (before, byte) != (b' ', b' ')
        };
        if text.bytes().zip(text.bytes().skip(1)).filter(is_end).nth(MOST_CELLS).is_some() {
            return too_large("50,000,000 cells");
        }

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
        let is_number = |word: &str| self.number(word).is_some();
        let is_below_data = || self.rows.last().is_some_and(|row| row.cells.iter().all(is_number));
        if is_comment(written) && (written.split(SEPARATORS).any(is_number) || is_below_data()) {
            return;
        }
        if self.separator == b' ' {
            cells = cells.iter().filter(|&cell| !cell.is_empty() && cell != "#").collect();
        }
        let blank = cells.iter().rev().take_while(|cell| cell.is_empty()).count();
        cells.truncate(cells.len() - blank);
        if !cells.is_empty() {
            let quotes_first_alone = written.starts_with('"') && written.matches('"').count() == 2;
            self.rows.push(Row { line, cells, quotes_first_alone });
        } else if !written.is_empty() {
            self.empty_rows.push(line);
        }
    }

    pub fn number(&self, cell: &str) -> Option<f64> {
        cell.parse().ok().or_else(|| {
            // Spreadsheets use semicolons exactly where the comma is the decimal mark.
            let mark = if self.separator == b';' { "." } else { "," };
            cell.replace('\u{2212}', "-").replace('∞', "inf").replace(',', mark).parse().ok()
        })
    }
}

fn is_comment(line: &str) -> bool {
    line.starts_with("# ")
}

/// A title may hold any punctuation, so the last line with a number decides.
fn separator_of(text: &str) -> u8 {
    let has_data = |line: &&str| !is_comment(line) && line.contains(|c: char| c.is_ascii_digit());
    let sample = text.lines().rfind(has_data).unwrap_or(text).trim();
    SEPARATORS.into_iter().find(|&separator| sample.contains(separator)).unwrap_or(',') as u8
}
