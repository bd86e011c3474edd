//! The back end that needs nothing: low-level IR to machine code through Cranelift.
//!
//! Cranelift's vectors have 128 bits and no masks. `emit` holds four lanes in those, `translate` and
//! `memory` go through a function's statements, and `registers` tidies the optimised loops. `code`
//! compiles one function, which `jit` puts in memory and `object` in a file.

mod code;
mod emit;
mod error;
mod float_modes;
mod jit;
mod memory;
mod object;
mod ops;
mod pins;
mod registers;
mod target;
mod translate;

#[cfg(test)]
pub use code::Code;
pub use error::failed;
pub use jit::{Cranelift, Loaded};
pub use object::object;
pub use target::{Cpu, Target};

use crate::low::Machine;

pub const MACHINE: Machine =
    Machine { width: 4, least_width: 4, has_masked_memory: false, masked_round: 2.5 };
