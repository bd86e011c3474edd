//! One rule and one item's logits go in, and the rule's tree comes out, with every node's scores.

use crate::logic::{Formula, RuleSet};
use crate::{Error, Program, View};

/// A larger tree is cut off at the depth where it gets this many nodes.
const MOST_NODES: usize = 40;

/// How deeply a node's text shows its operands.
const TEXT_DEPTH: usize = 6;

pub struct Subformula {
    /// 0 for the rule itself.
    pub depth: usize,
    /// Its source form, with `def`s expanded.
    pub text: String,
    /// One for each frame, or for frame 0 alone where `compat dtl` defines no other.
    pub scores: Vec<f64>,
}

/// The nodes of rule number `rule`, each before its operands, scored on `[N, L]` logits.
pub fn subformulas(
    set: &RuleSet,
    rule: usize,
    logits: View<'_, f64>,
) -> Result<Vec<Subformula>, Error> {
    let (formulas, depths): (Vec<_>, Vec<_>) =
        tree(set, set.rules[rule].formula).into_iter().unzip();
    let (signature, function, everywhere) = set.lower_scores(&formulas);
    let kernel = Program::interpret_core::<f64>((signature, function))?;
    let outputs = kernel.call().input("logits", logits).value()?;
    let scores = outputs.get("scores")?;
    let rows = scores.chunks(scores.len() / formulas.len());
    let node = |(index, row): (usize, &[f64])| Subformula {
        depth: depths[index],
        text: set.text(formulas[index], TEXT_DEPTH),
        scores: if everywhere[index] { row } else { &row[..1] }.to_vec(),
    };
    Ok(rows.enumerate().map(node).collect())
}

/// Each node and its depth, before its operands.
fn tree(set: &RuleSet, root: Formula) -> Vec<(Formula, usize)> {
    let mut nodes = vec![(root, 0)];
    for depth in 0..set.formulas.depth(root) {
        let with_operands = |&(formula, own): &(Formula, usize)| {
            let operands = set.formulas[formula].operands().filter(move |_| own == depth);
            std::iter::once((formula, own)).chain(operands.map(move |operand| (operand, own + 1)))
        };
        let deeper: Vec<_> = nodes.iter().flat_map(with_operands).collect();
        if deeper.len() > MOST_NODES {
            break;
        }
        nodes = deeper;
    }
    nodes
}
