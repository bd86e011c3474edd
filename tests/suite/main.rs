//! The integration tests, as modules of one binary so that the compiler is linked once.

mod atoms_file;
mod command;
mod compiled;
mod cookbook;
mod cuda;
mod decode_command;
mod definitions;
mod derivations;
mod diagnostics;
mod docs;
mod dp_errors;
mod dp_numbers;
mod editor;
mod embedding;
mod engines;
mod explain;
mod factoring;
mod fast_paths;
mod formatting;
mod graphs;
#[cfg(unix)]
mod guard_pages;
mod label_files;
mod language;
mod limits;
mod long_inputs;
mod ltlf_formulas;
mod mining;
mod outputs;
mod processes;
mod random_dp;
mod readers;
mod released;
mod rules;
mod support;
mod teams;
#[cfg(target_os = "linux")]
mod terminal;
mod verifying;
mod written_files;
