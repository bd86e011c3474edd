//! A search through a product of automata that is too large to build.
//!
//! It goes a step at a time, and makes only the states that it reaches. A path's *promise* is the
//! best total that it could end with if the search's own rules asked nothing more, so a promise only
//! falls. Paths that promise no more than a known answer are dropped at no loss. Of the rest, the
//! best few are kept, and the answer is proved if it beats the promise of every other.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::monitor::{Monitor, Prospect};
use super::problem::Problem;
use super::trellis::Trellis;
use crate::logic::automaton::{Alphabet, Budget, Stop};

/// The most paths that are kept over all the steps, at 8 bytes each.
const MAX_TRAIL: usize = 1 << 26;
/// The most numbers, of 4 bytes each, in the states and their transitions.
const MAX_WORDS: usize = 1 << 27;
const UNKNOWN: u32 = u32::MAX;

/// A state starts with that of each monitor. The rest of it is the space's own.
pub trait Space {
    /// The steps that make one frame.
    fn steps_per_frame(&self) -> usize;
    /// The choices at each step.
    fn symbols(&self) -> usize;
    fn start(&self) -> Vec<u32>;
    /// The promise of the empty path.
    fn bound(&self) -> f64;
    /// Each choice that is open in a state, and what it adds to the promise.
    fn choices(&self, step: usize, state: &[u32], offer: impl FnMut(u32, f64));
    fn advance(&self, state: &[u32], symbol: u32) -> Vec<u32>;
}

/// The best path that a beam found.
#[derive(Clone)]
pub struct Outcome {
    /// Its symbols, if any path has a finite total.
    pub path: Option<Vec<u32>>,
    pub total: f64,
    /// No path has more.
    pub bound: f64,
}

impl Outcome {
    pub const NONE: Outcome =
        Outcome { path: None, total: f64::NEG_INFINITY, bound: f64::INFINITY };

    pub fn is_proved(&self) -> bool {
        self.total >= self.bound
    }
}

#[derive(Clone, Copy)]
struct Path {
    state: u32,
    /// Without the prices of the monitors' rules.
    promise: f64,
    /// Its place among the paths of the step before, and its last symbol.
    origin: (u32, u32),
}

pub struct Beam<'a, S> {
    space: &'a S,
    monitors: &'a [&'a Monitor],
    problem: &'a Problem,
    states: IndexSet<Vec<u32>, FxBuildHasher>,
    prospects: Vec<Prospect>,
    /// A row for each state, filled as it is needed.
    next: Vec<u32>,
}

impl<'a, S: Space> Beam<'a, S> {
    pub fn new(space: &'a S, monitors: &'a [&'a Monitor], problem: &'a Problem) -> Self {
        let states = IndexSet::default();
        Beam { space, monitors, problem, states, prospects: Vec::new(), next: Vec::new() }
    }

    /// Improves on what is `known`, with at most `width` paths at each step.
    pub fn search(mut self, known: Outcome, width: usize, budget: Budget) -> Result<Outcome, Stop> {
        let per_frame = self.space.steps_per_frame();
        let steps = self.problem.frames * per_frame;
        let start = self.number(self.space.start())?;
        let mut paths = vec![Path { state: start, promise: self.space.bound(), origin: (0, 0) }];
        let mut trail = Vec::with_capacity(steps);
        let mut kept = 0;
        let mut dropped = f64::NEG_INFINITY;
        for step in 0..steps {
            if step % (1 + 1024 / width) == 0 {
                budget.check_time()?;
            }
            // A monitor may not have read the frame that is under way.
            let frames_left = (steps - 1 - step).div_ceil(per_frame) as u32;
            paths = self.extend(&paths, step, known.total)?;
            paths.retain(|path| self.promise(path, frames_left) > known.total);
            if paths.len() > width {
                // Paths that have time for each of their needs in turn go first.
                let is_late = |path: &Path| self.prospects[path.state as usize].needs > frames_left;
                let promise = |path: &Path| self.promise(path, frames_left);
                paths.select_nth_unstable_by(width, |a, b| {
                    is_late(a).cmp(&is_late(b)).then(promise(b).total_cmp(&promise(a)))
                });
                dropped = paths.drain(width..).map(|path| promise(&path)).fold(dropped, f64::max);
            }
            kept += paths.len();
            if kept > MAX_TRAIL {
                return Err(Stop::TooLarge);
            }
            trail.push(Vec::from_iter(paths.iter().map(|path| path.origin)));
        }
        let totals = paths.iter().map(|path| self.promise(path, 0)).enumerate();
        let Some((mut place, total)) = totals.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return Ok(Outcome { bound: known.bound.min(dropped.max(known.total)), ..known });
        };
        let mut path = vec![0; steps];
        for (symbol, origins) in path.iter_mut().zip(&trail).rev() {
            *symbol = origins[place].1;
            place = origins[place].0 as usize;
        }
        Ok(Outcome { path: Some(path), total, bound: known.bound.min(dropped.max(total)) })
    }

    /// With the prices that the path cannot avoid.
    fn promise(&self, path: &Path, frames_left: u32) -> f64 {
        let Prospect { lost, unmet, longest_need, .. } = self.prospects[path.state as usize];
        let broken =
            if frames_left == 0 { unmet } else { lost + u32::from(longest_need > frames_left) };
        path.promise + self.problem.price(broken)
    }

    /// The best path into each state that one more step reaches, among those above `floor`.
    fn extend(&mut self, paths: &[Path], step: usize, floor: f64) -> Result<Vec<Path>, Stop> {
        let mut longer = IndexMap::<u32, Path, FxBuildHasher>::default();
        longer.reserve(2 * paths.len());
        let mut choices = Vec::new();
        for (place, path) in (0..).zip(paths) {
            let paid = self.problem.price(self.prospects[path.state as usize].lost);
            self.space.choices(step, &self.states[path.state as usize], |symbol, change| {
                choices.extend((path.promise + change + paid > floor).then_some((symbol, change)));
            });
            for (symbol, change) in choices.drain(..) {
                let state = self.follow(path.state, symbol)?;
                let new = Path { state, promise: path.promise + change, origin: (place, symbol) };
                let best = longer.entry(state).or_insert(new);
                if new.promise > best.promise {
                    *best = new;
                }
            }
        }
        Ok(longer.into_values().collect())
    }

    fn follow(&mut self, state: u32, symbol: u32) -> Result<u32, Stop> {
        let cell = state as usize * self.space.symbols() + symbol as usize;
        if self.next[cell] == UNKNOWN {
            self.next[cell] =
                self.number(self.space.advance(&self.states[state as usize], symbol))?;
        }
        Ok(self.next[cell])
    }

    fn number(&mut self, state: Vec<u32>) -> Result<u32, Stop> {
        const OVERHEAD: usize = 20;
        if self.states.len() * (state.len() + self.space.symbols() + OVERHEAD) > MAX_WORDS {
            return Err(Stop::TooLarge);
        }
        let (number, is_new) = self.states.insert_full(state);
        if is_new {
            self.prospects.push(Prospect::of(self.monitors, &self.states[number]));
            self.next.resize(self.next.len() + self.space.symbols(), UNKNOWN);
        }
        Ok(number as u32)
    }
}

/// One class a frame. A state ends with a node of the trellis, whose totals are the promises.
pub struct Classes<'a> {
    pub problem: &'a Problem,
    pub monitors: &'a [&'a Monitor],
    pub trellis: &'a Trellis<'a>,
    /// What `Trellis::outlooks` gives.
    pub outlooks: &'a (f64, Vec<f64>),
}

impl Classes<'_> {
    fn node(&self, state: &[u32]) -> Option<u32> {
        state.get(self.monitors.len()).copied()
    }
}

impl Space for Classes<'_> {
    fn steps_per_frame(&self) -> usize {
        1
    }

    fn symbols(&self) -> usize {
        self.problem.atoms
    }

    fn start(&self) -> Vec<u32> {
        vec![0; self.monitors.len()]
    }

    fn bound(&self) -> f64 {
        self.outlooks.0
    }

    fn choices(&self, frame: usize, state: &[u32], mut offer: impl FnMut(u32, f64)) {
        let outlook =
            |frame, node: u32| self.outlooks.1[frame * self.trellis.nodes() + node as usize];
        let node = self.node(state);
        let before = node.map_or(self.bound(), |node| outlook(frame - 1, node));
        for &(class, next) in self.trellis.arcs_after(node) {
            let step =
                node.map_or(0.0, |it| self.problem.transition(self.trellis.class(it), class));
            offer(
                class,
                step + (self.problem.frame(frame)[class as usize] + outlook(frame, next)) - before,
            );
        }
    }

    fn advance(&self, state: &[u32], class: u32) -> Vec<u32> {
        let read = |(monitor, &state): (&&Monitor, &u32)| match &monitor.automaton.alphabet {
            Alphabet::Classes(letters) => monitor.automaton.step(state, letters[class as usize]),
            Alphabet::Sets(_) => unreachable!("the rules of a set read frames alike"),
        };
        let arc = self.trellis.arcs_after(self.node(state)).iter().find(|arc| arc.0 == class);
        self.monitors.iter().zip(state).map(read).chain(arc.map(|arc| arc.1)).collect()
    }
}
