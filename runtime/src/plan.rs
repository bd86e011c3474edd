//! Cuts a batch into tasks for threads, and works out the memory that they need.
//!
//! A plan depends on the arguments alone, never on timing, so the order in which the gradients of
//! `shared` inputs are summed is the same in every run.

use std::ops::Range;

use crate::abi::{Entry, Memory};
use crate::abi_call::{AbiCall, Failure};
use crate::buffers::Bytes;
use crate::{Error, ErrorKind};

/// The least work in a step, so that entering the kernel costs little beside it.
const GRAIN: u64 = 4096;
/// The least work of a call that is sure to repay waking threads.
const SPLIT_WORK: u64 = 256 * GRAIN;
/// Enough for uneven items to even out.
const TASKS_PER_THREAD: usize = 8;
/// From this much work on, even one thread has several tasks, between which a call can be stopped.
const LONG_WORK: u64 = 1 << 26;
/// From this much work on, an item may repay threads of its own.
const LONG_ITEM: u64 = 1 << 18;
/// Tables as large as this are better cut down to their live cells, which stay in the cache.
const LARGE_SCRATCH: u64 = 256 << 20;
/// Regions start at multiples of this, so that threads share no pair of cache lines.
pub(crate) const ALIGNMENT: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    Value,
    Forward,
    Backward,
    /// `Forward` then `Backward` on one step at a time, while its tape is in the cache.
    Gradient,
    SecondOrder,
}

impl Job {
    pub fn entries(self) -> &'static [Entry] {
        match self {
            Job::Value => &[Entry::Value],
            Job::Forward => &[Entry::Forward],
            Job::Backward => &[Entry::Backward],
            Job::Gradient => &[Entry::Forward, Entry::Backward],
            Job::SecondOrder => &[Entry::SecondOrder],
        }
    }
}

/// What a plan must respect.
pub(crate) struct Demand {
    pub job: Job,
    pub items: usize,
    /// The elements of all the inputs.
    pub elements: u64,
    /// The size of one set of sums for `shared` inputs.
    pub sum_bytes: u64,
    pub threads: usize,
    pub is_eager: bool,
    pub runs_apart: bool,
    pub max_memory: u64,
}

#[derive(Clone, Default)]
pub(crate) struct TaskPlan {
    items: usize,
    /// The items of a step: a multiple of the kernel's lanes, or one that is long.
    step: usize,
    runs_apart: bool,
    pub tasks: usize,
    pub threads: usize,
    /// How many threads each of those may share its item with, itself included.
    pub team: usize,
    /// Whether the kernel trades time for memory.
    pub is_lean: bool,
    /// Roughly the numbers that the call touches: a measure of its time.
    pub work: u64,
    /// For each thread.
    pub scratch_bytes: u64,
    /// For each thread, where the tape does not outlive a step.
    pub step_tape_bytes: u64,
    /// Where each task's part of a kept tape ends.
    tape_ends: Vec<u64>,
}

impl TaskPlan {
    pub fn new(call: &AbiCall, demand: &Demand) -> Result<TaskPlan, Failure> {
        let mut plan = TaskPlan { is_lean: call.is_lean, ..TaskPlan::divide(call, demand, 0)? };
        let fits = plan.fits(demand);
        if !fits || plan.scratch_bytes > LARGE_SCRATCH {
            let mut call = call.clone();
            call.is_lean = true;
            // Lean code may be refused, as by a library that has none.
            if let Ok(lean) = TaskPlan::divide(&call, demand, plan.work)
                && lean.bytes(demand) < plan.bytes(demand) / if fits { 4 } else { 1 }
            {
                plan = TaskPlan { is_lean: true, ..lean };
            }
        }
        plan.check_memory(demand)?;
        Ok(plan)
    }

    /// The plan with the most threads that fits, or else that for one. Lean code does more work than
    /// its memory shows, which `least_work` makes up for.
    fn divide(call: &AbiCall, demand: &Demand, least_work: u64) -> Result<TaskPlan, Failure> {
        let (entry, items) = (demand.job.entries()[0], demand.items);
        if items == 0 {
            return Ok(TaskPlan { step: 1, team: 1, ..TaskPlan::default() });
        }
        let runs_apart = demand.runs_apart;
        let whole = call.query(entry, 0..if runs_apart { 1 } else { items })?;
        let mut lanes = whole.lanes.max(1) as usize;
        let groups = items.div_ceil(lanes) as u64;
        let tables = whole.scratch_bytes.saturating_mul(groups).saturating_add(whole.tape_bytes);
        let work = demand.elements.saturating_add(tables / 8).max(least_work);
        if let Some(plan) = TaskPlan::with_teams(call, demand, work) {
            return Ok(plan);
        }
        // Narrower groups, where the kernel has them, give every thread some of a long call.
        while work >= SPLIT_WORK
            && items.div_ceil(lanes) < demand.threads
            && lanes > 2
            && call.query(entry, 0..items.min(lanes / 2))?.lanes == lanes as u64 / 2
        {
            lanes /= 2;
        }
        let step = lanes * (GRAIN / (work / groups).max(1)).max(1) as usize;
        let steps = items.div_ceil(step);

        // Each thread has its own scratch, so fewer may fit where all do not.
        let mut threads = demand.threads.min(steps);
        loop {
            let undivided = threads == 1 && work < LONG_WORK;
            let tasks = if undivided { 1 } else { steps.min(threads * TASKS_PER_THREAD) };
            let mut plan =
                TaskPlan { items, step, tasks, threads, team: 1, work, ..TaskPlan::default() };
            plan.runs_apart = runs_apart;
            plan.measure(demand.job, |range| {
                if range.len() == items { Ok(whole) } else { call.query(entry, range) }
            })?;
            if threads == 1 || plan.fits(demand) {
                return Ok(plan);
            }
            threads /= 2;
        }
    }

    /// A task and a team for each item, if they are long, leave threads over, and fit.
    fn with_teams(call: &AbiCall, demand: &Demand, work: u64) -> Option<TaskPlan> {
        let items = demand.items;
        let threads = if demand.is_eager { 1 } else { items };
        let team = demand.threads / threads;
        if team < 2 || (work / (items as u64) < LONG_ITEM && !demand.is_eager) {
            return None;
        }
        let mut call = call.clone();
        call.set_team(team, team, demand.is_eager);
        let mut plan =
            TaskPlan { items, step: 1, tasks: items, threads, team, work, ..TaskPlan::default() };
        plan.measure(demand.job, |range| call.query(demand.job.entries()[0], range)).ok()?;
        plan.fits(demand).then_some(plan)
    }

    /// Finds the memory that the tasks need.
    fn measure(
        &mut self,
        job: Job,
        query: impl Fn(Range<usize>) -> Result<Memory, Failure>,
    ) -> Result<(), Failure> {
        for task in 0..self.tasks {
            for range in self.calls(job, task) {
                let needs = query(range)?;
                self.scratch_bytes = self.scratch_bytes.max(aligned(needs.scratch_bytes));
                let tape = aligned(needs.tape_bytes);
                match job {
                    Job::Forward => self.tape_ends.push(self.tape_bytes().saturating_add(tape)),
                    _ => self.step_tape_bytes = self.step_tape_bytes.max(tape),
                }
            }
        }
        Ok(())
    }

    fn bytes(&self, demand: &Demand) -> u64 {
        self.workspace_bytes(demand).saturating_add(self.tape_bytes())
    }

    fn fits(&self, demand: &Demand) -> bool {
        self.bytes(demand) <= demand.max_memory.min(u64::MAX - 1)
    }

    pub fn check_memory(&self, demand: &Demand) -> Result<(), Error> {
        if self.fits(demand) {
            return Ok(());
        }
        let needed = self.bytes(demand);
        let message = format!(
            "this call needs {} of memory for its tables and scratch, over the limit of {}\n  \
             = hint: use smaller inputs, or raise the limit (`max_memory`, or `--max-memory`) to \
             {needed}",
            Bytes(needed),
            Bytes(demand.max_memory)
        );
        Err(Error::new(ErrorKind::Memory, message))
    }

    pub fn items_of(&self, task: usize) -> Range<usize> {
        let steps = self.items.div_ceil(self.step);
        let start = |task: usize| (task * steps / self.tasks * self.step).min(self.items);
        start(task)..start(task + 1)
    }

    /// The ranges on which a task calls the kernel, in order.
    pub fn calls(&self, job: Job, task: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let items = self.items_of(task);
        let step = match job {
            _ if self.runs_apart => 1,
            Job::Gradient => self.step,
            _ => items.len(),
        };
        items.clone().step_by(step).map(move |start| start..items.end.min(start + step))
    }

    /// The size of the tape that is kept for `Backward`.
    pub fn tape_bytes(&self) -> u64 {
        self.tape_ends.last().copied().unwrap_or(0)
    }

    pub fn tape_of(&self, task: usize) -> Range<u64> {
        task.checked_sub(1).map_or(0, |before| self.tape_ends[before])..self.tape_ends[task]
    }

    /// Scratch, a step's tape, and a step's sums if a task has several steps to add up.
    pub fn thread_bytes(&self, demand: &Demand) -> u64 {
        let adds_steps = demand.job == Job::Gradient && self.items.div_ceil(self.step) > self.tasks;
        let sums = if adds_steps { demand.sum_bytes } else { 0 };
        self.scratch_bytes.saturating_add(self.step_tape_bytes).saturating_add(sums)
    }

    /// Each thread's memory, then the sums of every task but the first, which uses the results.
    pub fn workspace_bytes(&self, demand: &Demand) -> u64 {
        let sums = demand.sum_bytes.saturating_mul(self.tasks.saturating_sub(1) as u64);
        self.thread_bytes(demand).saturating_mul(self.threads as u64).saturating_add(sums)
    }
}

pub(crate) fn aligned(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX)
}
