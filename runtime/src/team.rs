//! The threads that may work on one item, and the ways in which a kernel hands them work.
//!
//! Tasks are taken in order, and one only ever waits for an earlier one, which some thread has
//! therefore taken. So no task waits for a helper to start, and one thread alone finishes them all.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crate::progress::Meter;
use crate::{Error, ErrorKind, float_modes, sanitiser, threads};

/// How long an eager team's first task waits for a helper to take the second.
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
    pub fn each<E: Send>(
        &self,
        tasks: usize,
        work: &(dyn Fn(usize, usize) -> Result<(), E> + Sync),
    ) -> Result<(), E> {
        let threads = self.threads.min(tasks);
        if threads <= 1 {
            return (0..tasks).try_for_each(|task| work(task, 0));
        }
        let next = AtomicUsize::new(0);
        let first_failure = Mutex::new(None::<(usize, E)>);
        let take_tasks = |thread: usize| {
            while let task = next.fetch_add(1, Relaxed)
                && task < tasks
            {
                if self.is_eager && task == 0 {
                    let start = Instant::now();
                    wait_until(|| next.load(Relaxed) > 1 || start.elapsed() > EAGER_PATIENCE);
                }
                if let Err(failure) = work(task, thread) {
                    next.store(tasks, Relaxed);
                    let mut first = first_failure.lock().unwrap();
                    if first.as_ref().is_none_or(|(other, _)| task < *other) {
                        *first = Some((task, failure));
                    }
                }
            }
        };
        let modes = float_modes::current();
        sanitiser::release(&next);
        threads::broadcast(threads, &|thread| {
            sanitiser::acquire(&next);
            float_modes::with(modes, || take_tasks(thread));
            sanitiser::release(&first_failure);
        });
        sanitiser::acquire(&first_failure);
        first_failure.into_inner().unwrap().map_or(Ok(()), |(_, failure)| Err(failure))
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
