//! Label files as the MS-TCN family lays them out: one label a frame on each line, the two-line
//! recognition output, or a table of segments.

use std::path::Path;

use super::sheet::{Row, Sheet};
use super::vocabulary::Vocabulary;
use super::{TEXT_MIB, segments};
use crate::diag::{Source, unreadable};
use crate::{Error, Labels};

/// What a text file holds.
pub enum LabelFile {
    Video(Labels),
    /// By name, in the order of their first rows.
    Videos(Vec<(String, Labels)>),
    /// A table of numbers, which is not read here.
    Numbers,
}

impl LabelFile {
    pub fn read(path: &Path, vocabulary: &Vocabulary) -> Result<LabelFile, Error> {
        let source = Source::read(path, TEXT_MIB)?;
        LabelFile::parse(source.text(), vocabulary).map_err(|why| unreadable(path, why))
    }

    fn parse(text: &str, vocabulary: &Vocabulary) -> Result<LabelFile, String> {
        let lines = (1..).zip(text.lines().map(str::trim));
        if text.trim_start().starts_with("###") {
            let body = lines.skip_while(|(_, line)| line.is_empty()).skip(1);
            let words = |(number, line): (usize, _)| {
                str::split_whitespace(line).map(move |word| (number, word))
            };
            return vocabulary.frames(body.flat_map(words)).map(LabelFile::Video);
        }
        if text.trim_end().lines().next_back().is_none_or(|last| vocabulary.has(last.trim())) {
            return vocabulary.frames(lines).map(LabelFile::Video);
        }

        let sheet = Sheet::split(text)?;
        if let Some(columns) = segments::Columns::find(&sheet, vocabulary) {
            return segments::read(&sheet, &columns, vocabulary).map(LabelFile::Videos);
        }
        segments::missing_column(&sheet, vocabulary).map_or(Ok(()), Err)?;
        let is_number = |cell: &str| sheet.number(cell).is_some();
        // One column of numbers is logits only for one atom. It is more often labels by index.
        let is_logits = |row: &Row| {
            row.cells.iter().next_back().is_some_and(is_number)
                && (row.cells.len() > 1 || vocabulary.names.len() == 1)
        };
        match sheet.rows.last() {
            Some(last) if is_logits(last) => Ok(LabelFile::Numbers),
            Some(last) if last.cells.len() > 1 && sheet.separator != b' ' => Err(format!(
                "line {} has {} columns, but a label file has one label a line, with no index, and \
                 a table of segments has the columns `video start end label`",
                last.line,
                last.cells.len()
            )),
            _ if sheet.rows.iter().all(|row| row.cells.len() == 1) => {
                let cells = sheet.rows.iter().map(|row| (row.line, &row.cells[0]));
                vocabulary.frames(cells).map(LabelFile::Video)
            }
            _ => vocabulary.frames(lines).map(LabelFile::Video),
        }
    }
}
