//! From plans to machine code, in memory or in an object file.
//!
//! `body` translates a plan's stages, `registers` tidies their loops, and `stage` compiles them.
//! `entry` is the code around them, the same for every kernel, and the two meet in a `frame`.
//! `jit` and `object` put them together.

mod body;
mod entry;
mod error;
mod frame;
mod jit;
#[cfg(feature = "cli")]
mod object;
mod registers;
mod source;
mod stage;
mod target;

pub use jit::Jit;
#[cfg(feature = "cli")]
pub use object::object;
pub use source::Source;
#[cfg(feature = "cli")]
pub use target::{Cpu, Target};
