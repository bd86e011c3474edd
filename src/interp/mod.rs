//! Core's plain meaning in f64: the reference that all generated code is tested against.
//!
//! A function goes in, and a [`Backend`](ltlc_runtime::Backend) comes out that runs one item at a
//! time and ignores number formats and schedules. It also holds Core to its own promises: an index
//! out of range, or a cell used out of order, is reported as an internal error.

mod backend;
mod call;
mod machine;
mod memory;
#[cfg(test)]
pub mod samples;

pub use backend::{Derivatives, Interpreter};

use crate::ir::Site;

/// Why an item ended early.
#[derive(Debug, PartialEq)]
enum Stop {
    /// One of the program's checks failed, and shows these numbers.
    Check(Site, Vec<i64>),
    /// The function broke a rule of Core, which is a bug in the compiler.
    Violation(String),
}

/// Boxed, so that the path that succeeds moves one word.
type Outcome<T = ()> = Result<T, Box<Stop>>;
