//! One item's logits and the caller's settings, checked, as the terms of a labelling's total.

use ltlc_runtime::{Error, Real, Scores, View};

use super::settings::Decoding;
use crate::logic::{RuleSet, refuse_distributions, refuse_softmax_twice};
use crate::program::Program;
use crate::tools::verify::{frames_of, refuse_sigmoids};
use crate::tools::{Labels, misuse};

#[derive(Clone)]
pub struct Problem {
    pub frames: usize,
    pub atoms: usize,
    /// Whether a frame is one class, and not any set of atoms.
    pub has_classes: bool,
    /// A row for each frame: the log-probability of each class, or of each atom's absence and
    /// presence.
    pub scores: Vec<f64>,
    pub switch_penalty: f64,
    /// Without the penalty.
    pub transitions: Option<Vec<f64>>,
    /// `None` where no rule may be broken.
    pub rule_cost: Option<f64>,
    /// The most nodes of a trellis times frames.
    pub max_cells: usize,
}

impl Problem {
    /// `None` where some frame's logits are no distribution, as with a NaN. `how` has passed `check`.
    pub fn new<T: Real>(
        program: &Program,
        logits: &View<T>,
        how: &Decoding,
    ) -> Result<Option<Problem>, Error> {
        let set = program.rule_set()?;
        let atoms = set.atoms.len();
        let has_classes = set.scores == Scores::Softmax;
        let frames = frames_of(logits, atoms)? as usize;
        refuse_distributions(&program.signatures()[0], logits)?;
        refuse_softmax_twice(&program.signatures()[0], logits)?;
        refuse_sigmoids(program, logits)?;
        // Nothing else that a total counts is positive.
        let gain = how.transitions.iter().flatten().copied().fold(0.0, f64::max);
        if (gain * frames as f64).is_infinite() {
            return Err(misuse(format!(
                "a transition of {gain:e} is too large: the total of {frames} frames could overflow"
            )));
        }

        let mut scores = Vec::new();
        for frame in 0..frames {
            let logits = (0..atoms).filter_map(|atom| Some(logits.get(&[atom, frame])?.to_f64()));
            if has_classes {
                scores.extend(logits);
                log_softmax(&mut scores[frame * atoms..]);
            } else {
                scores.extend(logits.flat_map(|logit| [-softplus(logit), -softplus(-logit)]));
            }
        }
        Ok(scores.iter().all(|score| !score.is_nan()).then(|| Problem {
            frames,
            atoms,
            has_classes,
            scores,
            switch_penalty: how.switch_penalty,
            transitions: how.transitions.clone(),
            rule_cost: Some(how.rule_cost).filter(|cost| cost.is_finite()),
            max_cells: how.max_cells,
        }))
    }

    /// A problem that forbids the same classes and transitions, and whose totals cannot overflow.
    /// Its plainest labellings are the best, since those break few rules by chance.
    pub fn flattened(&self) -> Problem {
        let flat = |score: f64, value: f64| if score.is_finite() { value } else { score };
        let price = |index: usize| if !self.has_classes && index % 2 == 1 { -1.0 } else { 0.0 };
        let scores = self.scores.iter().enumerate().map(|(index, &it)| flat(it, price(index)));
        Problem {
            scores: scores.collect(),
            switch_penalty: f64::from(self.has_classes),
            transitions: self
                .transitions
                .as_ref()
                .map(|all| all.iter().map(|&it| flat(it, 0.0)).collect()),
            rule_cost: self.rule_cost.map(|_| 0.0),
            ..*self
        }
    }

    /// Whether finite terms might add up to −∞.
    pub fn may_overflow(&self) -> bool {
        let size = |terms: &[f64]| -> f64 {
            terms.iter().filter(|term| term.is_finite()).map(|term| term.abs()).sum()
        };
        let step =
            self.transitions.as_deref().map_or(0.0, size) + self.switch_penalty * self.atoms as f64;
        let prices = self.rule_cost.unwrap_or(0.0) * f64::from(u32::MAX);
        (size(&self.scores) + step * self.frames as f64 + prices).is_infinite()
    }

    pub fn frame(&self, frame: usize) -> &[f64] {
        let width = if self.has_classes { self.atoms } else { 2 * self.atoms };
        &self.scores[frame * width..][..width]
    }

    /// The score of an atom's absence or presence, where a frame is a set.
    pub fn of_atom(&self, frame: usize, atom: usize, holds: bool) -> f64 {
        self.frame(frame)[2 * atom + usize::from(holds)]
    }

    pub fn has_transitions(&self) -> bool {
        self.transitions.is_some()
    }

    /// What two neighbouring frames of these classes add.
    pub fn transition(&self, from: u32, to: u32) -> f64 {
        let entry = |matrix: &Vec<f64>| matrix[from as usize * self.atoms + to as usize];
        self.transitions.as_ref().map_or(0.0, entry) - self.switch(from != to)
    }

    pub fn switch(&self, changes: bool) -> f64 {
        if changes { self.switch_penalty } else { 0.0 }
    }

    /// What breaking this many rules adds.
    pub fn price(&self, broken: u32) -> f64 {
        if broken == 0 { 0.0 } else { -self.rule_cost.unwrap_or(f64::INFINITY) * f64::from(broken) }
    }

    /// The total of a labelling that breaks this many rules.
    pub fn total(&self, labels: &Labels, broken: usize) -> f64 {
        let mut total = self.price(broken as u32);
        if self.has_classes {
            let frames = labels.segments().flat_map(|(class, frames)| frames.map(move |_| class));
            let mut before = None;
            for (frame, class) in frames.enumerate() {
                total += self.frame(frame)[class];
                total += before
                    .replace(class as u32)
                    .map_or(0.0, |it| self.transition(it, class as u32));
            }
            return total;
        }
        let mut holds = vec![vec![false; self.frames]; self.atoms];
        labels.segments().for_each(|(atom, frames)| holds[atom][frames].fill(true));
        for (atom, row) in holds.iter().enumerate() {
            total +=
                (0..self.frames).map(|frame| self.of_atom(frame, atom, row[frame])).sum::<f64>();
            total -= row.array_windows().map(|[a, b]| self.switch(a != b)).sum::<f64>();
        }
        total
    }
}

/// Refuses settings that no item could be decoded with.
pub fn check(how: &Decoding, set: &RuleSet) -> Result<(), Error> {
    let atoms = set.atoms.len();
    let has_classes = set.scores == Scores::Softmax;
    let Decoding { switch_penalty, rule_cost, .. } = *how;
    let is_bad = |entry: &f64| entry.is_nan() || *entry == f64::INFINITY;
    Err(misuse(match &how.transitions {
        _ if !(0.0..f64::INFINITY).contains(&switch_penalty) => {
            format!("the switch penalty must be finite and not negative, but is {switch_penalty}")
        }
        _ if rule_cost.is_nan() => "the rule cost must be a number, but is NaN".to_owned(),
        _ if rule_cost < 0.0 => {
            format!("the rule cost must not be negative, but is {rule_cost}")
        }
        Some(_) if !has_classes => "transitions are between classes, and need `scores softmax`\n  \
                                    = hint: under `scores logits` there is only the switch penalty"
            .to_owned(),
        Some(matrix) if matrix.len() != atoms * atoms => {
            format!("the transitions have {} entries, not {atoms} × {atoms}", matrix.len())
        }
        Some(matrix) if let Some(at) = matrix.iter().position(is_bad) => format!(
            "the transition [{}, {}] is {}, but must be finite or -inf",
            at / atoms,
            at % atoms,
            matrix[at]
        ),
        _ => return Ok(()),
    }))
}

/// A lone +∞ is certain, and a frame of only −∞ allows no class.
fn log_softmax(frame: &mut [f64]) {
    let top = frame.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if top == f64::NEG_INFINITY {
        return;
    }
    let winner = frame.iter().position(|&logit| logit == top).unwrap_or(0);
    frame.iter_mut().for_each(|logit| *logit -= top);
    frame[winner] = f64::NEG_INFINITY;
    let rivals = frame.iter().map(|gap| gap.exp()).sum::<f64>().ln_1p();
    frame[winner] = 0.0;
    frame.iter_mut().for_each(|gap| *gap -= rivals);
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}
