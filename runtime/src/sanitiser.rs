//! Tells ThreadSanitizer, if the process runs under it, how a team's threads are ordered.
//!
//! It sees the accesses of a kernel that the C compiler has instrumented, and not Rust's atomics.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Annotation = unsafe extern "C" fn(*const ());

const NOT_LOOKED_UP: usize = 1;

/// What this thread has done comes before what follows a later `acquire` of the same object.
pub(crate) fn release<T>(object: &T) {
    static ADDRESS: AtomicUsize = AtomicUsize::new(NOT_LOOKED_UP);
    annotate(&ADDRESS, "__tsan_release", std::ptr::from_ref(object).cast());
}

pub(crate) fn acquire<T>(object: &T) {
    static ADDRESS: AtomicUsize = AtomicUsize::new(NOT_LOOKED_UP);
    annotate(&ADDRESS, "__tsan_acquire", std::ptr::from_ref(object).cast());
}

fn annotate(address: &AtomicUsize, symbol: &str, object: *const ()) {
    if address.load(Relaxed) == NOT_LOOKED_UP {
        address.store(look_up(symbol), Relaxed);
    }
    // SAFETY: the address is null or that of the annotation, which never reads the object.
    unsafe {
        let annotation = std::mem::transmute::<usize, Option<Annotation>>(address.load(Relaxed));
        annotation.into_iter().for_each(|annotation| annotation(object));
    }
}

#[cfg(unix)]
fn look_up(symbol: &str) -> usize {
    // SAFETY: the sanitiser's interface gives the symbol this signature.
    let found = unsafe { libloading::os::unix::Library::this().get::<Annotation>(symbol) };
    found.map_or(0, |function| *function as usize)
}

#[cfg(not(unix))]
fn look_up(_: &str) -> usize {
    0
}
