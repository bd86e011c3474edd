//! What keeps the making of an automaton short.

use crate::limits;

/// Why work ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    TooLarge,
    /// The time ran out, or the caller gave up.
    Cancelled,
}

#[derive(Clone, Copy)]
pub struct Budget<'a> {
    /// The most states of any automaton on the way, before it is minimised.
    pub states: usize,
    /// Is asked often whether to go on.
    pub goes_on: &'a dyn Fn() -> bool,
}

impl Budget<'_> {
    /// The limits of the language, and no end to the time.
    pub const FULL: Budget<'static> = Budget { states: limits::STATES, goes_on: &|| true };

    /// The most transitions, and the most operations on decision diagrams.
    pub fn steps(self) -> usize {
        self.states * (limits::TRANSITIONS / limits::STATES)
    }

    pub fn check_time(self) -> Result<(), Stop> {
        if (self.goes_on)() { Ok(()) } else { Err(Stop::Cancelled) }
    }

    /// Called for each state in turn, with the number of those found so far.
    pub fn check(self, state: usize, found: usize, letters: usize) -> Result<(), Stop> {
        if found > self.states || found * letters > self.steps() {
            return Err(Stop::TooLarge);
        }
        if state.is_multiple_of(64) { self.check_time() } else { Ok(()) }
    }
}
