//! Some of the rules over classes, as one automaton and a bound on each class's segments.

use super::durations::Duration;
use crate::logic::RuleSet;
use crate::logic::automaton::{Automata, Automaton, Budget, Faults, Stop};

#[derive(Clone)]
pub struct Relaxation {
    pub automaton: Automaton,
    /// For each class. All are `ANY` unless the automaton `settles`.
    pub durations: Vec<Duration>,
    /// The rules that `durations` stand for, and that `automaton` therefore lacks.
    pub timed: Vec<usize>,
}

impl Relaxation {
    pub fn of_none(automata: &Automata, classes: usize) -> Relaxation {
        let durations = vec![Duration::ANY; classes];
        Relaxation { automaton: automata.universal(classes), durations, timed: Vec::new() }
    }

    pub fn of_all(
        automata: &mut Automata,
        set: &RuleSet,
        budget: Budget,
    ) -> Result<Relaxation, Stop> {
        // A counter is long but narrow, and never enters the product.
        let generous = Budget { states: Budget::FULL.states, ..budget };
        let mut timed = Vec::new();
        let mut local = Vec::new();
        let mut others = Vec::new();
        for rule in 0..set.rules.len() {
            let own = automata.canonical(rule, generous).map_err(|failure| failure.stop)?.automaton;
            if !settles(&own) && Duration::all_of(&own).is_some() {
                timed.push(rule);
            } else if is_local(&own) {
                local.push(rule);
            } else {
                others.push(rule);
            }
        }
        // Local rules multiply every product by the last class, so they come in at the end.
        let mut joint =
            |rules: &[usize]| automata.joint(rules, budget).map_err(|failure| failure.stop);
        let automaton = joint(&others)?.times(&joint(&local)?, Faults::Fatal, generous)?;
        let start = Relaxation { automaton, ..Relaxation::of_none(automata, set.atoms.len()) };
        timed
            .into_iter()
            .try_fold(start, |all, rule| all.with(automata, rule, Faults::Fatal, budget))
    }

    /// With one more rule, whose own automaton is made already.
    pub fn with(
        &self,
        automata: &mut Automata,
        rule: usize,
        faults: Faults,
        budget: Budget,
    ) -> Result<Relaxation, Stop> {
        let mut own = |rule| automata.placed(rule, budget).map_err(|failure| failure.stop);
        let added = own(rule)?;
        let can_time = faults == Faults::Fatal && settles(&self.automaton) && !settles(&added);
        if can_time && let Some(more) = Duration::all_of(&added) {
            return Ok(Relaxation {
                automaton: self.automaton.clone(),
                durations: self.durations.iter().zip(more).map(|(old, new)| old.and(new)).collect(),
                timed: [&self.timed[..], &[rule]].concat(),
            });
        }
        let mut automaton = self.automaton.times(&added, faults, budget)?;
        if settles(&automaton) {
            return Ok(Relaxation { automaton, ..self.clone() });
        }
        for &rule in &self.timed {
            automaton = automaton.times(&own(rule)?, faults, budget)?;
        }
        let durations = vec![Duration::ANY; self.durations.len()];
        Ok(Relaxation { automaton, durations, timed: Vec::new() })
    }
}

/// Whether a segment's first frame takes the automaton where all its others leave it.
fn settles(automaton: &Automaton) -> bool {
    let settles =
        |row: &[u32]| (0..).zip(row).all(|(letter, &it)| automaton.step(it, letter) == it);
    automaton.next.chunks(automaton.letters).all(settles)
}

/// Whether the automaton remembers only the last frame, as that of `NotNext` does.
fn is_local(automaton: &Automaton) -> bool {
    let dead = automaton.dead();
    let agree = |state| {
        let mut pairs = automaton.row(state).iter().zip(automaton.row(0));
        pairs.all(|(&own, &first)| own == first || Some(own) == dead)
    };
    (0..automaton.states() as u32).all(agree)
}
