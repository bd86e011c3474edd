//! The helper threads of the process, and the choice of how many a call deserves.
//!
//! A general pool would put the caller to sleep and wait for every helper to start, which costs as
//! much as a short call gains. Here the caller works too, never waits for a helper that has not
//! started, and helpers stay awake for a moment in case another call follows.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

const MAX_THREADS: usize = 1024;
/// The least share of a call that repays waking a thread.
const LEAST_SHARE_NANOS: f64 = 30_000.0;
/// How long a thread with nothing to do stays awake.
const PATIENCE: Duration = Duration::from_micros(200);

/// How many threads a call may use, where 0 asks for every core.
pub(crate) fn allowed(requested: usize) -> usize {
    // Counting the cores reads files. An atomic keeps the answer, since a lock may not survive fork.
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if requested == 0 && CORES.load(Relaxed) == 0 {
        CORES.store(thread::available_parallelism().map_or(1, NonZero::get), Relaxed);
    }
    if requested == 0 { CORES.load(Relaxed) } else { requested }.min(MAX_THREADS)
}

/// The nanoseconds that a unit of a kernel's work took last time, as the bits of an `f64`.
pub(crate) struct Pace(AtomicU64);

impl Default for Pace {
    fn default() -> Pace {
        Pace(AtomicU64::new(1f64.to_bits()))
    }
}

impl Pace {
    pub fn threads_for(&self, work: u64) -> usize {
        let nanos = f64::from_bits(self.0.load(Relaxed)) * work as f64;
        ((nanos / LEAST_SHARE_NANOS) as usize).max(1)
    }

    pub fn record(&self, work: f64, time: Duration) {
        self.0.store((time.as_nanos() as f64 / work.max(1.0)).to_bits(), Relaxed);
    }
}

/// Starts helpers for this many threads in all, ahead of broadcasts that are made inside another.
pub(crate) fn reserve(threads: usize) {
    let pool = Pool::of_this_process();
    pool.hire(&mut pool.board.lock().unwrap(), threads - 1);
}

type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// Runs `work(0)` here, and `work(1)` to `work(threads - 1)` on helpers, as many of them as start
/// before `work(0)` ends. Returns when all that started have finished.
pub(crate) fn broadcast(threads: usize, work: Work) {
    if threads <= 1 {
        return work(0);
    }
    let pool = Pool::of_this_process();
    let offer = Arc::new(Offer {
        // SAFETY: helpers use `work` only while they count in `running`. They join only while the
        // offer is posted, and below it is withdrawn and `running` awaited, even after a panic.
        work: unsafe { std::mem::transmute::<Work, Work<'static>>(work) },
        threads,
        joined: AtomicUsize::new(1),
        running: AtomicUsize::new(0),
        panic: Mutex::new(None),
        caller: thread::current(),
    });
    pool.post(&offer);
    offer.work_as(0);
    pool.withdraw(&offer);
    let finished = || offer.running.load(Acquire) == 0;
    if !stay_awake_until(finished) {
        while !finished() {
            thread::park();
        }
    }
    if let Some(panic) = offer.panic.lock().unwrap().take() {
        resume_unwind(panic);
    }
}

/// Whether `done` came true in time.
pub(crate) fn stay_awake_until(done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::yield_now();
    }
    true
}

struct Offer {
    work: Work<'static>,
    threads: usize,
    joined: AtomicUsize,
    running: AtomicUsize,
    panic: Mutex<Option<Box<dyn std::any::Any + Send>>>,
    caller: Thread,
}

impl Offer {
    fn work_as(&self, thread: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.work)(thread))) {
            *self.panic.lock().unwrap() = Some(panic);
        }
    }
}

#[derive(Default)]
struct Pool {
    process: u32,
    board: Mutex<Board>,
    /// The length of `Board::offers`, for helpers that watch without the lock.
    open: AtomicUsize,
    posted: Condvar,
}

#[derive(Default)]
struct Board {
    /// Those that have room for another thread.
    offers: Vec<Arc<Offer>>,
    helpers: usize,
    asleep: usize,
}

impl Pool {
    /// A forked child has none of its parent's threads, so it starts a pool of its own.
    fn of_this_process() -> &'static Pool {
        static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        let process = std::process::id();
        loop {
            let current = POOL.load(Acquire);
            // SAFETY: `POOL` is null or points to a pool that is never freed.
            if let Some(pool) = unsafe { current.as_ref() }.filter(|pool| pool.process == process) {
                return pool;
            }
            let fresh = Box::into_raw(Box::new(Pool { process, ..Pool::default() }));
            if POOL.compare_exchange(current, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: it came from a box just now, and nobody else has seen it.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }

    /// Where no thread can be started, the caller does the work.
    fn hire(&'static self, board: &mut Board, wanted: usize) {
        while board.helpers < wanted
            && thread::Builder::new().name("ltlc".into()).spawn(|| self.help()).is_ok()
        {
            board.helpers += 1;
        }
    }

    fn post(&'static self, offer: &Arc<Offer>) {
        let wanted = offer.threads - 1;
        let mut board = self.board.lock().unwrap();
        self.hire(&mut board, wanted);
        board.offers.push(offer.clone());
        let sleepers = board.asleep.min(wanted);
        self.open.store(board.offers.len(), Relaxed);
        drop(board);
        (0..sleepers).for_each(|_| self.posted.notify_one());
    }

    fn withdraw(&self, offer: &Arc<Offer>) {
        let mut board = self.board.lock().unwrap();
        board.offers.retain(|other| !Arc::ptr_eq(other, offer));
        self.open.store(board.offers.len(), Relaxed);
    }

    fn help(&self) {
        loop {
            let awake = stay_awake_until(|| self.open.load(Relaxed) > 0);
            let mut board = self.board.lock().unwrap();
            if !awake && board.offers.is_empty() {
                board.asleep += 1;
                board = self.posted.wait(board).unwrap();
                board.asleep -= 1;
            }
            let Some(offer) = board.offers.last().cloned() else { continue };
            let thread = offer.joined.fetch_add(1, Relaxed);
            offer.running.fetch_add(1, Relaxed);
            if thread + 1 == offer.threads {
                board.offers.pop();
                self.open.store(board.offers.len(), Relaxed);
            }
            drop(board);
            offer.work_as(thread);
            if offer.running.fetch_sub(1, Release) == 1 {
                offer.caller.unpark();
            }
        }
    }
}
