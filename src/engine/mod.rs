//! From a planner to something that runs: a kernel in this process, or an object file.

mod auto;
mod device;
mod host;
mod jit;
mod library;
mod stages;
mod team;
#[cfg(test)]
mod tests;
mod validated;

pub use auto::{Auto, MAX_NATIVE_STATEMENTS};
pub use device::{MakeBlockPlan, OnDevice, Staged, Waiting};
pub use host::Host;
pub use jit::Jit;
pub use library::library;
pub use validated::Validated;
