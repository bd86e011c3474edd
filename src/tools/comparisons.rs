//! Real signals go in, and where each comparison in the rules holds comes out.

use ltlc_runtime::Error;
use rustc_hash::FxHashMap;

use super::misuse;
use super::signal::Signal;
use crate::logic::{Arithmetic, Formula, Node, Rule, RuleSet};

/// The first rule that has a comparison.
pub fn first_rule(set: &RuleSet) -> Option<&Rule> {
    let compares = set.has_comparisons().then(|| in_each_rule(set))?;
    Some(&set.rules[compares.iter().position(|&it| it)?])
}

/// For each rule, whether it has a comparison.
pub fn in_each_rule(set: &RuleSet) -> Vec<bool> {
    let mut compares = vec![false; set.formulas.len()];
    for formula in set.formulas.reachable(set.rules.iter().map(|rule| rule.formula)) {
        let node = set.formulas[formula];
        compares[formula.index()] = matches!(node, Node::Comparison(..))
            || node.operands().any(|operand| compares[operand.index()]);
    }
    set.rules.iter().map(|rule| compares[rule.formula.index()]).collect()
}

/// The two sides are compared as they are, and not by their difference, which ∞ − ∞ would lose.
pub fn judge(
    set: &RuleSet,
    frames: u32,
    entry: impl Fn(usize, u32) -> Result<f64, Error>,
) -> Result<FxHashMap<Formula, Signal>, Error> {
    let formulas = &set.formulas;
    let needed = formulas.reachable(set.rules.iter().map(|rule| rule.formula));
    let quantities = formulas.compared(&needed);
    let Some(last) = quantities.last() else { return Ok(FxHashMap::default()) };
    let mut values = vec![0.0; last.index() + 1];
    let comparisons = needed.iter().filter_map(|&formula| match formulas[formula] {
        Node::Comparison(relation, left, right) => Some((formula, relation, [left, right])),
        _ => None,
    });
    let comparisons = Vec::from_iter(comparisons);
    let mut signals = vec![Signal::constant(false); comparisons.len()];
    for frame in 0..frames {
        for &quantity in &quantities {
            values[quantity.index()] = match formulas[quantity] {
                Arithmetic::Atom(row) => entry(row as usize, frame)?,
                other => other.value(|part| Some(values[part.index()])).unwrap_or(f64::NAN),
            };
        }
        for (&(formula, relation, sides), signal) in comparisons.iter().zip(&mut signals) {
            let [left, right] = sides.map(|side| values[side.index()]);
            if left.is_nan() || right.is_nan() {
                let text = set.text(formula, 1);
                return Err(misuse(format!("a side of `{text}` is NaN at frame {frame}")));
            }
            if relation.holds(left, right) {
                signal.add_run(frame..frame + 1, frames);
            }
        }
    }
    Ok(comparisons.iter().map(|&(formula, ..)| formula).zip(signals).collect())
}
