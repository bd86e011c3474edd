//! A kernel for `ltlc explain`: the scores of some formulas at every frame.

use ltlc_runtime::{Axis, Compat, Port, Signature};

use super::kernel::{Scored, lower, port, smooth};
use super::loops::each;
use crate::ir::{Builder, Extent, Function, Role};
use crate::logic::formula::{Formula, Node};
use crate::logic::kind::Resolution;
use crate::logic::rule_set::RuleSet;

impl RuleSet {
    /// A kernel whose output `scores` has a row of frames for each formula, and whether each is
    /// defined past frame 0. If it is not, its score there fills its row.
    pub fn lower_scores(&self, formulas: &[Formula]) -> (Signature, Function, Vec<bool>) {
        let roots =
            Vec::from_iter(formulas.iter().map(|&formula| (formula, self.resolution(formula))));
        let count = roots.len() as i64;
        let function = lower(self, smooth(self, &roots, true), write_frames);
        let mut signature = self.signature();
        let shape = vec![Axis::new(None, count), Axis::new(Some(0), 0)];
        signature.outputs = vec![Port::new("scores", shape)];
        (
            signature,
            function,
            roots.iter().map(|&(_, resolution)| resolution == Resolution::Frames).collect(),
        )
    }

    /// Where a formula has a score. The DTL paper's evaluator has `W`, `S`, `U` and `R` only at 0.
    fn resolution(&self, formula: Formula) -> Resolution {
        let is_binary_temporal = |part| matches!(self.formulas[part], Node::Infix(operator, ..) if operator.looks_ahead());
        let is_for_the_start = self.compat == Compat::Dtl
            && self.formulas.reachable([formula]).into_iter().any(is_binary_temporal);
        if is_for_the_start { Resolution::Start } else { Resolution::Frames }
    }
}

/// The score of each root at every frame.
fn write_frames(b: &mut Builder, scored: &Scored) {
    let count = scored.count();
    let scores = port(b, "scores", Role::Output, 0, vec![Extent::Const(count), Extent::Size(0)]);
    scored.each_root(b, |b, index, root| {
        each(b, scored.trace.frames, |b, t| {
            let score = root.at(b, t);
            b.store(scores, &[index, t], score);
        });
    });
}
