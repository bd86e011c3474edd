//! A forward pass now, and its backward pass after any amount of other Python code.

use std::any::Any;
use std::sync::Arc;

use pyo3::prelude::*;

use crate::arrays::{Inputs, Named, Results, hold, publish, views};
use crate::call::{Call, in_precision, run};

/// It keeps no view of the caller's arrays: PyTorch may move a tensor's memory from under one.
#[pyclass(frozen, module = "ltlc._native")]
pub struct Tape {
    call: Py<Call>,
    /// For each input that steers, the copy that the forward pass read.
    copies: Vec<Option<Py<PyAny>>>,
    /// An `ltlc::Tape` in the call's precision.
    saved: Arc<dyn Any + Send + Sync>,
}

#[pymethods]
impl Tape {
    /// The outputs, and their tape.
    #[staticmethod]
    fn record(call: Bound<Call>, inputs: Inputs) -> PyResult<(Results, Tape)> {
        let kernel = call.get().kernel.get();
        let inputs = kernel.copy_steering(inputs)?;
        // The plan then leaves memory for the sums of whichever gradients are asked for later.
        let reals = kernel.signature().inputs.iter().filter(|input| !input.int);
        let wrt = reals.map(|input| input.name.clone()).collect();
        let (outputs, saved) = in_precision!(call.get().double, |T| {
            let (outputs, saved) =
                run::<T, _>(&call, &inputs, wrt, |call| Ok(call.forward()?.into_parts()))?;
            (publish(call.py(), outputs)?, Arc::new(saved) as Arc<dyn Any + Send + Sync>)
        });
        let copies = inputs.into_iter().zip(&kernel.steering);
        let copies = copies.map(|(input, &steers)| steers.then(|| input.unbind())).collect();
        Ok((outputs, Tape { call: call.unbind(), copies, saved }))
    }

    /// The gradients, given the same inputs again.
    fn backward<'py>(
        &self,
        py: Python<'py>,
        mut inputs: Inputs<'py>,
        wrt: Vec<String>,
        cotangents: Named,
    ) -> PyResult<Results> {
        for (input, copy) in inputs.iter_mut().zip(&self.copies) {
            if let Some(copy) = copy {
                *input = copy.bind(py).clone();
            }
        }
        let saved = self.saved.clone();
        in_precision!(self.call.get().double, |T| {
            let cotangents = hold::<T>(cotangents)?;
            let gradients = run(self.call.bind(py), &inputs, wrt, move |call| {
                let saved = saved.downcast_ref().expect("this call made the tape");
                // SAFETY: the lengths, and every input that can steer an address, are the private
                // copies that made the tape. A change to any other input changes only numbers.
                unsafe { call.backward(saved, &views(&cotangents)) }
            })?;
            publish(py, gradients)
        })
    }
}
