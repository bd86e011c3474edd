//! The frame that shows why a formula is true or false: the one at which that becomes certain.
//!
//! The search follows the operands that decide each operator down to an atom. Where something
//! never happens, no frame shows it, and the frame at which it was asked for stands in.

use rustc_hash::FxHashMap;

use super::truths::Truths;
use crate::logic::{Formula, Infix, Node};

pub struct Witness<'a> {
    truths: &'a Truths<'a>,
    known: FxHashMap<(Formula, u32), Option<u32>>,
}

impl<'a> Witness<'a> {
    pub fn new(truths: &'a Truths<'a>) -> Self {
        Witness { truths, known: FxHashMap::default() }
    }

    /// The frame that shows why the formula is as it is at frame `t`.
    pub fn frame(&mut self, formula: Formula, t: u32) -> Option<u32> {
        if let Some(&frame) = self.known.get(&(formula, t)) {
            return frame;
        }
        let frame = stacker::maybe_grow(64 << 10, 1 << 20, || self.search(formula, t));
        self.known.insert((formula, t), frame);
        frame
    }

    fn search(&mut self, formula: Formula, t: u32) -> Option<u32> {
        let truths = self.truths;
        let truth = truths.of(formula).at(t);
        match truths.set.formulas[formula] {
            Node::Constant(_) => None,
            Node::Atom(_) => Some(t),
            Node::Prefix(operator, p) => {
                let Some((sought, window)) = operator.search() else { return self.frame(p, t) };
                let start = u64::from(t).saturating_add(window.first);
                let start = u32::try_from(start).ok().filter(|&start| start < truths.frames)?;
                let decided_by_one = truth == sought || window.last == Some(window.first);
                decided_by_one.then(|| self.first(p, truth, start))?
            }
            Node::Infix(operator, p, q) => match (operator, truth) {
                (Infix::And, false) | (Infix::Or, true) => self.either([(p, truth), (q, truth)], t),
                (Infix::Implies, true) => self.either([(p, false), (q, true)], t),
                // The fault is in what was promised, and not in the condition.
                (Infix::Implies, false) => self.frame(q, t),
                (Infix::And | Infix::Or | Infix::Iff, _) => self.frame(p, t).max(self.frame(q, t)),
                (Infix::Until | Infix::WeakUntil, false) | (Infix::Release, true) => {
                    self.first(p, truth, t)
                }
                (Infix::Until | Infix::WeakUntil, true) | (Infix::Release, false) => {
                    self.first(q, truth, t)
                }
                (Infix::Since, false) => self.first(p, false, truths.since(truths.of(q), t)?),
                (Infix::Since, true) => None,
            },
        }
    }

    /// What shows the first frame from `start` on where the formula has this truth value.
    fn first(&mut self, formula: Formula, truth: bool, start: u32) -> Option<u32> {
        let found = self.truths.of(formula).first(truth, start)?;
        self.frame(formula, found).or(Some(found))
    }

    /// The earlier frame of those operands that have their truth value, since one is enough.
    fn either(&mut self, operands: [(Formula, bool); 2], t: u32) -> Option<u32> {
        let truths = self.truths;
        let deciding = operands.into_iter().filter(|&(p, truth)| truths.of(p).at(t) == truth);
        deciding.filter_map(|(p, _)| self.frame(p, t)).min()
    }
}
