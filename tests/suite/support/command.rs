//! Runs the `ltlc` command and holds what it printed.

use std::ffi::OsStr;
use std::process::Command;

/// The command, not yet started.
pub fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ltlc"))
}

/// Runs `ltlc` in the root of the checkout.
pub fn ltlc(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    Run::of(command().current_dir(super::checkout("")).args(args))
}

/// A finished process.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Runs any command to its end.
    pub fn of(command: &mut Command) -> Run {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Run { status: output.status.code(), stdout, stderr }
    }

    /// Insists on an exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Run {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// The diagnostics of a run that must have failed, and printed no result.
    #[track_caller]
    pub fn error(self) -> String {
        let run = self.exits(2);
        assert_eq!(run.stdout, "");
        run.stderr
    }

    /// The standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}
