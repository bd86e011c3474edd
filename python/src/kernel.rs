//! One kernel of a program, in both precisions.

use ltlc::Signature;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::arrays::Inputs;
use crate::error::{detached, exception};
use crate::numbers::count;
use crate::program::Program;

#[pyclass(frozen, module = "ltlc._native")]
pub struct Kernel {
    program: ltlc::Program,
    single: ltlc::Kernel<f32>,
    double: PyOnceLock<ltlc::Kernel<f64>>,
    /// For each input, whether its values can decide an address.
    pub steering: Vec<bool>,
    pub max_memory: Option<usize>,
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(
        py: Python,
        program: &Program,
        name: &str,
        max_memory: Option<&Bound<PyAny>>,
    ) -> PyResult<Kernel> {
        let max_memory = max_memory.map(|bytes| count("max_memory", bytes)).transpose()?;
        let program = program.0.clone();
        let single = detached(py, || program.jit(name))?;
        program.check_options_of(single.signature()).map_err(exception)?;
        let steering = program.steering_inputs(single.signature()).map_err(exception)?;
        Ok(Kernel { program, single, double: PyOnceLock::new(), steering, max_memory })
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

    /// The same inputs, with those that steer out of the reach of Python code, which could
    /// otherwise change an index after its check.
    pub fn copy_steering<'py>(&self, inputs: Inputs<'py>) -> PyResult<Inputs<'py>> {
        let inputs = inputs.into_iter().zip(&self.steering);
        inputs
            .map(|(input, &steers)| if steers { input.call_method0("copy") } else { Ok(input) })
            .collect()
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
