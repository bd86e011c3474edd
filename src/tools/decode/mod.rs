//! Decoding: logits go in, and the best labelling that obeys the rules comes out.
//!
//! Leaving rules out can only raise the best total. So the decoder solves exactly under the rules
//! that it has met, asks `verify` which others that answer breaks, adds those, and goes on. An
//! answer that breaks no other is the best of all. The rules that it has met are one `relaxation`,
//! solved on a `trellis`; past that one's size, and under `scores logits`, a `beam` searches their
//! product, and proves its answer by what it had to drop.

mod beam;
mod conflict;
mod durations;
mod monitor;
mod problem;
mod relaxation;
mod search;
mod sets;
mod settings;
mod trellis;

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use ltlc_runtime::{Error, Real, Scores, View};

use self::conflict::Suspicion;
use self::problem::Problem;
use self::relaxation::Relaxation;
use self::search::{RELAXED_NODES, Search, Verdict};
pub use self::settings::{Decoded, Decoding, Progress, Status};
use super::{comparisons, misuse};
use crate::logic::RuleSet;
use crate::logic::automaton::{Automata, Budget, Stop};
use crate::once::Once;
use crate::program::Program;

/// The most states on the way to the automaton of all the rules. Past it they are added as needed.
const WHOLE_STATES: usize = 10_000;
/// The share of the time limit after which a search with no answer gives way to one for any answer.
const SEARCH_SHARE: f64 = 0.8;

/// Finds the best labelling that obeys a program's rules. It keeps their automaton between calls,
/// and clones share it.
///
/// ```
/// use ltlc::{Decoding, Program, Status, View};
///
/// let program = Program::from_source("atoms cup, pour; scores softmax; BD(pour, cup)")?;
/// let logits = View::new(&[0.0, 3.0, 0.0, 1.0, 0.0, 2.0], &[2, 3])?;
/// let decoded = program.decoder()?.decode(logits, &Decoding::default())?;
/// assert_eq!(decoded.status, Status::Optimal);
/// assert_eq!(decoded.labels, Some([0, 0, 1].into_iter().collect()));
/// # Ok::<(), ltlc::Error>(())
/// ```
#[derive(Clone)]
pub struct Decoder {
    program: Program,
    /// All the rules at once, unless that is too large.
    whole: Arc<Once<Option<Relaxation>>>,
}

impl Program {
    /// A decoder for the rules. Comparisons are an error, since labels give them no numbers.
    pub fn decoder(&self) -> Result<Decoder, Error> {
        if let Some(rule) = comparisons::first_rule(self.rule_set()?) {
            return Err(misuse(format!(
                "the rule `{}` has a comparison, so it cannot be decoded\n  = hint: labels have \
                 no numbers to compare; choose the other rules by name",
                rule.name
            )));
        }
        Ok(Decoder { program: self.clone(), whole: Arc::new(Once::new()) })
    }
}

impl Decoder {
    /// The labelling of greatest total for one item's `[N, L]` logits.
    pub fn decode<T: Real>(&self, logits: View<'_, T>, how: &Decoding) -> Result<Decoded, Error> {
        problem::check(how, self.program.rule_set()?)?;
        self.decode_item(logits, how, &Cell::new(false), &|_| true)
    }

    /// The same for each item of `[B, N, L]` logits. `lengths` has the frames of each.
    pub fn decode_batch<T: Real>(
        &self,
        logits: View<'_, T>,
        lengths: Option<&[usize]>,
        how: &Decoding,
    ) -> Result<Vec<Decoded>, Error> {
        self.decode_watched(logits, lengths, how, &|_| true)
    }

    /// `decode_batch`, which often tells `goes_on` how far it is. Once that returns `false`, each
    /// search ends as it does at the time limit.
    #[doc(hidden)]
    pub fn decode_watched<T: Real>(
        &self,
        logits: View<'_, T>,
        lengths: Option<&[usize]>,
        how: &Decoding,
        goes_on: &dyn Fn(Progress) -> bool,
    ) -> Result<Vec<Decoded>, Error> {
        let set = self.program.rule_set()?;
        problem::check(how, set)?;
        let atoms = set.atoms.len();
        let (items, padded) = match *logits.shape() {
            [rows, padded] if rows == atoms => (1, padded),
            [items, rows, padded] if rows == atoms => (items, padded),
            ref shape => {
                let why =
                    format!("`logits` has shape {shape:?}, not [{atoms}, L] or [B, {atoms}, L]");
                return Err(misuse(why));
            }
        };
        if let Some(count) = lengths.map(<[_]>::len).filter(|&count| count != items) {
            return Err(misuse(format!(
                "there must be a length for each of {items} items, not {count}"
            )));
        }
        let view = |item: usize| {
            let frames = lengths.map_or(padded, |lengths| lengths[item]);
            logits.item(item, frames).filter(|_| frames > 0).ok_or_else(|| {
                misuse(format!(
                    "item {item} has the length {frames}, which is not from 1 to {padded}"
                ))
            })
        };
        let views = (0..items).map(view).collect::<Result<Vec<_>, _>>()?;
        let gave_up = &Cell::new(false);
        let decode = |(item, view)| {
            self.decode_item(view, how, gave_up, &|at| goes_on(Progress { item, ..at }))
        };
        views.into_iter().enumerate().map(decode).collect()
    }

    /// The shape and entries of the labels for logits of this `shape`: a class for each frame or,
    /// under `scores logits`, 0 or 1 for each entry. Padding and items with no answer have −1.
    #[doc(hidden)]
    pub fn label_array(&self, items: &[Decoded], shape: &[usize]) -> (Vec<usize>, Vec<i64>) {
        let has_classes = self.program.signatures()[0].scores == Scores::Softmax;
        let mut shape = shape.to_vec();
        let padded = shape[shape.len() - 1];
        let rows = if has_classes { 1 } else { shape[shape.len() - 2] };
        if has_classes {
            shape.remove(shape.len() - 2);
        }
        let mut entries = vec![-1; items.len() * rows * padded];
        for (index, item) in items.iter().enumerate() {
            let Some(labels) = &item.labels else { continue };
            let own = &mut entries[index * rows * padded..][..rows * padded];
            own.chunks_mut(padded).for_each(|row| row[..labels.frames()].fill(0));
            for (label, frames) in labels.segments() {
                let (row, entry) = if has_classes { (0, label as i64) } else { (label, 1) };
                own[row * padded..][frames].fill(entry);
            }
        }
        (shape, entries)
    }

    /// `gave_up` is whether an earlier item had no time to make the automaton of all the rules.
    fn decode_item<T: Real>(
        &self,
        logits: View<'_, T>,
        how: &Decoding,
        gave_up: &Cell<bool>,
        goes_on: &dyn Fn(Progress) -> bool,
    ) -> Result<Decoded, Error> {
        let start = Instant::now();
        let set = self.program.rule_set()?;
        let Some(problem) = Problem::new(&self.program, &logits, how)? else {
            return Ok(Decoded::none(Status::Unknown, f64::NAN));
        };
        let within = |share: f64, progress| {
            start.elapsed().as_secs_f64() < share * how.time_limit && goes_on(progress)
        };
        let in_time = |at| within(1.0, at);
        let in_share = |at: Progress| within(at.gap.map_or(SEARCH_SHARE, |_| 1.0), at);
        let rules = Vec::from_iter(0..set.rules.len());

        let whole = self.whole(set, gave_up, &|| within(0.5, Progress::default()));
        let mut search = Search::new(&self.program, &problem, &rules, &in_share);
        let mut found = search.run(whole)?;
        if found.labels.is_some() {
            return Ok(found);
        }

        // The easier problem of any labelling at all finds conflicts, and answers to fall back on.
        let plain = problem.flattened();
        let suspicion = Suspicion::new(set, &rules);
        let any = |problem: &Problem, rules: &[usize]| {
            Search::new(&self.program, problem, rules, &in_time).any(&suspicion)
        };
        let refute = |rules: &[usize]| match any(&plain, rules) {
            Verdict::Conflict(rules) => Some(rules),
            _ => None,
        };
        let suspects = if found.status == Status::Impossible {
            found.conflict.sort_unstable();
            if problem.may_overflow() {
                // The rules are to blame only if they conflict whatever the scores.
                refute(&found.conflict).unwrap_or_default()
            } else if found.conflict == rules {
                refute(&rules).unwrap_or(found.conflict)
            } else {
                found.conflict
            }
        } else {
            // In a hurry, a beam finds some labelling long before a large trellis is made.
            let room = if how.time_limit.is_finite() { RELAXED_NODES } else { usize::MAX };
            let max_cells = plain.max_cells.min(room.saturating_mul(plain.frames));
            match any(&Problem { max_cells, ..plain.clone() }, &rules) {
                Verdict::Obeyed(labels) => return search.offer(labels).map(|_| search.result()),
                Verdict::Conflict(rules) => rules,
                Verdict::Unknown => return Ok(found),
            }
        };
        let conflict = conflict::minimal(suspects, refute);
        Ok(Decoded { conflict, ..Decoded::none(Status::Impossible, f64::NEG_INFINITY) })
    }

    fn whole(
        &self,
        set: &RuleSet,
        gave_up: &Cell<bool>,
        goes_on: &dyn Fn() -> bool,
    ) -> Option<&Relaxation> {
        if set.scores != Scores::Softmax || gave_up.get() {
            return None;
        }
        let budget = Budget { states: WHOLE_STATES, goes_on };
        let build = || match Relaxation::of_all(&mut Automata::new(set), set, budget) {
            Ok(whole) => Ok(Some(whole)),
            Err(Stop::TooLarge) => Ok(None),
            Err(Stop::Cancelled) => Err(()),
        };
        self.whole.get_or_try_init(build).inspect_err(|()| gave_up.set(true)).ok()?.as_ref()
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("program", &self.program).finish_non_exhaustive()
    }
}
