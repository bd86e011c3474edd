//! Picking one candidate of a reduction.

use crate::derive::sweep::{Candidate, Candidates};
use crate::ir::{Binary, Builder, Comparison, Value, Var};
use crate::reduction::nests;

/// What makes a walk's choices.
pub trait Chooser {
    /// The values that it reads beside a candidate.
    fn beside(&self, _candidate: Value) -> Option<Value> {
        None
    }

    /// Whether a step may make more than one choice.
    fn shares_steps(&self) -> bool {
        false
    }

    fn begin_step(&mut self, _: &mut Builder, _step: Value) {}

    fn end_step(&mut self, _: &mut Builder, _step: Value) {}

    /// Sets `pick`, for a reduction whose result is finite and counts `sign` times in the value.
    fn choose(&mut self, b: &mut Builder, candidates: Candidates, sign: Value, pick: &Pick)
    -> Gain;
}

/// A picked candidate x adds `rate · (x − origin) − cost` to its walk's score.
pub struct Gain {
    pub rate: Value,
    pub origin: Value,
    pub cost: Value,
}

/// An integer that can be assigned again and again.
#[derive(Clone, Copy)]
pub struct Register(Var);

impl Register {
    pub fn new(b: &mut Builder, initial: i64) -> Register {
        let initial = b.int(initial);
        Register(b.declare(Binary::Add, initial))
    }

    pub fn get(self, b: &mut Builder) -> Value {
        b.read(self.0)
    }

    pub fn set(self, b: &mut Builder, value: Value) {
        let old = self.get(b);
        let change = b.binary(Binary::Sub, value, old);
        b.update(self.0, change);
    }

    /// Adds 1, and gives what it held before.
    pub fn count(self, b: &mut Builder) -> Value {
        let old = self.get(b);
        let one = b.int(1);
        b.update(self.0, one);
        old
    }
}

/// A candidate, by its `offer` statement, or −1, and the counters of the loops around that.
pub struct Pick {
    pub offer: Register,
    pub counters: Vec<Register>,
}

impl Pick {
    pub fn new(b: &mut Builder, candidates: Candidates) -> Pick {
        let deepest = nests(&candidates.reduce.body).iter().map(Vec::len).max().unwrap_or(0);
        let counters = (0..deepest).map(|_| Register::new(b, 0)).collect();
        Pick { offer: Register::new(b, -1), counters }
    }

    pub fn set(&self, b: &mut Builder, candidate: Candidate) {
        let offer = b.int(candidate.offer as i64);
        self.offer.set(b, offer);
        for (register, &(counter, _)) in self.counters.iter().zip(candidate.loops) {
            register.set(b, counter);
        }
    }

    /// Picks as a hard maximum does.
    pub fn first_largest(&self, b: &mut Builder, candidates: Candidates) {
        let lowest = b.real(f64::NEG_INFINITY);
        let top = b.declare(Binary::Max, lowest);
        candidates.sweep(b, |b, candidate| {
            let so_far = b.read(top);
            let leads = b.compare(Comparison::Lt, so_far, candidate.value());
            b.when(leads, |b| self.set(b, candidate));
            b.update(top, candidate.value());
        });
    }
}
