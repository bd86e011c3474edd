//! Running out of memory, as under a low `ulimit -v`, ends the command as any other error does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Arguments;
use std::io::{self, Write};
use std::panic;
use std::sync::Once;

use super::FAILURE;

/// The system's allocator, but with an error where Rust would abort.
pub struct Allocator;

// SAFETY: every call goes to `System` as it came, and its result comes back unchanged.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        exit(format_args!("{bytes} bytes"));
    }
    block
}

/// `stacker` and `rayon` can only panic when the system refuses them a stack, and they quote its
/// error. Any other panic is a bug, and stays one.
pub fn report_refused_stacks() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let refusals = [libc::ENOMEM, libc::EAGAIN].map(|code| {
            let error = io::Error::from_raw_os_error(code);
            [error.to_string(), format!("{error:?}")]
        });
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let message = panic.payload_as_str().unwrap_or_default();
            if refusals.as_flattened().iter().any(|refusal| message.contains(refusal)) {
                exit(format_args!("a stack"));
            }
            usual(panic);
        }));
    });
}

/// Allocates nothing.
fn exit(what: Arguments) -> ! {
    let _ = writeln!(io::stderr(), "error: out of memory: cannot allocate {what}");
    // SAFETY: it only ends the process, and runs no handler that could allocate.
    unsafe { libc::_exit(FAILURE.into()) }
}
