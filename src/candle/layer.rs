//! The public face: arguments are gathered by name, and tensors come out.

use candle_core::{Result, Tensor, WithDType};

use super::operation;
use super::snapshot::{Settings, Snapshot};
use crate::{Kernel, Real};

/// A kernel with some of its arguments. Each setting returns a new layer, so one that holds the
/// parameters and options can serve every batch.
///
/// Batches, lengths and `shared` inputs are as in [`Call`](crate::Call). Kernels run on the CPU in
/// precision `T`: other tensors are converted, and results come back on the device and in the type
/// of the first input of reals.
#[derive(Clone, Debug)]
#[must_use = "a layer does nothing until it is run"]
pub struct Layer<T: Real> {
    inputs: Vec<(String, Tensor)>,
    settings: Settings<T>,
}

impl<T: Real + WithDType> Layer<T> {
    /// A layer with no arguments yet.
    pub fn new(kernel: &Kernel<T>) -> Self {
        let settings = Settings {
            kernel: kernel.clone(),
            lengths: Vec::new(),
            gamma: None,
            temperature: None,
            threads: 0,
            max_memory: None,
        };
        Layer { inputs: Vec::new(), settings }
    }

    /// Gives an input: a tensor of floats, or of any integer type for an `int` input.
    pub fn input(&self, name: &str, tensor: &Tensor) -> Self {
        self.with(|layer| layer.inputs.push((name.to_owned(), tensor.clone())))
    }

    /// Gives each item its own length along `size`.
    pub fn lengths(&self, size: &str, lengths: &[usize]) -> Self {
        self.with(|layer| layer.settings.lengths.push((size.to_owned(), lengths.to_vec())))
    }

    /// Overrides the sharpness of rules.
    pub fn gamma(&self, gamma: f64) -> Self {
        self.with(|layer| layer.settings.gamma = Some(gamma))
    }

    /// Overrides the temperature of a dynamic program or a graph.
    pub fn temperature(&self, temperature: f64) -> Self {
        self.with(|layer| layer.settings.temperature = Some(temperature))
    }

    /// As [`Call::threads`](crate::Call::threads).
    pub fn threads(&self, threads: usize) -> Self {
        self.with(|layer| layer.settings.threads = threads)
    }

    /// As [`Call::max_memory`](crate::Call::max_memory).
    pub fn max_memory(&self, bytes: u64) -> Self {
        self.with(|layer| layer.settings.max_memory = Some(bytes))
    }

    /// The value layer: the output called `name`. Its backward is the kernel's gradient.
    pub fn output(&self, name: &str) -> Result<Tensor> {
        self.outputs([name]).map(|[output]| output)
    }

    /// Several outputs, from one forward pass and with one backward pass.
    pub fn outputs<const N: usize>(&self, names: [&str; N]) -> Result<[Tensor; N]> {
        let (packed, parts) = operation::outputs(self.snapshot()?, &names)?;
        let packed = self.restore(packed)?;
        let outputs = parts.iter().map(|part| part.of(&packed)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|position| outputs[position].clone()))
    }

    /// The best-path layer: the gradient of `output` for `input`, which is an expected alignment or
    /// a table of marginals. Its backward is the kernel's Hessian-vector product, and reaches every
    /// input.
    pub fn path(&self, output: &str, input: &str) -> Result<Tensor> {
        let (packed, part) = operation::path(self.snapshot()?, output, input)?;
        part.of(&self.restore(packed)?)
    }

    fn snapshot(&self) -> Result<Snapshot<T>> {
        Snapshot::take(&self.inputs, self.settings.clone())
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut layer = self.clone();
        change(&mut layer);
        layer
    }

    /// Takes a result to where the inputs came from.
    fn restore(&self, result: Tensor) -> Result<Tensor> {
        match self.inputs.iter().find(|(_, tensor)| tensor.dtype().is_float()) {
            Some((_, like)) => result.to_dtype(like.dtype())?.to_device(like.device()),
            None => Ok(result),
        }
    }
}
