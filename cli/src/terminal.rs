//! What the command prints: results to standard output, and diagnostics to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use ltlc::{Error, ErrorKind};
use serde_json::Value;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();

/// Prints results. Styles reach only a terminal, and a reader that has left is no failure.
pub fn print(text: impl Display) -> Result<(), Error> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::File, format!("cannot write to standard output: {why}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &Value) -> Result<(), Error> {
    print(format_args!("{value}\n"))
}

/// A number, or the string that stands for it where JSON has none.
pub fn json_number(value: impl Into<f64> + Into<Value> + Copy) -> Value {
    match Into::<f64>::into(value) {
        number if number.is_finite() => value.into(),
        number => short_number(number).into(),
    }
}

pub fn short_number(value: f64) -> String {
    rounded(value, 6)
}

/// To this many significant digits.
pub fn rounded(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        (value + 0.0).to_string().to_lowercase()
    } else if (1e-4..10f64.powi(digits as i32)).contains(&value.abs()) {
        format!("{value:.*}", (digits as i32 - 1 - value.abs().log10().floor() as i32) as usize)
    } else {
        format!("{value:.*e}", digits - 1)
    }
}

/// `1 rule`, `2 rules`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn warn(message: impl Display) {
    report(format_args!("warning: {message}"));
}

/// Prints a diagnostic that is already rendered.
pub fn report(diagnostic: impl Display) {
    let text: String = diagnostic.to_string().trim_end().lines().map(coloured).collect();
    // There is nowhere left to say that this failed.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

fn coloured(line: &str) -> String {
    for (severity, colour) in [("error", AnsiColor::Red), ("warning", AnsiColor::Yellow)] {
        if let Some(message) = line.strip_prefix(severity).filter(|rest| rest.starts_with(':')) {
            let style = colour.on_default().bold();
            return format!("{style}{severity}{style:#}{BOLD}{message}{BOLD:#}\n");
        }
    }
    format!("{line}\n")
}

/// An error in the command's arguments.
pub fn misuse(message: impl Display) -> Error {
    Error::new(ErrorKind::Argument, message)
}
