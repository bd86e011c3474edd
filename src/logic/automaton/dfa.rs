//! A deterministic automaton that reads one letter a frame.

use std::collections::VecDeque;

use super::alphabet::Alphabet;

/// The distance of a state from which no trace is accepted.
pub const NEVER: u32 = u32::MAX;

/// It starts in state 0, and every state can be reached. A trace has a frame, so what state 0 says
/// of the empty trace means nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Automaton {
    pub alphabet: Alphabet,
    pub letters: usize,
    /// A row for each state, with the state that each letter leads to.
    pub next: Vec<u32>,
    /// How many rules a trace breaks if it ends in each state: 0 where the automaton accepts.
    pub faults: Vec<u32>,
}

impl Automaton {
    /// The automaton that accepts every trace, for an alphabet of one letter.
    pub fn universal(alphabet: Alphabet) -> Automaton {
        Automaton { alphabet, letters: 1, next: vec![0], faults: vec![0] }
    }

    pub fn states(&self) -> usize {
        self.faults.len()
    }

    pub fn row(&self, state: u32) -> &[u32] {
        &self.next[state as usize * self.letters..][..self.letters]
    }

    pub fn step(&self, state: u32, letter: u32) -> u32 {
        self.next[state as usize * self.letters + letter as usize]
    }

    pub fn accepts(&self, state: u32) -> bool {
        self.faults[state as usize] == 0
    }

    pub fn accepts_no_trace(&self) -> bool {
        self.next.iter().all(|&state| !self.accepts(state))
    }

    /// The state that rejects whatever follows. A minimal automaton of one rule has at most one.
    pub fn dead(&self) -> Option<u32> {
        let is_sink = |state: u32| self.row(state).iter().all(|&next| next == state);
        (0..self.states() as u32).find(|&state| !self.accepts(state) && is_sink(state))
    }

    /// With the rising `atoms` in place of 0, 1, 2 and so on, among this many classes.
    pub fn placed(&self, atoms: &[u32], classes: usize) -> Automaton {
        let alphabet = self.alphabet.placed(atoms, classes);
        Automaton { alphabet, next: self.next.clone(), faults: self.faults.clone(), ..*self }
    }

    /// For each state, the letter and the source of each transition into it.
    pub fn incoming(&self) -> Vec<Vec<(u32, u32)>> {
        let mut incoming = vec![Vec::new(); self.states()];
        for (source, row) in (0..).zip(self.next.chunks(self.letters)) {
            for (letter, &target) in (0..).zip(row) {
                incoming[target as usize].push((letter, source));
            }
        }
        incoming
    }

    /// For each state, the fewest frames that lead on to acceptance, or [`NEVER`].
    pub fn distances(&self) -> Vec<u32> {
        let incoming = self.incoming();
        let mut distances = vec![NEVER; self.states()];
        let accepting = (0..self.states() as u32).filter(|&state| self.accepts(state));
        let mut pending = VecDeque::from_iter(accepting.map(|state| (state, 0)));
        pending.iter().for_each(|&(state, _)| distances[state as usize] = 0);
        while let Some((state, distance)) = pending.pop_front() {
            for &(_, source) in &incoming[state as usize] {
                if distances[source as usize] == NEVER {
                    distances[source as usize] = distance + 1;
                    pending.push_back((source, distance + 1));
                }
            }
        }
        distances
    }

    /// The atoms at each frame of a shortest trace that it accepts, if there is any.
    pub fn shortest_trace(&self) -> Option<Vec<Vec<u32>>> {
        let distances = self.distances();
        let examples = self.alphabet.examples(self.letters);
        let mut trace = Vec::new();
        let mut state = 0;
        while trace.is_empty() || !self.accepts(state) {
            let moves = self.row(state).iter().zip(&examples);
            let live = moves.filter(|&(&next, _)| distances[next as usize] != NEVER);
            let (&next, frame) =
                live.min_by_key(|&(&next, frame)| (distances[next as usize], frame.len()))?;
            trace.push(frame.clone());
            state = next;
        }
        Some(trace)
    }
}
