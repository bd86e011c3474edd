//! What mining finds, and its form as an `.ltl` file.

use std::fmt;
use std::str::FromStr;

use ltlc_runtime::Error;

use super::misuse;
use crate::diag::code;

/// The kinds of rule that can be mined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RuleKind {
    /// `BD(a, b)`, where a and b share a video and no a ever comes before or during a b.
    BackwardDependency,
    /// `FC(a, b)`, for the same pairs as `BD`.
    ForwardCancellation,
    /// `Ip(a, b)`, where every video with a has b.
    Implication,
    /// `Ex(a, b)`, where a and b share no video.
    Exclusivity,
    /// `Once(a)`, where a never forms more than one segment.
    Once,
    /// `OnlyAfter(a, b)`, where every video with a has a b no later than its first a.
    OnlyAfter,
    /// `NotNext(a, b)`, where b never holds in the frame after an a.
    NotNext,
    /// `MinDuration(a, n)`, where a's shortest segment has n frames, and n is above 1.
    MinDuration,
    /// `MaxDuration(a, n)`, where a's longest segment has n frames.
    MaxDuration,
}

use RuleKind::*;

impl RuleKind {
    pub(super) const ALL: [RuleKind; 9] = [
        BackwardDependency,
        ForwardCancellation,
        Implication,
        Exclusivity,
        Once,
        OnlyAfter,
        NotNext,
        MinDuration,
        MaxDuration,
    ];

    /// The name of its built-in `def`, such as `BD`.
    pub fn name(self) -> &'static str {
        match self {
            BackwardDependency => "BD",
            ForwardCancellation => "FC",
            Implication => "Ip",
            Exclusivity => "Ex",
            Once => "Once",
            OnlyAfter => "OnlyAfter",
            NotNext => "NotNext",
            MinDuration => "MinDuration",
            MaxDuration => "MaxDuration",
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

/// A rule that the labels keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MinedRule {
    /// Its built-in `def`.
    pub kind: RuleKind,
    /// The index of the atom a.
    pub first: usize,
    /// The index of the atom b, for the kinds that have two.
    pub second: Option<usize>,
    /// The number of frames n, for `MinDuration` and `MaxDuration`.
    pub frames: Option<usize>,
    /// The number of videos that have both labels, for `BD` and `FC`, or else the first.
    pub support: usize,
    /// How many of those go against it.
    pub against: usize,
}

/// What mining found. It displays as an `.ltl` file, with its atoms.
#[derive(Clone, Debug)]
pub struct MinedRules {
    /// As source text has them.
    pub(super) atoms: Vec<String>,
    pub(super) videos: usize,
    /// Whether every frame has exactly one label, so that a network's classes compete.
    pub(super) is_single_label: bool,
    pub(super) rules: Vec<MinedRule>,
}

impl MinedRules {
    /// The rules, in the file's order.
    pub fn rules(&self) -> &[MinedRule] {
        &self.rules
    }

    /// The rule as source text.
    pub(crate) fn formula(&self, rule: &MinedRule) -> String {
        let kind = rule.kind.name();
        let a = &self.atoms[rule.first];
        match (rule.second, rule.frames) {
            (Some(b), _) => format!("{kind}({a}, {})", self.atoms[b]),
            (_, Some(frames)) => format!("{kind}({a}, {frames})"),
            _ => format!("{kind}({a})"),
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
        writeln!(
            f,
            "# Mined from {} video{}.",
            self.videos,
            if self.videos == 1 { "" } else { "s" }
        )?;
        self.write_atoms(f)?;
        if self.is_single_label {
            writeln!(f, "scores softmax  # every frame has one label")?;
        }
        for rules in self.rules.chunk_by(|one, next| one.kind == next.kind) {
            let reading = match rules[0].kind {
                BackwardDependency => "BD(a, b): where both occur, no a before the first b",
                ForwardCancellation => "FC(a, b): where both occur, no b from the first a on",
                Implication => "Ip(a, b): a video with a has b",
                Exclusivity => "Ex(a, b): a video with a has no b",
                Once => "Once(a): a forms at most one segment",
                OnlyAfter => "OnlyAfter(a, b): no a until there has been a b",
                NotNext => "NotNext(a, b): no b in the frame after an a",
                MinDuration => "MinDuration(a, n): every segment of a has at least n frames",
                MaxDuration => "MaxDuration(a, n): every segment of a has at most n frames",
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
