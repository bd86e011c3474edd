//! `ltlc._native`: Python's values in, calls of the `ltlc` crate, and NumPy arrays out.
//!
//! It is private to the package in `python/ltlc`, where `_native.pyi` gives its types.

mod arrays;
mod call;
mod decoder;
mod derivations;
mod device;
mod engine;
mod error;
mod gpus;
mod interrupt;
mod kernel;
mod labels;
mod numbers;
mod program;
mod tape;
mod xla;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::derivations::{best_cells, derivations};
    #[pymodule_export]
    use crate::program::{example, read_atoms};
    #[pymodule_export]
    use crate::xla::{xla_assumptions, xla_handler, xla_register};
    #[pymodule_export]
    use crate::{
        call::Call, decoder::Decoder, device::DeviceCall, kernel::Kernel, labels::mine,
        program::Program, tape::Tape,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `ltlc` command.
    #[pyfunction]
    fn command(py: Python, args: Vec<OsString>) -> PyResult<u8> {
        crate::gpus::search_packages(py)?;
        Ok(py.detach(|| ltlc_cli::main(args)))
    }
}
