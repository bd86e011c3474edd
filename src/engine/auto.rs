//! A kernel that prefers one loader, and falls back on another where that is too slow or fails.
//!
//! The choice is made once for each order, since a backward pass must follow its own forward pass.

use ltlc_runtime::abi::{Args, Entry, Memory, Status};
use ltlc_runtime::{Backend, Error, Team};

use super::jit::Jit;
use crate::launcher::Task;
use crate::once::Once;

/// The most statements of expanded Core that a C compiler gets. It takes about a millisecond for each.
pub const MAX_NATIVE_STATEMENTS: usize = 5_000;

type MakeJit = dyn Fn() -> Result<Jit, Error> + Send + Sync;

pub struct Auto {
    preferred: Jit,
    make_fallback: Box<MakeJit>,
    fallback: Once<Result<Jit, Error>>,
    /// For each order, whether the preferred loader serves it.
    serves: [Once<bool>; 3],
}

impl Auto {
    pub fn new(preferred: Jit, make_fallback: Box<MakeJit>) -> Auto {
        Auto { preferred, make_fallback, fallback: Once::new(), serves: [const { Once::new() }; 3] }
    }

    /// # Safety
    /// As for [`Backend::query`].
    unsafe fn serving(&self, team: &Team, entry: Entry, args: &Args) -> Result<&Jit, Error> {
        let order = Task::of(entry).order;
        let serves = &self.serves[order as usize];
        if serves.get().is_none() {
            // SAFETY: the caller vouches for the arguments.
            let Ok((variant, _)) = (unsafe { self.preferred.choose(team, order, args) }) else {
                // It refuses them again, and compiles nothing.
                return Ok(&self.preferred);
            };
            serves.get_or_init(|| self.preferred.builds(variant, MAX_NATIVE_STATEMENTS));
        }
        if serves.get() == Some(&true) {
            return Ok(&self.preferred);
        }
        self.fallback.get_or_init(&self.make_fallback).as_ref().map_err(Error::clone)
    }
}

impl Backend for Auto {
    unsafe fn query(
        &self,
        team: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.serving(team, entry, args)?.query(team, entry, args, needs) }
    }

    unsafe fn run(&self, team: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.serving(team, entry, args)?.run(team, entry, args) }
    }
}
