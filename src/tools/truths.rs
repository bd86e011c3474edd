//! Where atoms and comparisons hold goes in, and where each subformula holds comes out.

use ltlc_runtime::{Compat, Error};
use rustc_hash::FxHashMap;

use super::signal::Signal;
use crate::logic::{Formula, Infix, Node, Prefix, RuleSet, Search, Tense, Window};

/// Where each subformula of the rules holds on one trace.
pub struct Truths<'a> {
    pub set: &'a RuleSet,
    pub frames: u32,
    /// That of a formula outside every temporal operator may be right at frame 0 only.
    signals: Vec<Signal>,
}

impl<'a> Truths<'a> {
    /// `comparisons` says where comparisons hold. Any other is false.
    pub fn new(
        set: &'a RuleSet,
        frames: u32,
        mut comparisons: FxHashMap<Formula, Signal>,
        atom: impl Fn(usize) -> Result<Signal, Error>,
    ) -> Result<Truths<'a>, Error> {
        let needed = set.formulas.reachable(set.rules.iter().map(|rule| rule.formula));
        let mut nested = vec![false; set.formulas.len()];
        for &formula in needed.iter().rev() {
            let node = set.formulas[formula];
            if nested[formula.index()] || node.is_temporal() {
                node.operands().for_each(|operand| nested[operand.index()] = true);
            }
        }
        let signals = vec![Signal::default(); set.formulas.len()];
        let mut truths = Truths { set, frames, signals };
        for formula in needed {
            let nested = nested[formula.index()];
            truths.signals[formula.index()] = match set.formulas[formula] {
                Node::Constant(truth) => Signal::constant(truth),
                Node::Atom(row) => atom(row as usize)?,
                Node::Comparison(..) => comparisons.remove(&formula).unwrap_or_default(),
                Node::Prefix(operator, p) => truths.prefix(operator, truths.of(p), nested),
                Node::Infix(operator, p, q) => {
                    truths.infix(operator, truths.of(p), truths.of(q), nested)
                }
            };
        }
        Ok(truths)
    }

    pub fn of(&self, formula: Formula) -> &Signal {
        &self.signals[formula.index()]
    }

    fn prefix(&self, operator: Prefix, p: &Signal, nested: bool) -> Signal {
        match operator.search() {
            Some(Search { sought, tense, window }) => {
                let found = p.somewhere(sought, tense, window, self.frames);
                if sought { found } else { found.negated() }
            }
            None if nested => p.clone().negated(),
            None => Signal::constant(!p.at(0)),
        }
    }

    fn infix(&self, operator: Infix, p: &Signal, q: &Signal, nested: bool) -> Signal {
        let frames = self.frames;
        let pointwise = |combine: fn(bool, bool) -> bool| match nested {
            true => Signal::scan(p, q, false, |p, q, _| combine(p, q)),
            false => Signal::constant(combine(p.at(0), q.at(0))),
        };
        match operator {
            Infix::And => pointwise(|p, q| p && q),
            Infix::Or => pointwise(|p, q| p || q),
            Infix::Implies => pointwise(|p, q| !p || q),
            Infix::Iff => pointwise(|p, q| p == q),
            Infix::Xor => pointwise(|p, q| p != q),
            Infix::Until(window) => self.until(p, q, window),
            Infix::Release(window) => {
                self.until(&p.clone().negated(), &q.clone().negated(), window).negated()
            }
            Infix::Since(window) => {
                self.until(&p.reversed(frames), &q.reversed(frames), window).reversed(frames)
            }
            Infix::WeakUntil => Signal::scan(p, q, true, |p, q, next| q || (p && next)),
            Infix::Onwards if nested => {
                let from_here_on = self.ahead(p, false, Window::ALL).negated();
                Signal::scan(&from_here_on, q, true, |p, q, next| if q { p } else { next })
            }
            Infix::Onwards => {
                let fault = self.onset(q, 0).and_then(|start| p.first(false, start));
                Signal::constant(fault.is_none())
            }
        }
    }

    /// `G[0, a - 1] p & F[a, b] q & F[a, a] (p U q)`
    fn until(&self, p: &Signal, q: &Signal, window: Window) -> Signal {
        let mut holds = Signal::scan(p, q, false, |p, q, next| q || (p && next));
        if let Some(lead_in) = window.lead_in() {
            let held = self.ahead(p, false, lead_in).negated();
            holds = self.ahead(&holds, true, Window::at(window.first)).and(&held);
        }
        if window.last.is_some() {
            holds = holds.and(&self.ahead(q, true, window));
        }
        holds
    }

    fn ahead(&self, p: &Signal, truth: bool, window: Window) -> Signal {
        p.somewhere(truth, Tense::Future, window, self.frames)
    }

    /// The frame from which `p S q` asks for p. For the DTL evaluator, q must first have ended.
    pub fn onset(&self, q: &Signal, frame: u32) -> Option<u32> {
        let start = q.first(true, frame)?;
        if self.set.compat == Compat::Dtl { q.first(false, start) } else { Some(start) }
    }
}
