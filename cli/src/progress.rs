//! One line on a terminal that says what long work is doing. Anywhere else, nothing is written.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_millis(200);
/// A line that wrapped could not be erased.
const MAX_CHARS: usize = 70;
const ERASE_LINE: &str = "\r\x1b[2K";

/// The line is shown while this lives.
pub struct Progress {
    text: Arc<Mutex<String>>,
    /// The thread that draws it, which ends when the sender is dropped.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start(text: &str) -> Progress {
        Progress::with_part(text, || 0.0)
    }

    /// For a call of a kernel, which keeps `done` up to date.
    pub fn of_call(kernel: &str, done: Arc<ltlc_runtime::Progress>) -> Progress {
        Progress::with_part(&format!("running `{kernel}`"), move || done.fraction())
    }

    /// `done` gives the part of the work that is done, or 0 while that is not known.
    fn with_part(text: &str, done: impl Fn() -> f64 + Send + 'static) -> Progress {
        let text = Arc::new(Mutex::new(text.to_owned()));
        let shown = text.clone();
        let (alive, ended) = channel();
        let paint = move || {
            let start = Instant::now();
            let mut wait = DELAY;
            // Progress that cannot be shown is no failure.
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let text = shown.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let text = text.replace(char::is_control, " ");
                let seconds = start.elapsed().as_secs();
                let percent = (100.0 * done()) as u32;
                let text = if percent > 0 { format!("{text}, {percent}% done") } else { text };
                let _ = write!(io::stderr(), "{ERASE_LINE}{seconds} s: {text:.MAX_CHARS$}");
                wait = PERIOD;
            }
            if wait == PERIOD {
                let _ = write!(io::stderr(), "{ERASE_LINE}");
            }
        };
        let is_seen =
            io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb");
        let thread = is_seen.then(|| thread::Builder::new().spawn(paint).ok()).flatten();
        Progress { text, painter: thread.map(|thread| (alive, thread)) }
    }

    /// Replaces the text, if it can be seen.
    pub fn describe(&self, text: impl FnOnce() -> String) {
        if self.painter.is_some() {
            *self.text.lock().unwrap_or_else(PoisonError::into_inner) = text();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.painter.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}
