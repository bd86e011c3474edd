//! What formulas mean, straight from the definitions and with no thought for speed.

use std::ops::Range;

use super::formula::Formula;

fn window(t: usize, first: usize, last: Option<usize>, frames: usize) -> Range<usize> {
    t + first..last.map_or(frames, |last| frames.min(t + last + 1))
}

/// Whether the formula holds at each frame, given where each atom does.
pub fn truths(formula: &Formula, atoms: &[Vec<bool>]) -> Vec<bool> {
    let frames = atoms[0].len();
    let each = |at: &dyn Fn(usize) -> bool| (0..frames).map(at).collect();
    match formula {
        Formula::Constant(truth) => vec![*truth; frames],
        Formula::Atom(row) => atoms[*row].clone(),
        Formula::Not(p) => truths(p, atoms).iter().map(|p| !p).collect(),
        Formula::Next { strong, p } => [&truths(p, atoms)[1..], &[!strong]].concat(),
        Formula::Window { eventually, first, last, p } => {
            let p = truths(p, atoms);
            each(&|t| {
                let mut seen = window(t, *first, *last, frames).map(|u| p[u]);
                if *eventually { seen.any(|p| p) } else { seen.all(|p| p) }
            })
        }
        Formula::Infix(operator, p, q) => {
            let (p, q) = (truths(p, atoms), truths(q, atoms));
            let first_q = |t| (t..frames).find(|&u| q[u]).unwrap_or(frames);
            each(&|t| match *operator {
                "&" => p[t] && q[t],
                "|" => p[t] || q[t],
                "->" => !p[t] || q[t],
                "<->" => p[t] == q[t],
                "U" => first_q(t) < frames && (t..first_q(t)).all(|u| p[u]),
                "R" => (t..frames).all(|u| q[u] || (t..u).any(|v| p[v])),
                "W" => (t..first_q(t)).all(|u| p[u]),
                _ => (first_q(t)..frames).all(|u| p[u]),
            })
        }
    }
}

/// The smooth semantics at one sharpness.
#[derive(Clone, Copy)]
pub struct Gamma(pub f64);

impl Gamma {
    pub fn max(self, candidates: impl IntoIterator<Item = f64>) -> f64 {
        let candidates = Vec::from_iter(candidates);
        let top = candidates.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if top.is_infinite() || self.0.is_infinite() {
            return top;
        }
        top + candidates.iter().map(|x| (self.0 * (x - top)).exp()).sum::<f64>().ln() / self.0
    }

    pub fn min(self, candidates: impl IntoIterator<Item = f64>) -> f64 {
        -self.max(candidates.into_iter().map(|x| -x))
    }

    /// The formula's score at each frame, given those of the atoms.
    pub fn scores(self, formula: &Formula, atoms: &[Vec<f64>]) -> Vec<f64> {
        let frames = atoms[0].len();
        let each = |at: &dyn Fn(usize) -> f64| (0..frames).map(at).collect();
        let infinity = |truth| if truth { f64::INFINITY } else { f64::NEG_INFINITY };
        match formula {
            Formula::Constant(truth) => vec![infinity(*truth); frames],
            Formula::Atom(row) => atoms[*row].clone(),
            Formula::Not(p) => self.scores(p, atoms).iter().map(|p| -p).collect(),
            Formula::Next { strong, p } => {
                [&self.scores(p, atoms)[1..], &[infinity(!strong)]].concat()
            }
            Formula::Window { eventually, first, last, p } => {
                let p = self.scores(p, atoms);
                each(&|t| {
                    let seen = window(t, *first, *last, frames).map(|u| p[u]);
                    if *eventually { self.max(seen) } else { self.min(seen) }
                })
            }
            Formula::Infix(operator, p, q) => {
                let (p, q) = (self.scores(p, atoms), self.scores(q, atoms));
                let first_q = |t| (t..frames).find(|&u| q[u] > 0.0).unwrap_or(frames);
                let until = |t, sign: f64| {
                    let step =
                        |next, u: usize| self.max([sign * q[u], self.min([sign * p[u], next])]);
                    sign * (t..frames).rev().fold(f64::NEG_INFINITY, step)
                };
                each(&|t| match *operator {
                    "&" => self.min([p[t], q[t]]),
                    "|" => self.max([p[t], q[t]]),
                    "->" => self.max([-p[t], q[t]]),
                    "<->" => self.max([self.min([p[t], q[t]]), self.min([-p[t], -q[t]])]),
                    "U" => until(t, 1.0),
                    "R" => until(t, -1.0),
                    "W" => self.min((t..first_q(t)).map(|u| p[u])),
                    _ => self.min((first_q(t)..frames).map(|u| p[u])),
                })
            }
        }
    }
}

/// Each class's log-odds against the rest, as `scores softmax` has them.
pub fn log_odds(logits: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let odds = |class: usize, t: usize| {
        let rest = (0..logits.len()).filter(|&other| other != class);
        logits[class][t] - Gamma(1.0).max(rest.map(|other| logits[other][t]))
    };
    let row = |class: usize| (0..logits[class].len()).map(|t| odds(class, t)).collect();
    (0..logits.len()).map(row).collect()
}
