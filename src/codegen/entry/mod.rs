//! The ABI's entry points and size queries: everything between `Args` and a stage's frame.
//!
//! They are one small program, the same for every kernel, that reads a description of the kernel
//! and of the plan (`records`, `describe`). It is written in Cranelift (`writer`), so that a library
//! carries it with no outside symbol, and the JIT runs the very same code, compiled once a process.

mod arguments;
mod buffers;
mod describe;
mod image;
mod layout;
mod program;
mod records;
mod routine;
mod run;
mod task;
mod writer;

pub use arguments::Schedule;
#[cfg(feature = "cli")]
pub use describe::possible_variation;
pub use image::{Image, Word};
pub use program::Routines;
pub use routine::Routine;
pub use task::Task;
#[cfg(feature = "cli")]
pub use writer::{Int, Writer};
