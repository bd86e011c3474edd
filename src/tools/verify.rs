//! The exact verdict: a trace goes in, and the rules that it breaks come out.

use super::signal::Signal;
use super::witness::Witness;
use super::{Labels, misuse};
use crate::logic::{Formula, Infix, Node, Prefix, RuleSet, Window};
use crate::{Compat, Error, Program, Real, Scores, View};

/// A rule that a trace breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// An index into [`Signature::rules`](crate::Signature::rules).
    pub rule: usize,
    /// A frame that shows the fault, from 0: for `BD(a, b)`, an early a. `None` where no one frame
    /// does, as where something never happens.
    pub frame: Option<usize>,
}

impl Program {
    /// The rules that the labels break, in source order.
    ///
    /// ```
    /// let program = ltlc::Program::from_source("atoms cup, pour\nrule BD(pour, cup)")?;
    /// let violations = program.verify_labels(&[1, 1, 0].into_iter().collect())?;
    /// assert_eq!((violations[0].rule, violations[0].frame), (0, Some(0)));
    /// # Ok::<(), ltlc::Error>(())
    /// ```
    pub fn verify_labels(&self, labels: &Labels) -> Result<Vec<Violation>, Error> {
        let set = self.rule_set()?;
        let segments = labels.segments(set.atoms.len())?;
        let frames = trace_length(labels.frames())?;
        let mut atoms = vec![Signal::constant(false); set.atoms.len()];
        for (label, segment) in segments {
            atoms[*label].add_run(segment.start as u32..segment.end as u32, frames);
        }
        Truths::new(set, frames, |row| Ok(atoms[row].clone())).map(|truths| truths.violations())
    }

    /// The rules that one item's `[N, L]` logits break, in source order.
    ///
    /// An atom holds where its logit is above 0 or, under `scores softmax`, is the frame's first
    /// largest. A NaN that a verdict could depend on is an error.
    pub fn verify_logits<T: Real>(&self, logits: View<'_, T>) -> Result<Vec<Violation>, Error> {
        let set = self.rule_set()?;
        let (atoms, shape) = (set.atoms.len(), logits.shape());
        let frames = match *shape {
            [rows, frames] if rows == atoms => trace_length(frames)?,
            _ => return Err(misuse(format!("`logits` has shape {shape:?}, not [{atoms}, L]"))),
        };
        let logit = |row: usize, frame: u32| {
            let logit = logits.get(&[row, frame as usize]).map(|logit| logit.to_f64());
            logit.filter(|logit| !logit.is_nan()).ok_or_else(|| {
                misuse(format!("the logit of `{}` at frame {frame} is NaN", set.atoms[row]))
            })
        };
        if set.scores == Scores::Softmax {
            let likeliest = |frame| {
                let better = |best: (usize, f64), row| {
                    logit(row, frame).map(|logit| if logit > best.1 { (row, logit) } else { best })
                };
                (0..atoms).try_fold((0, f64::NEG_INFINITY), better).map(|(row, _)| row)
            };
            return self.verify_labels(&(0..frames).map(likeliest).collect::<Result<_, _>>()?);
        }
        let above_zero = |row| {
            let mut signal = Signal::constant(false);
            for frame in 0..frames {
                if logit(row, frame)? > 0.0 {
                    signal.add_run(frame..frame + 1, frames);
                }
            }
            Ok(signal)
        };
        Truths::new(set, frames, above_zero).map(|truths| truths.violations())
    }
}

fn trace_length(frames: usize) -> Result<u32, Error> {
    match i32::try_from(frames) {
        Ok(frames @ 1..) => Ok(frames as u32),
        _ => Err(misuse(format!("a trace needs from 1 to {} frames, not {frames}", i32::MAX))),
    }
}

/// Where each subformula of the rules holds on one trace.
pub struct Truths<'a> {
    pub set: &'a RuleSet,
    pub frames: u32,
    /// That of a formula outside every temporal operator may be right at frame 0 only.
    signals: Vec<Signal>,
}

impl<'a> Truths<'a> {
    fn new(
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

    fn violations(&self) -> Vec<Violation> {
        let mut witness = Witness::new(self);
        let rules = self.set.rules.iter().enumerate();
        let broken = rules.filter(|(_, rule)| !self.of(rule.formula).at(0));
        let violation = broken.map(|(index, rule)| {
            let frame = witness.frame(rule.formula, 0);
            Violation { rule: index, frame: frame.map(|frame| frame as usize) }
        });
        violation.collect()
    }
}
