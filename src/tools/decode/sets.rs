//! Decoding where a frame is any set of atoms.
//!
//! Only rules tie atoms together. So atoms that no rule joins are decoded apart, and a beam takes
//! those of one group one at a time, which keeps a frame's 2ᵏ choices from being listed.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::beam::{Beam, Outcome, Space};
use super::monitor::Monitor;
use super::problem::Problem;
use crate::logic::automaton::{Alphabet, Budget, Decision, Partition, Stop};
use crate::tools::Labels;

/// Atoms, and the monitors of the rules that join them. Both rise.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Group {
    atoms: Vec<u32>,
    monitors: Vec<usize>,
}

pub struct Groups<'a> {
    problem: &'a Problem,
    /// For each atom, frame and truth value, the best that the atom's later frames can add.
    outlooks: Vec<Vec<[f64; 2]>>,
    /// What is known of each group, and the widest beam that it has had.
    solved: FxHashMap<Group, (Outcome, usize)>,
}

impl<'a> Groups<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let outlooks = |atom| {
            let mut all = vec![[0.0; 2]; problem.frames];
            for frame in (1..problem.frames).rev() {
                let [absent, present] = [0, 1]
                    .map(|truth| problem.of_atom(frame, atom, truth == 1) + all[frame][truth]);
                let switch = problem.switch_penalty;
                all[frame - 1] = [absent.max(present - switch), present.max(absent - switch)];
            }
            all
        };
        let outlooks = (0..problem.atoms).map(outlooks).collect();
        Groups { problem, outlooks, solved: FxHashMap::default() }
    }

    /// The best labelling that beams of this width find under the monitors, to which later calls
    /// may add. With it come a bound on every total, and whether it is proved best.
    pub fn search(
        &mut self,
        monitors: &[Monitor],
        width: usize,
        budget: Budget,
    ) -> Result<(Option<Labels>, f64, bool), Stop> {
        let frames = self.problem.frames;
        let mut segments = Some(vec![(0, frames..frames)]);
        let mut bound = 0.0;
        let mut is_proved = true;
        let mut solved = FxHashMap::default();
        for group in groups(self.problem.atoms, monitors) {
            let (mut outcome, tried) = self.solved.remove(&group).unwrap_or((Outcome::NONE, 0));
            if !outcome.is_proved() && tried < width {
                let monitors = Vec::from_iter(group.monitors.iter().map(|&it| &monitors[it]));
                let space = Sets::new(self, &group.atoms, &monitors);
                outcome =
                    Beam::new(&space, &monitors, self.problem).search(outcome, width, budget)?;
            }
            bound += outcome.bound;
            is_proved &= outcome.is_proved();
            segments = segments.zip(outcome.path.as_ref()).map(|(mut segments, path)| {
                let count = group.atoms.len();
                let present = (0..path.len()).filter(|&step| path[step] == 1);
                let place =
                    |step| (group.atoms[step % count] as usize, step / count..step / count + 1);
                segments.extend(present.map(place));
                segments
            });
            solved.insert(group, (outcome, width));
        }
        self.solved = solved;
        Ok((segments.map(Labels::from_segments), bound, is_proved))
    }
}

fn partition(monitor: &Monitor) -> &Partition {
    match &monitor.automaton.alphabet {
        Alphabet::Sets(partition) => partition,
        Alphabet::Classes(_) => unreachable!("the rules of a set read frames alike"),
    }
}

/// A rule that tests no atom goes with atom 0.
fn groups(atoms: usize, monitors: &[Monitor]) -> Vec<Group> {
    let mut joined = UnionFind::new(atoms);
    let mut first = |monitor| {
        let tested = partition(monitor).atoms();
        tested.iter().for_each(|&atom| _ = joined.union(tested[0], atom));
        tested.first().copied().unwrap_or(0)
    };
    let firsts = Vec::from_iter(monitors.iter().map(&mut first));
    let mut groups = vec![Group::default(); atoms];
    (0..atoms as u32).for_each(|atom| groups[joined.find(atom) as usize].atoms.push(atom));
    for (monitor, first) in firsts.into_iter().enumerate() {
        groups[joined.find(first) as usize].monitors.push(monitor);
    }
    groups.retain(|group| !group.atoms.is_empty());
    groups
}

/// A step decides one atom at one frame. After the monitors' own, a state has the decision that each
/// has come to in its alphabet, the atom's turn, and under a penalty each atom's last truth value.
struct Sets<'a> {
    groups: &'a Groups<'a>,
    atoms: &'a [u32],
    monitors: &'a [&'a Monitor],
    /// For each turn, the monitors that test its atom, and whether it is the last that they do.
    readers: Vec<Vec<(usize, bool)>>,
}

impl<'a> Sets<'a> {
    fn new(groups: &'a Groups, atoms: &'a [u32], monitors: &'a [&'a Monitor]) -> Self {
        let mut readers = vec![Vec::new(); atoms.len()];
        for (index, monitor) in monitors.iter().enumerate() {
            let mut tested = partition(monitor).atoms();
            tested.extend(tested.is_empty().then_some(atoms[0]));
            for atom in &tested {
                readers[atoms.partition_point(|it| it < atom)]
                    .push((index, Some(atom) == tested.last()));
            }
        }
        Sets { groups, atoms, monitors, readers }
    }

    /// Where the turn is in a state. The truth values follow it, 32 in a word.
    fn turn(&self) -> usize {
        2 * self.monitors.len()
    }

    /// The best total of an atom from a frame on, given its truth value there.
    fn best_with(&self, atom: u32, frame: usize, holds: bool) -> f64 {
        let Groups { problem, outlooks, .. } = self.groups;
        problem.of_atom(frame, atom as usize, holds)
            + outlooks[atom as usize][frame][usize::from(holds)]
    }

    fn best(&self, atom: u32) -> f64 {
        self.best_with(atom, 0, false).max(self.best_with(atom, 0, true))
    }
}

impl Space for Sets<'_> {
    fn steps_per_frame(&self) -> usize {
        self.atoms.len()
    }

    fn symbols(&self) -> usize {
        2
    }

    fn start(&self) -> Vec<u32> {
        let mut state = vec![0; self.monitors.len()];
        state.extend(self.monitors.iter().map(|monitor| partition(monitor).root()));
        let words = if self.groups.problem.switch_penalty > 0.0 {
            self.atoms.len().div_ceil(32)
        } else {
            0
        };
        state.resize(state.len() + 1 + words, 0);
        state
    }

    fn bound(&self) -> f64 {
        self.atoms.iter().map(|&atom| self.best(atom)).sum()
    }

    fn choices(&self, step: usize, state: &[u32], mut offer: impl FnMut(u32, f64)) {
        let turn = state[self.turn()] as usize;
        let frame = step / self.atoms.len();
        let atom = self.atoms[turn];
        let held =
            state.get(self.turn() + 1 + turn / 32).is_some_and(|word| word >> (turn % 32) & 1 == 1);
        let before = match frame {
            0 => self.best(atom),
            _ => self.groups.outlooks[atom as usize][frame - 1][usize::from(held)],
        };
        for holds in [false, true] {
            let switch = self.groups.problem.switch(frame > 0 && holds != held);
            offer(holds.into(), self.best_with(atom, frame, holds) - switch - before);
        }
    }

    fn advance(&self, state: &[u32], symbol: u32) -> Vec<u32> {
        let mut state = state.to_vec();
        let turn = state[self.turn()] as usize;
        for &(index, is_last) in &self.readers[turn] {
            let monitor = self.monitors[index];
            let partition = partition(monitor);
            let place = self.monitors.len() + index;
            state[place] = partition.given(state[place], self.atoms[turn], symbol == 1);
            if is_last && let Decision::Letter(letter) = partition.at(state[place]) {
                state[index] = monitor.automaton.step(state[index], letter);
                state[place] = partition.root();
            }
        }
        state[self.turn()] = ((turn + 1) % self.atoms.len()) as u32;
        if let Some(word) = state.get_mut(self.turn() + 1 + turn / 32) {
            *word = *word & !(1 << (turn % 32)) | symbol << (turn % 32);
        }
        state
    }
}
