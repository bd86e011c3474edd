//! Label files: one label a frame on each line, MS-TCN's two-line recognition output, a table of
//! segments, or an array of class numbers.

use std::path::Path;

use ltlc::internals::{TextFile, unreadable};
use ltlc::{Error, Labels};

use super::cell::{is_integer, is_number};
use super::segments::{self, Ends};
use super::sheet::{Row, Sheet};
use super::vocabulary::Vocabulary;
use super::{Array, ArrayFile, TEXT_MIB, TableFlags};

/// What pads a batch of labels: most tools' value, and PyTorch's.
const PADDING: [i64; 2] = [-1, -100];

/// What a file of traces holds.
pub enum LabelFile {
    Video(Labels),
    /// By name, in the order of their first rows.
    Videos(Vec<(String, Labels)>),
    /// The class numbers of `[L]` frames, or of `[B, L]`.
    Classes(Array<i64>),
    /// Scores, which are not read here.
    Numbers,
}

impl LabelFile {
    pub fn read_text(path: &Path, atoms: &Vocabulary, ends: Option<Ends>) -> Result<Self, Error> {
        let source = TextFile::read(path, TEXT_MIB)?;
        let file = LabelFile::parse(source.text(), atoms, ends);
        let is_csv = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("csv"));
        if is_csv && !atoms.has("0") && could_have_header_from_pandas(source.text()) && file.is_ok()
        {
            let why = "line 1 could be pandas' header or a label\n  = hint: delete it, or write \
                       `label` above it";
            return Err(unreadable(path, why));
        }
        file.map_err(|why| unreadable(path, why))
    }

    pub fn read_npy(path: &Path, atoms: usize) -> Result<LabelFile, Error> {
        let ArrayFile::Npy(npy) = ArrayFile::open(path, &TableFlags::default())? else {
            return Ok(LabelFile::Numbers);
        };
        let is_matrix = npy.shape().len() == 2;
        if !npy.is_integer() && npy.shape().len() != 1 || !matches!(npy.shape().len(), 1 | 2) {
            return Ok(LabelFile::Numbers);
        }
        let mut array: Array<i64> = npy.into_array()?;
        let has_unit_axis = array.shape.contains(&1);
        // Logits have an axis of atoms, and truth values are 0 and 1, or -1 and 1.
        let are_truths = |no| array.values.iter().all(|&value| value == no || value == 1);
        let is_classes = !is_matrix
            || has_unit_axis && !array.shape.contains(&atoms)
            || could_be_classes(array.values.iter().copied()) && !are_truths(0) && !are_truths(-1);
        if has_unit_axis {
            array.shape = vec![array.values.len()];
        }
        Ok(if is_classes { LabelFile::Classes(array) } else { LabelFile::Numbers })
    }

    fn parse(text: &str, atoms: &Vocabulary, ends: Option<Ends>) -> Result<LabelFile, String> {
        let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
        let last = text.trim_end().lines().next_back().unwrap_or_default().trim();
        if text.trim_start().starts_with("###") {
            let words = |(number, line): (usize, _)| {
                str::split_whitespace(line).map(move |word| (number, word))
            };
            let last = last.split_whitespace().next_back().unwrap_or_default();
            return atoms.frames(lines.skip(1).flat_map(words), last).map(LabelFile::Video);
        }
        // For one atom, a column of numbers is its logits.
        let has_classes = atoms.names.len() > 1;
        if last.is_empty() || atoms.has(last) || has_classes && last.parse::<f64>().is_ok() {
            return atoms.frames(lines, last).map(LabelFile::Video);
        }

        let sheet = Sheet::split(text)?;
        let heading = sheet.rows.iter().take_while(|row| !row.cells.iter().any(is_number));
        let names_atoms = |row: &Row| {
            row.cells.iter().filter(|cell| atoms.has(cell)).count() >= atoms.names.len()
        };
        if heading.clone().count() < sheet.rows.len() && heading.clone().any(names_atoms) {
            return Ok(LabelFile::Numbers);
        }
        if let Some(columns) = segments::Columns::find(&sheet, atoms) {
            return segments::read(&sheet, &columns, atoms, ends).map(LabelFile::Videos);
        }
        segments::missing_column(&sheet, atoms).map_or(Ok(()), Err)?;
        let last_row = sheet.rows.last().ok_or("it has no labels")?;
        let width = last_row.cells.len();
        let last_cell = last_row.cell(width - 1);
        let is_column = sheet.rows.iter().all(|row| row.cells.len() == 1);
        // One frame of logits would have a number for each atom.
        let is_row = sheet.rows.len() == 1 && width != atoms.names.len();
        let is_list = is_column || is_row && last_row.cells.iter().all(is_integer);
        if is_list && (has_classes || !is_number(last_cell)) {
            let cells =
                sheet.rows.iter().flat_map(|row| row.cells.iter().map(|cell| (row.line, cell)));
            atoms.frames(cells, last_cell).map(LabelFile::Video)
        } else if is_number(last_cell) {
            Ok(LabelFile::Numbers)
        } else if width > 1 && sheet.separator != b' ' {
            Err(format!(
                "line {} has {width} columns, but a label file has one label a line, with no index, \
                 and a table of segments has the columns `video start end label`",
                last_row.line,
            ))
        } else {
            atoms.frames(lines, last).map(LabelFile::Video)
        }
    }
}

/// pandas heads a column that has no name with `0`. Only a run after it sets that apart from class 0.
fn could_have_header_from_pandas(text: &str) -> bool {
    let lines = Vec::from_iter(text.lines().take(4));
    matches!(lines[..], ["0", a, b, c] if a != "0" && is_integer(a) && a == b && b == c)
}

/// Whether nothing but padding is negative.
pub fn could_be_classes(mut values: impl Iterator<Item = i64>) -> bool {
    values.all(|value| value >= 0 || PADDING.contains(&value))
}

/// One video's class numbers, less the padding at their end.
pub fn from_classes(classes: &[i64], atoms: &Vocabulary) -> Result<Labels, String> {
    let last = classes.iter().rposition(|class| !PADDING.contains(class));
    let label = |(frame, &class): (usize, &i64)| {
        let label = usize::try_from(class).ok().filter(|&label| label < atoms.names.len());
        label.ok_or_else(|| format!("frame {frame} has the class {class}, but {}", atoms.classes()))
    };
    classes[..=last.ok_or("it has no labels")?].iter().enumerate().map(label).collect()
}
