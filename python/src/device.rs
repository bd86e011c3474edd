//! Calls on arrays that are on a GPU, which Python gives by address and keeps alive.

use ltlc::cuda::{self, DeviceArray, Region, Step, Stream};
use ltlc::{Error, KernelKind, View};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::call::{Call, in_precision};
use crate::error::{ArgumentError, detached};
use crate::gpus::Gpu;
use crate::kernel::Precision;

/// Its role and name, its address, its shape, and its strides in elements.
type Array = (String, String, u64, Vec<usize>, Vec<isize>);
/// An `int` scalar on the host: its name, its shape and its values.
type Scalar = (String, Vec<usize>, Vec<i64>);

/// A call with its arrays. Nothing here can tell whether an address is valid.
#[pyclass(frozen, module = "ltlc._native")]
pub struct DeviceCall {
    settings: Py<Call>,
    gpu: Gpu,
    arrays: Vec<Array>,
    scalars: Vec<Scalar>,
}

#[pymethods]
impl DeviceCall {
    #[new]
    fn new(settings: Py<Call>, gpu: Gpu, arrays: Vec<Array>, scalars: Vec<Scalar>) -> DeviceCall {
        DeviceCall { settings, gpu, arrays, scalars }
    }

    /// The bytes of the tape and of the scratch.
    fn needs(&self, py: Python, step: &str) -> PyResult<(u64, u64)> {
        let step = step_of(step)?;
        let settings = self.settings.get();
        let needs = in_precision!(settings.double, |T| {
            detached(py, || self.with::<T, _>(|call| call.needs(step)))
        })?;
        let bytes = needs.tape_bytes.saturating_add(needs.scratch_bytes);
        let limit = settings.kernel.get().max_memory.map_or(i64::MAX as u64, |limit| limit as u64);
        if bytes > limit {
            return Err(PyMemoryError::new_err(format!(
                "this call needs {bytes} bytes on the device for its tables and scratch, over the \
                 limit of {limit}\n  = hint: use smaller inputs, or raise the limit (`max_memory`) \
                 to {bytes}"
            )));
        }
        Ok((needs.tape_bytes, needs.scratch_bytes))
    }

    /// The tape and the scratch are each an address and a length.
    fn run(
        &self,
        py: Python,
        step: &str,
        tape: (u64, u64),
        scratch: (u64, u64),
        stream: usize,
    ) -> PyResult<()> {
        let step = step_of(step)?;
        let [tape, scratch] = [tape, scratch].map(|(address, bytes)| Region { address, bytes });
        in_precision!(self.settings.get().double, |T| {
            // SAFETY: the package gives only tensors of this device, whose allocator keeps them until
            // this stream has used them. What can steer an address is a private copy.
            let run = |call: cuda::DeviceCall<T>| unsafe {
                call.run(step, tape, scratch, Stream(stream))
            };
            detached(py, || self.with(run))
        })
    }
}

impl DeviceCall {
    fn with<T: Precision, R>(
        &self,
        work: impl FnOnce(cuda::DeviceCall<T>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let settings = self.settings.get();
        let kernel = settings.kernel.get();
        let signature = kernel.signature();
        let compiled = T::on_devices(kernel).get(&kernel.program, &signature.name, self.gpu)?;
        let mut call = compiled.call().max_memory(kernel.max_memory.unwrap_or(0) as u64);
        for &(ref role, ref name, address, ref shape, ref strides) in &self.arrays {
            let array = DeviceArray::strided(address, shape, strides);
            let is_int = || signature.inputs.iter().any(|port| port.int && port.name == *name);
            call = match role.as_str() {
                "input" if is_int() => call.int_input(name, array),
                "input" => call.input(name, array),
                "cotangent" => call.cotangent(name, array),
                "direction" => call.direction(name, array),
                "output" => call.output(name, address, shape),
                "gradient" => call.gradient(name, address, shape),
                "tangent" => call.tangent(name, address, shape),
                "hvp" => call.hvp(name, address, shape),
                other => unreachable!("`{other}` is no role"),
            };
        }
        for (name, shape, values) in &self.scalars {
            call = call.int_scalar(name, View::new(values, shape)?);
        }
        for (size, lengths) in &settings.lengths {
            call = call.lengths(size, lengths);
        }
        work(match (settings.parameter, signature.kind) {
            (None, _) => call,
            (Some(gamma), KernelKind::Rules) => call.gamma(gamma),
            (Some(temperature), _) => call.temperature(temperature),
        })
    }
}

fn step_of(name: &str) -> PyResult<Step> {
    match name {
        "value" => Ok(Step::Value),
        "forward" => Ok(Step::Forward),
        "backward" => Ok(Step::Backward),
        "second_order" => Ok(Step::SecondOrder),
        _ => Err(ArgumentError::new_err(format!("there is no step `{name}`"))),
    }
}
