//! The rules of a kernel, and its signature.

use ltlc_runtime::{Axis, Compat, KernelKind, Port, Scores, Semantics, Signature, Smoothing};

use super::formula::{Formula, Formulas};

/// What the one rule of `semantics joint` is called.
const JOINT: &str = "joint";

/// The rules of one kernel, with every choice that selects its code.
#[derive(Clone, Debug)]
pub struct RuleSet {
    pub formulas: Formulas,
    /// The chosen rules, in source order.
    pub rules: Vec<Rule>,
    /// The name of each row of `logits`, which `Node::Atom` indexes.
    pub atoms: Vec<String>,
    /// Above 0; infinite for the exact min and max.
    pub gamma: f64,
    pub scores: Scores,
    /// Whether the source or the caller set `scores`. If neither did, distributions are refused.
    pub scores_chosen: bool,
    /// Under `Compat::Dtl`, no `W`, `S`, `U` or `R` may be inside another temporal operator.
    pub compat: Compat,
    /// Unless it is `Smooth`, no rule has a comparison.
    pub semantics: Semantics,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    /// Its formula as it is written, on one line.
    pub text: String,
    pub formula: Formula,
}

impl RuleSet {
    /// Whether some rule of the file, chosen or not, takes the input for real signals.
    pub fn has_comparisons(&self) -> bool {
        self.formulas.has_comparisons()
    }

    pub fn signature(&self) -> Signature {
        let fixed = |length: usize| Axis::new(None, length as i64);
        let mut signature = Signature::new("rules", KernelKind::Rules);
        signature.sizes = vec!["L".to_owned()];
        signature.inputs =
            vec![Port::new("logits", vec![fixed(self.atoms.len()), Axis::new(Some(0), 0)])];
        signature.rules = match self.semantics {
            Semantics::Joint => vec![JOINT.to_owned()],
            _ => self.rules.iter().map(|rule| rule.name.clone()).collect(),
        };
        signature.outputs = vec![Port::new("rules", vec![fixed(signature.rules.len())])];
        signature
            .outputs
            .extend(["score", "loss", "mean_loss"].map(|name| Port::new(name, vec![])));
        signature.atoms = self.atoms.clone();
        signature.checks = self.input_checks();
        signature.smoothing = self.smoothing();
        signature.scores = self.scores;
        signature.compat = self.compat;
        signature.semantics = self.semantics;
        signature.parameter = if self.gamma.is_finite() { self.gamma } else { 1.0 };
        signature
    }

    pub(super) fn smoothing(&self) -> Smoothing {
        if self.gamma.is_finite() { Smoothing::Soft } else { Smoothing::Hard }
    }
}
