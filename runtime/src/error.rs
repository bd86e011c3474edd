//! The one error type of the compiler and the runtime.

use std::fmt;

const PREFIX: &str = "error: ";

/// Why something failed. It displays as the command's diagnostic.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    text: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source, or an option that overrides it, is wrong.
    Compile,
    /// An argument of a call is wrong.
    Argument,
    /// One of the program's checks failed as it ran.
    Check,
    /// The call needs more memory than it may have.
    Memory,
    /// A file or a library cannot be read or written.
    File,
}

impl Error {
    /// An error that displays as `error: {message}`.
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error::rendered(kind, format!("{PREFIX}{message}"))
    }

    /// An error that displays as `text`.
    #[doc(hidden)]
    pub fn rendered(kind: ErrorKind, text: String) -> Error {
        Error { kind, text }
    }

    /// The text after `error: `, for a message that quotes this one.
    #[doc(hidden)]
    pub fn message(&self) -> &str {
        self.text.strip_prefix(PREFIX).unwrap_or(&self.text)
    }

    /// What sort of thing failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The diagnostic again, so that `main` and `unwrap` show it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an [`ErrorKind::Argument`] error with a formatted message.
macro_rules! refuse {
    ($($format:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::Argument, format!($($format)*)))
    };
}
pub(crate) use refuse;
