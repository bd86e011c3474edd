//! From plans to machine code, in memory or in an object file.
//!
//! `body` translates a plan's stages, and `registers` tidies their loops.
//! `entry` is the code around them, the same for every kernel.
//! `jit` and `object` put the two together.

mod body;
mod entry;
mod frame;
mod jit;
#[cfg(feature = "cli")]
mod object;
mod registers;
mod stage;
mod target;

use std::fmt::Display;
use std::sync::Arc;

use ltlc_runtime::{Error, ErrorKind, Signature};

pub use jit::Jit;
#[cfg(feature = "cli")]
pub use object::object;
pub use target::{Cpu, Target};

use crate::ir::Float;
use crate::loops::{Plan, Variant};

/// One kernel in one precision, before any code is made.
pub struct Source {
    pub signature: Signature,
    pub float: Float,
    /// Whether a range of several items is best run with one in each lane.
    pub prefers_items: bool,
    /// Called from any thread, at most once for each variant.
    pub plan: Box<dyn Fn(Variant) -> Arc<Plan> + Send + Sync>,
}

/// A failure of Cranelift's, which no program should be able to cause.
fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Compile, format!("cannot generate code: {cause:#}"))
}
