//! Lets Ctrl-C end a call, though generated code never looks for a signal.
//!
//! A call that may be long runs on a thread of its own, while the caller waits and lets Python run
//! its signal handlers. If one raises, the caller returns at once. The thread owns all that it
//! reads, and ends when the kernel finishes the items that it has begun.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::{detached, exception};

/// The longest wait for a signal that goes unnoticed. Starting a thread costs nothing beside it.
const MOMENT: Duration = Duration::from_millis(50);
/// That of a main thread: the first call of a kernel compiles it.
const STACK_BYTES: usize = 8 << 20;

/// Calls of a kernel below this size are known to end within a moment, and so need no thread.
#[derive(Default)]
pub struct QuickCalls(AtomicU64);

impl QuickCalls {
    /// Runs `work` without the GIL. Its argument is set once nobody waits for its result.
    pub fn interruptible<R: Send + 'static>(
        &self,
        py: Python,
        size: u64,
        work: impl FnOnce(&AtomicBool) -> Result<R, ltlc::Error> + Send + 'static,
    ) -> PyResult<R> {
        let start = Instant::now();
        let result = match size < self.0.load(Relaxed) {
            true => detached(py, || work(&AtomicBool::new(false))),
            false => on_own_thread(py, work),
        };
        if start.elapsed() > MOMENT {
            self.0.fetch_min(size, Relaxed);
        } else if result.is_ok() {
            self.0.fetch_max(size.saturating_add(1), Relaxed);
        }
        result
    }
}

pub fn on_own_thread<R: Send + 'static>(
    py: Python,
    work: impl FnOnce(&AtomicBool) -> Result<R, ltlc::Error> + Send + 'static,
) -> PyResult<R> {
    let stop = Arc::new(AtomicBool::new(false));
    let seen = stop.clone();
    let (sender, receiver) = channel();
    let worker = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop(sender.send(work(&seen))))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(MOMENT) {
                Ok(result) => return result.map_err(exception),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| stop.store(true, Relaxed))?,
                Err(RecvTimeoutError::Disconnected) => {
                    resume_unwind(worker.join().expect_err("only a panic sends no result"))
                }
            }
        }
    })
}
