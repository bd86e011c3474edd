//! Mining: labelled videos go in, and the rules that they keep come out.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::Labels;
use crate::diag::code;
use crate::syntax::spell_atom;
use crate::{Error, ErrorKind, limits};

/// The kinds of rule that can be mined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RuleKind {
    /// `BD(a, b)`, where a and b share a video and no a ever comes before a b.
    BackwardDependency,
    /// `FC(a, b)`, for the same pairs as `BD`.
    ForwardCancellation,
    /// `Ip(a, b)`, where every video with a has b.
    Implication,
    /// `Ex(a, b)`, where a and b share no video.
    Exclusivity,
    /// `Once(a)`, where a never forms more than one segment.
    Once,
}

use RuleKind::*;

impl RuleKind {
    const ALL: [RuleKind; 5] =
        [BackwardDependency, ForwardCancellation, Implication, Exclusivity, Once];

    /// The name of its built-in `def`, such as `BD`.
    pub fn name(self) -> &'static str {
        match self {
            BackwardDependency => "BD",
            ForwardCancellation => "FC",
            Implication => "Ip",
            Exclusivity => "Ex",
            Once => "Once",
        }
    }
}

/// Reads a [`name`](RuleKind::name), in any letter case.
impl FromStr for RuleKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<RuleKind, Error> {
        let found = RuleKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
        let kinds = RuleKind::ALL.map(RuleKind::name).join(", ");
        found.ok_or_else(|| misuse(format!("{} is not one of the kinds {kinds}", code(name))))
    }
}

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
        Ok(MinedRules { atoms, videos: videos.len(), rules })
    }

    /// The rules of one kind whose first label is a.
    fn candidates(
        &self,
        kind: RuleKind,
        a: usize,
        of_a: &Counts,
        occurring: &[usize],
    ) -> Vec<MinedRule> {
        let rule = |second, support, against| MinedRule { kind, first: a, second, support, against };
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

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Argument, message)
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
    a_before_b: usize,
}

/// Adds one video to the counts.
fn count(segments: &[(usize, Range<usize>)], counts: &mut [Counts]) {
    let mut first_and_last = BTreeMap::new();
    for (place, &(label, _)) in segments.iter().enumerate() {
        first_and_last.entry(label).or_insert((place, place)).1 = place;
    }
    for (&a, &(first_a, last_a)) in &first_and_last {
        counts[a].videos += 1;
        counts[a].repeats += usize::from(first_a < last_a);
        for (&b, &(_, last_b)) in first_and_last.iter().filter(|&(&b, _)| b != a) {
            let pair = counts[a].partners.entry(b).or_default();
            pair.shared += 1;
            pair.a_before_b += usize::from(first_a < last_b);
        }
    }
}

/// A rule that the labels keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MinedRule {
    /// Its built-in `def`.
    pub kind: RuleKind,
    /// The index of the atom a.
    pub first: usize,
    /// The index of the atom b, for every kind but `Once`.
    pub second: Option<usize>,
    /// The number of videos that have both labels, for `BD` and `FC`, or else the first.
    pub support: usize,
    /// How many of those go against it.
    pub against: usize,
}

/// What mining found. It displays as an `.ltl` file, with its atoms.
#[derive(Clone, Debug)]
pub struct MinedRules {
    /// As source text has them.
    atoms: Vec<String>,
    videos: usize,
    rules: Vec<MinedRule>,
}

impl MinedRules {
    /// The rules, in the file's order.
    pub fn rules(&self) -> &[MinedRule] {
        &self.rules
    }

    pub(crate) fn formula(&self, rule: &MinedRule) -> String {
        let (kind, a) = (rule.kind.name(), &self.atoms[rule.first]);
        match rule.second {
            Some(b) => format!("{kind}({a}, {})", self.atoms[b]),
            None => format!("{kind}({a})"),
        }
    }

    fn write_atoms(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDTH: usize = 100;
        let mut column = "atoms".len();
        for (index, atom) in self.atoms.iter().enumerate() {
            f.write_str(if index == 0 { "atoms" } else { "," })?;
            if index > 0 && column + atom.len() + 2 > WIDTH {
                f.write_str("\n     ")?;
                column = "atoms".len();
            }
            write!(f, " {atom}")?;
            column += atom.len() + 2;
        }
        writeln!(f)
    }
}

impl fmt::Display for MinedRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Mined from {} video{}.", self.videos, if self.videos == 1 { "" } else { "s" })?;
        self.write_atoms(f)?;
        for rules in self.rules.chunk_by(|one, next| one.kind == next.kind) {
            let reading = match rules[0].kind {
                BackwardDependency => "BD(a, b): where both occur, no a before the first b",
                ForwardCancellation => "FC(a, b): where both occur, no b from the first a on",
                Implication => "Ip(a, b): a video with a has b",
                Exclusivity => "Ex(a, b): a video with a has no b",
                Once => "Once(a): a forms at most one segment",
            };
            writeln!(f, "\n# {reading}")?;
            for rule in rules {
                write!(f, "rule {:<49} # support {}", self.formula(rule), rule.support)?;
                match rule.against {
                    0 => writeln!(f)?,
                    against => writeln!(f, ", {against} against")?,
                }
            }
        }
        Ok(())
    }
}
