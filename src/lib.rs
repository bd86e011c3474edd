//! A compiler from temporal-logic rules and dynamic programs to differentiable native kernels.
#![allow(dead_code, unused_imports)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod check;
mod codegen;
pub mod cookbook;
mod diag;
mod ir;
mod limits;
mod logic;
mod loops;
mod syntax;

pub use ltlc_runtime::{Compat, Error, ErrorKind, KernelKind, Scores, Signature, Smoothing};
