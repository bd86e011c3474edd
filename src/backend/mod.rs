//! The back ends. Each translates flat low-level IR, and decides nothing about a kernel.

pub mod cranelift;
mod interpreter;

use ltlc_runtime::Error;

pub use interpreter::Interpreter;

use crate::low::{Function, Machine};

/// Makes a function of one parameter and one result callable in this process.
pub trait Loader: Send + Sync {
    fn machine(&self) -> Machine;

    /// The function must have the machine's width.
    fn load(&self, function: Function) -> Result<Box<dyn Executable>, Error>;
}

pub trait Executable: Send + Sync {
    /// # Safety
    /// Every access that the function makes, given this argument, must be valid.
    unsafe fn call(&self, argument: *mut u8) -> i64;
}
