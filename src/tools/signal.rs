//! A truth value for each frame, held as the frames where it changes. Every operator takes time
//! in proportion to those, however long the trace is.

use std::ops::Range;

use crate::logic::{Tense, Window};

#[derive(Clone, Debug, Default)]
pub struct Signal {
    initially: bool,
    /// Rising, above 0 and below the trace's length.
    changes: Vec<u32>,
}

impl Signal {
    pub fn constant(truth: bool) -> Signal {
        Signal { initially: truth, changes: Vec::new() }
    }

    /// Makes it hold over `run`, which neither starts nor ends before an earlier run does.
    pub fn add_run(&mut self, run: Range<u32>, frames: u32) {
        if run.is_empty() {
            return;
        }
        if self.initially == self.changes.len().is_multiple_of(2) {
            // It holds to the end already.
            return;
        }
        match self.changes.last() {
            Some(&end) if end >= run.start => _ = self.changes.pop(),
            None if run.start == 0 => self.initially = true,
            _ => self.changes.push(run.start),
        }
        self.changes.extend((run.end < frames).then_some(run.end));
    }

    pub fn at(&self, frame: u32) -> bool {
        self.initially == self.changes_through(frame).is_multiple_of(2)
    }

    /// The first frame from `start` on that has this truth value.
    pub fn first(&self, truth: bool, start: u32) -> Option<u32> {
        if self.at(start) == truth {
            return Some(start);
        }
        self.changes.get(self.changes_through(start)).copied()
    }

    /// The last frame up to `end` that has this truth value.
    pub fn last(&self, truth: bool, end: u32) -> Option<u32> {
        if self.at(end) == truth {
            return Some(end);
        }
        self.changes[..self.changes_through(end)].last().map(|change| change - 1)
    }

    fn changes_through(&self, frame: u32) -> usize {
        self.changes.partition_point(|&change| change <= frame)
    }

    pub fn negated(self) -> Signal {
        Signal { initially: !self.initially, ..self }
    }

    /// The signal with its frames in the opposite order.
    pub fn reversed(&self, frames: u32) -> Signal {
        let changes = self.changes.iter().rev().map(|change| frames - change).collect();
        Signal { initially: self.at(frames), changes }
    }

    pub fn and(&self, other: &Signal) -> Signal {
        Signal::scan(self, other, false, |p, q, _| p && q)
    }

    /// Whether some frame in each frame's window has this truth value.
    pub fn somewhere(&self, truth: bool, tense: Tense, window: Window, frames: u32) -> Signal {
        if tense == Tense::Past {
            let mirrored = self.reversed(frames).somewhere(truth, Tense::Future, window, frames);
            return mirrored.reversed(frames);
        }
        let back = |frame: u32, by: u64| u64::from(frame).saturating_sub(by) as u32;
        let mut result = Signal::constant(false);
        let mut start = 0;
        let ends = self.changes.iter().copied().chain([frames]);
        for (end, value) in ends.zip([self.initially, !self.initially].into_iter().cycle()) {
            if value == truth {
                let earliest = back(start, window.last.unwrap_or(u64::MAX));
                result.add_run(earliest..back(end, window.first), frames);
            }
            start = end;
        }
        result
    }

    /// `step(p, q, the result at the next frame)`, from `past_the_end` backwards. Where p and q
    /// stay as they are, a second step must change nothing.
    pub fn scan(
        p: &Signal,
        q: &Signal,
        past_the_end: bool,
        step: impl Fn(bool, bool, bool) -> bool,
    ) -> Signal {
        let mut p_left = &p.changes[..];
        let mut q_left = &q.changes[..];
        let mut p_now = p.at(u32::MAX);
        let mut q_now = q.at(u32::MAX);
        let mut truth = step(p_now, q_now, past_the_end);
        let mut changes = Vec::new();
        while let Some(&frame) = p_left.last().max(q_left.last()) {
            for (left, now) in [(&mut p_left, &mut p_now), (&mut q_left, &mut q_now)] {
                if let Some(earlier) = left.strip_suffix(&[frame]) {
                    (*left, *now) = (earlier, !*now);
                }
            }
            if step(p_now, q_now, truth) != truth {
                truth = !truth;
                changes.push(frame);
            }
        }
        changes.reverse();
        Signal { initially: truth, changes }
    }
}
