//! Errors and warnings about a user's files. They are data until [`Diagnostics`] renders them.

mod render;
mod source;
mod suggest;

use std::sync::Arc;

use ltlc_runtime::{Error, ErrorKind};
pub use source::{Source, Span, unreadable};
pub use suggest::closest;

/// The most errors, and the most warnings, that one file gets.
const MAX_SHOWN: usize = 50;

/// One problem: what is wrong, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Report>);

/// What a diagnostic says, for an editor to show in its own way.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Report {
    /// If not, it is a warning.
    pub is_error: bool,
    pub message: String,
    /// The place of the problem, and then related places.
    pub labels: Vec<(Span, String)>,
    pub hint: Option<String>,
    /// The file of the places, unless it is the program's source.
    pub file: Option<Arc<Source>>,
}

impl Diagnostic {
    /// An error at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::unplaced(message).also(span, "")
    }

    /// A warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        let mut warning = Diagnostic::error(span, message);
        warning.0.is_error = false;
        warning
    }

    /// An error that no line is to blame for, such as a bad option.
    pub fn unplaced(message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        Diagnostic(Box::new(Report {
            is_error: true,
            message,
            labels: vec![],
            hint: None,
            file: None,
        }))
    }

    /// Writes `text` under the place of the problem.
    pub fn label(mut self, text: impl Into<String>) -> Diagnostic {
        if let Some((_, label)) = self.0.labels.first_mut() {
            *label = text.into();
        }
        self
    }

    /// Points at a related place, such as an earlier declaration.
    pub fn also(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.0.labels.push((span, text.into()));
        self
    }

    /// Says what to do about it.
    pub fn hint(mut self, text: impl Into<String>) -> Diagnostic {
        self.0.hint = Some(text.into());
        self
    }

    /// Makes the spans refer to `file`, and not to the program's source.
    pub fn in_file(mut self, file: &Arc<Source>) -> Diagnostic {
        self.0.file = Some(Arc::clone(file));
        self
    }

    fn start(&self) -> Option<u32> {
        self.0.labels.first().filter(|_| self.0.file.is_none()).map(|(span, _)| span.start)
    }
}

/// The problems found so far.
#[derive(Debug, Default)]
pub struct Diagnostics {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    error_count: usize,
    warning_count: usize,
}

impl Diagnostics {
    /// Records a problem. Past the first few dozen, it is only counted.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let (list, count) = match diagnostic.0.is_error {
            true => (&mut self.errors, &mut self.error_count),
            false => (&mut self.warnings, &mut self.warning_count),
        };
        *count += 1;
        if list.len() < MAX_SHOWN {
            list.push(diagnostic);
        }
    }

    /// Records the error of `result`, if it has one.
    pub fn ok<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Records the problems of another `file`, which may have found some in further files.
    pub fn absorb(&mut self, other: Diagnostics, file: &Arc<Source>) {
        self.extend(other.errors.into_iter().chain(other.warnings).map(|mut diagnostic| {
            diagnostic.0.file.get_or_insert_with(|| Arc::clone(file));
            diagnostic
        }));
    }

    /// How many errors there have been.
    pub fn error_count(&self) -> usize {
        self.error_count
    }

    /// Whether further errors would not be shown, so that looking for them is a waste.
    pub fn is_full(&self) -> bool {
        self.error_count > MAX_SHOWN
    }

    /// The errors, and then the warnings.
    pub fn into_reports(self) -> impl Iterator<Item = Report> {
        self.errors.into_iter().chain(self.warnings).map(|diagnostic| *diagnostic.0)
    }

    /// The errors as one, in source order; or, where there is none, each warning.
    pub fn finish(self, source: &Source) -> Result<Vec<String>, Error> {
        let render = |mut list: Vec<Diagnostic>| {
            list.sort_by_key(Diagnostic::start);
            list.iter().map(|diagnostic| render::render(diagnostic, source)).collect::<Vec<_>>()
        };
        if self.error_count > 0 {
            let stopped = self.is_full();
            let mut errors = render(self.errors);
            errors.extend(stopped.then(|| format!("error: stopped after {MAX_SHOWN} errors")));
            return Err(Error::rendered(ErrorKind::Compile, errors.join("\n\n")));
        }
        let more = self.warning_count - self.warnings.len();
        let mut warnings = render(self.warnings);
        warnings.extend((more > 0).then(|| format!("warning: {more} more warnings are not shown")));
        Ok(warnings)
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

/// For an error that is unplaced, or that knows its file.
impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Error {
        Error::rendered(ErrorKind::Compile, render::render(&error, &Source::new("", "")))
    }
}

/// `text` in backticks, cut short if it is long.
pub fn code(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// "a", "a or b", "a, b or c", for the `conjunction` "or".
pub fn list(items: &[impl AsRef<str>], conjunction: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
