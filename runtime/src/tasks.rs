//! Carries out a plan: threads take its tasks in turn, and the tasks' sums are then added in order.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crate::abi::Role;
use crate::abi_call::{AbiCall, Failure, Region};
use crate::plan::{Demand, Job, TaskPlan, aligned};
use crate::threads::{self, Pace};
use crate::{Real, with_default_float_modes};

/// A derivative of a `shared` input. Each call of the kernel overwrites it with the sum over that
/// call's items, so every call needs a copy of its own.
pub(crate) struct Sum {
    role: Role,
    port: usize,
    result: Region,
}

impl Sum {
    pub fn new<T>(role: Role, port: usize, data: *mut T, len: usize) -> Sum {
        let result = Region { start: data.cast(), bytes: (len * size_of::<T>()) as u64 };
        Sum { role, port, result }
    }
}

pub(crate) struct Tasks<'a> {
    /// It writes to the results.
    pub call: AbiCall<'a>,
    pub plan: &'a TaskPlan,
    pub demand: &'a Demand,
    /// The tape that is kept, if any.
    pub tape: Region,
    pub workspace: Region,
    pub sums: &'a [Sum],
}

impl Tasks<'_> {
    /// Fails as the first task that fails does.
    ///
    /// # Safety
    /// The results hold `T`s. They and the regions must have the plan's sizes and no other user,
    /// except that `Backward` only reads its tape, which this plan and these inputs recorded.
    pub unsafe fn run<T: Real>(&self, pace: &Pace) -> Result<(), Failure> {
        let plan = self.plan;
        if plan.tasks <= 1 {
            // SAFETY: there is no other thread.
            return (0..plan.tasks).try_for_each(|task| unsafe { self.run_task::<T>(task, 0) });
        }
        let next = AtomicUsize::new(0);
        let first_failure = Mutex::new(None::<(usize, Failure)>);
        let threads = pace.threads_for(plan.work).min(plan.threads).min(self.demand.threads);
        if plan.team > 1 && threads > 1 {
            threads::reserve((threads * plan.team).min(self.demand.threads));
        }
        threads::broadcast(threads, &|thread| {
            let (start, mut items) = (Instant::now(), 0);
            // Tasks are taken in order, so those before a failed one are all finished.
            while let task = next.fetch_add(1, Relaxed)
                && task < plan.tasks
            {
                // SAFETY: the counter gives out each task once, and `broadcast` each thread number.
                let run = || unsafe { self.run_task::<T>(task, thread) };
                if let Err(failure) = with_default_float_modes(run) {
                    next.store(plan.tasks, Relaxed);
                    let mut first = first_failure.lock().unwrap();
                    if first.as_ref().is_none_or(|(other, _)| task < *other) {
                        *first = Some((task, failure));
                    }
                    return;
                }
                items += plan.items_of(task).len();
            }
            if thread == 0 && items > 0 {
                let share = items as f64 / self.demand.items as f64;
                pace.record(plan.work as f64 * share, start.elapsed());
            }
        });
        if let Some((_, failure)) = first_failure.into_inner().unwrap() {
            return Err(failure);
        }
        for task in 1..plan.tasks {
            // SAFETY: every thread has finished.
            unsafe { self.add::<T>(self.sums_of(task), None) };
        }
        Ok(())
    }

    /// # Safety
    /// As for `run`; no other thread may have the same `task` or `thread`.
    unsafe fn run_task<T: Real>(&self, task: usize, thread: usize) -> Result<(), Failure> {
        let (plan, job) = (self.plan, self.demand.job);
        let (thread, bytes) = (thread as u64, plan.thread_bytes(self.demand));
        let mut own = self.workspace.part(thread * bytes..(thread + 1) * bytes);
        let scratch = own.split_off(plan.scratch_bytes);
        let tape = match job {
            Job::Forward | Job::Backward => self.tape.part(plan.tape_of(task)),
            _ => own.split_off(plan.step_tape_bytes),
        };
        let mut redirected = (!self.sums.is_empty()).then(|| self.call.clone());
        for (step, items) in plan.calls(job, task).enumerate() {
            let place = if step == 0 { self.sums_of(task) } else { Some(own) };
            if let Some(call) = &mut redirected {
                for (sum, region) in self.sums.iter().zip(self.regions(place)) {
                    call.write_to(sum.role, sum.port, region.start.cast());
                }
            }
            let call = redirected.as_ref().unwrap_or(&self.call);
            for &entry in job.entries() {
                // SAFETY: the items, their tape and their sums are this task's alone, and the rest
                // is this thread's.
                unsafe { call.run(entry, items.clone(), tape, scratch) }?;
            }
            if step > 0 {
                // SAFETY: likewise.
                unsafe { self.add::<T>(place, self.sums_of(task)) };
            }
        }
        Ok(())
    }

    /// Where a task keeps its sums. `None` is the results themselves.
    fn sums_of(&self, task: usize) -> Option<Region> {
        let threads = self.plan.thread_bytes(self.demand) * self.plan.threads as u64;
        let start = threads + task.checked_sub(1)? as u64 * self.demand.sum_bytes;
        Some(self.workspace.part(start..start + self.demand.sum_bytes))
    }

    /// Each sum's part of a place.
    fn regions(&self, mut place: Option<Region>) -> impl Iterator<Item = Region> {
        self.sums.iter().map(move |sum| match &mut place {
            Some(place) => place.split_off(aligned(sum.result.bytes)).part(0..sum.result.bytes),
            None => sum.result,
        })
    }

    /// # Safety
    /// The two places must differ, hold `T`s, and have no other user.
    unsafe fn add<T: Real>(&self, from: Option<Region>, to: Option<Region>) {
        for (from, to) in self.regions(from).zip(self.regions(to)) {
            let len = from.bytes as usize / size_of::<T>();
            // SAFETY: both regions are aligned and `len` long, and the caller vouches for the rest.
            let (from, to) = unsafe {
                let from = std::slice::from_raw_parts(from.start.cast::<T>(), len);
                (from, std::slice::from_raw_parts_mut(to.start.cast::<T>(), len))
            };
            to.iter_mut().zip(from).for_each(|(total, &part)| *total += part);
        }
    }
}
