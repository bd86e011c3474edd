//! The integration tests, as modules of one binary so that the compiler is linked once.
#![allow(dead_code, unused_imports)]

mod support;
mod atoms_file;
mod diagnostics;
mod language;
mod limits;
