//! A copy of a layer's arguments. An optimiser may overwrite a tensor between forward and backward,
//! and a tape is sound only with the inputs that made it.

use candle_core::{DType, Device, Result, Tensor, WithDType};

use crate::{Call, Error, Kernel, Real, View};

/// All of a call's arguments but its inputs.
#[derive(Clone, Debug)]
pub struct Settings<T: Real> {
    pub kernel: Kernel<T>,
    pub lengths: Vec<(String, Vec<usize>)>,
    pub gamma: Option<f64>,
    pub temperature: Option<f64>,
    pub threads: usize,
    pub max_memory: Option<u64>,
}

pub struct Snapshot<T: Real> {
    settings: Settings<T>,
    reals: Vec<Input<T>>,
    ints: Vec<Input<i64>>,
    /// The inputs that autograd follows, in order.
    pub tracked: Vec<String>,
    /// Those inputs joined end to end, if there are any: a custom operation has at most three
    /// arguments, and a kernel any number.
    pub link: Option<Tensor>,
}

struct Input<E> {
    name: String,
    shape: Vec<usize>,
    data: Vec<E>,
}

impl<E: WithDType> Input<E> {
    fn new(name: &str, tensor: &Tensor, flat: &Tensor) -> Result<Self> {
        Ok(Input { name: name.to_owned(), shape: tensor.dims().to_vec(), data: flat.to_vec1()? })
    }
}

impl<T: Real + WithDType> Snapshot<T> {
    pub fn take(inputs: &[(String, Tensor)], settings: Settings<T>) -> Result<Self> {
        let (mut reals, mut ints) = (Vec::new(), Vec::new());
        let (mut tracked, mut linked) = (Vec::new(), Vec::new());
        for (name, tensor) in inputs {
            let flat = tensor.to_device(&Device::Cpu)?.flatten_all()?;
            if tensor.dtype().is_int() {
                ints.push(Input::new(name, tensor, &flat.to_dtype(DType::I64)?)?);
                continue;
            }
            let flat = flat.to_dtype(T::DTYPE)?;
            reals.push(Input::new(name, tensor, &flat)?);
            if tensor.track_op() {
                tracked.push(name.clone());
                linked.push(flat);
            }
        }
        let link = (!linked.is_empty()).then(|| Tensor::cat(&linked, 0)).transpose()?;
        Ok(Snapshot { settings, reals, ints, tracked, link })
    }

    /// The call, with derivatives for the tracked inputs.
    pub fn call(&self) -> std::result::Result<Call<'_, T>, Error> {
        let Settings { kernel, lengths, gamma, temperature, threads, max_memory } = &self.settings;
        let mut call = kernel.call().threads(*threads);
        for input in &self.reals {
            call = call.input(&input.name, View::new(&input.data, &input.shape)?);
        }
        for input in &self.ints {
            call = call.int_input(&input.name, View::new(&input.data, &input.shape)?);
        }
        call = lengths.iter().fold(call, |call, (size, lengths)| call.lengths(size, lengths));
        call = gamma.iter().copied().fold(call, Call::gamma);
        call = temperature.iter().copied().fold(call, Call::temperature);
        call = max_memory.iter().copied().fold(call, Call::max_memory);
        Ok(call.wrt(&self.tracked.iter().map(String::as_str).collect::<Vec<_>>()))
    }
}
