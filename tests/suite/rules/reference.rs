//! What formulas mean, straight from the definitions and with no thought for speed.

use std::ops::Range;

use super::formula::{BINARY, Formula, Term, UNARY, Window};

/// The frames that an operator with this window sees from frame t.
fn seen(word: &str, Window { first, last }: Window, t: usize, frames: usize) -> Range<usize> {
    match word {
        "F" | "G" | "U" | "R" => t + first..last.map_or(frames, |last| frames.min(t + last + 1)),
        _ => last.map_or(0, |last| t.saturating_sub(last))..(t + 1).saturating_sub(first),
    }
}

/// The frames from t until just before u, in either direction.
fn between(t: usize, u: usize) -> Range<usize> {
    if t <= u { t..u } else { u + 1..t + 1 }
}

fn value(term: &Term, atoms: &[Vec<f64>], t: usize) -> f64 {
    match term {
        Term::Number(x) => *x,
        Term::Atom(row) => atoms[*row][t],
        Term::Unary(index, x) => UNARY[*index].1(value(x, atoms, t)),
        Term::Binary(index, x, y) => BINARY[*index].1(value(x, atoms, t), value(y, atoms, t)),
    }
}

/// The rows with that of `member` in the place of `bound`.
fn instance(atoms: &[Vec<f64>], bound: usize, member: usize) -> Vec<Vec<f64>> {
    let mut rows = atoms.to_vec();
    rows[bound] = atoms[member].clone();
    rows
}

/// Whether the formula holds at each frame, given the scores of the atoms.
pub fn truths(formula: &Formula, atoms: &[Vec<f64>]) -> Vec<bool> {
    let frames = atoms[0].len();
    let each = |at: &dyn Fn(usize) -> bool| (0..frames).map(at).collect();
    match formula {
        Formula::Constant(truth) => vec![*truth; frames],
        Formula::Atom(row) => each(&|t| atoms[*row][t] > 0.0),
        Formula::Not(p) => truths(p, atoms).iter().map(|p| !p).collect(),
        Formula::Next { strong, p } => [&truths(p, atoms)[1..], &[!strong]].concat(),
        Formula::Previous(p) => [&[false], &truths(p, atoms)[..frames - 1]].concat(),
        Formula::Within(word, window, p) => {
            let p = truths(p, atoms);
            each(&|t| {
                let mut seen = seen(word, *window, t, frames).map(|u| p[u]);
                if matches!(*word, "F" | "previously") { seen.any(|p| p) } else { seen.all(|p| p) }
            })
        }
        Formula::Comparison(relation, x, y) => each(&|t| {
            let x = value(x, atoms, t);
            let y = value(y, atoms, t);
            match *relation {
                "<" => x < y,
                "<=" => x <= y,
                ">" => x > y,
                _ => x >= y,
            }
        }),
        Formula::Quantified { all, bound, members, body } => {
            let of = |&member: &usize| truths(body, &instance(atoms, *bound, member));
            let instances = Vec::from_iter(members.iter().map(of));
            each(&|t| instances.iter().any(|holds| holds[t] != *all) != *all)
        }
        Formula::Infix(operator, window, p, q) => {
            let p = truths(p, atoms);
            let q = truths(q, atoms);
            let first_q = |t| (t..frames).find(|&u| q[u]).unwrap_or(frames);
            let seen = |t| seen(operator, *window, t, frames);
            each(&|t| match *operator {
                "&" => p[t] && q[t],
                "|" => p[t] || q[t],
                "->" => !p[t] || q[t],
                "<->" => p[t] == q[t],
                "xor" => p[t] != q[t],
                "U" | "since" => seen(t).any(|u| q[u] && between(t, u).all(|v| p[v])),
                "R" => seen(t).all(|u| q[u] || between(t, u).any(|v| p[v])),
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
            Formula::Not(p) => negated(&self.scores(p, atoms)),
            Formula::Next { strong, p } => {
                [&self.scores(p, atoms)[1..], &[infinity(!strong)]].concat()
            }
            Formula::Previous(p) => {
                [&[infinity(false)], &self.scores(p, atoms)[..frames - 1]].concat()
            }
            Formula::Within(word, window, p) => {
                let p = self.scores(p, atoms);
                each(&|t| {
                    let seen = seen(word, *window, t, frames).map(|u| p[u]);
                    if matches!(*word, "F" | "previously") {
                        self.max(seen)
                    } else {
                        self.min(seen)
                    }
                })
            }
            Formula::Comparison(relation, x, y) => {
                let sign = if relation.starts_with('<') { -1.0 } else { 1.0 };
                each(&|t| sign * (value(x, atoms, t) - value(y, atoms, t)))
            }
            Formula::Quantified { all, bound, members, body } => {
                let of = |&member: &usize| self.scores(body, &instance(atoms, *bound, member));
                let instances = Vec::from_iter(members.iter().map(of));
                each(&|t| {
                    let scores = instances.iter().map(|scores| scores[t]);
                    if *all { self.min(scores) } else { self.max(scores) }
                })
            }
            Formula::Infix(operator, window, p, q) => {
                let p = self.scores(p, atoms);
                let q = self.scores(q, atoms);
                let first_q = |t| (t..frames).find(|&u| q[u] > 0.0).unwrap_or(frames);
                let iff = |t: usize| self.max([self.min([p[t], q[t]]), self.min([-p[t], -q[t]])]);
                match *operator {
                    "&" => each(&|t| self.min([p[t], q[t]])),
                    "|" => each(&|t| self.max([p[t], q[t]])),
                    "->" => each(&|t| self.max([-p[t], q[t]])),
                    "<->" => each(&iff),
                    "xor" => each(&|t| -iff(t)),
                    "U" => self.until(&p, &q, *window),
                    "R" => negated(&self.until(&negated(&p), &negated(&q), *window)),
                    "since" => reversed(&self.until(&reversed(&p), &reversed(&q), *window)),
                    "W" => each(&|t| self.min((t..first_q(t)).map(|u| p[u]))),
                    _ => each(&|t| self.min((first_q(t)..frames).map(|u| p[u]))),
                }
            }
        }
    }

    fn until(self, p: &[f64], q: &[f64], window: Window) -> Vec<f64> {
        let frames = p.len();
        let step = |next, u: usize| self.max([q[u], self.min([p[u], next])]);
        let at = |t: usize| {
            let start = frames.min(t + window.first);
            let held = self.min((t..start).map(|u| p[u]));
            let in_time = window.last.map(|_| self.max(seen("U", window, t, frames).map(|u| q[u])));
            let onwards = (start..frames).rev().fold(f64::NEG_INFINITY, step);
            self.min([held, onwards].into_iter().chain(in_time))
        };
        (0..frames).map(at).collect()
    }
}

fn negated(scores: &[f64]) -> Vec<f64> {
    scores.iter().map(|score| -score).collect()
}

fn reversed(scores: &[f64]) -> Vec<f64> {
    scores.iter().rev().copied().collect()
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
