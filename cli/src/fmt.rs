//! `ltlc fmt`: rewrites files in the one style.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ltlc::Error;
use ltlc::internals::{self, SOURCE_MIB, TextFile, unreadable};

use super::files::{unwritable, write_file};
use super::terminal::{print, report};
use super::{FAILURE, SUCCESS, VIOLATIONS};

#[derive(clap::Args)]
pub struct Args {
    /// The .ltl files; `-` goes from standard input to standard output
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write nothing: list the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

/// Gives the exit status. A file that fails does not stop the others.
pub fn main(args: Args) -> u8 {
    let status = |path: &PathBuf| {
        format(path, args.check).unwrap_or_else(|error| {
            report(error);
            FAILURE
        })
    };
    args.files.iter().map(status).max().unwrap_or(SUCCESS)
}

fn format(path: &Path, only_check: bool) -> Result<u8, Error> {
    let is_piped = path == Path::new("-");
    let before = read(path, is_piped).map_err(|why| unreadable(path, why))?;
    let mut after = internals::format(TextFile::read_from(&before[..], path, SOURCE_MIB)?)?;
    let first_line = before.split_inclusive(|&byte| byte == b'\n').next();
    // In UTF-16 a zero byte stands between the two.
    if first_line.is_some_and(|line| line.ends_with(b"\r\n") || line.ends_with(b"\r\0\n")) {
        after = after.replace('\n', "\r\n");
    }
    let differs = before != after.as_bytes();
    if only_check && differs {
        print(format_args!("{}\n", path.display()))?;
        return Ok(VIOLATIONS);
    }
    if !only_check && is_piped {
        io::stdout().write_all(after.as_bytes()).map_err(|why| unwritable(path, why))?;
    } else if differs {
        write_file(path, after.as_bytes())?;
    }
    Ok(SUCCESS)
}

/// At most one byte more than a source may have.
fn read(path: &Path, is_piped: bool) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> =
        if is_piped { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    input.take(((SOURCE_MIB as u64) << 20) + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
