//! Kernels of rules: their numbers, and how their cost grows.

mod batch;
mod decoding;
mod enumeration;
pub mod formula;
mod growth;
mod misuse;
mod precision;
mod probability;
mod random;
mod reference;
mod verdicts;
