//! Mining: labelled videos go in, and the rules that they keep come out.

use std::collections::BTreeMap;
use std::ops::Range;

use ltlc_runtime::Error;

use super::RuleKind::{self, *};
use super::{Labels, MinedRule, MinedRules, misuse};
use crate::diag::code;
use crate::limits;
use crate::syntax::spell_atom;

/// Which rules to look for in labelled videos.
///
/// ```
/// use ltlc::{Labels, Mining, Program, RuleKind};
///
/// let videos = [Labels::from_iter([0, 0, 1, 1]), Labels::from_iter([0, 1])];
/// let mining = Mining::default().kinds([RuleKind::BackwardDependency]);
/// let mined = mining.mine(&["cup", "pour"], &videos)?;
/// assert!(mined.to_string().contains("rule BD(pour, cup)"));
/// assert_eq!(Program::from_source(&mined.to_string())?.verify_labels(&videos[0])?, []);
/// # Ok::<(), ltlc::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "each setting returns a new `Mining`"]
pub struct Mining {
    kinds: Vec<RuleKind>,
    min_support: usize,
    tolerance: f64,
}

impl Default for Mining {
    fn default() -> Mining {
        let kinds = vec![BackwardDependency, ForwardCancellation, Implication, Exclusivity];
        Mining { kinds, min_support: 1, tolerance: 0.0 }
    }
}

impl Mining {
    /// Only these kinds. The default is all but `Once`.
    pub fn kinds(self, kinds: impl IntoIterator<Item = RuleKind>) -> Mining {
        Mining { kinds: kinds.into_iter().collect(), ..self }
    }

    /// Only rules with at least this [`support`](MinedRule::support). The default is 1.
    pub fn min_support(self, videos: usize) -> Mining {
        Mining { min_support: videos, ..self }
    }

    /// The share of a rule's support that may go against it, from 0, the default, to 1.
    pub fn tolerance(self, share: f64) -> Mining {
        Mining { tolerance: share, ..self }
    }

    /// The rules about labels that occur in `videos`, by kind and then in the order of `atoms`.
    pub fn mine(&self, atoms: &[impl AsRef<str>], videos: &[Labels]) -> Result<MinedRules, Error> {
        if !(0.0..=1.0).contains(&self.tolerance) {
            let share = self.tolerance;
            return Err(misuse(format!("the tolerance is a share from 0 to 1, not {share}")));
        }
        let atoms = spell_all(atoms)?;
        let mut counts = vec![Counts::default(); atoms.len()];
        for video in videos {
            count(video.segments(atoms.len())?, &mut counts);
        }
        let occurring: Vec<_> = (0..atoms.len()).filter(|&a| counts[a].videos > 0).collect();
        let mut rules = Vec::new();
        for kind in RuleKind::ALL.into_iter().filter(|kind| self.kinds.contains(kind)) {
            for &a in occurring.iter().filter(|&&a| counts[a].videos >= self.min_support) {
                let candidates = self.candidates(kind, a, &counts[a], &occurring);
                rules.extend(candidates.into_iter().filter(|rule| self.accepts(rule)));
                if rules.len() > limits::RULES {
                    return Err(misuse(format!(
                        "there are more rules than the limit of {}; ask for fewer kinds or more \
                         support",
                        limits::RULES
                    )));
                }
            }
        }
        let is_single_label = videos.iter().all(Labels::is_single_label);
        Ok(MinedRules { atoms, videos: videos.len(), is_single_label, rules })
    }

    /// The rules of one kind whose first label is a.
    fn candidates(
        &self,
        kind: RuleKind,
        a: usize,
        of_a: &Counts,
        occurring: &[usize],
    ) -> Vec<MinedRule> {
        let rule =
            |second, support, against| MinedRule { kind, first: a, second, support, against };
        let with = |&b: &usize| {
            let Pair { shared, a_before_b } = of_a.partners.get(&b).copied().unwrap_or_default();
            match kind {
                Implication => rule(Some(b), of_a.videos, of_a.videos - shared),
                Exclusivity => rule(Some(b), of_a.videos, shared),
                _ => rule(Some(b), shared, a_before_b),
            }
        };
        if kind == Once {
            vec![rule(None, of_a.videos, of_a.repeats)]
        } else if kind == Exclusivity || self.tolerance == 1.0 {
            occurring.iter().filter(|&&b| b != a).map(with).collect()
        } else {
            of_a.partners.keys().map(with).collect()
        }
    }

    fn accepts(&self, rule: &MinedRule) -> bool {
        // The quotient rounds as the user's decimal did: 29 of 100 is within 0.29.
        rule.support >= self.min_support.max(1)
            && rule.against as f64 / rule.support as f64 <= self.tolerance
    }
}

/// The atoms as source text has them.
fn spell_all(atoms: &[impl AsRef<str>]) -> Result<Vec<String>, Error> {
    let mut seen = rustc_hash::FxHashSet::default();
    let spell = |name| {
        if !seen.insert(name) {
            Err(misuse(format!("the atom {} is given twice", code(name))))
        } else if name.is_empty() || name.contains(['"', '\n', '\r']) {
            let why = "which has no empty names, and no double quotes or line breaks in them";
            Err(misuse(format!("the atom {name:?} cannot be written in an .ltl file, {why}")))
        } else {
            Ok(spell_atom(name))
        }
    };
    atoms.iter().map(AsRef::as_ref).map(spell).collect()
}

/// Numbers of videos, for one label a.
#[derive(Clone, Default)]
struct Counts {
    videos: usize,
    /// Those where a forms several segments.
    repeats: usize,
    /// For each other label b that shares a video with a.
    partners: BTreeMap<usize, Pair>,
}

#[derive(Clone, Copy, Default)]
struct Pair {
    shared: usize,
    /// Those with an a before or during a b.
    a_before_b: usize,
}

/// Adds one video to the counts.
fn count(segments: &[(usize, Range<usize>)], counts: &mut [Counts]) {
    // From each label's first frame to its last, and whether it stops between them.
    let mut extents = BTreeMap::new();
    for (label, run) in segments {
        let (extent, repeats) = extents.entry(*label).or_insert((run.clone(), false));
        *repeats |= run.start > extent.end;
        extent.end = run.end;
    }
    for (&a, (of_a, repeats)) in &extents {
        counts[a].videos += 1;
        counts[a].repeats += usize::from(*repeats);
        for (&b, (of_b, _)) in extents.iter().filter(|&(&b, _)| b != a) {
            let pair = counts[a].partners.entry(b).or_default();
            pair.shared += 1;
            pair.a_before_b += usize::from(of_a.start < of_b.end);
        }
    }
}
