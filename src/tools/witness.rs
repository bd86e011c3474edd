//! The frame that shows why a formula is true or false: the one at which that becomes certain.
//!
//! The search follows the operands that decide each operator down to an atom. Where something
//! never happens, no frame shows it, and the frame at which it was asked for stands in.

use rustc_hash::FxHashMap;

use super::truths::Truths;
use crate::logic::{Formula, Infix, Node, Search, Tense, Window};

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
            Node::Atom(_) | Node::Comparison(..) => Some(t),
            Node::Prefix(operator, p) => {
                let Some(Search { sought, tense, window }) = operator.search() else {
                    return self.frame(p, t);
                };
                let decided_by_one = truth == sought || window.last == Some(window.first);
                decided_by_one.then(|| self.nearest(p, truth, tense, t, window))?
            }
            Node::Infix(operator, p, q) => match (operator, truth) {
                (Infix::And, false) | (Infix::Or, true) => self.either([(p, truth), (q, truth)], t),
                (Infix::Implies, true) => self.either([(p, false), (q, true)], t),
                // The fault is in what was promised, and not in the condition.
                (Infix::Implies, false) => self.frame(q, t),
                (Infix::And | Infix::Or | Infix::Iff | Infix::Xor, _) => {
                    self.frame(p, t).max(self.frame(q, t))
                }
                (Infix::Until(window), false) | (Infix::Release(window), true) => {
                    self.nearest(p, truth, Tense::Future, t, before_end(window)?)
                }
                (Infix::Until(window), true) | (Infix::Release(window), false) => {
                    self.nearest(q, truth, Tense::Future, t, window)
                }
                (Infix::Since(window), false) => {
                    self.nearest(p, false, Tense::Past, t, before_end(window)?)
                }
                (Infix::Since(window), true) => self.nearest(q, true, Tense::Past, t, window),
                (Infix::WeakUntil, false) => self.nearest(p, false, Tense::Future, t, Window::ALL),
                (Infix::WeakUntil, true) => self.nearest(q, true, Tense::Future, t, Window::ALL),
                (Infix::Onwards, false) => {
                    let onset = truths.onset(truths.of(q), t)?;
                    self.nearest(p, false, Tense::Future, onset, Window::ALL)
                }
                (Infix::Onwards, true) => None,
            },
        }
    }

    /// What shows the frame of the window, nearest to `t`, where the formula has this truth value.
    fn nearest(
        &mut self,
        formula: Formula,
        truth: bool,
        tense: Tense,
        t: u32,
        window: Window,
    ) -> Option<u32> {
        let signal = self.truths.of(formula);
        let offset = u32::try_from(window.first).ok()?;
        let found = match tense {
            Tense::Future => {
                let start = t.checked_add(offset).filter(|&start| start < self.truths.frames)?;
                signal.first(truth, start)?
            }
            Tense::Past => signal.last(truth, t.checked_sub(offset)?)?,
        };
        let is_inside = window.last.is_none_or(|last| u64::from(found.abs_diff(t)) <= last);
        is_inside.then(|| self.frame(formula, found).unwrap_or(found))
    }

    /// The earlier frame of those operands that have their truth value, since one is enough.
    fn either(&mut self, operands: [(Formula, bool); 2], t: u32) -> Option<u32> {
        let truths = self.truths;
        let deciding = operands.into_iter().filter(|&(p, truth)| truths.of(p).at(t) == truth);
        deciding.filter_map(|(p, _)| self.frame(p, t)).min()
    }
}

/// The frames at which `U` or `since` with this window may ask for its left side.
fn before_end(window: Window) -> Option<Window> {
    window.last.map_or(Some(Window::ALL), |last| Window::at(last).lead_in())
}
