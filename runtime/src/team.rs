//! The threads that may work on one item, and the ways in which a kernel hands them work.
//!
//! A thread takes any task that is left. Tasks that wait for earlier ones are taken in order, so those
//! have been taken. No task therefore waits for a helper to start, and one thread alone finishes them all.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crate::progress::Meter;
use crate::{Error, ErrorKind, float_modes, sanitiser, threads};

/// How long an eager team's first task waits for a helper to take another.
const EAGER_PATIENCE: Duration = Duration::from_millis(2);
/// How long a task that waits for another sleeps, once it has stayed awake in vain.
const NAP: Duration = Duration::from_micros(50);

/// What a call lends a kernel, for a range of one item.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    /// How many threads the work is cut up for. With 1, there is no team.
    pub size: usize,
    /// Whether to cut up even the least work, as tests do.
    pub is_eager: bool,
    /// How many may really run. Results do not depend on it.
    pub(crate) threads: usize,
    pub(crate) stop: Option<&'a AtomicBool>,
    pub(crate) meter: Option<&'a Meter<'a>>,
}

impl Team<'_> {
    /// The calling thread alone.
    pub const NONE: Team<'static> =
        Team { size: 1, is_eager: false, threads: 1, stop: None, meter: None };

    /// Whether the caller has given up.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|stop| stop.load(Relaxed))
    }

    /// Whether anyone asks how far the work has come.
    pub fn is_watched(&self) -> bool {
        self.meter.is_some()
    }

    /// Notes that this part of the entry point's work is done.
    pub fn advance(&self, part: f64) {
        self.meter.into_iter().for_each(|meter| meter.advance(part));
    }

    /// The error of a call that was given up.
    pub fn stopped() -> Error {
        Error::new(ErrorKind::Argument, "the call was stopped")
    }

    /// Calls `work(task, thread)` for each task, under this thread's float modes. `thread` is below
    /// `size`, and no two calls at once share it. It fails as the first task that fails does.
    ///
    /// Each thread starts on a run of tasks of its own, whose data its cache may hold from the last loop.
    pub fn each<E: Send>(&self, tasks: usize, work: Work<E>) -> Result<(), E> {
        self.deal(tasks, self.threads, work)
    }

    /// As [`each`](Team::each), for tasks that wait for earlier ones. They start in order.
    pub fn each_in_order<E: Send>(&self, tasks: usize, work: Work<E>) -> Result<(), E> {
        self.deal(tasks, 1, work)
    }

    fn deal<E: Send>(&self, tasks: usize, queues: usize, work: Work<E>) -> Result<(), E> {
        let threads = self.threads.min(tasks);
        if threads <= 1 {
            return (0..tasks).try_for_each(|task| work(task, 0));
        }
        let count = queues.min(threads);
        let start = |queue: usize| queue * tasks / count;
        let queue = |queue| Queue { next: AtomicUsize::new(start(queue)), end: start(queue + 1) };
        let queues = Vec::from_iter((0..count).map(queue));
        // Tasks after one that has failed need not run.
        let first_failed = AtomicUsize::new(usize::MAX);
        let failures = Mutex::new(Vec::new());
        let is_helped = AtomicBool::new(false);
        let take_tasks = |thread: usize| {
            for queue in queues.iter().cycle().skip(thread).take(count) {
                while let Some(task) = queue.take().filter(|&it| it < first_failed.load(Relaxed)) {
                    if self.is_eager {
                        is_helped.fetch_or(thread > 0, Relaxed);
                        let start = Instant::now();
                        wait_until(|| {
                            task > 0 || is_helped.load(Relaxed) || start.elapsed() > EAGER_PATIENCE
                        });
                    }
                    if let Err(failure) = work(task, thread) {
                        first_failed.fetch_min(task, Relaxed);
                        failures.lock().unwrap().push((task, failure));
                    }
                }
            }
        };
        let modes = float_modes::current();
        sanitiser::release(&first_failed);
        threads::broadcast(threads, &|thread| {
            sanitiser::acquire(&first_failed);
            float_modes::with(modes, || take_tasks(thread));
            sanitiser::release(&failures);
        });
        sanitiser::acquire(&failures);
        let failures = failures.into_inner().unwrap().into_iter();
        failures.min_by_key(|failure| failure.0).map_or(Ok(()), |failure| Err(failure.1))
    }
}

type Work<'a, E> = &'a (dyn Fn(usize, usize) -> Result<(), E> + Sync);

/// A run of tasks, on cache lines of its own.
#[repr(align(128))]
struct Queue {
    next: AtomicUsize,
    end: usize,
}

impl Queue {
    fn take(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&task| task < self.end)
    }
}

/// How far a task has come, for later tasks that follow it.
#[repr(align(128))]
pub struct Milestone {
    reached: AtomicI64,
    is_abandoned: AtomicBool,
}

impl Default for Milestone {
    fn default() -> Milestone {
        Milestone { reached: AtomicI64::new(i64::MIN), is_abandoned: AtomicBool::new(false) }
    }
}

impl Milestone {
    /// Whoever waits for this position then sees all that this thread has written.
    pub fn reach(&self, position: i64) {
        sanitiser::release(self);
        self.reached.store(position, Release);
    }

    /// Says that the task will come no further.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    /// Whether the task came as far as this, and was not abandoned before.
    pub fn wait_for(&self, position: i64) -> bool {
        let is_reached = || self.reached.load(Acquire) >= position;
        wait_until(|| is_reached() || self.is_abandoned.load(Relaxed));
        let is_reached = is_reached();
        sanitiser::acquire(self);
        is_reached
    }
}

/// It leaves the core to others, since the thread that is awaited may have none.
fn wait_until(done: impl Fn() -> bool) {
    if !done() && !threads::stay_awake_until(&done) {
        while !done() {
            thread::sleep(NAP);
        }
    }
}
