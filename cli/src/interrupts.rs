//! Signals that would end the command wait until its temporary files are gone.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

/// While one lives, Ctrl-C and its kin wait for it to be dropped. A second Ctrl-C does not.
pub struct Postponed(&'static Signals);

#[derive(Default)]
struct Signals {
    act_at_once: Arc<AtomicBool>,
    /// The last that came, or 0.
    pending: Arc<AtomicUsize>,
}

impl Postponed {
    pub fn new() -> Postponed {
        static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
            let signals = Signals::default();
            let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ];
            for signal in fatal.into_iter().filter(|&signal| !is_ignored(signal)) {
                // Without a handler, an interrupt only leaves a temporary file behind.
                let _ = flag::register_conditional_default(signal, signals.act_at_once.clone());
                // The others may come twice with nobody insisting, as when a terminal closes.
                if signal == SIGINT {
                    let _ = flag::register(signal, signals.act_at_once.clone());
                }
                let _ = flag::register_usize(signal, signals.pending.clone(), signal as usize);
            }
            signals
        });
        SIGNALS.act_at_once.store(false, Ordering::SeqCst);
        Postponed(&SIGNALS)
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        self.0.act_at_once.store(true, Ordering::SeqCst);
        if let signal @ 1.. = self.0.pending.swap(0, Ordering::SeqCst) {
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }
}

/// As SIGHUP is under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
