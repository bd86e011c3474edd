//! Kernels of rules: their numbers, and how their cost grows.

mod batch;
pub mod formula;
mod growth;
mod misuse;
mod precision;
mod random;
mod reference;
mod verdicts;
