//! Kernels as operations of [candle](candle_core)'s autograd.
//!
//! ```
//! use candle_core::{Device, Var};
//! use ltlc::candle::Layer;
//!
//! let source = ltlc::cookbook::find("dtw")?.source();
//! let dtw = Layer::new(&ltlc::Program::from_source(source)?.jit::<f32>("dtw")?);
//! let cost = Var::new(&[[0f32, 2.0], [1.0, 1.0], [2.0, 0.0]], &Device::Cpu)?;
//! let alignment = dtw.input("cost", &cost).path("value", "cost")?;
//! let gradients = alignment.sqr()?.sum_all()?.backward()?;
//! assert_eq!(gradients.get(&cost).unwrap().dims(), [3, 2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod operation;
mod snapshot;

use candle_core::{Error, Result, Tensor, WithDType};

use crate::{Kernel, Real};
use operation::{Derivative, Operation};
use snapshot::Snapshot;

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

#[derive(Clone, Debug)]
struct Settings<T: Real> {
    kernel: Kernel<T>,
    lengths: Vec<(String, Vec<usize>)>,
    gamma: Option<f64>,
    temperature: Option<f64>,
    threads: usize,
    max_memory: Option<u64>,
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
        let (snapshot, link) = Snapshot::take(self)?;
        let call = snapshot.call().map_err(Error::wrap)?;
        let (arrays, tape) = match link {
            Some(_) => {
                call.forward().map(|pass| pass.into_parts()).map(|(a, tape)| (a, Some(tape)))
            }
            None => call.value().map(|arrays| (arrays, None)),
        }
        .map_err(Error::wrap)?;
        // An operation has one result, so the outputs lie end to end, each once.
        let (mut packed, mut parts) = (Vec::new(), Vec::<Part>::new());
        for name in names {
            let array = arrays.get(name).map_err(Error::wrap)?;
            if parts.iter().all(|part| part.name != name) {
                let (name, shape) = (name.to_owned(), array.shape().to_vec());
                parts.push(Part { name, shape, range: packed.len()..packed.len() + array.len() });
                packed.extend_from_slice(array);
            }
        }
        let derivative = tape.map(|tape| Derivative::Gradient { tape, parts: parts.clone() });
        let packed = self.restore(Operation::apply(snapshot, link.zip(derivative), packed)?)?;
        let mut outputs = names.map(|_| packed.clone());
        for (output, name) in outputs.iter_mut().zip(names) {
            for Part { range, shape, .. } in parts.iter().filter(|part| part.name == name) {
                *output = packed.narrow(0, range.start, range.len())?.reshape(&**shape)?;
            }
        }
        Ok(outputs)
    }

    /// The best-path layer: the gradient of `output` for `input`, which is an expected alignment or
    /// a table of marginals. Its backward is the kernel's Hessian-vector product, and reaches every
    /// input.
    pub fn path(&self, output: &str, input: &str) -> Result<Tensor> {
        let (snapshot, link) = Snapshot::take(self)?;
        let path = snapshot.call().and_then(|call| call.wrt(&[input]).gradient_of(output));
        let path = path.and_then(|mut path| path.gradients.take(input)).map_err(Error::wrap)?;
        let shape = path.shape().to_vec();
        let part = Part { name: input.to_owned(), shape: shape.clone(), range: 0..path.len() };
        let derivative = Derivative::Hvp { output: output.to_owned(), part };
        let path = Operation::apply(snapshot, link.zip(Some(derivative)), path.into_vec())?;
        self.restore(path)?.reshape(shape)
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

/// A named array within an operation's flat result.
#[derive(Clone)]
struct Part {
    name: String,
    shape: Vec<usize>,
    range: std::ops::Range<usize>,
}
