//! Sequences of labels in; mined rules out.

use ltlc::{Labels, Mining, RuleKind};
use pyo3::prelude::*;

use crate::error::{detached, exception};
use crate::numbers::{count, counts};

pub fn labels(frames: &Bound<PyAny>) -> PyResult<Labels> {
    counts(frames, || "the labels of a video".to_owned()).map(Labels::from_iter)
}

/// The text of an `.ltl` file.
#[pyfunction]
pub fn mine(
    py: Python,
    atoms: Vec<String>,
    videos: &Bound<PyAny>,
    kinds: Vec<String>,
    min_support: &Bound<PyAny>,
    tolerance: f64,
) -> PyResult<String> {
    let videos: Vec<_> =
        videos.try_iter()?.map(|video| labels(&video?)).collect::<PyResult<_>>()?;
    let kinds: Result<Vec<RuleKind>, _> = kinds.iter().map(|kind| kind.parse()).collect();
    let mining = Mining::default().kinds(kinds.map_err(exception)?);
    let mining = mining.min_support(count("min_support", min_support)?).tolerance(tolerance);
    detached(py, || mining.mine(&atoms, &videos).map(|rules| rules.to_string()))
}
