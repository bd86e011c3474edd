//! Where atoms hold goes in, and where each subformula holds comes out.

use ltlc_runtime::{Compat, Error};

use super::signal::Signal;
use crate::logic::{Formula, Infix, Node, Prefix, RuleSet, Window};

/// Where each subformula of the rules holds on one trace.
pub struct Truths<'a> {
    pub set: &'a RuleSet,
    pub frames: u32,
    /// That of a formula outside every temporal operator may be right at frame 0 only.
    signals: Vec<Signal>,
}

impl<'a> Truths<'a> {
    pub fn new(
        set: &'a RuleSet,
        frames: u32,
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
            Some((true, window)) => p.somewhere(true, window, self.frames),
            Some((false, window)) => p.somewhere(false, window, self.frames).negated(),
            None if nested => p.clone().negated(),
            None => Signal::constant(!p.at(0)),
        }
    }

    fn infix(&self, operator: Infix, p: &Signal, q: &Signal, nested: bool) -> Signal {
        let step = |p: bool, q: bool, next: bool| match operator {
            Infix::And => p && q,
            Infix::Or => p || q,
            Infix::Implies => !p || q,
            Infix::Iff => p == q,
            Infix::Until | Infix::WeakUntil => q || (p && next),
            Infix::Release => q && (p || next),
            Infix::Since => (q && p) || (!q && next),
        };
        if !nested && !operator.is_temporal() {
            return Signal::constant(step(p.at(0), q.at(0), false));
        }
        if operator != Infix::Since {
            return Signal::scan(p, q, operator != Infix::Until, step);
        }
        if !nested {
            let fault = self.since(q, 0).and_then(|start| p.first(false, start));
            return Signal::constant(fault.is_none());
        }
        let from_here_on = p.somewhere(false, Window::ALL, self.frames).negated();
        Signal::scan(&from_here_on, q, true, step)
    }

    /// The frame from which `p S q` asks for p. For the DTL evaluator, q must first have ended.
    pub fn since(&self, q: &Signal, frame: u32) -> Option<u32> {
        let start = q.first(true, frame)?;
        if self.set.compat == Compat::Dtl { q.first(false, start) } else { Some(start) }
    }
}
