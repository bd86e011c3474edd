//! A kernel with its settings, and the ways to run it in one go. Results are dicts of arrays.

use pyo3::prelude::*;

use crate::arrays::{Held, Inputs, Named, Results, hold, publish, views};
use crate::kernel::{Kernel, Precision};
use crate::numbers::{count, counts};

/// All of a call's arguments but its arrays.
#[pyclass(frozen, module = "ltlc._native")]
pub struct Call {
    pub kernel: Py<Kernel>,
    pub double: bool,
    pub lengths: Vec<(String, Vec<usize>)>,
    /// Gamma, or the temperature.
    pub parameter: Option<f64>,
    threads: usize,
}

/// Evaluates an expression with `$real` as `f64` if `$double` holds, and else as `f32`.
macro_rules! in_precision {
    ($double:expr, |$real:ident| $body:expr) => {
        if $double {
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

    fn value(this: &Bound<Self>, inputs: Inputs) -> PyResult<Results> {
        let inputs = this.get().kernel.get().copy_steering(inputs)?;
        in_precision!(this.get().double, |T| {
            publish(this.py(), run::<T, _>(this, &inputs, Vec::new(), |call| call.value())?)
        })
    }

    /// The outputs and the gradients.
    fn gradient(
        this: &Bound<Self>,
        inputs: Inputs,
        wrt: Vec<String>,
        cotangents: Named,
    ) -> PyResult<(Results, Results)> {
        let py = this.py();
        let inputs = this.get().kernel.get().copy_steering(inputs)?;
        in_precision!(this.get().double, |T| {
            let cotangents = hold::<T>(cotangents)?;
            let results = run(this, &inputs, wrt, move |call| call.gradient(&views(&cotangents)))?;
            Ok((publish(py, results.outputs)?, publish(py, results.gradients)?))
        })
    }

    /// The outputs, the gradients, the tangents and the Hessian-vector products.
    fn second_order(
        this: &Bound<Self>,
        inputs: Inputs,
        wrt: Vec<String>,
        cotangents: Named,
        directions: Named,
    ) -> PyResult<(Results, Results, Results, Results)> {
        let py = this.py();
        let inputs = this.get().kernel.get().copy_steering(inputs)?;
        in_precision!(this.get().double, |T| {
            let cotangents = hold::<T>(cotangents)?;
            let directions = hold::<T>(directions)?;
            let results = run(this, &inputs, wrt, move |call| {
                call.second_order(&views(&cotangents), &views(&directions))
            })?;
            Ok((
                publish(py, results.outputs)?,
                publish(py, results.gradients)?,
                publish(py, results.tangents)?,
                publish(py, results.hvps)?,
            ))
        })
    }
}

enum Input<T: 'static> {
    Reals(Held<T>),
    Integers(Held<i64>),
}

impl<T: Precision> Input<T> {
    /// What a call's time grows with: the elements, or an integer scalar such as a band's width.
    fn size(&self) -> u64 {
        let elements = |shape: &[usize]| shape.iter().product::<usize>() as u64;
        match self {
            Input::Reals(reals) => elements(reals.view().shape()),
            Input::Integers(integers) => match integers.view().get(&[]) {
                Some(scalar) => scalar.unsigned_abs(),
                None => elements(integers.view().shape()),
            },
        }
    }
}

/// Binds the inputs and does `job` without the GIL, until it ends or a signal handler raises.
///
/// The inputs that steer must be copies which no Python code can reach.
pub fn run<T: Precision, R: Send + 'static>(
    settings: &Bound<Call>,
    inputs: &[Bound<PyAny>],
    wrt: Vec<String>,
    job: impl FnOnce(ltlc::Call<T>) -> Result<R, ltlc::Error> + Send + 'static,
) -> PyResult<R> {
    let py = settings.py();
    let kernel = settings.get().kernel.get();
    let compiled = T::select(py, kernel)?.clone();
    let held = kernel.signature().inputs.iter().zip(inputs).map(|(port, input)| match port.int {
        true => Held::new(input).map(Input::Integers),
        false => Held::new(input).map(Input::Reals),
    });
    let inputs: Vec<Input<T>> = held.collect::<PyResult<_>>()?;
    let size = inputs.iter().map(Input::size).fold(0, u64::saturating_add);
    let settings = settings.clone().unbind();
    kernel.quick_calls.interruptible(py, size, move |stop| {
        let settings = settings.get();
        let wrt = Vec::from_iter(wrt.iter().map(String::as_str));
        let mut call = compiled.call().wrt(&wrt).threads(settings.threads).stop_on(stop);
        for (port, input) in compiled.signature().inputs.iter().zip(&inputs) {
            call = match input {
                Input::Reals(reals) => call.input(&port.name, reals.view()),
                Input::Integers(integers) => call.int_input(&port.name, integers.view()),
            };
        }
        for (size, lengths) in &settings.lengths {
            call = call.lengths(size, lengths);
        }
        job(settings.kernel.get().configure(call, settings.parameter))
    })
}
