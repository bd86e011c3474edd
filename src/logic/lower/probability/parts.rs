//! The automata that a kernel runs, and how each rule's verdict follows from theirs.
//!
//! Parts that mean the same run once. Under `scores logits` atoms are independent, so a rule such as
//! `F a -> !F b`, whose two sides share no atom, needs only the automaton of each side. Thousands of
//! rules on pairs of atoms then share a few.

use indexmap::IndexMap;
use ltlc_runtime::{Scores, Semantics};
use rustc_hash::FxBuildHasher;

use crate::logic::automaton::{Automata, Automaton, Budget, Failure, Instance};
use crate::logic::{Formula, Infix, Node, Prefix, RuleSet};

/// That the instance of this index gives this verdict.
pub type Claim = (usize, bool);

/// A rule gives `verdict` exactly if its one or two independent claims are true.
pub struct Combination {
    pub claims: (Claim, Option<Claim>),
    pub verdict: bool,
}

pub fn parts(set: &RuleSet) -> Result<(Vec<Instance>, Vec<Combination>), Failure> {
    let mut automata = Automata::new(set);
    let whole = |instance| Combination { claims: ((instance, true), None), verdict: true };
    if set.semantics == Semantics::Joint {
        let automaton = automata.joint(&Vec::from_iter(0..set.rules.len()), Budget::FULL)?.into();
        let atoms = (0..set.atoms.len() as u32).collect();
        return Ok((vec![Instance { automaton, atoms }], vec![whole(0)]));
    }
    let mut instances = IndexMap::<(*const Automaton, Vec<u32>), _, FxBuildHasher>::default();
    let mut combinations = Vec::new();
    for (index, rule) in set.rules.iter().enumerate() {
        let mut number = |formula| {
            let blame = |stop| Failure { stop, rule: index, is_alone: true };
            let [written, meaning] =
                automata.in_both_orders(formula, Budget::FULL).map_err(blame)?;
            let entry = instances.entry((&raw const *meaning.automaton, meaning.atoms));
            let number = entry.index();
            entry.or_insert(written);
            Ok(number)
        };
        combinations.push(match independent_sides(set, rule.formula) {
            Some(([(p, of_p), (q, of_q)], verdict)) => {
                Combination { claims: ((number(p)?, of_p), Some((number(q)?, of_q))), verdict }
            }
            None => whole(number(rule.formula)?),
        });
    }
    Ok((instances.into_values().collect(), combinations))
}

/// Two formulas with no atom in common, a verdict of each, and what those make the whole one's.
fn independent_sides(set: &RuleSet, formula: Formula) -> Option<([(Formula, bool); 2], bool)> {
    let without_not = |mut formula, mut verdict: bool| {
        while let Node::Prefix(Prefix::Not, operand) = set.formulas[formula] {
            formula = operand;
            verdict = !verdict;
        }
        (formula, verdict)
    };
    let (inner, is_plain) = without_not(formula, true);
    let (p, q, [of_p, of_q, verdict]) = match set.formulas[inner] {
        _ if set.scores == Scores::Softmax => return None,
        Node::Infix(Infix::And, p, q) => (p, q, [true, true, true]),
        Node::Infix(Infix::Or, p, q) => (p, q, [false, false, false]),
        Node::Infix(Infix::Implies, p, q) => (p, q, [true, false, false]),
        _ => return None,
    };
    let sides = [without_not(p, of_p), without_not(q, of_q)];
    set.share_no_atom(p, q).then_some((sides, verdict == is_plain))
}
