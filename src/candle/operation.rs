//! The node in candle's graph: from the tracked inputs, end to end, to a flat result that the
//! kernel has already computed.

use std::ops::Range;
use std::sync::Mutex;

use candle_core::{CpuStorage, CustomOp1, Device, Layout, Result, Shape, Tensor, WithDType};

use super::snapshot::Snapshot;
use crate::{Array, Arrays, Error, Real, Tape, View};

/// A named array within an operation's flat result.
#[derive(Clone)]
pub struct Part {
    name: String,
    shape: Vec<usize>,
    range: Range<usize>,
}

impl Part {
    fn new<T: Real>(name: &str, array: &Array<T>, start: usize) -> Part {
        let (name, shape) = (name.to_owned(), array.shape().to_vec());
        Part { name, shape, range: start..start + array.len() }
    }

    pub fn of(&self, packed: &Tensor) -> Result<Tensor> {
        packed.narrow(0, self.range.start, self.range.len())?.reshape(&*self.shape)
    }
}

/// An operation has one result, so these outputs lie end to end, each once. Every name gets a part.
pub fn outputs<T: Real + WithDType>(
    snapshot: Snapshot<T>,
    names: &[&str],
) -> Result<(Tensor, Vec<Part>)> {
    let call = snapshot.call().map_err(wrap)?;
    let (arrays, tape) = if snapshot.link.is_some() {
        let (arrays, tape) = call.forward().map_err(wrap)?.into_parts();
        (arrays, Some(tape))
    } else {
        (call.value().map_err(wrap)?, None)
    };
    let (mut packed, mut parts, mut named) = (Vec::new(), Vec::<Part>::new(), Vec::new());
    for &name in names {
        let position = parts.iter().position(|part| part.name == name).unwrap_or(parts.len());
        if position == parts.len() {
            let array = arrays.get(name).map_err(wrap)?;
            parts.push(Part::new(name, array, packed.len()));
            packed.extend_from_slice(array);
        }
        named.push(parts[position].clone());
    }
    let packed = match tape {
        Some(tape) => Operation::apply(snapshot, Derivative::Gradient { tape, parts }, packed),
        None => flat_tensor(packed),
    };
    Ok((packed?, named))
}

/// The gradient of `output` for `input`.
pub fn path<T: Real + WithDType>(
    snapshot: Snapshot<T>,
    output: &str,
    input: &str,
) -> Result<(Tensor, Part)> {
    let call = snapshot.call().map_err(wrap)?.wrt(&[input]);
    let path = call.gradient_of(output).map_err(wrap)?.gradients.take(input).map_err(wrap)?;
    let part = Part::new(input, &path, 0);
    let derivative = Derivative::Hvp { output: output.to_owned(), part: part.clone() };
    Ok((Operation::apply(snapshot, derivative, path.into_vec())?, part))
}

/// How to take a cotangent of the result back to the inputs.
enum Derivative<T> {
    /// The result holds these outputs.
    Gradient { tape: Tape<T>, parts: Vec<Part> },
    /// The result is the gradient of `output` for one input. The Hessian is symmetric, so the
    /// cotangent is a direction for that input.
    Hvp { output: String, part: Part },
}

struct Operation<T: Real> {
    snapshot: Snapshot<T>,
    derivative: Derivative<T>,
    /// Moved out by the one call of `cpu_fwd`.
    result: Mutex<Vec<T>>,
}

impl<T: Real + WithDType> Operation<T> {
    /// Makes `result` a tensor, which depends on the snapshot's link if it has one.
    fn apply(
        mut snapshot: Snapshot<T>,
        derivative: Derivative<T>,
        result: Vec<T>,
    ) -> Result<Tensor> {
        let Some(link) = snapshot.link.take() else { return flat_tensor(result) };
        link.apply_op1(Operation { snapshot, derivative, result: Mutex::new(result) })
    }

    fn pull_back(&self, cotangent: &[T]) -> std::result::Result<Arrays<T>, Error> {
        let call = self.snapshot.call()?;
        let view = |part: &Part| View::new(&cotangent[part.range.clone()], &part.shape);
        match &self.derivative {
            Derivative::Gradient { tape, parts } => {
                let named = parts.iter().map(|part| Ok((part.name.as_str(), view(part)?)));
                let cotangents = named.collect::<std::result::Result<Vec<_>, Error>>()?;
                // SAFETY: this snapshot made the tape, and nothing can change a snapshot.
                unsafe { call.backward(tape, &cotangents) }
            }
            Derivative::Hvp { output, part } => {
                let (one, direction) = (T::one(), (part.name.as_str(), view(part)?));
                Ok(call.second_order(&[(output, View::scalar(&one))], &[direction])?.hvps)
            }
        }
    }
}

impl<T: Real + WithDType> CustomOp1 for Operation<T> {
    fn name(&self) -> &'static str {
        "ltlc"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        let result = std::mem::take(&mut *self.result.lock().map_err(candle_core::Error::msg)?);
        let shape = Shape::from(result.len());
        Ok((T::to_cpu_storage_owned(result), shape))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, cotangent: &Tensor) -> Result<Option<Tensor>> {
        let arrays = self.pull_back(&cotangent.to_vec1()?).map_err(wrap)?;
        let mut joined = Vec::new();
        for name in &self.snapshot.tracked {
            joined.extend_from_slice(arrays.get(name).map_err(wrap)?);
        }
        flat_tensor(joined).map(Some)
    }
}

fn wrap(error: Error) -> candle_core::Error {
    candle_core::Error::wrap(error)
}

fn flat_tensor<T: WithDType>(data: Vec<T>) -> Result<Tensor> {
    let len = data.len();
    Tensor::from_vec(data, len, &Device::Cpu)
}
