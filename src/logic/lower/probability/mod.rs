//! `semantics probability` and `joint`: the forward algorithm over each rule's automaton.
//!
//! An automaton is deterministic, so each trace takes one path, and the probability of being in a
//! state after a frame is a sum over the edges into it. With v the logarithm of that:
//!
//! ```text
//! v[t + 1, s] = logsumexp(v[t, source] + weight[t, edge] for the edges into s)
//! score       = logsumexp(v[L, accepting]) − logsumexp(v[L, rejecting])
//! ```
//!
//! Both P and 1 − P are sums of positive terms, so the score is accurate at either end.

mod edges;
mod network;
mod unrolled;
mod weights;

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use ltlc_runtime::Semantics;
use rustc_hash::FxBuildHasher;

use self::edges::Edges;
use self::network::Network;
use self::unrolled::Unrolled;
use self::weights::Weights;
use super::kernel::Scored;
use super::recurrences::Trace;
use super::rows::{Column, Holder, Operand, Sheet};
use super::sheets::Run;
use crate::diag::Diagnostic;
use crate::ir::{Builder, Extent, Table, TableKind, Type};
use crate::limits;
use crate::logic::automaton::{Automata, Budget, Failure, Instance};
use crate::logic::kind::Resolution;
use crate::logic::rule_set::RuleSet;

/// The most terms that are written out for one automaton, and for all of them.
const MAX_UNROLLED: usize = 64;
const MAX_UNROLLED_IN_ALL: usize = 256;

/// How a kernel works out the score of each rule.
pub struct Chains {
    weights: Weights,
    /// Each has a loop of its own, and the next few of the scores.
    unrolled: Vec<Unrolled>,
    /// The other automata, whose scores come last.
    network: Network,
    /// Where each rule's score is. Rules that mean the same have one.
    places: Vec<i64>,
    named_rows: Vec<i64>,
}

impl Chains {
    pub fn new(set: &RuleSet) -> Result<Chains, Diagnostic> {
        let (instances, owners) = instances(set).map_err(|failure| set.too_large(failure))?;
        let mut groups = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
        for (index, instance) in instances.iter().enumerate() {
            groups.entry(&raw const *instance.automaton).or_default().push(index);
        }
        groups.sort_by_cached_key(|_, members| Reverse(members.len()));

        let mut weights = Weights::new(set.atoms.len());
        let mut unrolled = Vec::new();
        let mut network = Network::default();
        let mut written_out = Vec::<usize>::new();
        let mut listed = Vec::<usize>::new();
        let mut room = MAX_UNROLLED_IN_ALL;
        for members in groups.values() {
            let first = &instances[members[0]];
            let edges = Edges::of(&first.automaton, first.atoms.len());
            let atoms = members.iter().map(|&member| &instances[member].atoms[..]);
            if let Some(size) = edges.terms().filter(|&size| size <= room.min(MAX_UNROLLED)) {
                room -= size;
                unrolled.push(Unrolled::new(edges, atoms, &mut weights));
                written_out.extend(members);
                continue;
            }
            for atoms in atoms {
                network.add(&edges, atoms, &mut weights);
                if network.edges() + weights.len() > limits::TRANSITIONS {
                    return Err(limits::too_many_transitions());
                }
            }
            listed.extend(members);
        }
        let mut places = vec![0; instances.len()];
        for (place, instance) in (0..).zip(written_out.into_iter().chain(listed)) {
            places[instance] = place;
        }
        let named = set.formulas.named_rows(set.rules.iter().map(|rule| rule.formula));
        Ok(Chains {
            weights,
            unrolled,
            network,
            places: owners.into_iter().map(|instance| places[instance]).collect(),
            named_rows: named.into_iter().map(i64::from).collect(),
        })
    }

    /// Scores the rules, given the log-odds of the `atoms`.
    pub fn score(self, b: &mut Builder, trace: Trace, atoms: Table) -> Scored {
        let count = self.places.iter().max().map_or(0, |last| last + 1);
        let shape = vec![Extent::Const(count)];
        let scores = b.function.new_table("log_odds", TableKind::Assigned, Type::REAL, shape);
        let tables = self.weights.compute(b, trace, atoms);
        let mut first = 0;
        for group in &self.unrolled {
            group.compute(b, trace, tables, scores, first);
            first += group.rules();
        }
        if first < count {
            self.network.compute(b, trace, tables.events, scores, first);
        }
        let holder = Holder::Sheet(Sheet { table: scores, resolution: Resolution::Start });
        let run = Run {
            count: self.places.len() as i64,
            indices: Column::Affine { first: 0, step: 1 },
            scores: Operand { holder, negated: false, row: Column::new(b, "places", &self.places) },
        };
        Scored { trace, atoms, hiding_rows: self.named_rows, roots: vec![run] }
    }
}

/// The automata that the kernel runs, and which of them each of its rules has.
fn instances(set: &RuleSet) -> Result<(Vec<Instance>, Vec<usize>), Failure> {
    let mut automata = Automata::new(set);
    if set.semantics == Semantics::Joint {
        let automaton = automata.joint(&Vec::from_iter(0..set.rules.len()), Budget::FULL)?.into();
        let atoms = (0..set.atoms.len() as u32).collect();
        return Ok((vec![Instance { automaton, atoms }], vec![0]));
    }
    let mut meanings = IndexSet::<_, FxBuildHasher>::default();
    let mut instances = Vec::new();
    let mut owners = Vec::new();
    for rule in 0..set.rules.len() {
        let Instance { automaton, atoms } = automata.canonical(rule, Budget::FULL)?;
        let (owner, is_new) = meanings.insert_full((&raw const *automaton, atoms));
        if is_new {
            instances.push(automata.as_written(rule, Budget::FULL)?);
        }
        owners.push(owner);
    }
    Ok((instances, owners))
}
