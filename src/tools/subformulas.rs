//! Some rules and one item's logits go in, and their trees come out, with every node's scores.

use ltlc_runtime::{Error, Semantics, View};

use crate::logic::{Formula, RuleSet};
use crate::program::Program;

/// A larger tree is cut off at the depth where it gets this many nodes.
const MAX_NODES: usize = 40;

/// How deeply a node's text shows its operands.
const TEXT_DEPTH: usize = 6;

/// A rule, taken apart.
pub struct RuleTree {
    /// The formula as it is written.
    pub text: String,
    /// Each before its operands.
    pub nodes: Vec<Subformula>,
    /// Whether its deepest nodes are left out.
    pub is_cut: bool,
}

/// A node of a rule.
pub struct Subformula {
    /// 0 for the rule itself.
    pub depth: usize,
    /// Its source form, with `def`s expanded.
    pub text: String,
    /// One for each frame, or for frame 0 alone where `compat dtl` defines no other.
    pub scores: Vec<f64>,
}

/// These rules, with their nodes scored on `[N, L]` logits.
pub fn rule_trees(
    program: &Program,
    rules: &[usize],
    logits: View<'_, f64>,
) -> Result<Vec<RuleTree>, Error> {
    let set = program.rule_set()?;
    let trees = Vec::from_iter(rules.iter().map(|&rule| tree(set, set.rules[rule].formula)));
    let (formulas, depths): (Vec<_>, Vec<_>) = trees.iter().flatten().copied().unzip();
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
    let mut nodes = rows.enumerate().map(node);
    let scored = |(&index, tree): (&usize, &Vec<(Formula, usize)>)| {
        let rule = &set.rules[index];
        RuleTree {
            text: rule.text.clone(),
            nodes: nodes.by_ref().take(tree.len()).collect(),
            is_cut: tree.iter().all(|&(_, depth)| depth < set.formulas.depth(rule.formula)),
        }
    };
    Ok(rules.iter().zip(&trees).map(scored).collect())
}

/// Each rule's smooth score on `[N, L]` logits, whatever the program's semantics.
pub fn smooth_scores(program: &Program, logits: View<'_, f64>) -> Result<Vec<f64>, Error> {
    let set = RuleSet { semantics: Semantics::Smooth, ..program.rule_set()?.clone() };
    let kernel = Program::interpret_core::<f64>((set.signature(), set.lower(true)?))?;
    Ok(kernel.call().input("logits", logits).value()?.get("rules")?.to_vec())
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
        if deeper.len() > MAX_NODES {
            break;
        }
        nodes = deeper;
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each node of the second rule and then of the first, indented, with its scores.
    fn outline(source: &str) -> Vec<String> {
        let program = Program::from_source(&format!("atoms a, b; gamma inf; {source}")).unwrap();
        let logits = View::new(&[1.0, -2.0, 3.0, -4.0, 5.0, -6.0], &[2, 3]).unwrap();
        let trees = rule_trees(&program, &[1, 0], logits).unwrap();
        let line = |Subformula { depth, text, scores }| format!("{:depth$}{text} {scores:?}", "");
        trees.into_iter().flat_map(|tree| tree.nodes).map(line).collect()
    }

    #[test]
    fn every_node_has_its_text_and_its_scores() {
        let expected = [
            "F a -> F b [5.0, 5.0, -3.0]",
            " F a [3.0, 3.0, 3.0]",
            "  a [1.0, -2.0, 3.0]",
            " F b [5.0, 5.0, -6.0]",
            "  b [-4.0, 5.0, -6.0]",
            "X[!] a [-2.0, 3.0, -inf]",
            " a [1.0, -2.0, 3.0]",
        ];
        assert_eq!(outline("X[!] a; Ip(a, b)"), expected);
    }

    #[test]
    fn a_comparison_is_a_leaf_with_its_margins() {
        let expected = [
            "prev (-(a + 1) * 2 < b ^ 2 - (a - 0.5)) since[0, 1] a [1.0, 1.0, 3.0]",
            " prev (-(a + 1) * 2 < b ^ 2 - (a - 0.5)) [-inf, 19.5, 25.5]",
            "  -(a + 1) * 2 < b ^ 2 - (a - 0.5) [19.5, 25.5, 41.5]",
        ];
        let lines = outline("b; prev -(a + 1) * 2 < b ^ 2 - (a - 0.5) since[0, 1] a");
        assert_eq!(lines[..3], expected);
    }

    #[test]
    fn compat_dtl_defines_its_operators_at_frame_0_alone() {
        assert_eq!(outline("compat dtl; b; a W b")[..2], ["a W b [1.0]", " a [1.0, -2.0, 3.0]"]);
    }

    #[test]
    fn a_huge_tree_is_cut_off() {
        let source = format!("def d(p) = p <-> X p; b; {}a{}", "d(".repeat(60), ")".repeat(60));
        assert!((MAX_NODES / 2..=MAX_NODES + 1).contains(&outline(&source).len()));
    }
}
