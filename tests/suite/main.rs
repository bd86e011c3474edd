//! The integration tests, as modules of one binary so that the compiler is linked once.
#![allow(dead_code, unused_imports)]

mod atoms_file;
mod cookbook;
mod diagnostics;
mod dp_errors;
mod dp_numbers;
mod graphs;
mod label_files;
mod language;
mod limits;
mod ltlf_formulas;
mod mining;
mod random_dp;
mod rules;
mod support;
mod verifying;
