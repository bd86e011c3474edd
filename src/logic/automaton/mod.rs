//! Rules go in, and minimal deterministic automata over their traces come out.
//!
//! `shape` rewrites a rule in a few operators over numbered atoms, so that rules which differ only
//! in their atoms are translated once. `progression` explores a shape's states, `minimise` merges
//! those that no trace tells apart, and `product` conjoins automata.

mod alphabet;
mod budget;
mod dfa;
mod diagram;
mod minimise;
mod product;
mod progression;
mod shape;

use std::sync::Arc;

use ltlc_runtime::Scores;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::alphabet::{Alphabet, Decision, Partition};
pub use self::budget::{Budget, Stop};
pub use self::dfa::{Automaton, NEVER};
pub use self::product::Faults;
use self::shape::Shape;
use super::formula::Formula;
use super::rule_set::RuleSet;
use crate::diag::Diagnostic;
use crate::limits;

/// An automaton over numbered atoms, and the atom that each number stands for.
#[derive(Clone)]
pub struct Instance {
    pub automaton: Arc<Automaton>,
    pub atoms: Vec<u32>,
}

/// Why there is no automaton, and the rule at which that showed.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub stop: Stop,
    pub rule: usize,
    /// Whether it was the rule's own automaton, and not its product with others.
    pub is_alone: bool,
}

impl RuleSet {
    pub(super) fn share_no_atom(&self, p: Formula, q: Formula) -> bool {
        let [left, right] = [p, q].map(|side| FxHashSet::from_iter(Shape::of(self, side).1));
        left.is_disjoint(&right)
    }

    /// The atoms, rising, of a rule with no comparison.
    pub fn atoms_of(&self, rule: usize) -> Vec<u32> {
        let (shape, atoms) = Shape::of(self, self.rules[rule].formula);
        shape.with_rising(atoms).1
    }

    /// The error for an automaton that is over the limits of the language.
    pub fn too_large(&self, Failure { rule, is_alone, .. }: Failure) -> Diagnostic {
        limits::too_many_states(&self.rules[rule].name, is_alone)
    }
}

/// The automata of a set's rules, each made when it is first asked for. None may have a comparison.
pub struct Automata<'a> {
    set: &'a RuleSet,
    by_shape: FxHashMap<Shape, Arc<Automaton>>,
    /// Equal automata are one allocation, so an address identifies a language.
    distinct: FxHashSet<Arc<Automaton>>,
}

impl<'a> Automata<'a> {
    pub fn new(set: &'a RuleSet) -> Self {
        Automata { set, by_shape: FxHashMap::default(), distinct: FxHashSet::default() }
    }

    /// A formula's automaton with its atoms in the order of their first use, which all of its shape
    /// share, and with them rising.
    pub fn in_both_orders(
        &mut self,
        formula: Formula,
        budget: Budget,
    ) -> Result<[Instance; 2], Stop> {
        let (shape, atoms) = Shape::of(self.set, formula);
        let (sorted, rising) = shape.clone().with_rising(atoms.clone());
        Ok([self.instance(shape, atoms, budget)?, self.instance(sorted, rising, budget)?])
    }

    /// A rule's automaton with its atoms rising. It does not depend on how the rule is spelt.
    pub fn canonical(&mut self, rule: usize, budget: Budget) -> Result<Instance, Failure> {
        let (shape, atoms) = Shape::of(self.set, self.set.rules[rule].formula);
        let (shape, atoms) = shape.with_rising(atoms);
        self.instance(shape, atoms, budget).map_err(|stop| Failure { stop, rule, is_alone: true })
    }

    /// A rule's automaton over all the atoms of the set.
    pub fn placed(&mut self, rule: usize, budget: Budget) -> Result<Automaton, Failure> {
        let Instance { automaton, atoms } = self.canonical(rule, budget)?;
        Ok(automaton.placed(&atoms, self.set.atoms.len()))
    }

    /// The automaton of the rules' conjunction, over all the atoms of the set.
    pub fn joint(&mut self, rules: &[usize], budget: Budget) -> Result<Automaton, Failure> {
        let parts = rules.iter().map(|&rule| self.canonical(rule, budget));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let start = self.universal(self.set.atoms.len());
        product::conjoin(start, &parts, budget).map_err(|(stop, part)| Failure {
            stop,
            rule: rules[part],
            is_alone: false,
        })
    }

    /// The automaton of `true`, which under `scores softmax` reads this many classes.
    pub fn universal(&self, classes: usize) -> Automaton {
        Automaton::universal(match self.set.scores {
            Scores::Softmax => Alphabet::Classes(vec![0; classes]),
            _ => Alphabet::Sets(Partition::whole()),
        })
    }

    fn instance(
        &mut self,
        shape: Shape,
        atoms: Vec<u32>,
        budget: Budget,
    ) -> Result<Instance, Stop> {
        if let Some(automaton) = self.by_shape.get(&shape) {
            return Ok(Instance { automaton: automaton.clone(), atoms });
        }
        // One more class stands for all those that the rule does not name.
        let classes = self.set.atoms.len().min(atoms.len() + 1);
        let conjuncts = shape.conjuncts();
        let automaton = if conjuncts.len() > 1 {
            let parts =
                conjuncts.into_iter().map(|(part, atoms)| self.instance(part, atoms, budget));
            let parts = parts.collect::<Result<Vec<_>, _>>()?;
            product::conjoin(self.universal(classes), &parts, budget).map_err(|(stop, _)| stop)?
        } else {
            let classes = (self.set.scores == Scores::Softmax).then_some(classes);
            progression::explore(&shape, classes, budget)?.minimised()
        };
        let automaton = self.distinct.get(&automaton).cloned().unwrap_or_else(|| automaton.into());
        self.distinct.insert(automaton.clone());
        self.by_shape.insert(shape, automaton.clone());
        Ok(Instance { automaton, atoms })
    }
}
