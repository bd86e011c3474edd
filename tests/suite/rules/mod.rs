//! Kernels of rules: their numbers, and how their cost grows.

mod batch;
mod formula;
mod growth;
mod precision;
mod random;
mod reference;
mod verdicts;
