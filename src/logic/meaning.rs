//! What each operator means: formulas go in, and steps come out.
//!
//! A formula is translated by demand. Most are needed at frame 0 only, where `F` is a reduction
//! and not a scan, and `W` and `S` are look-ups.

use ltlc_runtime::Compat;
use rustc_hash::FxHashMap;

use super::comparison::Margins;
use super::formula::{Formula, Formulas, Node};
use super::kind::Resolution;
use super::operator::{Infix, Search, Tense, Window};
use super::step::{Aim, Edge, Steps};

pub struct Translator<'a> {
    formulas: &'a Formulas,
    compat: Compat,
    pub steps: Steps,
    margins: Margins<'a>,
    known: FxHashMap<(Formula, Resolution), Edge>,
}

impl<'a> Translator<'a> {
    pub fn new(formulas: &'a Formulas, compat: Compat, aim: Aim) -> Self {
        let margins = Margins::new(formulas);
        Translator {
            formulas,
            compat,
            steps: Steps::new(aim),
            margins,
            known: FxHashMap::default(),
        }
    }

    /// From here on, nothing is shared with the formulas translated so far.
    pub fn forget(&mut self) {
        self.known = FxHashMap::default();
        self.margins = Margins::new(self.formulas);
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
                self.now(atom, demand)
            }
            Node::Comparison(relation, left, right) => {
                let margin = self.margins.of(&mut self.steps, relation, left, right);
                self.now(margin, demand)
            }
            Node::Prefix(operator, p) => match operator.search() {
                Some(Search { sought, tense, window }) => {
                    let signed = |edge: Edge| if sought { edge } else { !edge };
                    let p = self.score(p, Resolution::Frames);
                    signed(self.somewhere(tense, signed(p), window, demand))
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

    /// p, which has a score at every frame, as it is demanded.
    fn now(&mut self, p: Edge, demand: Resolution) -> Edge {
        self.somewhere(Tense::Future, p, Window::at(0), demand)
    }

    /// The max of p over a window.
    fn somewhere(&mut self, tense: Tense, p: Edge, window: Window, demand: Resolution) -> Edge {
        let Window { first, last } = window;
        let steps = &mut self.steps;
        match (demand, tense, last) {
            (Resolution::Frames, ..) => {
                let from_here = match last {
                    Some(last) => steps.window(tense, p, (last - first).saturating_add(1)),
                    None => steps.anywhere(tense, p),
                };
                steps.shift(tense, from_here, first)
            }
            // Frame 0 is all the past that frame 0 has.
            (_, Tense::Past, _) if first == 0 => steps.range(p, 0, 1),
            (_, Tense::Past, _) => Edge::FALSE,
            (.., None) if first == 0 => steps.total(p),
            _ => steps.range(p, first, last.map_or(u64::MAX, |last| last.saturating_add(1))),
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
            (Infix::Xor, _) => !self.infix(Infix::Iff, p, q, demand),
            (Infix::Since(window), _) => self.until(Tense::Past, p, q, window, demand),
            (Infix::Release(window), _) => !self.infix(Infix::Until(window), !p, !q, demand),
            _ if self.compat == Compat::Dtl => self.as_dtl_evaluates(operator, p, q),
            (Infix::Until(window), _) => self.until(Tense::Future, p, q, window, demand),
            (Infix::WeakUntil, Resolution::Frames) => !steps.before(!p, q),
            (Infix::WeakUntil, _) => !steps.before_first(!p, q),
            (Infix::Onwards, Resolution::Frames) => !steps.onwards(!p, q),
            (Infix::Onwards, _) => !steps.onwards_from_first(!p, q),
        }
    }

    /// `p U[a, b] q` is `G[0, a - 1] p & F[a, b] q & F[a, a] (p U q)`, and `since` its mirror image.
    /// Each part takes O(L), where a search of the window for q would take O(L · b).
    fn until(
        &mut self,
        tense: Tense,
        p: Edge,
        q: Edge,
        window: Window,
        demand: Resolution,
    ) -> Edge {
        let unbounded = self.steps.until(tense, p, q);
        let mut score = self.somewhere(tense, unbounded, Window::at(window.first), demand);
        if let Some(lead_in) = window.lead_in() {
            let held = !self.somewhere(tense, !p, lead_in, demand);
            score = self.steps.and(demand, score, held);
        }
        if window.last.is_some() {
            let in_time = self.somewhere(tense, q, window, demand);
            score = self.steps.and(demand, score, in_time);
        }
        score
    }

    /// `W`, `S` or `U` at frame 0, by the evaluator that was published with the DTL paper.
    fn as_dtl_evaluates(&mut self, operator: Infix, p: Edge, q: Edge) -> Edge {
        let steps = &mut self.steps;
        let mut excuse = steps.prefix(q);
        if operator == Infix::Onwards {
            let unbroken = steps.times_sign(excuse, q);
            excuse = !steps.prefix(!unbroken);
        }
        let each_frame = steps.or(Resolution::Frames, p, excuse);
        let always = !steps.total(!each_frame);
        let must_reach = matches!(operator, Infix::Until(_));
        let reached = if must_reach { steps.total(q) } else { Edge::TRUE };
        steps.and(Resolution::Start, always, reached)
    }
}
