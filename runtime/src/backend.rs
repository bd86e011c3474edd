//! What stands behind a kernel: JIT code, a loaded library or the interpreter.

use crate::abi::{Args, Entry, Memory, Status};
use crate::{Error, Team};

/// The entry points of one kernel in one precision. `Err` means that the code could not be made.
pub trait Backend: Send + Sync {
    /// Answers the size query of `entry`.
    ///
    /// # Safety
    /// The sizes, lengths and `int` scalars in `args` must be valid as [`Args`] describes.
    unsafe fn query(&self, entry: Entry, args: &Args, needs: &mut Memory) -> Result<Status, Error>;

    /// Calls `entry`.
    ///
    /// # Safety
    /// Every pointer in `args` must be valid as [`Args`] describes, and nothing else may use what
    /// the call writes, or change what it reads. `Backward` needs the tape that `Forward` wrote for
    /// the same inputs, lengths and range.
    unsafe fn run(&self, entry: Entry, args: &Args) -> Result<Status, Error>;

    /// The size query of [`run_on`](Backend::run_on).
    ///
    /// # Safety
    /// As for [`query`](Backend::query).
    unsafe fn query_on(
        &self,
        _team: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.query(entry, args, needs) }
    }

    /// Calls `entry`, with threads that may share the work of one item.
    ///
    /// # Safety
    /// As for [`run`](Backend::run). `Backward` needs a team of the size that `Forward` had.
    unsafe fn run_on(&self, _team: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.run(entry, args) }
    }
}
