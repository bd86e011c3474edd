//! A user's text file, and places in it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use ltlc_runtime::{Error, ErrorKind};

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Sources are far below 4 GiB, so the offsets fit.
    pub fn new(range: Range<usize>) -> Span {
        Span { start: range.start as u32, end: range.end as u32 }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A text with no byte-order mark, whose lines end in `\n`.
#[derive(Debug)]
#[doc(hidden)]
pub struct Source {
    name: String,
    text: String,
    ascii: bool,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// Takes `text` with any line ends. Diagnostics call it `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        let mut text: String = text.into();
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Source { name: name.into(), ascii: text.is_ascii(), text, line_starts: OnceLock::new() }
    }

    /// Reads a file of at most `limit_mib` MiB: UTF-8, or UTF-16 with its byte-order mark.
    pub fn read(path: &Path, limit_mib: usize) -> Result<Source, Error> {
        let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
        Source::read_from(file, path, limit_mib)
    }

    /// `read`, where the file is already open.
    pub fn read_from(file: impl Read, path: &Path, limit_mib: usize) -> Result<Source, Error> {
        let name = path.display().to_string();
        let limit = limit_mib << 20;
        let mut bytes = Vec::new();
        file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|why| unreadable(path, why))?;
        let refuse = |message: String| Err(Error::new(ErrorKind::File, message));
        if bytes.len() > limit {
            return refuse(format!("{name} is larger than the limit of {limit_mib} MiB"));
        }
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            let line = before.split('\n').count();
            let encoding = encoding.name();
            return refuse(format!(
                "line {line} of {name} is not {encoding} text; save the file as UTF-8"
            ));
        }
        Ok(Source::new(name, text))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// The span of `part`, which is a slice of this text.
    pub fn span_of(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span::new(start..start + part.len())
    }

    /// The line and the column, in characters, at which `span` starts. Both count from 1.
    pub fn position(&self, span: Span) -> (u32, u32) {
        let (line, whole) = self.line_at(span.start);
        let before = self.slice(Span { start: whole.start, end: span.start });
        let column = if self.ascii { before.len() } else { before.chars().count() };
        (line as u32, column as u32 + 1)
    }

    /// The number of the line that holds `offset`, and its span without the line end.
    pub(super) fn line_at(&self, offset: u32) -> (usize, Span) {
        let starts = self.line_starts.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
            std::iter::once(0).chain(later).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        let end = starts.get(line).map_or(self.text.len() as u32, |next| next - 1);
        (line, Span { start: starts[line - 1], end })
    }
}

#[doc(hidden)]
pub fn unreadable(path: &Path, why: impl Display) -> Error {
    Error::new(ErrorKind::File, format!("cannot read {}: {why}", path.display()))
}
