//! Draws a diagnostic with codespan-reporting.
//!
//! That crate prints whole lines, and a generated formula can fill a line of many megabytes. So it
//! is shown an excerpt: only the lines that have a label, cut down to the label's surroundings.

use std::ops::Range;

use codespan_reporting::diagnostic::{self as report, Label, LabelStyle};
use codespan_reporting::files::{self, Files};
use codespan_reporting::term;

use super::{Diagnostic, Source, Span};

/// A line of up to this many bytes is shown whole.
const WIDTH: usize = 160;
/// How much of a longer line is shown before a label.
const LEAD: usize = 40;

pub fn render(Diagnostic(details): &Diagnostic, source: &Source) -> String {
    let source = details.file.as_deref().unwrap_or(source);
    let mut places: Vec<_> = details.labels.iter().enumerate().collect();
    places.sort_by_key(|(_, (span, _))| span.start);
    let mut excerpt = Excerpt { source, text: String::new(), rows: Vec::new() };
    let labels = places.into_iter().map(|(index, (span, text))| {
        let style = if index == 0 { LabelStyle::Primary } else { LabelStyle::Secondary };
        Label::new(style, (), excerpt.show(*span)).with_message(printable(text))
    });
    let severity =
        if details.is_error { report::Severity::Error } else { report::Severity::Warning };
    let report = report::Diagnostic::new(severity)
        .with_message(printable(&details.message))
        .with_labels_iter(labels)
        .with_notes_iter(details.hint.iter().map(|hint| format!("hint: {}", printable(hint))));
    let config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
    let text = term::emit_into_string(&config, &excerpt, &report);
    text.expect("the excerpt holds every label").trim_end().to_owned()
}

/// `text` at the same length in bytes, with nothing in it that a terminal would obey.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && c != '\t' {
            true => shown.extend(std::iter::repeat_n('?', c.len_utf8())),
            false => shown.push(c),
        }
    }
    shown
}

struct Excerpt<'s> {
    source: &'s Source,
    text: String,
    rows: Vec<Row>,
}

/// A line of an excerpt.
#[derive(Clone, Default)]
struct Row {
    /// Its place in the excerpt, with any ellipses.
    range: Range<usize>,
    /// The part of the source that it shows, and where that starts in the excerpt.
    shown: Span,
    shown_at: usize,
    number: usize,
}

impl Excerpt<'_> {
    /// Adds the first line of `span`, unless it is there, and gives the span's range in the excerpt.
    fn show(&mut self, span: Span) -> Range<usize> {
        let (number, line) = self.source.line_at(span.start);
        if self.rows.last().is_none_or(|row| row.shown.end < span.start) {
            if self.rows.last().is_some_and(|row| row.number + 1 != number) {
                // Two rows with no label are drawn as a break.
                let blank = Row { range: self.text.len()..self.text.len(), ..Row::default() };
                self.rows.extend([blank.clone(), blank]);
            }
            self.add_row(number, line, span);
        }
        let row = &self.rows[self.rows.len() - 1];
        let moved = |at: u32| row.shown_at + (at.min(row.shown.end) - row.shown.start) as usize;
        moved(span.start)..moved(span.end)
    }

    fn add_row(&mut self, number: usize, line: Span, around: Span) {
        let text = self.source.text();
        let mut shown = line.range();
        if shown.len() > WIDTH {
            let start = shown.start.max((around.start as usize).saturating_sub(LEAD));
            let end = shown.end.min(start + 3 * LEAD);
            shown = text.floor_char_boundary(start)..text.floor_char_boundary(end);
        }
        let shown = Span::new(shown);
        let start = self.text.len();
        self.text += if shown.start > line.start { "…" } else { "" };
        let shown_at = self.text.len();
        self.text += &printable(self.source.slice(shown));
        self.text += if shown.end < line.end { "…\n" } else { "\n" };
        self.rows.push(Row { range: start..self.text.len(), shown, shown_at, number });
    }
}

impl<'a> Files<'a> for Excerpt<'_> {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(self.source.name())
    }

    fn source(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.text)
    }

    fn line_index(&self, (): (), at: usize) -> Result<usize, files::Error> {
        Ok(self.rows.partition_point(|row| row.range.start <= at) - 1)
    }

    fn line_range(&self, (): (), row: usize) -> Result<Range<usize>, files::Error> {
        Ok(self.rows[row].range.clone())
    }

    fn line_number(&self, (): (), row: usize) -> Result<usize, files::Error> {
        Ok(self.rows[row].number)
    }

    fn column_number(&self, (): (), row: usize, at: usize) -> Result<usize, files::Error> {
        let row = &self.rows[row];
        let at = row.shown.start as usize + at - row.shown_at;
        Ok(self.source.position(Span::new(at..at)).1 as usize)
    }
}
