//! A value that is made on first use, in a process that may fork meanwhile.
//!
//! A child has only the thread that forked. With a `OnceLock` it would wait for ever for a thread
//! that stayed in the parent. Here the lock is the maker's process id, so a child takes it over.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{process, thread};

use once_cell::race::OnceBox;

/// Small beside the time that any compilation takes.
const POLL: Duration = Duration::from_micros(200);

pub struct Once<T> {
    value: OnceBox<T>,
    /// The process in which a thread is making the value, or 0.
    maker: AtomicU32,
}

/// Frees the lock, after a panic too.
struct Making<'a>(&'a AtomicU32);

impl Drop for Making<'_> {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Release);
    }
}

impl<T> Once<T> {
    pub const fn new() -> Once<T> {
        Once { value: OnceBox::new(), maker: AtomicU32::new(0) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let Ok(value) = self.get_or_try_init(|| Ok::<_, Infallible>(make()));
        value
    }

    /// A failure is not remembered.
    pub fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        loop {
            if let Some(value) = self.value.get() {
                return Ok(value);
            }
            if self.maker.swap(process::id(), Ordering::Acquire) != process::id() {
                let _making = Making(&self.maker);
                return self.value.get_or_try_init(|| make().map(Box::new));
            }
            thread::sleep(POLL);
        }
    }
}
