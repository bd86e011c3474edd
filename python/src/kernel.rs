//! One kernel of a program, in both precisions.

use ltlc::Signature;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::error::detached;
use crate::program::Program;

#[pyclass(frozen, module = "ltlc._native")]
pub struct Kernel {
    program: ltlc::Program,
    single: ltlc::Kernel<f32>,
    double: PyOnceLock<ltlc::Kernel<f64>>,
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(py: Python, program: &Program, name: &str) -> PyResult<Kernel> {
        let single = detached(py, || program.0.jit(name))?;
        Ok(Kernel { program: program.0.clone(), single, double: PyOnceLock::new() })
    }

    /// Each input's name, and whether it holds integers.
    fn inputs(&self) -> Vec<(&str, bool)> {
        self.signature().inputs.iter().map(|input| (input.name.as_str(), input.int)).collect()
    }

    fn outputs(&self) -> Vec<&str> {
        self.signature().outputs.iter().map(|output| output.name.as_str()).collect()
    }

    fn atoms(&self) -> &[String] {
        &self.signature().atoms
    }

    fn rules(&self) -> &[String] {
        &self.signature().rules
    }
}

impl Kernel {
    pub fn signature(&self) -> &Signature {
        self.single.signature()
    }
}

/// `f32` or `f64`.
pub trait Precision: ltlc::Real + numpy::Element {
    fn select<'a>(py: Python, kernel: &'a Kernel) -> PyResult<&'a ltlc::Kernel<Self>>;
}

impl Precision for f32 {
    fn select<'a>(_: Python, kernel: &'a Kernel) -> PyResult<&'a ltlc::Kernel<f32>> {
        Ok(&kernel.single)
    }
}

impl Precision for f64 {
    fn select<'a>(py: Python, kernel: &'a Kernel) -> PyResult<&'a ltlc::Kernel<f64>> {
        let compile = || detached(py, || kernel.program.jit(&kernel.signature().name));
        kernel.double.get_or_try_init(py, compile)
    }
}
