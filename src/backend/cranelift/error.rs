//! The error for what goes wrong inside the code generator.

use std::fmt::Display;

use ltlc_runtime::{Error, ErrorKind};

/// A failure of Cranelift's, which no program should be able to cause.
pub fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Compile, format!("cannot generate code: {cause:#}"))
}
