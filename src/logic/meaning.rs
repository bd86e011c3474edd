//! What each operator means: formulas go in, and steps come out.
//!
//! A formula is translated by demand. Most are needed at frame 0 only, where `F` is a reduction
//! and not a scan, and `W` and `S` are look-ups.

use ltlc_runtime::Compat;
use rustc_hash::FxHashMap;

use super::formula::{Formula, Formulas, Infix, Node, Window};
use super::kind::Resolution;
use super::step::{Aim, Edge, Steps};

pub struct Translator<'a> {
    formulas: &'a Formulas,
    compat: Compat,
    pub steps: Steps,
    known: FxHashMap<(Formula, Resolution), Edge>,
}

impl<'a> Translator<'a> {
    pub fn new(formulas: &'a Formulas, compat: Compat, aim: Aim) -> Self {
        Translator { formulas, compat, steps: Steps::new(aim), known: FxHashMap::default() }
    }

    /// From here on, nothing is shared with the formulas translated so far.
    pub fn forget(&mut self) {
        self.known = FxHashMap::default();
        self.steps.forget();
    }

    /// The formula's score at all `Frames`, or at the `Start` alone.
    pub fn score(&mut self, formula: Formula, demand: Resolution) -> Edge {
        if let Some(&edge) = self.known.get(&(formula, demand)) {
            return edge;
        }
        let edge = stacker::maybe_grow(64 << 10, 1 << 20, || self.translate(formula, demand));
        self.known.insert((formula, demand), edge);
        edge
    }

    fn translate(&mut self, formula: Formula, demand: Resolution) -> Edge {
        match self.formulas[formula] {
            Node::Constant(true) => Edge::TRUE,
            Node::Constant(false) => Edge::FALSE,
            Node::Atom(row) => {
                let atom = self.steps.atom(row);
                self.eventually(atom, Window::at(0), demand)
            }
            Node::Prefix(operator, p) => match operator.search() {
                Some((sought, window)) => {
                    let signed = |edge: Edge| if sought { edge } else { !edge };
                    let p = self.score(p, Resolution::Frames);
                    signed(self.eventually(signed(p), window, demand))
                }
                None => !self.score(p, demand),
            },
            Node::Infix(operator, p, q) => {
                let inner = if operator.is_temporal() { Resolution::Frames } else { demand };
                let p = self.score(p, inner);
                let q = self.score(q, inner);
                self.infix(operator, p, q, demand)
            }
        }
    }

    fn eventually(&mut self, p: Edge, window: Window, demand: Resolution) -> Edge {
        let Window { first, last } = window;
        match (demand, last) {
            (Resolution::Frames, _) => {
                let from_here = match last {
                    Some(last) => self.steps.window(p, (last - first).saturating_add(1)),
                    None => self.steps.suffix(p),
                };
                self.steps.shift(from_here, first)
            }
            (_, None) if first == 0 => self.steps.total(p),
            _ => self.steps.range(p, first, last.map_or(u64::MAX, |last| last.saturating_add(1))),
        }
    }

    fn infix(&mut self, operator: Infix, p: Edge, q: Edge, demand: Resolution) -> Edge {
        let steps = &mut self.steps;
        match (operator, demand) {
            (Infix::And, _) => steps.and(demand, p, q),
            (Infix::Or, _) => steps.or(demand, p, q),
            (Infix::Implies, _) => steps.or(demand, !p, q),
            (Infix::Iff, _) => {
                let both = steps.and(demand, p, q);
                let neither = steps.and(demand, !p, !q);
                steps.or(demand, both, neither)
            }
            (Infix::Release, _) => !self.infix(Infix::Until, !p, !q, demand),
            _ if self.compat == Compat::Dtl => self.as_dtl_evaluates(operator, p, q),
            (Infix::Until, _) => {
                let until = steps.until(p, q);
                self.eventually(until, Window::at(0), demand)
            }
            (Infix::WeakUntil, Resolution::Frames) => !steps.before(!p, q),
            (Infix::WeakUntil, _) => !steps.before_first(!p, q),
            (Infix::Since, Resolution::Frames) => !steps.onwards(!p, q),
            (Infix::Since, _) => !steps.onwards_from_first(!p, q),
        }
    }

    /// `W`, `S` or `U` at frame 0, by the evaluator that was published with the DTL paper.
    fn as_dtl_evaluates(&mut self, operator: Infix, p: Edge, q: Edge) -> Edge {
        let steps = &mut self.steps;
        let mut excuse = steps.prefix(q);
        if operator == Infix::Since {
            let unbroken = steps.times_sign(excuse, q);
            excuse = !steps.prefix(!unbroken);
        }
        let each_frame = steps.or(Resolution::Frames, p, excuse);
        let always = !steps.total(!each_frame);
        let reached = if operator == Infix::Until { steps.total(q) } else { Edge::TRUE };
        steps.and(Resolution::Start, always, reached)
    }
}
