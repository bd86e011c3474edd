//! The compiler's answers, in the protocol's types.

use std::sync::Arc;

use lsp_types::{
    CompletionItem, CompletionItemKind, Diagnostic, DiagnosticRelatedInformation,
    DiagnosticSeverity, Hover, HoverContents, Location, MarkupContent, MarkupKind, TextEdit, Uri,
};
use ltlc::internals::{self, Completion, CompletionKind, Document, Report, Span, TextFile};

use super::places::{range, uri_of};

/// A problem in another file is shown at the start of this one, with a link to it.
pub fn diagnostics(document: &Document, uri: &Uri) -> Vec<Diagnostic> {
    let diagnostic = |Report { is_error, mut message, labels, hint, file }| {
        let source = file.as_ref().unwrap_or(document.source());
        let (span, label) = labels[0].clone();
        let related =
            labels.into_iter().skip(usize::from(file.is_none())).filter_map(|(span, message)| {
                let message = if message.is_empty() { "here".to_owned() } else { message };
                Some(DiagnosticRelatedInformation {
                    location: location(document, uri, source, span)?,
                    message,
                })
            });
        let related_information = Some(related.collect());
        if let Some(file) = &file {
            message = format!("{}:{}: {message}", file.name(), file.position(span).0);
        }
        message.extend((!label.is_empty()).then(|| format!(" ({label})")));
        message.extend(hint.map(|hint| format!("\nhint: {hint}")));
        Diagnostic {
            range: range(
                document.source().text(),
                if file.is_none() { span } else { Span::default() },
            ),
            severity: Some(if is_error {
                DiagnosticSeverity::ERROR
            } else {
                DiagnosticSeverity::WARNING
            }),
            source: Some("ltlc".to_owned()),
            message,
            related_information,
            ..Default::default()
        }
    };
    document.problems().into_iter().map(diagnostic).collect()
}

fn location(document: &Document, uri: &Uri, file: &Arc<TextFile>, span: Span) -> Option<Location> {
    let is_own = Arc::ptr_eq(file, document.source());
    let uri = if is_own { uri.clone() } else { uri_of(file.name())? };
    Some(Location::new(uri, range(file.text(), span)))
}

pub fn hover(document: &Document, _: &Uri, offset: u32) -> Option<Hover> {
    let symbol = document.symbol(offset)?;
    // The user's text stays text: it cannot close the fence, or make a link or an image.
    let longest = symbol.code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let escape = |c: char| "\\`*_[]<>#!&|~".contains(c).then_some('\\').into_iter().chain([c]);
    let note = String::from_iter(symbol.note.chars().flat_map(escape));
    let value = format!("{fence}ltl\n{}\n{fence}\n{note}", symbol.code);
    Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
        range: Some(range(document.source().text(), symbol.span)),
    })
}

pub fn definition(document: &Document, uri: &Uri, offset: u32) -> Option<Location> {
    let (file, span) = document.symbol(offset)?.declared?;
    location(document, uri, &file, span)
}

pub fn completions(document: &Document, _: &Uri, offset: u32) -> Option<Vec<CompletionItem>> {
    let (span, completions) = document.completions(offset)?;
    let text = document.source().text();
    let replaced = range(text, span);
    let in_quotes = text[span.range()].starts_with('"');
    let item = |Completion { text, kind, detail }| CompletionItem {
        kind: Some(match kind {
            CompletionKind::Atom => CompletionItemKind::ENUM_MEMBER,
            CompletionKind::Local => CompletionItemKind::VARIABLE,
            CompletionKind::Constant => CompletionItemKind::CONSTANT,
            CompletionKind::Function => CompletionItemKind::FUNCTION,
            CompletionKind::Keyword => CompletionItemKind::KEYWORD,
        }),
        detail: Some(detail),
        // Typing `cle` finds `"clean-up"`.
        filter_text: (!in_quotes).then(|| text.trim_matches('"').to_owned()),
        text_edit: Some(TextEdit::new(replaced, text.clone()).into()),
        label: text,
        ..Default::default()
    };
    Some(completions.into_iter().map(item).collect())
}

/// `None` for a text with a syntax error, which its diagnostics show.
pub fn formatting(document: &Document) -> Option<Vec<TextEdit>> {
    let source = document.source();
    let before = source.text();
    let after = internals::format(TextFile::new(source.name(), before)).ok()?;
    let whole = range(before, source.span_of(before));
    Some(Vec::from_iter((after != before).then(|| TextEdit::new(whole, after))))
}
