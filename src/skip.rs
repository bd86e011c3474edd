//! For unit tests that need a tool which a machine may lack.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};

/// Says that a test is skipped, or fails it in CI.
pub fn skip(why: impl Display) {
    assert!(env::var_os("CI").is_none(), "{why}, and no test may skip in CI");
    // The harness would swallow `eprintln!` from a test that passes.
    io::stderr().write_all(format!("SKIPPED {why}\n").as_bytes()).unwrap();
}
