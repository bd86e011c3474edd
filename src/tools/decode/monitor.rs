//! The automata that a beam runs side by side, and what their states say of the future.

use crate::logic::automaton::{Automaton, NEVER};

/// One rule's automaton.
pub struct Monitor {
    pub automaton: Automaton,
    distances: Vec<u32>,
}

impl Monitor {
    pub fn new(automaton: Automaton) -> Monitor {
        Monitor { distances: automaton.distances(), automaton }
    }
}

/// What is known from the states of some monitors.
#[derive(Clone, Copy, Default)]
pub struct Prospect {
    /// The rules that are broken whatever follows.
    pub lost: u32,
    /// The rules that are broken if the trace ends here.
    pub unmet: u32,
    /// The most frames that one of the other rules still needs, and the sum for them all.
    pub longest_need: u32,
    pub needs: u32,
}

impl Prospect {
    pub fn of(monitors: &[&Monitor], states: &[u32]) -> Prospect {
        let mut all = Prospect::default();
        for (monitor, &state) in monitors.iter().zip(states) {
            match monitor.distances[state as usize] {
                0 => continue,
                NEVER => all.lost += 1,
                need => {
                    all.longest_need = all.longest_need.max(need);
                    all.needs = all.needs.saturating_add(need);
                }
            }
            all.unmet += 1;
        }
        all
    }
}
