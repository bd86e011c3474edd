//! Label files as the MS-TCN family lays them out: one label a frame on each line, the two-line
//! recognition output, or a table of segments.

use std::path::Path;

use super::table::{Row, Sheet};
use super::{segments, unreadable};
use crate::check::Atoms;
use crate::diag::{Source, closest, code};
use crate::{Error, ErrorKind, Labels};

/// A hundred million frames, or so.
const LIMIT_MIB: usize = 2048;

/// What a text file holds.
pub enum LabelFile {
    Video(Labels),
    /// By name, in the order of their first rows.
    Videos(Vec<(String, Labels)>),
    /// A table of numbers, which is not read here.
    Numbers,
}

/// The labels that files may use.
pub struct Vocabulary<'a> {
    names: &'a [String],
    atoms: Atoms,
}

impl<'a> Vocabulary<'a> {
    /// The names are distinct.
    pub fn new(names: &'a [String]) -> Self {
        let mut atoms = Atoms::default();
        names.iter().for_each(|name| _ = atoms.add(name));
        Vocabulary { names, atoms }
    }

    pub(super) fn has(&self, label: &str) -> bool {
        self.atoms.find(label).is_some()
    }

    pub(super) fn index(&self, label: &str, line: usize) -> Result<usize, String> {
        self.atoms.find(label).map(|row| row as usize).ok_or_else(|| {
            let hint = match closest(label, self.names.iter().map(String::as_str)) {
                Some(guess) => format!("did you mean {}?", code(guess)),
                None if label.parse::<usize>().is_ok() => "write names, not indices".to_owned(),
                None => "a label is the name of an atom".to_owned(),
            };
            format!("line {line} has the unknown label {}\n  = hint: {hint}", code(label))
        })
    }

    /// One frame for each label, given with its line.
    fn frames<'t>(&self, labels: impl Iterator<Item = (usize, &'t str)>) -> Result<Labels, String> {
        let mut frames = Labels::default();
        let mut previous = ("", 0);
        for (line, label) in labels.filter(|(_, label)| !label.is_empty()) {
            if label != previous.0 {
                previous = (label, self.index(label, line)?);
            }
            frames.push(previous.1, 1);
        }
        if frames.frames() == 0 { Err("it has no labels".to_owned()) } else { Ok(frames) }
    }
}

impl LabelFile {
    pub fn read(path: &Path, vocabulary: &Vocabulary) -> Result<LabelFile, Error> {
        let source =
            Source::read(path, LIMIT_MIB).map_err(|why| Error::new(ErrorKind::File, why))?;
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
