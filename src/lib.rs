//! A compiler from temporal-logic rules and dynamic programs to differentiable native kernels.

mod ad;
mod analysis;
mod backend;
#[cfg(feature = "candle")]
pub mod candle;
mod check;
pub mod cookbook;
pub mod cuda;
mod derive;
mod diag;
mod driver;
mod editor;
mod engine;
mod format;
#[doc(hidden)]
pub mod internals;
mod interp;
mod ir;
mod launcher;
mod limits;
#[allow(dead_code, unused_imports, reason = "no syntax leads to the newest nodes yet")]
mod logic;
mod loops;
mod low;
mod lower;
mod numerics;
mod once;
mod opt;
mod options;
mod program;
mod reduction;
mod schedule;
#[cfg(test)]
mod skip;
mod stack;
mod syntax;
mod tools;

pub use check::read_atoms;
pub use derive::Derived;
pub use ltlc_runtime::{
    Array, Arrays, Axis, Call, Check, Compat, Derivations, Error, ErrorKind, FirstOrder, Kernel,
    KernelKind, Library, Manifest, Pass, Port, Real, Scores, SecondOrder, Semantics, Signature,
    SizeFormula, SizeSum, Smoothing, Tape, View,
};
pub use options::Options;
pub use program::{Program, Snapshot};
pub use tools::{
    Decoded, Decoder, Decoding, Labels, MinedRule, MinedRules, Mining, RuleKind, Status, Violation,
};

/// The manual's `rust` blocks, as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/derivations.md")]
#[doc = include_str!("../docs/decoding.md")]
#[doc = include_str!("../docs/mining.md")]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

#[cfg(all(doctest, feature = "candle"))]
#[doc = include_str!("../docs/training.md")]
struct Training;
