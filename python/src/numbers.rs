//! Python's integers as counts, with errors that name the argument.

use pyo3::prelude::*;

use crate::error::ArgumentError;

pub fn count(name: &str, number: &Bound<PyAny>) -> PyResult<usize> {
    number.extract().map_err(|_: PyErr| {
        ArgumentError::new_err(format!("`{name}` is a whole number from 0, not {number:?}"))
    })
}

/// A sequence of whole numbers from 0, which `what` names in an error.
pub fn counts(sequence: &Bound<PyAny>, what: impl Fn() -> String) -> PyResult<Vec<usize>> {
    sequence.extract().map_err(|why: PyErr| {
        let (what, why) = (what(), why.value(sequence.py()));
        ArgumentError::new_err(format!("{what} must be a sequence of integers from 0: {why}"))
    })
}
