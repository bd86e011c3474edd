//! `ltlc compile`: libraries and objects, and their callers in C, C++, Python and Rust.

mod callers;
mod command;
mod header;
mod machines;

use std::path::Path;
use std::process::Command;

use crate::support::{Folder, Run};

/// Warnings are errors.
const STRICT: &str = "-Wall -Wextra -pedantic -Werror";
/// A kernel that is quick to compile.
const TINY: &str = "dp f(x: [N]) { smoothing hard; return max(x[i] for i in 0..N) }";

/// Runs a program in the folder. Spaces separate the arguments.
fn run(folder: &Folder, program: impl AsRef<Path>, args: &str) -> Run {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder.path("")).env("LD_LIBRARY_PATH", folder.path(""));
    Run::of(command.args(args.split_whitespace()))
}

/// Copies a file of the checkout into the folder.
fn copy(folder: &Folder, path: &str) {
    let path = crate::support::checkout(path);
    folder.write(path.file_name().unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
}
