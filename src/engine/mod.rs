//! From a planner to something that runs: a kernel in this process, or an object file.

mod checked;
mod host;
mod jit;
mod library;
mod stages;
#[cfg(test)]
mod tests;

pub use checked::Checked;
pub use host::Host;
pub use jit::Jit;
pub use library::library;
