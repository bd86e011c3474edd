//! What stands behind a kernel: JIT code, a loaded library or the interpreter.

use crate::abi::{Args, Entry, Memory, Status};
use crate::{Error, Team};

/// The entry points of one kernel in one precision. `Err` means that the code could not be made.
pub trait Backend: Send + Sync {
    /// Answers the size query of `entry`.
    ///
    /// # Safety
    /// The sizes, lengths and `int` scalars in `args` must be valid as [`Args`] describes.
    unsafe fn query(
        &self,
        team: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error>;

    /// Calls `entry`. The team's threads may share the work of one item.
    ///
    /// # Safety
    /// Every pointer in `args` must be valid as [`Args`] describes, and nothing else may use what
    /// the call writes, or change what it reads. `Backward` needs the tape that `Forward` wrote for
    /// the same inputs, lengths and range, on a team of the same size.
    unsafe fn run(&self, team: &Team, entry: Entry, args: &Args) -> Result<Status, Error>;
}
