//! The exact verdict: a trace goes in, and the rules that it breaks come out.

use ltlc_runtime::{Error, Real, Scores, View};

use super::comparisons;
use super::signal::Signal;
use super::truths::Truths;
use super::witness::Witness;
use super::{Labels, misuse};
use crate::logic::refuse_distributions;
use crate::program::Program;

/// A rule that a trace breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// An index into [`Program::rule_names`].
    pub rule: usize,
    /// A frame that shows the fault, from 0: for `BD(a, b)`, an early a. `None` where no one frame
    /// does, as where something never happens.
    pub frame: Option<usize>,
}

impl Program {
    /// The rules that the labels break, in source order. Comparisons are an error, since labels
    /// give them no numbers.
    ///
    /// ```
    /// let program = ltlc::Program::from_source("atoms cup, pour\nrule BD(pour, cup)")?;
    /// let violations = program.verify_labels(&[1, 1, 0].into_iter().collect())?;
    /// assert_eq!((violations[0].rule, violations[0].frame), (0, Some(0)));
    /// # Ok::<(), ltlc::Error>(())
    /// ```
    pub fn verify_labels(&self, labels: &Labels) -> Result<Vec<Violation>, Error> {
        let set = self.rule_set()?;
        if let Some(rule) = comparisons::first_rule(set) {
            return Err(misuse(format!(
                "the rule `{}` compares numbers, and labels have none\n  = hint: verify it on the \
                 signals themselves, with a row for each atom",
                rule.name
            )));
        }
        self.violations(labels)
    }

    /// The same, with a comparison taken for false.
    pub(super) fn violations(&self, labels: &Labels) -> Result<Vec<Violation>, Error> {
        let set = self.rule_set()?;
        let segments = labels.checked(set.atoms.len())?;
        let frames = trace_length(labels.frames())?;
        let mut atoms = vec![Signal::constant(false); set.atoms.len()];
        for (label, segment) in segments {
            atoms[*label].add_run(segment.start as u32..segment.end as u32, frames);
        }
        Truths::new(set, frames, Default::default(), |row| Ok(atoms[row].clone())).map(violations)
    }

    /// The rules that one item's `[N, L]` logits break, in source order.
    ///
    /// An atom holds where its logit is above 0 or, under `scores softmax`, is the frame's first
    /// largest. A comparison is exact, so `x > x` fails and `x >= x` holds. A NaN that a verdict could depend on is an error. So are probabilities and
    /// log-probabilities where nothing chose `scores`, unless they are all 0 or 1.
    pub fn verify_logits<T: Real>(&self, logits: View<'_, T>) -> Result<Vec<Violation>, Error> {
        let set = self.rule_set()?;
        let atoms = set.atoms.len();
        let frames = frames_of(&logits, atoms)?;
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
        refuse_distributions(&self.signatures()[0], &logits)?;
        let is_truth_values =
            |row| (0..frames).all(|frame| logit(row, frame).is_ok_and(|x| x == 0.0 || x == 1.0));
        if !(0..atoms).all(is_truth_values) {
            refuse_sigmoids(self, &logits)?;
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
        let comparisons = comparisons::judge(set, frames, logit)?;
        Truths::new(set, frames, comparisons, above_zero).map(violations)
    }
}

/// Refuses one item's `[N, L]` entries if they are the sigmoid of logits, on which every atom would
/// hold. A few logits may lie in [0, 1] by chance. All 0, or all 1, is how a test or a network starts.
pub fn refuse_sigmoids<T: Real>(program: &Program, logits: &View<T>) -> Result<(), Error> {
    const MIN_ENTRIES: usize = 100;
    let &[atoms, frames] = logits.shape() else { return Ok(()) };
    let entry = |index: usize| logits.get(&[index / frames, index % frames]).map(|x| x.to_f64());
    let entries = || (0..atoms * frames).filter_map(entry);
    if !program.rule_set()?.may_be_misread()
        || atoms * frames < MIN_ENTRIES
        || !entries().all(|x| (0.0..=1.0).contains(&x))
        || [0.0, 1.0].into_iter().any(|end| entries().all(|x| x == end))
    {
        return Ok(());
    }
    let message = "the logits all lie in [0, 1], so they are probabilities, and no atom would ever \
                   be false\n  = hint: pass ln(p / (1 - p)) or, if the classes compete, ln(p) with \
                   `scores softmax`; if they are logits, choose `scores logits`";
    Err(misuse(message.to_owned()))
}

/// The length of one item's logits, which must have a row for each atom.
pub(super) fn frames_of<T: Real>(logits: &View<T>, atoms: usize) -> Result<u32, Error> {
    match logits.shape() {
        &[rows, frames] if rows == atoms => trace_length(frames),
        shape => Err(misuse(format!("`logits` has shape {shape:?}, not [{atoms}, L]"))),
    }
}

fn trace_length(frames: usize) -> Result<u32, Error> {
    match i32::try_from(frames) {
        Ok(frames @ 1..) => Ok(frames as u32),
        _ => Err(misuse(format!("a trace needs from 1 to {} frames, not {frames}", i32::MAX))),
    }
}

fn violations(truths: Truths) -> Vec<Violation> {
    let mut witness = Witness::new(&truths);
    let rules = truths.set.rules.iter().enumerate();
    let broken = rules.filter(|(_, rule)| !truths.of(rule.formula).at(0));
    let violation = broken.map(|(index, rule)| {
        let frame = witness.frame(rule.formula, 0);
        Violation { rule: index, frame: frame.map(|frame| frame as usize) }
    });
    violation.collect()
}
