//! Temporal logic: a set of rules goes in, and a Core function of `logits` comes out.
//!
//! Nothing after this module knows a temporal operator.

mod formula;
mod group;
mod kind;
mod lower;
mod meaning;
mod plan;
mod print;
mod step;

pub use formula::{Formula, Formulas, Infix, Node, Prefix, Window};

use ltlc_runtime::{Axis, Compat, KernelKind, Port, Scores, Signature, Smoothing};

use self::kind::Domain;
use crate::ir::Function;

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
    /// Under `Compat::Dtl`, no `W`, `S`, `U` or `R` may be inside another temporal operator.
    pub compat: Compat,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    /// Its formula as it is written, on one line.
    pub text: String,
    pub formula: Formula,
}

impl RuleSet {
    pub fn signature(&self) -> Signature {
        let fixed = |length: usize| Axis::new(None, length as i64);
        let mut signature = Signature::new("rules", KernelKind::Rules);
        signature.sizes = vec!["L".to_owned()];
        signature.inputs =
            vec![Port::new("logits", vec![fixed(self.atoms.len()), Axis::new(Some(0), 0)])];
        signature.outputs = vec![Port::new("rules", vec![fixed(self.rules.len())])];
        signature
            .outputs
            .extend(["score", "loss", "mean_loss"].map(|name| Port::new(name, vec![])));
        signature.atoms = self.atoms.clone();
        signature.rules = self.rules.iter().map(|rule| rule.name.clone()).collect();
        signature.smoothing = self.smoothing();
        signature.scores = self.scores;
        signature.compat = self.compat;
        signature.parameter = if self.gamma.is_finite() { self.gamma } else { 1.0 };
        signature
    }

    /// The kernel in Core. Without `share`, each rule computes all that it needs for itself.
    pub fn lower(&self, share: bool) -> Function {
        lower::rules(self, share)
    }

    /// A kernel whose output `scores` has a row of frames for each formula, and whether each is
    /// defined past frame 0. If it is not, its score there fills its row.
    pub fn lower_scores(&self, formulas: &[Formula]) -> (Signature, Function, Vec<bool>) {
        let is_for_the_start = |part| matches!(self.formulas[part], Node::Infix(operator, ..) if operator.is_temporal());
        let is_everywhere = |&formula: &Formula| {
            self.compat != Compat::Dtl
                || !self.formulas.reachable([formula]).into_iter().any(is_for_the_start)
        };
        let everywhere: Vec<_> = formulas.iter().map(is_everywhere).collect();
        let demands =
            everywhere.iter().map(|&all| if all { Domain::Frames } else { Domain::Start });
        let roots: Vec<_> = formulas.iter().copied().zip(demands).collect();
        let mut signature = self.signature();
        let shape = vec![Axis::new(None, formulas.len() as i64), Axis::new(Some(0), 0)];
        signature.outputs = vec![Port::new("scores", shape)];
        (signature, lower::scores_over_frames(self, &roots), everywhere)
    }

    fn smoothing(&self) -> Smoothing {
        if self.gamma.is_finite() { Smoothing::Soft } else { Smoothing::Hard }
    }
}
