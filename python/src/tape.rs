//! A forward pass now, and its backward pass after any amount of other Python code.

use std::any::Any;

use pyo3::prelude::*;

use crate::arrays::{Inputs, Named, Results, publish, views};
use crate::call::{Call, in_precision};
use crate::error::detached;

/// It keeps no view of the caller's arrays: PyTorch may move a tensor's memory from under one.
#[pyclass(frozen, module = "ltlc._native")]
pub struct Tape {
    call: Py<Call>,
    wrt: Vec<String>,
    /// For each input that steers, the copy that the forward pass read.
    copies: Vec<Option<Py<PyAny>>>,
    /// An `ltlc::Tape` in the call's precision.
    saved: Box<dyn Any + Send + Sync>,
}

#[pymethods]
impl Tape {
    /// The outputs, and their tape.
    #[staticmethod]
    fn record(
        py: Python,
        call: Py<Call>,
        inputs: Inputs,
        wrt: Vec<String>,
    ) -> PyResult<(Results, Tape)> {
        let kernel = call.get().kernel.get();
        let inputs = kernel.copy_steering(inputs)?;
        let (outputs, saved) = in_precision!(call.get(), |T| {
            let call = call.get().bind::<T>(py, &inputs, &wrt)?;
            let (outputs, saved) = detached(py, || call.forward())?.into_parts();
            (publish(py, outputs)?, Box::new(saved) as Box<dyn Any + Send + Sync>)
        });
        let copies = inputs.into_iter().zip(&kernel.steering);
        let copies = copies.map(|(input, &steers)| steers.then(|| input.unbind())).collect();
        Ok((outputs, Tape { call, wrt, copies, saved }))
    }

    /// The gradients, given the same inputs again.
    fn backward<'py>(
        &self,
        py: Python<'py>,
        mut inputs: Inputs<'py>,
        cotangents: Named,
    ) -> PyResult<Results> {
        for (input, copy) in inputs.iter_mut().zip(&self.copies) {
            if let Some(copy) = copy {
                *input = copy.bind(py).clone();
            }
        }
        in_precision!(self.call.get(), |T| {
            let call = self.call.get().bind::<T>(py, &inputs, &self.wrt)?;
            let saved = self.saved.downcast_ref().expect("this call made the tape");
            let cotangents = views(&cotangents)?;
            // SAFETY: the lengths, and every input that can steer an address, are the private
            // copies that made the tape. A change to any other input changes only numbers.
            publish(py, detached(py, || unsafe { call.backward(saved, &cotangents) })?)
        })
    }
}
