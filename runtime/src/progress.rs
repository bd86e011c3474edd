//! How much of a call is done, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What stands for the whole, in sums that atomics can add.
const WHOLE: u64 = 1 << 48;

/// The part of one call that is done. It moves between ranges of items, and between the tasks of a team.
#[derive(Debug, Default)]
pub struct Progress(AtomicU64);

impl Progress {
    /// From 0 to 1.
    pub fn fraction(&self) -> f64 {
        self.0.load(Relaxed).min(WHOLE) as f64 / WHOLE as f64
    }

    /// Gives how much of the part was still to do. Work that is run again counts only once.
    fn advance(&self, part: f64) -> f64 {
        let step = (part * WHOLE as f64).ceil() as u64;
        let before = self.0.fetch_add(step, Relaxed);
        step.min(WHOLE.saturating_sub(before)) as f64 / WHOLE as f64
    }
}

/// The progress of one entry into a kernel, which is `weight` of a call.
pub(crate) struct Meter<'a> {
    call: &'a Progress,
    weight: f64,
    own: Progress,
}

impl<'a> Meter<'a> {
    pub fn new(call: &'a Progress, weight: f64) -> Meter<'a> {
        Meter { call, weight, own: Progress::default() }
    }

    pub fn advance(&self, part: f64) {
        self.call.advance(self.own.advance(part) * self.weight);
    }
}
