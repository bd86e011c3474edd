//! A kernel with its settings, and the ways to run it in one go. Results are dicts of arrays.

use ltlc::KernelKind;
use pyo3::prelude::*;

use crate::arrays::{Inputs, Named, Results, publish, view, views};
use crate::error::detached;
use crate::kernel::{Kernel, Precision};
use crate::numbers::{count, counts};

/// All of a call's arguments but its arrays.
#[pyclass(frozen, module = "ltlc._native")]
pub struct Call {
    pub kernel: Py<Kernel>,
    pub double: bool,
    lengths: Vec<(String, Vec<usize>)>,
    /// Gamma, or the temperature.
    parameter: Option<f64>,
    threads: usize,
}

/// Evaluates an expression with `$real` as the call's float type.
macro_rules! in_precision {
    ($call:expr, |$real:ident| $body:expr) => {
        if $call.double {
            type $real = f64;
            $body
        } else {
            type $real = f32;
            $body
        }
    };
}
pub(crate) use in_precision;

#[pymethods]
impl Call {
    #[new]
    fn new(
        kernel: Py<Kernel>,
        double: bool,
        lengths: Named,
        parameter: Option<f64>,
        threads: &Bound<PyAny>,
    ) -> PyResult<Call> {
        let lengths = lengths.into_iter().map(|(size, items)| {
            counts(&items, || format!("the lengths of `{size}`")).map(|items| (size, items))
        });
        let (lengths, threads) = (lengths.collect::<PyResult<_>>()?, count("threads", threads)?);
        Ok(Call { kernel, double, lengths, parameter, threads })
    }

    fn value(&self, py: Python, inputs: Inputs) -> PyResult<Results> {
        let inputs = self.kernel.get().copy_steering(inputs)?;
        in_precision!(self, |T| {
            let call = self.bind::<T>(py, &inputs, &[])?;
            publish(py, detached(py, || call.value())?)
        })
    }

    /// The outputs and the gradients.
    fn gradient(
        &self,
        py: Python,
        inputs: Inputs,
        wrt: Vec<String>,
        cotangents: Named,
    ) -> PyResult<(Results, Results)> {
        let inputs = self.kernel.get().copy_steering(inputs)?;
        in_precision!(self, |T| {
            let (call, cotangents) = (self.bind::<T>(py, &inputs, &wrt)?, views(&cotangents)?);
            let results = detached(py, || call.gradient(&cotangents))?;
            Ok((publish(py, results.outputs)?, publish(py, results.gradients)?))
        })
    }

    /// The outputs, the gradients, the tangents and the Hessian-vector products.
    fn second_order(
        &self,
        py: Python,
        inputs: Inputs,
        wrt: Vec<String>,
        cotangents: Named,
        directions: Named,
    ) -> PyResult<(Results, Results, Results, Results)> {
        let inputs = self.kernel.get().copy_steering(inputs)?;
        in_precision!(self, |T| {
            let call = self.bind::<T>(py, &inputs, &wrt)?;
            let (cotangents, directions) = (views(&cotangents)?, views(&directions)?);
            let results = detached(py, || call.second_order(&cotangents, &directions))?;
            Ok((
                publish(py, results.outputs)?,
                publish(py, results.gradients)?,
                publish(py, results.tangents)?,
                publish(py, results.hvps)?,
            ))
        })
    }
}

impl Call {
    /// The inputs that steer must be copies which no Python code can reach.
    pub fn bind<'a, T: Precision>(
        &'a self,
        py: Python,
        inputs: &'a [Bound<PyAny>],
        wrt: &[String],
    ) -> PyResult<ltlc::Call<'a, T>> {
        let kernel = self.kernel.get();
        let wrt = Vec::from_iter(wrt.iter().map(String::as_str));
        let mut call = T::select(py, kernel)?.call().wrt(&wrt).threads(self.threads);
        for (port, input) in kernel.signature().inputs.iter().zip(inputs) {
            call = match port.int {
                true => call.int_input(&port.name, view(input)?),
                false => call.input(&port.name, view(input)?),
            };
        }
        for (size, lengths) in &self.lengths {
            call = call.lengths(size, lengths);
        }
        if let Some(bytes) = kernel.max_memory {
            call = call.max_memory(bytes as u64);
        }
        Ok(match (self.parameter, kernel.signature().kind) {
            (None, _) => call,
            (Some(gamma), KernelKind::Rules) => call.gamma(gamma),
            (Some(temperature), _) => call.temperature(temperature),
        })
    }
}
