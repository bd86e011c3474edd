//! One kernel of a program, in both precisions.

use ltlc::{KernelKind, Signature, View};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::arrays::Inputs;
use crate::engine::Engine;
use crate::error::{detached, exception};
use crate::gpus::{OnDevices, search_packages};
use crate::interrupt::QuickCalls;
use crate::numbers::count;
use crate::program::Program;

#[pyclass(frozen, module = "ltlc._native")]
pub struct Kernel {
    pub program: ltlc::Program,
    engine: Engine,
    single: ltlc::Kernel<f32>,
    double: PyOnceLock<ltlc::Kernel<f64>>,
    on_devices: (OnDevices<f32>, OnDevices<f64>),
    /// For each input, whether its values can decide an address.
    pub steering: Vec<bool>,
    pub max_memory: Option<usize>,
    pub quick_calls: QuickCalls,
}

/// Its name, whether it holds integers, whether it is shared, and each axis as a size and an offset.
type Port<'a> = (&'a str, bool, bool, Vec<(Option<&'a str>, i64)>);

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
        let engine = Engine::chosen()?;
        if engine.device_type().is_some() {
            search_packages(py)?;
        }
        let single = detached(py, || engine.compile(&program, name))?;
        program.check_options_of(single.signature()).map_err(exception)?;
        let steering = program.steering_inputs(single.signature()).map_err(exception)?;
        let quick_calls = QuickCalls::default();
        Ok(Kernel {
            program,
            engine,
            single,
            double: PyOnceLock::new(),
            on_devices: Default::default(),
            steering,
            max_memory,
            quick_calls,
        })
    }

    fn inputs(&self) -> Vec<Port<'_>> {
        self.ports(&self.signature().inputs)
    }

    fn outputs(&self) -> Vec<Port<'_>> {
        self.ports(&self.signature().outputs)
    }

    fn sizes(&self) -> &[String] {
        &self.signature().sizes
    }

    /// Those of the sizes that only outputs have, in JSON, with the size that each gives.
    fn formulas(&self) -> Vec<(usize, String)> {
        let json = |formula| serde_json::to_string(formula).expect("a formula is plain data");
        self.signature().formulas.iter().map(|it| (it.size, json(&it.formula))).collect()
    }

    /// The default gamma or temperature.
    fn parameter(&self) -> f64 {
        self.signature().parameter
    }

    /// Raises what a call with inputs of these shapes would raise about them.
    fn check_shapes(&self, shapes: Vec<Vec<usize>>) -> PyResult<()> {
        let mut call = self.single.call();
        for (port, shape) in self.signature().inputs.iter().zip(&shapes) {
            let strides = vec![0; shape.len()];
            call = match port.int {
                true => View::strided(&[0], 0, shape, &strides)
                    .map(|view| call.int_input(&port.name, view)),
                false => View::strided(&[0.0], 0, shape, &strides)
                    .map(|view| call.input(&port.name, view)),
            }
            .map_err(exception)?;
        }
        call.check_shapes().map_err(exception)
    }

    fn device_type(&self) -> Option<&str> {
        self.engine.device_type()
    }

    /// The inputs whose values can decide an address.
    fn steering(&self) -> Vec<&str> {
        let inputs = self.signature().inputs.iter().zip(&self.steering);
        inputs.filter(|(_, steers)| **steers).map(|(port, _)| port.name.as_str()).collect()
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

    fn ports<'a>(&'a self, ports: &'a [ltlc::Port]) -> Vec<Port<'a>> {
        let sizes = &self.signature().sizes;
        let axis = |axis: &ltlc::Axis| (axis.size.map(|size| sizes[size].as_str()), axis.offset);
        let port = |port: &'a ltlc::Port| {
            (port.name.as_str(), port.int, port.shared, port.shape.iter().map(axis).collect())
        };
        ports.iter().map(port).collect()
    }

    /// Gives a call the memory limit, and gamma or the temperature.
    pub fn configure<'a, T: Precision>(
        &self,
        mut call: ltlc::Call<'a, T>,
        parameter: Option<f64>,
    ) -> ltlc::Call<'a, T> {
        if let Some(bytes) = self.max_memory {
            call = call.max_memory(bytes as u64);
        }
        match (parameter, self.signature().kind) {
            (None, _) => call,
            (Some(gamma), KernelKind::Rules) => call.gamma(gamma),
            (Some(temperature), _) => call.temperature(temperature),
        }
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

    fn on_devices(kernel: &Kernel) -> &OnDevices<Self>;
}

impl Precision for f32 {
    fn select<'a>(_: Python, kernel: &'a Kernel) -> PyResult<&'a ltlc::Kernel<f32>> {
        Ok(&kernel.single)
    }

    fn on_devices(kernel: &Kernel) -> &OnDevices<f32> {
        &kernel.on_devices.0
    }
}

impl Precision for f64 {
    fn select<'a>(py: Python, kernel: &'a Kernel) -> PyResult<&'a ltlc::Kernel<f64>> {
        let compile =
            || detached(py, || kernel.engine.compile(&kernel.program, &kernel.signature().name));
        kernel.double.get_or_try_init(py, compile)
    }

    fn on_devices(kernel: &Kernel) -> &OnDevices<f64> {
        &kernel.on_devices.1
    }
}
