//! Between the protocol's places, which are URIs and UTF-16 columns, and paths and byte offsets.

use lsp_types::{Position, Range, Uri};
use ltlc::internals::Span;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn path_of(uri: &Uri) -> String {
    percent_decode_str(uri.path().as_str()).decode_utf8_lossy().into_owned()
}

pub fn uri_of(path: &str) -> Option<Uri> {
    let path = std::path::absolute(path).ok()?;
    format!("file://{}", utf8_percent_encode(path.to_str()?, ESCAPED)).parse().ok()
}

/// A position past the end of its line, or of the text, stands for that end.
pub fn offset(text: &str, position: Position) -> u32 {
    let start: usize = text.split_inclusive('\n').take(position.line as usize).map(str::len).sum();
    let mut units = 0;
    let before = text[start..].chars().take_while(|&c| {
        units += c.len_utf16();
        c != '\n' && units <= position.character as usize
    });
    (start + before.map(char::len_utf8).sum::<usize>()) as u32
}

pub fn range(text: &str, span: Span) -> Range {
    let position = |offset: u32| {
        let before = &text[..offset as usize];
        let line = before.rsplit('\n').next().unwrap_or_default();
        Position::new(before.matches('\n').count() as u32, line.encode_utf16().count() as u32)
    };
    Range::new(position(span.start), position(span.end))
}
