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
mod masses;
mod network;
mod parts;
mod unrolled;
mod weights;

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use self::edges::Edges;
use self::masses::Masses;
use self::network::Network;
use self::parts::{Claim, Combination, parts};
use self::unrolled::Unrolled;
use self::weights::Weights;
use super::kernel::Scored;
use super::recurrences::Trace;
use super::rows::{Column, Holder, Operand, Sheet};
use super::sheets::Run;
use crate::diag::Diagnostic;
use crate::ir::{Builder, Extent, Table, TableKind, Type};
use crate::limits;
use crate::logic::kind::Resolution;
use crate::logic::rule_set::RuleSet;

/// The most terms that are written out for one automaton, and for all of them.
const MAX_UNROLLED: usize = 64;
const MAX_UNROLLED_IN_ALL: usize = 256;

/// How a kernel works out the score of each rule.
pub struct Chains {
    weights: Weights,
    /// Each has a loop of its own, and the next few places of the masses.
    unrolled: Vec<Unrolled>,
    /// The other automata, whose masses come last.
    network: Network,
    /// For each instance of an automaton, its place among the masses.
    places: Vec<i64>,
    rules: Vec<Combination>,
    named_rows: Vec<i64>,
}

impl Chains {
    pub fn new(set: &RuleSet) -> Result<Chains, Diagnostic> {
        let (instances, rules) = parts(set).map_err(|failure| set.too_large(failure))?;
        let mut groups = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
        for (index, instance) in instances.iter().enumerate() {
            // Under `scores softmax` an automaton's last class is either an atom or all the others.
            let key = (&raw const *instance.automaton, instance.atoms.len());
            groups.entry(key).or_default().push(index);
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
            places,
            rules,
            named_rows: named.into_iter().map(i64::from).collect(),
        })
    }

    /// Scores the rules, given the log-odds of the `atoms`.
    pub fn score(self, b: &mut Builder, trace: Trace, atoms: Table) -> Scored {
        let count = self.places.len() as i64;
        let mut table = |name, length| {
            b.function.new_table(name, TableKind::Assigned, Type::REAL, vec![Extent::Const(length)])
        };
        let masses = Masses(table("masses", 2 * (count + 1)));
        let scores = table("log_odds", self.rules.len() as i64);
        let events = self.weights.compute(b, trace, atoms, self.unrolled.is_empty());
        let mut first = 0;
        for group in &self.unrolled {
            group.compute(b, trace, events, masses, first);
            first += group.rules();
        }
        if first < count {
            self.network.compute(b, trace, events, masses, first);
        }
        // The last place is a claim that is always true.
        let certain = [0.0, f64::NEG_INFINITY].map(|mass| b.real(mass));
        masses.store(b, count, trace.zero, certain);

        let cell = |claim: Option<Claim>| match claim {
            Some((instance, verdict)) => 2 * self.places[instance] + i64::from(!verdict),
            None => 2 * count,
        };
        let cells = self.rules.iter().map(|rule| [Some(rule.claims.0), rule.claims.1].map(cell));
        masses.combine(b, &Vec::from_iter(cells), scores);
        let run = |verdict: bool| {
            let own = (0..).zip(&self.rules).filter(|(_, rule)| rule.verdict == verdict);
            let indices = Vec::from_iter(own.map(|(index, _)| index));
            let row = Column::new(b, "roots", &indices);
            let holder = Holder::Sheet(Sheet { table: scores, resolution: Resolution::Start });
            let scores = Operand { holder, negated: !verdict, row };
            Run { count: indices.len() as i64, indices: row, scores }
        };
        let roots = [true, false].map(run).into_iter().filter(|run| run.count > 0).collect();
        Scored { trace, atoms, hiding_rows: self.named_rows, roots }
    }
}
