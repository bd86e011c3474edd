//! Seeded random rules on traces so short that all of them can be listed.

use fastrand::Rng;
use ltlc::{Labels, Program};

use super::batch::Batch;
use super::formula::{ATOMS, Forms, Formula, Untils, source};
use super::reference::truths;

/// For each frame, its atoms as bits.
pub type Trace = Vec<usize>;

pub struct Case {
    pub rules: Vec<Formula>,
    pub softmax: bool,
    pub source: String,
    /// One item.
    pub batch: Batch,
}

impl Case {
    pub fn new(seed: u64, settings: &str, rng: &mut Rng) -> Case {
        let softmax = !seed.is_multiple_of(3);
        let rule = |rng: &mut Rng| {
            let depth = rng.usize(1..=3);
            Formula::random(rng, depth, Forms::new(Untils::Anywhere).narrow())
        };
        let rules = Vec::from_iter((0..rng.usize(1..=3)).map(|_| rule(rng)));
        let scores = if softmax { "softmax" } else { "logits" };
        let source = source(&format!("# seed {seed}\nscores {scores}\n{settings}"), &rules);
        let frames =
            if softmax { rng.usize(1..=5) } else { 1 + rng.usize(..8) / 7 + rng.usize(..2) };
        let scale = rng.choice([1.0, 4.0, 60.0]).unwrap();
        let masked = rng.usize(..3 * ATOMS.len());
        let batch =
            Batch::new(ATOMS.len(), &[frames], |atom, _| match atom == masked && rng.bool() {
                true => f64::NEG_INFINITY,
                false => scale * (rng.f64() - 0.5),
            });
        Case { rules, softmax, source, batch }
    }

    pub fn program(&self) -> Program {
        Program::from_source(&self.source).unwrap()
    }

    pub fn traces(&self) -> Vec<Trace> {
        let frames =
            (0..1 << ATOMS.len()).filter(|bits: &usize| !self.softmax || bits.count_ones() == 1);
        sequences(&Vec::from_iter(frames), self.batch.lengths[0])
    }

    pub fn log_probability(&self, trace: &Trace) -> f64 {
        let frames = self.batch.lengths[0];
        let of_frame = |(t, &bits): (usize, &usize)| {
            let logit = |atom: usize| self.batch.logits[atom * frames + t];
            if self.softmax {
                let own = logit(bits.ilog2() as usize);
                return own - log_sum_exp((0..ATOMS.len()).map(logit));
            }
            let against = |atom| if bits >> atom & 1 == 1 { -logit(atom) } else { logit(atom) };
            -(0..ATOMS.len()).map(|atom| log_sum_exp([0.0, against(atom)])).sum::<f64>()
        };
        trace.iter().enumerate().map(of_frame).sum()
    }

    /// The rules that a trace breaks, by the definitions.
    pub fn broken(&self, trace: &Trace) -> Vec<usize> {
        let row = |atom| Vec::from_iter(trace.iter().map(|bits| (bits >> atom & 1) as f64));
        let rows = Vec::from_iter((0..ATOMS.len()).map(row));
        (0..self.rules.len()).filter(|&rule| !truths(&self.rules[rule], &rows)[0]).collect()
    }
}

pub fn sequences(frames: &[usize], length: usize) -> Vec<Trace> {
    let longer =
        |trace: &Trace| Vec::from_iter(frames.iter().map(|&it| [&trace[..], &[it]].concat()));
    (0..length).fold(vec![Vec::new()], |traces, _| traces.iter().flat_map(longer).collect())
}

pub fn trace_of(labels: &Labels) -> Trace {
    let mut trace = vec![0; labels.frames()];
    labels.segments().for_each(|(atom, frames)| frames.for_each(|t| trace[t] |= 1 << atom));
    trace
}

pub fn log_sum_exp(terms: impl IntoIterator<Item = f64>) -> f64 {
    let terms = Vec::from_iter(terms);
    let top = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if top.is_finite() {
        top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln()
    } else {
        top
    }
}
