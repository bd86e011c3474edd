//! The back ends. Each translates flat low-level IR, and decides nothing about a kernel.

pub mod c;
pub mod cranelift;
pub mod cuda;
mod interpreter;

use ltlc_runtime::Error;

pub use interpreter::LowInterpreter;

use crate::low::{Function, Machine};

/// A library runs on its caller's stack, which it can neither measure nor grow.
const MAX_LIBRARY_STACK_KIB: usize = 1024;

/// The machine code of a function that a [`Loader`] takes.
type NativeFn = unsafe extern "C" fn(*mut u8) -> i64;

/// Makes a function of one parameter and one result callable in this process.
pub trait Loader: Send + Sync {
    fn machine(&self) -> Machine;

    /// The function must have one of the machine's widths.
    fn load(&self, function: Function) -> Result<Box<dyn Executable>, Error>;
}

pub trait Executable: Send + Sync {
    /// # Safety
    /// Every access that the function makes, given this argument, must be valid.
    unsafe fn call(&self, argument: *mut u8) -> i64;
}

/// Runs code that takes this much stack, on a new one if the thread's may be too small.
fn on_enough_stack(bytes: usize, run: impl FnOnce() -> i64) -> i64 {
    /// Any caller can spare this much.
    const SMALL: usize = 64 << 10;
    if bytes <= SMALL { run() } else { stacker::maybe_grow(bytes + SMALL, bytes + SMALL, run) }
}
