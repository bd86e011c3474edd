//! ltlc's errors as Python's exceptions.

use ltlc::ErrorKind;
use pyo3::exceptions::{PyMemoryError, PyOSError};
use pyo3::prelude::*;

pyo3::import_exception!(ltlc, Error);
pyo3::import_exception!(ltlc, ArgumentError);
pyo3::import_exception!(ltlc, CheckError);
pyo3::import_exception!(ltlc, CompileError);

pub fn exception(error: ltlc::Error) -> PyErr {
    // A traceback already says that it is an error.
    let text = error.message().trim_end().to_owned();
    match error.kind() {
        ErrorKind::Compile => CompileError::new_err(text),
        ErrorKind::Argument => ArgumentError::new_err(text),
        ErrorKind::Check => CheckError::new_err(text),
        ErrorKind::Memory => PyMemoryError::new_err(text),
        ErrorKind::File => PyOSError::new_err(text),
        _ => Error::new_err(text),
    }
}

/// Runs `work` without the GIL.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T, ltlc::Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(exception)
}
