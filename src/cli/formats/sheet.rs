//! Text in; rows of cells out, whichever separator parts them.

use csv::StringRecord;

/// A line that is not blank, without the empty cells at its end.
pub struct Row {
    pub line: usize,
    pub cells: StringRecord,
}

/// The cells of a file, before their parts are known.
pub struct Sheet {
    pub separator: u8,
    pub rows: Vec<Row>,
}

impl Sheet {
    /// The lines of `text` end in `\n`.
    pub fn split(text: &str) -> Result<Sheet, String> {
        // A title may hold any punctuation, so the last line with a number decides.
        let sample = text.lines().rfind(|line| line.contains(|c: char| c.is_ascii_digit()));
        let sample = sample.unwrap_or(text).trim();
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
}
