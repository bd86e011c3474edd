//! Rules that cannot all hold, cut down to a set from which none can be left out.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use crate::logic::RuleSet;
use crate::logic::automaton::{Automata, Budget, Faults};
use crate::program::Program;
use crate::tools::{Labels, comparisons};

/// A search for a conflict gives up on an automaton with more states.
const MAX_STATES: usize = 10_000;

/// Which broken rule to take in first. Rules that conflict mostly name the same atoms, while each
/// unrelated rule multiplies the product.
pub struct Suspicion {
    /// Those of each rule.
    atoms: Vec<Vec<u32>>,
    /// For each atom, how many rules name it.
    uses: Vec<usize>,
}

impl Suspicion {
    /// Among `rules`, which have no comparison.
    pub fn new(set: &RuleSet, rules: &[usize]) -> Suspicion {
        let mut atoms = vec![Vec::new(); set.rules.len()];
        rules.iter().for_each(|&rule| atoms[rule] = set.atoms_of(rule));
        let mut uses = vec![0; set.atoms.len()];
        atoms.iter().flatten().for_each(|&atom| uses[atom as usize] += 1);
        Suspicion { atoms, uses }
    }

    /// First come the rules that share an atom with the last that was `met`, and then those with an
    /// atom that many name.
    pub fn sort(&self, broken: &mut [usize], met: &[usize]) {
        let last = met.last().map_or(&[][..], |&rule| &self.atoms[rule]);
        broken.sort_by_cached_key(|&rule| {
            let atoms = &self.atoms[rule];
            let shares = atoms.iter().any(|atom| last.binary_search(atom).is_ok());
            Reverse((shares, atoms.iter().map(|&atom| self.uses[atom as usize]).max()))
        });
    }
}

/// Leaves out each of the conflicting `rules` that the others conflict without. `refute` gives a
/// conflicting part of some rules, which rise, if it can show that there is one.
pub fn minimal(
    mut rules: Vec<usize>,
    refute: impl Fn(&[usize]) -> Option<Vec<usize>>,
) -> Vec<usize> {
    rules.sort_unstable();
    for rule in rules.clone() {
        if let Ok(place) = rules.binary_search(&rule)
            && let Some(fewer) = refute(&[&rules[..place], &rules[place + 1..]].concat())
        {
            rules = fewer;
            rules.sort_unstable();
        }
    }
    rules
}

impl Program {
    /// A minimal set of rules that no trace of any length satisfies, as indices into
    /// [`rule_names`](Program::rule_names). It is `None` if there is none, or none that is found
    /// within the time. Rules with comparisons are not looked into.
    ///
    /// ```
    /// let program = ltlc::Program::from_source("atoms a, b; F a; G b; G(b -> !a); F b")?;
    /// assert_eq!(program.conflict(std::time::Duration::from_secs(60)), Some(vec![0, 1, 2]));
    /// # Ok::<(), ltlc::Error>(())
    /// ```
    pub fn conflict(&self, time_limit: Duration) -> Option<Vec<usize>> {
        let start = Instant::now();
        let set = self.rule_set().ok()?;
        let budget = Budget { states: MAX_STATES, goes_on: &|| start.elapsed() < time_limit };
        let compares = comparisons::in_each_rule(set);
        let rules = Vec::from_iter((0..set.rules.len()).filter(|&rule| !compares[rule]));
        let suspicion = Suspicion::new(set, &rules);
        // As in decoding, only the rules that a shortest trace breaks are taken in.
        let refute = |rules: &[usize]| {
            let mut automata = Automata::new(set);
            let mut product = automata.universal(set.atoms.len());
            let mut met = Vec::new();
            while let Some(trace) = product.shortest_trace() {
                let frames = trace.len();
                let atoms = trace.into_iter().enumerate().flat_map(|(frame, atoms)| {
                    atoms.into_iter().map(move |atom| (atom as usize, frame..frame + 1))
                });
                let labels = Labels::from_segments(atoms.chain([(0, frames..frames)]));
                let broken = self.violations(&labels).ok()?.into_iter().map(|it| it.rule);
                let mut broken =
                    Vec::from_iter(broken.filter(|it| rules.binary_search(it).is_ok()));
                suspicion.sort(&mut broken, &met);
                let placed = |rule| Some((rule, automata.placed(rule, budget).ok()?));
                let (rule, own) = broken.into_iter().find_map(placed)?;
                product = product.times(&own, Faults::Fatal, budget).ok()?;
                met.push(rule);
            }
            Some(met)
        };
        let conflict = minimal(refute(&rules)?, refute);
        budget.check_time().ok().map(|()| conflict)
    }
}
