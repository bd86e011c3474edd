//! From a planner to something that runs: a kernel in this process, or an object file.

mod host;
mod jit;
#[cfg(feature = "cli")]
mod library;
mod stages;
#[cfg(test)]
mod tests;

pub use host::Host;
pub use jit::Jit;
#[cfg(feature = "cli")]
pub use library::library;
