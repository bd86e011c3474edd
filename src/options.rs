//! What a caller can choose over the head of a source file.

use std::collections::BTreeSet;

use ltlc_runtime::{Compat, KernelKind, Scores, Semantics, Smoothing};

use crate::diag::{Diagnostic, code, list};

/// Overrides for the settings of a source file. [`Options::load`] and [`Options::parse`] apply
/// them.
///
/// ```
/// let program = ltlc::Options::default()
///     .atoms(["pour", "stir"])
///     .gamma(2.0)
///     .parse("G(pour -> F stir)")?;
/// assert_eq!(program.signatures()[0].parameter, 2.0);
/// # Ok::<(), ltlc::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "each setting returns new options"]
#[non_exhaustive]
pub struct Options {
    pub(crate) atoms: Option<Vec<String>>,
    pub(crate) gamma: Option<f64>,
    pub(crate) scores: Option<Scores>,
    pub(crate) compat: Option<Compat>,
    pub(crate) semantics: Option<Semantics>,
    pub(crate) rules: Vec<String>,
    pub(crate) smoothing: Option<Smoothing>,
    pub(crate) temperature: Option<f64>,
    pub(crate) skipped: Skipped,
    /// Whether a file of definitions alone, which has no kernel, passes.
    pub(crate) allows_library: bool,
}

/// The optimisation passes that do not run.
#[derive(Clone, Copy, Debug, Default)]
pub enum Skipped {
    #[default]
    None,
    One(&'static str),
    All,
}

/// What can be skipped besides the passes from Core to Core. `sharing` is that of subformulas.
const OTHER_PASSES: [&str; 11] = [
    "sharing",
    "factor",
    "lanes",
    "bands",
    "wavefront",
    "formats",
    "products",
    "jam",
    "bits",
    "folding",
    "parallel",
];

impl Options {
    /// Names the rows of the rules' logits, in order. [`read_atoms`](crate::read_atoms) reads such
    /// a list from a file.
    pub fn atoms(self, names: impl IntoIterator<Item = impl Into<String>>) -> Options {
        Options { atoms: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the sharpness of the rules: above 0, or infinite for the exact min and max.
    pub fn gamma(self, gamma: f64) -> Options {
        Options { gamma: Some(gamma), ..self }
    }

    /// Says what the entries of the rules' logits stand for.
    pub fn scores(self, scores: Scores) -> Options {
        Options { scores: Some(scores), ..self }
    }

    /// Says whose `W`, `S`, `U` and `R` the rules use.
    pub fn compat(self, compat: Compat) -> Options {
        Options { compat: Some(compat), ..self }
    }

    /// Says what a rule's score is: its smooth truth, or its exact log-odds.
    pub fn semantics(self, semantics: Semantics) -> Options {
        Options { semantics: Some(semantics), ..self }
    }

    /// Chooses a rule, by its name or, if it has none, by its formula. Once any rule is chosen, the
    /// kernel has only the chosen ones, in source order.
    pub fn rule(mut self, name: impl Into<String>) -> Options {
        self.rules.push(name.into());
        self
    }

    /// Sets how each `dp` and `graph` smooths its maxima.
    pub fn smoothing(self, smoothing: Smoothing) -> Options {
        Options { smoothing: Some(smoothing), ..self }
    }

    /// Sets the temperature of each `dp` and `graph`: finite and above 0.
    pub fn temperature(self, temperature: f64) -> Options {
        Options { temperature: Some(temperature), ..self }
    }

    /// Skips every optimisation pass, as `--no-opt` does.
    #[doc(hidden)]
    pub fn without_passes(self) -> Options {
        Options { skipped: Skipped::All, ..self }
    }

    /// Skips one optimisation pass, so that a benchmark can say what it is worth.
    #[doc(hidden)]
    pub fn without_pass(self, pass: &'static str) -> Options {
        Options { skipped: Skipped::One(pass), ..self }
    }

    /// Whether the optimisation pass of this name runs.
    pub(crate) fn runs(&self, pass: &str) -> bool {
        match self.skipped {
            Skipped::None => true,
            Skipped::One(skipped) => skipped != pass,
            Skipped::All => false,
        }
    }

    /// An error if the pass to skip is none that exists, given those from Core to Core.
    pub(crate) fn unknown_pass(
        &self,
        passes: impl Iterator<Item = &'static str>,
    ) -> Option<Diagnostic> {
        let Skipped::One(skipped) = self.skipped else { return None };
        let known = BTreeSet::from_iter(passes.chain(OTHER_PASSES));
        (!known.contains(skipped)).then(|| {
            let names = Vec::from_iter(known.into_iter().map(code));
            Diagnostic::unplaced(format!("there is no pass {}", code(skipped)))
                .hint(format!("the passes are {}", list(&names, "and")))
        })
    }

    /// An error for each number that is out of its range.
    pub(crate) fn out_of_range(&self) -> impl Iterator<Item = Diagnostic> {
        let gamma = self.gamma.filter(|&gamma| !is_gamma(gamma)).map(|gamma| {
            let least = if gamma > 0.0 { "1e-308" } else { "0" };
            Diagnostic::unplaced(format!("gamma must be above {least}, but is {gamma:?}"))
                .hint(GAMMA_RANGE)
        });
        let temperature = self.temperature.filter(|&value| !is_temperature(value)).map(|value| {
            Diagnostic::unplaced(format!(
                "a temperature must be finite and above 0, but is {value:?}"
            ))
            .hint("for the exact maximum, choose the smoothing `hard`")
        });
        gamma.into_iter().chain(temperature)
    }

    /// An error for each override that none of the `kinds` of kernel has a use for.
    pub(crate) fn unused(&self, kinds: &[KernelKind]) -> impl Iterator<Item = Diagnostic> {
        let no_rules = !kinds.contains(&KernelKind::Rules);
        let only_rules = kinds.iter().all(|&kind| kind == KernelKind::Rules);
        let error = |message: &str, hint: &str| Diagnostic::unplaced(message).hint(hint);
        let gamma = (no_rules && self.gamma.is_some())
            .then(|| error("a `dp` or `graph` has a `temperature`, not a `gamma`", NO_GAMMA));
        let temperature = (only_rules && self.temperature.is_some())
            .then(|| error("rules have a `gamma`, not a `temperature`", NO_TEMPERATURE));
        let smoothing = (only_rules && self.smoothing.is_some()).then(|| {
            error("rules have no `smoothing`", "for the exact min and max, set `gamma` to `inf`")
        });
        let for_rules = [
            ("atoms", self.atoms.is_some()),
            ("scores", self.scores.is_some()),
            ("compat", self.compat.is_some()),
            ("semantics", self.semantics.is_some()),
            ("rule", !self.rules.is_empty()),
        ];
        let for_rules = for_rules.into_iter().filter(move |&(_, given)| given && no_rules);
        let for_rules = for_rules.map(move |(name, _)| {
            let hint = "a `dp` or `graph` has only `smoothing` and `temperature`";
            error(&format!("the option `{name}` is for rules"), hint)
        });
        [gamma, temperature, smoothing].into_iter().flatten().chain(for_rules)
    }
}

pub const GAMMA_RANGE: &str = "a larger gamma is sharper, and `inf` gives the exact min and max";
pub const NO_GAMMA: &str =
    "what soft-DTW papers call gamma is `temperature`; the `gamma` of rules is 1 / temperature";
pub const NO_TEMPERATURE: &str =
    "`gamma` is 1 / temperature; only a `dp` or `graph` has a `temperature`, first in its block";

/// Kernels divide by it, so its reciprocal must be finite too.
pub fn is_temperature(value: f64) -> bool {
    value > 0.0 && value.is_finite() && value.recip().is_finite()
}

pub fn is_gamma(value: f64) -> bool {
    value == f64::INFINITY || is_temperature(value)
}
