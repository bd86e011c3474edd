//! What the fuzz targets share. The generators of programs are those of the seeded tests.

#![allow(missing_docs, reason = "the generators are not written as a library")]

mod engines;
mod inputs;

#[path = "../../tests/suite/rules/formula.rs"]
pub mod formula;
#[path = "../../tests/suite/support/numbers.rs"]
mod numbers;
#[path = "../../tests/suite/support/random_dp.rs"]
pub mod random_dp;

pub use engines::engines_agree;
use ltlc::{Error, Options, Program, Snapshot};

/// Checks `source`. A `from` in it finds only `files`, and never the disk.
pub fn check(source: &str, files: &[(&str, &str)]) -> Result<Program, Error> {
    let files = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
    Options::default().restore(Snapshot { source: source.to_owned(), files })
}
