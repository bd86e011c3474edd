//! The node in candle's graph: from the tracked inputs, end to end, to a flat result that the
//! kernel has already computed.

use std::sync::Mutex;

use candle_core::{CpuStorage, CustomOp1, Device, Layout, Result, Shape, Tensor, WithDType};

use super::{Part, Snapshot};
use crate::{Arrays, Error, Real, Tape, View};

/// How to take a cotangent of the result back to the inputs.
pub enum Derivative<T> {
    /// The result holds these outputs.
    Gradient { tape: Tape<T>, parts: Vec<Part> },
    /// The result is the gradient of `output` for one input. The Hessian is symmetric, so the
    /// cotangent is a direction for that input.
    Hvp { output: String, part: Part },
}

pub struct Operation<T: Real> {
    snapshot: Snapshot<T>,
    derivative: Derivative<T>,
    /// Moved out by the one call of `cpu_fwd`.
    result: Mutex<Vec<T>>,
}

impl<T: Real + WithDType> Operation<T> {
    /// Makes `result` a tensor, which depends on the link if there is one.
    pub fn apply(
        snapshot: Snapshot<T>,
        link: Option<(Tensor, Derivative<T>)>,
        result: Vec<T>,
    ) -> Result<Tensor> {
        let Some((link, derivative)) = link else { return flat_tensor(result) };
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
        let arrays = self.pull_back(&cotangent.to_vec1()?).map_err(candle_core::Error::wrap)?;
        let mut joined = Vec::new();
        for name in &self.snapshot.tracked {
            joined.extend_from_slice(arrays.get(name).map_err(candle_core::Error::wrap)?);
        }
        flat_tensor(joined).map(Some)
    }
}

fn flat_tensor<T: WithDType>(data: Vec<T>) -> Result<Tensor> {
    let len = data.len();
    Tensor::from_vec(data, len, &Device::Cpu)
}
