//! The loop that solves under the rules met so far, and takes in those that the answer breaks.

use ltlc_runtime::Error;

use super::beam::{Beam, Classes, Outcome};
use super::conflict::Suspicion;
use super::monitor::Monitor;
use super::problem::Problem;
use super::relaxation::Relaxation;
use super::sets::Groups;
use super::settings::{Decoded, Progress, Status};
use super::trellis::Trellis;
use crate::logic::automaton::{Automata, Automaton, Budget, Failure, Faults, Stop};
use crate::program::Program;
use crate::tools::Labels;

/// A relaxation may have this many nodes however long the item is, as far as they fit.
pub const RELAXED_NODES: usize = 4096;
const FIRST_WIDTH: usize = 64;

/// Why a search ends before it has a proof.
enum Halt {
    Stopped,
    Failed(Error),
}

impl From<Stop> for Halt {
    fn from(_: Stop) -> Halt {
        Halt::Stopped
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

pub struct Search<'a> {
    program: &'a Program,
    problem: &'a Problem,
    /// Those that count, rising.
    rules: &'a [usize],
    goes_on: &'a dyn Fn(Progress) -> bool,
    /// Those of them that it has taken in.
    met: Vec<usize>,
    best: Decoded,
    /// Only in a search for any labelling that obeys, or else for a conflict.
    suspicion: Option<&'a Suspicion>,
}

/// Whether some rules can be obeyed.
pub enum Verdict {
    Obeyed(Labels),
    /// These of them cannot, though some may be spare.
    Conflict(Vec<usize>),
    Unknown,
}

impl<'a> Search<'a> {
    pub fn new(
        program: &'a Program,
        problem: &'a Problem,
        rules: &'a [usize],
        goes_on: &'a dyn Fn(Progress) -> bool,
    ) -> Self {
        let best = Decoded::none(Status::Unknown, f64::INFINITY);
        Search { program, problem, rules, goes_on, met: Vec::new(), best, suspicion: None }
    }

    /// Ends at the first labelling that obeys. A rule that is over the limits leaves it unknown.
    pub fn any(mut self, suspicion: &'a Suspicion) -> Verdict {
        self.suspicion = Some(suspicion);
        match self.run(None) {
            Ok(Decoded { labels: Some(labels), .. }) => Verdict::Obeyed(labels),
            Ok(Decoded { status: Status::Impossible, conflict, .. }) => Verdict::Conflict(conflict),
            _ => Verdict::Unknown,
        }
    }

    fn is_done(&self) -> bool {
        self.best.total >= self.best.bound || self.suspicion.is_some() && self.best.labels.is_some()
    }

    /// `whole` has all the rules. An impossible result's conflict need not be minimal.
    pub fn run(&mut self, whole: Option<&Relaxation>) -> Result<Decoded, Error> {
        let mut automata = Automata::new(self.program.rule_set()?);
        let ended = match self.problem.has_classes {
            true => self.over_classes(&mut automata, whole),
            false => {
                let mut groups = Groups::new(self.problem);
                self.widen(&mut automata, &[], |monitors, width, budget| {
                    groups.search(monitors, width, budget)
                })
            }
        };
        match ended {
            Ok(()) => self.best.bound = self.best.total,
            Err(Halt::Stopped) => {}
            Err(Halt::Failed(error)) => return Err(error),
        }
        Ok(self.result())
    }

    pub fn result(&self) -> Decoded {
        let Decoded { total, bound, .. } = self.best;
        let status = match (self.best.labels.is_some(), total >= bound) {
            (true, true) => Status::Optimal,
            (true, false) => Status::Feasible,
            (false, true) => Status::Impossible,
            (false, false) => Status::Unknown,
        };
        let conflict = if status == Status::Impossible { self.met.clone() } else { Vec::new() };
        Decoded { status, bound: bound.max(total), conflict, ..self.best.clone() }
    }

    /// Keeps the labelling if it is the best yet, and gives the rules that it breaks, in the order
    /// to take them in.
    pub fn offer(&mut self, labels: Labels) -> Result<Vec<usize>, Error> {
        let violations = self.program.verify_labels(&labels)?.into_iter();
        let counts = |rule: &usize| self.rules.binary_search(rule).is_ok();
        let mut broken = Vec::from_iter(violations.map(|violation| violation.rule).filter(counts));
        let total = self.problem.total(&labels, broken.len());
        if total > self.best.total {
            self.best = Decoded {
                labels: Some(labels),
                total,
                broken: broken.clone(),
                ..self.best.clone()
            };
        }
        if let Some(suspicion) = self.suspicion {
            suspicion.sort(&mut broken, &self.met);
        }
        Ok(broken)
    }

    fn watch(&self) -> impl Fn() -> bool + use<'a> {
        let gap = Some(self.best.bound - self.best.total).filter(|gap| gap.is_finite());
        let progress = Progress { rules: self.met.len(), gap, item: 0 };
        let goes_on = self.goes_on;
        move || goes_on(progress)
    }

    fn automaton(&self, automata: &mut Automata, rule: usize) -> Result<Automaton, Halt> {
        match automata.placed(rule, Budget { goes_on: &self.watch(), ..Budget::FULL }) {
            Ok(automaton) => Ok(automaton),
            Err(Failure { stop: Stop::Cancelled, .. }) => Err(Halt::Stopped),
            Err(failure) => Err(Halt::Failed(self.program.rule_set()?.too_large(failure).into())),
        }
    }

    /// Solves a relaxation of the rules met, and gives the other rules that its answer breaks.
    fn solve(&mut self, relaxation: &Relaxation) -> Result<Vec<usize>, Halt> {
        let trellis = Trellis::new(&relaxation.automaton, self.problem);
        let budget = Budget { goes_on: &self.watch(), ..Budget::FULL };
        let Some(labels) = trellis.best(&relaxation.durations, budget)? else {
            return Ok(Vec::new());
        };
        let (paid, unmet): (Vec<_>, _) =
            self.offer(labels.clone())?.into_iter().partition(|it| self.met.contains(it));
        self.best.bound = self.problem.total(&labels, paid.len());
        Ok(if self.is_done() { Vec::new() } else { unmet })
    }

    fn over_classes(
        &mut self,
        automata: &mut Automata,
        whole: Option<&Relaxation>,
    ) -> Result<(), Halt> {
        let problem = self.problem;
        // Up to this size, a trellis of all the rules is quicker than finding out which matter.
        let few_cells = problem.max_cells / 8;
        // Past this size, a relaxation grows no further, and is the beam's bound.
        let relaxed_cells =
            (RELAXED_NODES * problem.frames).clamp(problem.max_cells / 4, problem.max_cells);
        let strict = Problem { rule_cost: None, ..problem.clone() };
        let cells = |it: &Relaxation, problem| Trellis::new(&it.automaton, problem).cells();
        let mut whole =
            whole.map(|it| (it, cells(it, &strict))).filter(|it| it.1 <= 2 * problem.max_cells);
        let faults = if problem.rule_cost.is_some() { Faults::Counted } else { Faults::Fatal };
        let mut relaxation = Relaxation::of_none(automata, problem.atoms);
        let mut is_full = false;
        loop {
            let size = cells(&relaxation, problem);
            if let Some((whole, _)) = whole.take_if(|it| is_full || it.1 <= few_cells.max(4 * size))
            {
                let budget = Budget { goes_on: &self.watch(), ..Budget::FULL };
                let labels =
                    Trellis::new(&whole.automaton, &strict).best(&whole.durations, budget)?;
                labels.map(|labels| self.offer(labels)).transpose()?;
                // Under a rule cost that is only a good first answer.
                if faults == Faults::Fatal {
                    self.met = self.rules.to_vec();
                    return Ok(());
                }
            }
            if is_full {
                return self.past_the_trellis(automata, &relaxation);
            }
            let unmet = self.solve(&relaxation)?;
            if unmet.is_empty() {
                return Ok(());
            }
            // One fault breaks many rules, and the first few of them may mend it.
            let enough = 2 * relaxation.automaton.states();
            let before = self.met.len();
            for rule in unmet {
                self.automaton(automata, rule)?;
                let budget = Budget { goes_on: &self.watch(), ..Budget::FULL };
                match relaxation.with(automata, rule, faults, budget) {
                    Ok(larger) if cells(&larger, problem) <= relaxed_cells.max(size) => {
                        relaxation = larger
                    }
                    Err(Stop::Cancelled) => return Err(Halt::Stopped),
                    _ => break,
                }
                self.met.push(rule);
                let is_dead = faults == Faults::Fatal && relaxation.automaton.accepts_no_trace();
                if is_dead || relaxation.automaton.states() > enough {
                    break;
                }
            }
            is_full = self.met.len() == before;
        }
    }

    fn past_the_trellis(&mut self, automata: &mut Automata, base: &Relaxation) -> Result<(), Halt> {
        let problem = self.problem;
        let trellis = &Trellis::new(&base.automaton, problem);
        let outlooks = &trellis.outlooks(Budget { goes_on: &self.watch(), ..Budget::FULL })?;
        // A narrower beam's answer under the same rules, or else the best that obeys them all.
        let floor = Outcome { total: self.best.total, ..Outcome::NONE };
        let mut known = (0, floor.clone());
        self.widen(automata, &base.timed, |monitors, width, budget| {
            let monitors = &Vec::from_iter(monitors);
            let space = Classes { problem, monitors, trellis, outlooks };
            let start = if known.0 == monitors.len() { &known.1 } else { &floor };
            let outcome =
                Beam::new(&space, monitors, problem).search(start.clone(), width, budget)?;
            known = (monitors.len(), outcome.clone());
            let labels = |path: &Vec<u32>| path.iter().map(|&class| class as usize).collect();
            Ok((outcome.path.as_ref().map(labels), outcome.bound, outcome.is_proved()))
        })
    }

    /// Runs ever wider beams, under the `first` rules and those that their answers break. A beam
    /// gives its labelling, a bound, and whether nothing under its rules beats all that is known.
    fn widen(
        &mut self,
        automata: &mut Automata,
        first: &[usize],
        mut beam: impl FnMut(&[Monitor], usize, Budget) -> Result<(Option<Labels>, f64, bool), Stop>,
    ) -> Result<(), Halt> {
        let mut monitors = Vec::new();
        let mut unmet = first.to_vec();
        self.met.retain(|rule| !first.contains(rule));
        let mut width = FIRST_WIDTH.min(self.problem.max_cells + 1);
        loop {
            for &rule in &unmet {
                monitors.push(Monitor::new(self.automaton(automata, rule)?));
                self.met.push(rule);
            }
            let budget = Budget { goes_on: &self.watch(), ..Budget::FULL };
            let (labels, bound, is_proved) = beam(&monitors, width, budget)?;
            self.best.bound = self.best.bound.min(bound);
            unmet = labels.map(|labels| self.offer(labels)).transpose()?.unwrap_or_default();
            unmet.retain(|rule| !self.met.contains(rule));
            // One fault breaks many rules, and the first few of them may mend it.
            unmet.truncate(4 + monitors.len() / 2);
            if self.is_done() || is_proved && unmet.is_empty() {
                return Ok(());
            }
            if unmet.is_empty() {
                width *= 4;
            }
        }
    }
}
