//! The Viterbi algorithm over an automaton's states and the classes that lead into them.
//!
//! It sweeps from the last frame to the first. The best path then reads forwards, and the totals that
//! the sweep finds on its way are the bounds that a `beam` needs.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::durations::{Duration, Ends, Spans};
use super::problem::Problem;
use crate::logic::automaton::{Alphabet, Automaton, Budget, NEVER, Stop};
use crate::tools::Labels;

/// A move from a state: its class, and the node that it leads to.
type Arc = (u32, u32);

/// A *node* is a state and the class of the frame that led there.
pub struct Trellis<'a> {
    problem: &'a Problem,
    nodes: Vec<Node>,
    /// For each state, where its arcs are. Those into a state that must break a rule are left out,
    /// unless rules have a price.
    ranges: Vec<Range<usize>>,
    arcs: Vec<Arc>,
}

#[derive(Clone, Copy)]
struct Node {
    state: u32,
    class: u32,
    /// Where one more frame of the class leads, or the number of nodes.
    stay: u32,
    /// What ending here adds.
    end: f64,
}

/// A total, and the node that gives it.
type Best = (f64, u32);
const NONE: Best = (f64::NEG_INFINITY, 0);

#[inline]
fn better(a: Best, b: Best) -> Best {
    if b.0 > a.0 { b } else { a }
}

impl<'a> Trellis<'a> {
    pub fn new(automaton: &Automaton, problem: &'a Problem) -> Trellis<'a> {
        let Alphabet::Classes(letters) = &automaton.alphabet else {
            unreachable!("a trellis is for classes")
        };
        let distances = automaton.distances();
        let is_open =
            |state: u32| problem.rule_cost.is_some() || distances[state as usize] != NEVER;
        let mut keys = IndexSet::<_, FxBuildHasher>::default();
        let mut arcs = Vec::new();
        let mut ranges = Vec::new();
        for state in 0..automaton.states() as u32 {
            let first = arcs.len();
            for (class, &letter) in (0..).zip(letters) {
                let next = automaton.step(state, letter);
                if is_open(next) {
                    arcs.push((class, keys.insert_full((next, class)).0 as u32));
                }
            }
            ranges.push(first..arcs.len());
        }
        let node = |&(state, class): &(u32, u32)| {
            let next = automaton.step(state, letters[class as usize]);
            let stay = keys.get_index_of(&(next, class)).unwrap_or(keys.len()) as u32;
            Node { state, class, stay, end: problem.price(automaton.faults[state as usize]) }
        };
        Trellis { problem, nodes: keys.iter().map(node).collect(), ranges, arcs }
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    /// The memory that a sweep takes grows with this.
    pub fn cells(&self) -> usize {
        self.nodes.len() * self.problem.frames
    }

    pub fn class(&self, node: u32) -> u32 {
        self.nodes[node as usize].class
    }

    /// The moves from a node, or from the start.
    pub fn arcs_after(&self, node: Option<u32>) -> &[Arc] {
        let state = node.map_or(0, |node| self.nodes[node as usize].state);
        &self.arcs[self.ranges[state as usize].clone()]
    }

    /// The best labelling, if any has a finite total.
    pub fn best(&self, durations: &[Duration], budget: Budget) -> Result<Option<Labels>, Stop> {
        if durations.iter().any(|&duration| duration != Duration::ANY) {
            return self.best_segments(durations, budget);
        }
        let count = self.nodes.len();
        let mut choices = vec![0; self.cells()];
        let first =
            self.sweep(budget, |frame, node, best| choices[frame * count + node] = best.1)?;
        let follow = |node: &mut u32, frame: usize| {
            let class = self.class(*node) as usize;
            *node = choices[frame * count + *node as usize];
            Some(class)
        };
        Ok((first.0 > NONE.0).then(|| (0..self.problem.frames).scan(first.1, follow).collect()))
    }

    /// The best total of all and, for each frame and node, that of what can follow it.
    pub fn outlooks(&self, budget: Budget) -> Result<(f64, Vec<f64>), Stop> {
        let count = self.nodes.len();
        let mut outlooks = vec![0.0; self.cells()];
        let first =
            self.sweep(budget, |frame, node, best| outlooks[frame * count + node] = best.0)?;
        Ok((first.0, outlooks))
    }

    /// Shows `record` the best continuation of each node at each frame, and gives the best start.
    fn sweep(
        &self,
        budget: Budget,
        mut record: impl FnMut(usize, usize, Best),
    ) -> Result<Best, Stop> {
        let problem = self.problem;
        // The best total from a frame on, given its node. The spare one stands for no node.
        let mut later = vec![NONE.0; self.nodes.len() + 1];
        let mut now = later.clone();
        let mut switches = vec![NONE; self.ranges.len()];
        for frame in (0..problem.frames).rev() {
            self.check_time(frame, budget)?;
            let scores = problem.frame(frame);
            let mut put = |index: usize, node: &Node, best: Best| {
                record(frame, index, best);
                now[index] = scores[node.class as usize] + best.0;
            };
            let nodes = self.nodes.iter().enumerate();
            if frame + 1 == problem.frames {
                nodes.for_each(|(index, node)| put(index, node, (node.end, 0)));
            } else if problem.has_transitions() {
                nodes
                    .for_each(|(index, node)| put(index, node, self.best_move(node, None, &later)));
            } else {
                // All switches cost alike, so the nodes of a state share the best one.
                for (switch, range) in switches.iter_mut().zip(&self.ranges) {
                    let best = best_of(&self.arcs[range.clone()], &later);
                    *switch = (best.0 - problem.switch_penalty, best.1);
                }
                for (index, node) in nodes {
                    let stay = (later[node.stay as usize], node.stay);
                    put(index, node, better(stay, switches[node.state as usize]));
                }
            }
            std::mem::swap(&mut now, &mut later);
        }
        Ok(best_of(self.arcs_after(None), &later))
    }

    /// The same a segment at a time, for an automaton that stays in one node through each.
    fn best_segments(
        &self,
        durations: &[Duration],
        budget: Budget,
    ) -> Result<Option<Labels>, Stop> {
        let problem = self.problem;
        let count = self.nodes.len();
        let last = problem.frames - 1;
        let spans =
            Vec::from_iter((0..problem.atoms as u32).map(|class| Spans::new(problem, class)));
        let mut windows = vec![Ends::default(); count];
        // For each frame and node: where a segment that starts there ends, and what follows one
        // that ends there.
        let mut choices = vec![[0; 2]; self.cells()];
        let mut later = vec![NONE.0; count];
        let mut now = later.clone();
        let mut switches = vec![[NONE; 2]; self.ranges.len()];
        for frame in (0..=last).rev() {
            self.check_time(frame, budget)?;
            for (two, range) in switches.iter_mut().zip(&self.ranges) {
                *two = best_two(&self.arcs[range.clone()], &later);
            }
            for (index, (node, window)) in self.nodes.iter().zip(&mut windows).enumerate() {
                let next = if problem.has_transitions() {
                    self.best_move(node, Some(node.class), &later)
                } else {
                    let [first, second] = switches[node.state as usize];
                    let other = if first.1 as usize == index { second } else { first };
                    (other.0 - problem.switch_penalty, other.1)
                };
                let duration = durations[node.class as usize];
                let spans = &spans[node.class as usize];
                let (end, total) = window.step(frame, next.0, duration, spans);
                let mut best = (total, end);
                if (duration.least_at_end..=duration.most).contains(&(last - frame + 1)) {
                    best = better(best, (spans.total(frame, last) + node.end, last as u32));
                }
                now[index] = best.0;
                choices[frame * count + index] = [best.1, next.1];
            }
            std::mem::swap(&mut now, &mut later);
        }
        let (total, mut node) = best_of(self.arcs_after(None), &later);
        let mut labels = Labels::default();
        while total > NONE.0 && labels.frames() <= last {
            let start = labels.frames();
            let end = choices[start * count + node as usize][0] as usize;
            labels.push(self.class(node) as usize, end - start + 1);
            node = choices[end * count + node as usize][1];
        }
        Ok((total > NONE.0).then_some(labels))
    }

    /// The best move from a node to any class but `barred`, with its transition.
    fn best_move(&self, node: &Node, barred: Option<u32>, later: &[f64]) -> Best {
        let arcs = self.arcs[self.ranges[node.state as usize].clone()].iter();
        let total = |&(class, to): &Arc| {
            (self.problem.transition(node.class, class) + later[to as usize], to)
        };
        arcs.filter(|arc| Some(arc.0) != barred).map(total).fold(NONE, better)
    }

    /// Reading the clock would cost a small trellis more than a frame does.
    fn check_time(&self, frame: usize, budget: Budget) -> Result<(), Stop> {
        let period = (1 << 16) / (self.arcs.len() + 1) + 1;
        if frame % period == period - 1 { budget.check_time() } else { Ok(()) }
    }
}

#[inline]
fn best_of(arcs: &[Arc], totals: &[f64]) -> Best {
    arcs.iter().map(|&(_, node)| (totals[node as usize], node)).fold(NONE, better)
}

fn best_two(arcs: &[Arc], totals: &[f64]) -> [Best; 2] {
    arcs.iter().fold([NONE; 2], |[first, second], &(_, node)| {
        let own = (totals[node as usize], node);
        if own.0 > first.0 { [own, first] } else { [first, better(second, own)] }
    })
}
