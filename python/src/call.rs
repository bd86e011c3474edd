//! A kernel with its arguments, and the four ways to run it. Results are dicts of arrays.

use std::any::Any;

use ltlc::{KernelKind, Tape};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Named, publish, view, views};
use crate::error::detached;
use crate::kernel::{Kernel, Precision};
use crate::labels::counts;

type Results = Py<PyDict>;

#[pyclass(module = "ltlc._native")]
pub struct Call {
    kernel: Py<Kernel>,
    double: bool,
    /// In the signature's order.
    inputs: Vec<Py<PyAny>>,
    wrt: Vec<String>,
    lengths: Vec<(String, Vec<usize>)>,
    /// Gamma, or the temperature.
    parameter: Option<f64>,
    threads: usize,
    max_memory: Option<u64>,
    /// A `Tape` of the call's precision, from `forward` until `backward`.
    tape: Option<Box<dyn Any + Send + Sync>>,
}

/// Calls a generic method in the call's precision.
macro_rules! in_precision {
    ($call:ident.$method:ident($($argument:expr),*)) => {
        if $call.double {
            $call.$method::<f64>($($argument),*)
        } else {
            $call.$method::<f32>($($argument),*)
        }
    };
}

#[pymethods]
impl Call {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are its fields")]
    fn new(
        kernel: Py<Kernel>,
        double: bool,
        inputs: Vec<Py<PyAny>>,
        wrt: Vec<String>,
        lengths: Named,
        parameter: Option<f64>,
        threads: usize,
        max_memory: Option<u64>,
    ) -> PyResult<Call> {
        let lengths = lengths.into_iter().map(|(size, items)| {
            counts(&items, || format!("the lengths of `{size}`")).map(|items| (size, items))
        });
        let lengths = lengths.collect::<PyResult<_>>()?;
        Ok(Call {
            kernel,
            double,
            inputs,
            wrt,
            lengths,
            parameter,
            threads,
            max_memory,
            tape: None,
        })
    }

    fn value(&self, py: Python) -> PyResult<Results> {
        in_precision!(self.value_in(py))
    }

    fn forward(&mut self, py: Python) -> PyResult<Results> {
        // The tape is trusted to match the integers, which index memory, so they must not change.
        let ports = &self.kernel.get().signature().inputs;
        for (_, input) in ports.iter().zip(&mut self.inputs).filter(|(port, _)| port.int) {
            *input = input.call_method0(py, "copy")?;
        }
        in_precision!(self.forward_in(py))
    }

    /// The gradients, from the tape of `forward`, which it uses up.
    fn backward(&mut self, py: Python, cotangents: Named) -> PyResult<Results> {
        in_precision!(self.backward_in(py, &cotangents))
    }

    /// The outputs and the gradients.
    fn gradient(&self, py: Python, cotangents: Named) -> PyResult<(Results, Results)> {
        in_precision!(self.gradient_in(py, &cotangents))
    }

    /// The outputs, the gradients, the tangents and the Hessian-vector products.
    fn second_order(
        &self,
        py: Python,
        cotangents: Named,
        directions: Named,
    ) -> PyResult<(Results, Results, Results, Results)> {
        in_precision!(self.second_order_in(py, &cotangents, &directions))
    }
}

impl Call {
    fn bind<'a, T: Precision>(&'a self, py: Python<'a>) -> PyResult<ltlc::Call<'a, T>> {
        let kernel = T::select(py, self.kernel.get())?;
        let wrt = Vec::from_iter(self.wrt.iter().map(String::as_str));
        let mut call = kernel.call().wrt(&wrt).threads(self.threads);
        for (port, input) in kernel.signature().inputs.iter().zip(&self.inputs) {
            call = match port.int {
                true => call.int_input(&port.name, view(input.bind(py))?),
                false => call.input(&port.name, view(input.bind(py))?),
            };
        }
        for (size, lengths) in &self.lengths {
            call = call.lengths(size, lengths);
        }
        if let Some(bytes) = self.max_memory {
            call = call.max_memory(bytes);
        }
        Ok(match (self.parameter, kernel.signature().kind) {
            (None, _) => call,
            (Some(gamma), KernelKind::Rules) => call.gamma(gamma),
            (Some(temperature), _) => call.temperature(temperature),
        })
    }

    fn value_in<T: Precision>(&self, py: Python) -> PyResult<Results> {
        let call = self.bind::<T>(py)?;
        publish(py, detached(py, || call.value())?)
    }

    fn forward_in<T: Precision>(&mut self, py: Python) -> PyResult<Results> {
        let call = self.bind::<T>(py)?;
        let (outputs, tape) = detached(py, || call.forward())?.into_parts();
        self.tape = Some(Box::new(tape));
        publish(py, outputs)
    }

    fn backward_in<T: Precision>(&mut self, py: Python, cotangents: &Named) -> PyResult<Results> {
        let Some(Ok(tape)) = self.tape.take().map(|tape| tape.downcast::<Tape<T>>()) else {
            return self.gradient_in::<T>(py, cotangents).map(|(_, gradients)| gradients);
        };
        let (call, cotangents) = (self.bind::<T>(py)?, views(cotangents)?);
        // SAFETY: the lengths and the integers are this call's own copies, and PyTorch has just
        // checked that no real input was changed in place since `forward`.
        publish(py, detached(py, || unsafe { call.backward(&tape, &cotangents) })?)
    }

    fn gradient_in<T: Precision>(
        &self,
        py: Python,
        cotangents: &Named,
    ) -> PyResult<(Results, Results)> {
        let (call, cotangents) = (self.bind::<T>(py)?, views(cotangents)?);
        let results = detached(py, || call.gradient(&cotangents))?;
        Ok((publish(py, results.outputs)?, publish(py, results.gradients)?))
    }

    fn second_order_in<T: Precision>(
        &self,
        py: Python,
        cotangents: &Named,
        directions: &Named,
    ) -> PyResult<(Results, Results, Results, Results)> {
        let (cotangents, directions) = (views(cotangents)?, views(directions)?);
        let call = self.bind::<T>(py)?;
        let results = detached(py, || call.second_order(&cotangents, &directions))?;
        let (outputs, gradients) = (publish(py, results.outputs)?, publish(py, results.gradients)?);
        Ok((outputs, gradients, publish(py, results.tangents)?, publish(py, results.hvps)?))
    }
}
