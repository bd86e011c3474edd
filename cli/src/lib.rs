//! The `ltlc` command: arguments come in, and files, text and an exit status go out.
//!
//! It is a library so that the Python package can install it too. Each subcommand is a
//! module with its `Args` and its `main`.

mod bench;
mod check;
mod compile;
mod data;
mod decode;
mod engine;
mod example;
mod explain;
mod files;
mod fmt;
mod inputs;
mod interrupts;
mod job;
mod library;
mod logits;
mod lsp;
mod memory;
mod mine;
mod out_folder;
mod progress;
mod requests;
mod run;
mod source;
mod summary;
mod terminal;
mod traces;
mod transitions;
mod verify;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use ltlc::Error;

pub use self::memory::Allocator;

const SUCCESS: u8 = 0;
const VIOLATIONS: u8 = 1;
const FAILURE: u8 = 2;

/// Compiles temporal-logic rules and dynamic programs to differentiable native kernels
#[derive(Parser)]
#[command(name = "ltlc", bin_name = "ltlc", version)]
#[command(
    after_help = "Exit status: 0 success, 1 `verify` found violations, `decode` no answer or `fmt --check` a difference, 2 any error."
)]
enum Command {
    /// Print a file's errors and warnings, and the signature of each kernel
    Check(check::Args),
    /// Compile a kernel and evaluate it
    Run(run::Args),
    /// Write a shared library and its C header
    Compile(compile::Args),
    /// Find the rules that annotations keep
    Mine(mine::Args),
    /// Say which rules some labels or logits break, and where
    Verify(verify::Args),
    /// Find the best labelling that obeys the rules
    Decode(decode::Args),
    /// Write a page that shows why the score is what it is
    Explain(explain::Args),
    /// Time the compiler, and a warm call
    Bench(bench::Args),
    /// List the cookbook, or print one of its programs
    Example(example::Args),
    /// Rewrite files in the one style
    Fmt(fmt::Args),
    /// Serve an editor, by the Language Server Protocol
    Lsp(lsp::Args),
    /// Print a script that completes ltlc's arguments in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command and returns its exit status. The first argument is the program's name.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    memory::report_refused_stacks();
    match Command::try_parse_from(args) {
        Ok(command) => dispatch(command).unwrap_or_else(|error| {
            terminal::report(error);
            FAILURE
        }),
        Err(usage) => {
            // Help that nobody reads is no failure.
            let _ = usage.print();
            if usage.use_stderr() { FAILURE } else { SUCCESS }
        }
    }
}

fn dispatch(command: Command) -> Result<u8, Error> {
    match command {
        Command::Check(args) => check::main(args)?,
        Command::Run(args) => run::main(args)?,
        Command::Compile(args) => compile::main(args)?,
        Command::Mine(args) => mine::main(args)?,
        Command::Verify(args) => return Ok(if verify::main(args)? { SUCCESS } else { VIOLATIONS }),
        Command::Decode(args) => return Ok(if decode::main(args)? { SUCCESS } else { VIOLATIONS }),
        Command::Explain(args) => explain::main(args)?,
        Command::Bench(args) => bench::main(args)?,
        Command::Example(args) => example::main(args)?,
        Command::Fmt(args) => return Ok(fmt::main(args)),
        Command::Lsp(args) => lsp::main(args)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "ltlc", &mut script);
            terminal::print(String::from_utf8_lossy(&script))?;
        }
    }
    Ok(SUCCESS)
}
