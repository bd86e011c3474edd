//! What a caller asks of a decoder, and what it answers.

use std::fmt;
use std::time::Duration;

use crate::tools::Labels;

/// The most nodes of a trellis times frames, at up to 8 bytes each. That of all the rules needs no
/// beam beside it, and may have twice as many.
const MAX_CELLS: usize = 1 << 27;

/// What a labelling's total counts besides its log-probability, and how long to search.
#[derive(Clone, Debug)]
#[must_use = "each setting returns a new value"]
pub struct Decoding {
    pub(super) switch_penalty: f64,
    pub(super) transitions: Option<Vec<f64>>,
    pub(super) rule_cost: f64,
    /// In seconds.
    pub(super) time_limit: f64,
    pub(super) max_cells: usize,
}

impl Default for Decoding {
    fn default() -> Decoding {
        Decoding {
            switch_penalty: 0.0,
            transitions: None,
            rule_cost: f64::INFINITY,
            time_limit: f64::INFINITY,
            max_cells: MAX_CELLS,
        }
    }
}

impl Decoding {
    /// Takes this off for each change of label or, under `scores logits`, for each atom that turns
    /// on or off. It is finite and not negative.
    pub fn switch_penalty(self, switch_penalty: f64) -> Decoding {
        Decoding { switch_penalty, ..self }
    }

    /// Adds entry `[a, b]` of this `[N, N]` matrix, given row by row, wherever label b follows label
    /// a. −∞ forbids that. Only `scores softmax` takes one.
    pub fn transitions(self, matrix: impl IntoIterator<Item = f64>) -> Decoding {
        Decoding { transitions: Some(matrix.into_iter().collect()), ..self }
    }

    /// Lets rules be broken, and takes this off for each that is. It is not negative.
    pub fn rule_cost(self, rule_cost: f64) -> Decoding {
        Decoding { rule_cost, ..self }
    }

    /// Ends the search for each item after this long, with the best answer so far.
    pub fn time_limit(self, limit: Duration) -> Decoding {
        Decoding { time_limit: limit.as_secs_f64(), ..self }
    }

    /// Lowers the size of a trellis, so that a test reaches on small inputs what large ones do.
    #[doc(hidden)]
    pub fn max_cells(self, max_cells: usize) -> Decoding {
        Decoding { max_cells, ..self }
    }
}

/// How far a search came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The labelling is proved best.
    Optimal,
    /// The labelling obeys the rules or pays for them, but the time or the memory ran out.
    Feasible,
    /// No labelling of finite total obeys the rules.
    Impossible,
    /// The time or the memory ran out with no answer, or a logit is NaN.
    Unknown,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Status::Optimal => "optimal",
            Status::Feasible => "feasible",
            Status::Impossible => "impossible",
            Status::Unknown => "unknown",
        })
    }
}

/// The answer for one item. Rules are indices into
/// [`Program::rule_names`](crate::Program::rule_names).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decoded {
    /// How far the search came.
    pub status: Status,
    /// The best labelling that was found.
    pub labels: Option<Labels>,
    /// Its total: −∞ where there is none, and NaN for NaN logits.
    pub total: f64,
    /// No labelling has a greater total. It is `total` where that is proved best.
    pub bound: f64,
    /// The rules that the labelling breaks, at their cost.
    pub broken: Vec<usize>,
    /// For an impossible item, rules that cannot all hold on it. Unless the time ran out, they can
    /// if any one is left out. It is empty where the logits and transitions allow no labelling, and
    /// where the total of each that obeys overflows to −∞.
    pub conflict: Vec<usize>,
}

impl Decoded {
    pub(super) fn none(status: Status, bound: f64) -> Decoded {
        let total = if bound.is_nan() { bound } else { f64::NEG_INFINITY };
        Decoded { status, labels: None, total, bound, broken: Vec::new(), conflict: Vec::new() }
    }
}

/// Where a search stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The place of its item in the batch.
    pub item: usize,
    /// How many rules it has had to take in.
    pub rules: usize,
    /// How far the best answer so far may be from the best of all, once there is one.
    pub gap: Option<f64>,
}
