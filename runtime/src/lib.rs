//! Calls kernels that ltlc compiled, without the compiler.

#[doc(hidden)]
pub mod abi;
mod backend;
mod error;
mod signature;

#[doc(hidden)]
pub use backend::Backend;
pub use error::{Error, ErrorKind};
pub use signature::{Axis, Check, Compat, KernelKind, Port, Scores, Signature, Smoothing};
