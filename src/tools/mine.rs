//! Mining: labelled videos go in, and the rules that they keep come out.

use std::cmp::Reverse;

use ltlc_runtime::Error;

use super::RuleKind::{self, *};
use super::counts::{Counts, count};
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
    /// Only these kinds. The default is `BD`, `FC`, `Ip` and `Ex`.
    pub fn kinds(self, kinds: impl IntoIterator<Item = RuleKind>) -> Mining {
        Mining { kinds: kinds.into_iter().collect(), ..self }
    }

    /// Only rules with at least this [`support`](MinedRule::support). The default is 1.
    pub fn min_support(self, videos: usize) -> Mining {
        Mining { min_support: videos, ..self }
    }

    /// The share of a rule's support that may go against it, from 0, the default, to 1. A
    /// duration is the strictest that this allows.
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
            count(video.checked(atoms.len())?, &mut counts);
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
        let videos = of_a.videos;
        let plain =
            MinedRule { kind, first: a, second: None, frames: None, support: videos, against: 0 };
        let with = |&b: &usize| {
            let pair = of_a.partners.get(&b).copied().unwrap_or_default();
            let (support, against) = match kind {
                Implication => (videos, videos - pair.shared),
                Exclusivity => (videos, pair.shared),
                OnlyAfter => (videos, videos - pair.b_leads),
                NotNext => (videos, pair.b_is_next),
                _ => (pair.shared, pair.a_before_b),
            };
            MinedRule { second: Some(b), support, against, ..plain }
        };
        let lasting = |(frames, against)| MinedRule { frames: Some(frames), against, ..plain };
        match kind {
            Once => vec![MinedRule { against: of_a.repeats, ..plain }],
            MinDuration => {
                let bound = self.tightest(&of_a.shortest, |frames| frames);
                // No segment is shorter than one frame.
                Vec::from_iter((bound.0 > 1).then(|| lasting(bound)))
            }
            MaxDuration => vec![lasting(self.tightest(&of_a.longest, Reverse))],
            _ if matches!(kind, Exclusivity | NotNext) || self.tolerance == 1.0 => {
                occurring.iter().filter(|&&b| b != a).map(with).collect()
            }
            _ => of_a.partners.keys().map(with).collect(),
        }
    }

    /// The strictest of the videos' `durations` that few enough of them break, and how many do.
    /// A video breaks a bound if its own duration has a lower `rank`.
    fn tightest<R: Ord>(&self, durations: &[usize], rank: fn(usize) -> R) -> (usize, usize) {
        let mut ranked = durations.to_vec();
        ranked.sort_unstable_by_key(|&frames| rank(frames));
        let spared = (1..ranked.len()).take_while(|&videos| self.tolerates(videos, ranked.len()));
        let bound = ranked[spared.count()];
        (bound, ranked.partition_point(|&frames| rank(frames) < rank(bound)))
    }

    fn accepts(&self, rule: &MinedRule) -> bool {
        rule.support >= self.min_support.max(1) && self.tolerates(rule.against, rule.support)
    }

    fn tolerates(&self, against: usize, support: usize) -> bool {
        // The quotient rounds as the user's decimal did: 29 of 100 is within 0.29.
        against as f64 / support as f64 <= self.tolerance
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
