//! An automaton's transitions, with all those between two states as one edge.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::logic::automaton::{Alphabet, Automaton, Decision, Partition};

/// The frames that take an edge, in the automaton's own numbering of its atoms.
pub enum Guard {
    /// One of these classes.
    Among(Vec<u32>),
    /// Any class but these.
    Except(Vec<u32>),
    /// The sets of atoms with the letter 1.
    Sets(Partition),
}

pub struct Edges {
    pub guards: Vec<Guard>,
    /// For each state, the source and the guard of each edge into it.
    pub incoming: Vec<Vec<(usize, usize)>>,
    pub accepts: Vec<bool>,
}

impl Edges {
    /// A class past the automaton's `atoms` stands for all that it does not name.
    pub fn of(automaton: &Automaton, atoms: usize) -> Edges {
        let states = 0..automaton.states() as u32;
        let mut distinct = IndexSet::<_, FxBuildHasher>::default();
        let mut incoming = vec![Vec::new(); states.len()];
        for source in states.clone() {
            let mut by_target = BTreeMap::<u32, Vec<usize>>::new();
            for (letter, &target) in automaton.row(source).iter().enumerate() {
                by_target.entry(target).or_default().push(letter);
            }
            for (target, letters) in by_target {
                incoming[target as usize].push((source as usize, distinct.insert_full(letters).0));
            }
        }
        let guard = |letters: Vec<usize>| {
            let mut is_taken = vec![0; automaton.letters];
            letters.into_iter().for_each(|letter| is_taken[letter] = 1);
            match automaton.alphabet.relabelled(&is_taken) {
                Alphabet::Sets(partition) => Guard::Sets(partition),
                Alphabet::Classes(classes) => {
                    let (taken, others): (Vec<_>, Vec<_>) =
                        (0..atoms as u32).partition(|&atom| classes[atom as usize] == 1);
                    match classes.get(atoms).map_or(others.len() < taken.len(), |&rest| rest == 1) {
                        true => Guard::Except(others),
                        false => Guard::Among(taken),
                    }
                }
            }
        };
        Edges {
            guards: distinct.into_iter().map(guard).collect(),
            incoming,
            accepts: states.map(|state| automaton.accepts(state)).collect(),
        }
    }

    /// How many terms a frame's step has if it is written out, unless that is beyond counting.
    pub fn terms(&self) -> Option<usize> {
        let edges = self.incoming.iter().map(Vec::len).sum();
        self.guards.iter().try_fold(edges, |sum: usize, guard| sum.checked_add(guard.terms()))
    }
}

impl Guard {
    fn terms(&self) -> usize {
        match self {
            Guard::Among(atoms) => atoms.len(),
            Guard::Except(atoms) => 2 * atoms.len(),
            Guard::Sets(partition) => {
                let mut paths: Vec<usize> = Vec::new();
                for &decision in &partition.decisions {
                    paths.push(match decision {
                        Decision::Letter(letter) => letter as usize,
                        Decision::Test(_, [a, b]) => {
                            paths[a as usize].saturating_add(paths[b as usize])
                        }
                    });
                }
                paths[partition.root() as usize].max(partition.decisions.len() / 2)
            }
        }
    }
}
