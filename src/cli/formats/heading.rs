//! Tells a table's titles and header from its numbers.

use rustc_hash::FxHashMap;

use super::sheet::{Row, SEPARATORS, Sheet};

/// What R, pandas and spreadsheets write in a cell of data that is no number.
const NOT_NUMBERS: &str = "NA N/A #N/A <NA> NULL null None True False TRUE FALSE \
    #DIV/0! #NUM! #REF! #VALUE!";

impl Sheet {
    /// Whether it is a number, perhaps with a comma that cannot be read.
    fn is_value(&self, cell: &str) -> bool {
        self.number(&cell.replace(',', "")).is_some()
    }

    /// Whether it is meant as a number, as `12%` and `$4` are, and so is no row's name.
    pub fn is_numeric(&self, cell: &str) -> bool {
        let has_digit = cell.contains(|c: char| c.is_numeric());
        self.is_value(cell) || (has_digit && !cell.starts_with(char::is_alphabetic))
    }

    /// Whether it is a number, or several that another separator than the sheet's has joined.
    fn is_numbers(&self, cell: &str) -> bool {
        let mut words = cell.split(SEPARATORS).filter(|word| !word.is_empty());
        !cell.is_empty() && words.all(|word| self.number(word).is_some())
    }

    /// Drops titles, which hold text and are not as wide as the numbers.
    pub fn header_and_body(&self) -> Result<(Option<&Row>, &[Row]), String> {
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
            let is_entry = |cell| self.is_numeric(cell) || stands_for_data(cell);
            let is_data = (has_number(row) || cells.iter().all(is_entry))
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
                || self.is_numbers(&cells[0])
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

pub fn counts_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.enumerate().all(|(index, cell)| cell.parse() == Ok(index))
}

pub fn stands_for_data(cell: &str) -> bool {
    NOT_NUMBERS.split(' ').any(|word| word == cell)
}
