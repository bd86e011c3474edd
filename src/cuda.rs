//! Kernels on arrays that are on a GPU already. The caller owns all the memory, and the stream.
//!
//! This has run only on the CPU, as the engine `cuda-host`, and not yet on a real GPU.
//!
//! ```no_run
//! use ltlc::cuda::{DeviceArray, Region, Step, Stream};
//! # let (cost, value, stream) = (0, 0, 0);
//! # let allocate = |_: u64| 0;
//!
//! let program = ltlc::Program::from_source(ltlc::cookbook::find("dtw")?.source())?;
//! let dtw = program.on_gpu::<f32>("dtw", 0)?;
//! let call = dtw
//!     .call()
//!     .input("cost", DeviceArray::new(cost, &[32, 256, 256]))
//!     .output("value", value, &[32]);
//! let bytes = call.needs(Step::Value)?.scratch_bytes;
//! let scratch = Region { address: allocate(bytes), bytes };
//! // SAFETY: the arrays and the scratch are on GPU 0, and are left alone until the stream is done.
//! unsafe { call.run(Step::Value, Region::default(), scratch, Stream(stream)) }?;
//! # Ok::<(), ltlc::Error>(())
//! ```

use std::sync::Arc;
use std::{fmt, ptr};

use ltlc_runtime::abi::{Args, Entry, Memory, Role, Status};
use ltlc_runtime::{Call, Error, ErrorKind, Kernel, Real, Signature, View};

use crate::Program;
pub use crate::backend::cuda::Stream;
#[doc(hidden)]
pub use crate::backend::cuda::search_packages_in;
use crate::backend::cuda::{Device, Emulator, Gpu};
use crate::engine::{Staged, Waiting};
use crate::ir::Float;

impl Program {
    /// Compiles the kernel of this name for the GPU of this number, in its primary context. The code
    /// for each step is generated when a call first needs it.
    pub fn on_gpu<T: Real>(&self, kernel: &str, gpu: usize) -> Result<DeviceKernel<T>, Error> {
        DeviceKernel::new(self, kernel, Arc::new(Gpu::open(gpu)?))
    }

    /// As [`on_gpu`](Program::on_gpu), with the CPU as the device, for tests. Addresses are the
    /// host's, and a call has finished when it returns.
    pub fn on_emulated_gpu<T: Real>(&self, kernel: &str) -> Result<DeviceKernel<T>, Error> {
        DeviceKernel::new(self, kernel, Arc::new(Emulator::new(Emulator::THREADS)?))
    }
}

/// A kernel on one GPU. Clones share the code, and any number of threads may call it at once.
#[derive(Clone)]
pub struct DeviceKernel<T> {
    /// It only holds arguments against the signature.
    kernel: Kernel<T>,
    engine: Arc<Staged>,
}

impl<T: Real> DeviceKernel<T> {
    pub(crate) fn new(
        program: &Program,
        name: &str,
        device: Arc<dyn Device>,
    ) -> Result<Self, Error> {
        let engine = Arc::new(Staged(program.on_device(name, Float::of::<T>(), device)?));
        // SAFETY: the code is generated for this signature and for `T`.
        let kernel = unsafe { Kernel::new(engine.0.signature.clone(), engine.clone()) };
        Ok(DeviceKernel { kernel, engine })
    }

    /// What the kernel takes and gives.
    pub fn signature(&self) -> &Signature {
        self.kernel.signature()
    }

    /// Starts a call.
    pub fn call(&self) -> DeviceCall<'_, T> {
        let call = Ok(self.kernel.call());
        DeviceCall { kernel: self, call, seeds: vec![], results: vec![], max_memory: 0 }
    }
}

impl<T: Real> fmt::Debug for DeviceKernel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceKernel").field(&self.signature().name).finish()
    }
}

/// An array that a call reads on the device.
#[derive(Clone, Copy, Debug)]
pub struct DeviceArray<'a> {
    address: u64,
    shape: &'a [usize],
    strides: Option<&'a [isize]>,
}

impl<'a> DeviceArray<'a> {
    /// In C order, from this address on.
    pub fn new(address: u64, shape: &'a [usize]) -> Self {
        DeviceArray { address, shape, strides: None }
    }

    /// With its first element at this address. Strides count elements, and may be negative or zero.
    pub fn strided(address: u64, shape: &'a [usize], strides: &'a [isize]) -> Self {
        DeviceArray { address, shape, strides: Some(strides) }
    }

    fn view<E>(self) -> Result<View<'static, E>, Error> {
        let inner = |axis: usize| self.shape[axis + 1..].iter();
        let dense = |axis| inner(axis).fold(1isize, |n, &it| n.wrapping_mul(it as isize));
        let dense = Vec::from_iter((0..self.shape.len()).map(dense));
        let first = ptr::with_exposed_provenance(self.address as usize);
        // SAFETY: the view never leaves this module, which reads no element of it on the host.
        unsafe { View::from_raw_parts(first, self.shape, self.strides.unwrap_or(&dense)) }
    }
}

/// Bytes on the device, at any alignment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    /// The first.
    pub address: u64,
    /// How many.
    pub bytes: u64,
}

/// What a call computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// The outputs, with no tape.
    Value,
    /// The outputs and a tape.
    Forward,
    /// The gradients of Σ cotangent · output, from that tape and the same inputs.
    Backward,
    /// Outputs, gradients, tangents and Hessian-vector products, with no tape.
    SecondOrder,
}

impl Step {
    fn entry(self) -> Entry {
        Entry::ALL[self as usize]
    }
}

/// The memory that a step needs besides its arrays. `Forward` and `Backward` need the same.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Needs {
    /// Kept from `Forward` to `Backward`.
    pub tape_bytes: u64,
    /// Free once the step is done.
    pub scratch_bytes: u64,
}

/// A call that is being put together, as a [`Call`] is. Results that are not named are skipped. Those
/// that are lie in C order, and have the batch axis unless they belong to a `shared` input.
#[must_use = "a call does nothing until it is run"]
pub struct DeviceCall<'a, T> {
    kernel: &'a DeviceKernel<T>,
    call: Result<Call<'a, T>, Error>,
    seeds: Vec<(Role, &'a str, View<'a, T>)>,
    results: Vec<(Role, &'a str, u64, &'a [usize])>,
    max_memory: u64,
}

impl<'a, T: Real> DeviceCall<'a, T> {
    /// Gives an input of reals.
    pub fn input(self, name: &str, array: DeviceArray) -> Self {
        self.set(|call| Ok(call.input(name, array.view()?)))
    }

    /// Gives an `int` input that has axes, as 64-bit integers.
    pub fn int_input(self, name: &str, array: DeviceArray) -> Self {
        let place =
            self.refuse_int(name, true, "is a scalar, which `int_scalar` takes from the host");
        self.set(|call| place.and_then(|()| Ok(call.int_input(name, array.view()?))))
    }

    /// Gives an `int` scalar, one for all items or one for each. It can shape a table, so it is on
    /// the host.
    pub fn int_scalar(self, name: &str, view: impl Into<View<'a, i64>>) -> Self {
        let place = self.refuse_int(name, false, "has axes, so `int_input` takes it on the device");
        self.set(|call| place.map(|()| call.int_input(name, view)))
    }

    /// Gives each item its own length along `size`, from the host.
    pub fn lengths(self, size: &str, lengths: &'a [usize]) -> Self {
        self.set(|call| Ok(call.lengths(size, lengths)))
    }

    /// Overrides the sharpness of rules.
    pub fn gamma(self, gamma: f64) -> Self {
        self.set(|call| Ok(call.gamma(gamma)))
    }

    /// Overrides the temperature of a dynamic program or a graph.
    pub fn temperature(self, temperature: f64) -> Self {
        self.set(|call| Ok(call.temperature(temperature)))
    }

    /// Past this much tape and scratch, a step keeps only the live cells and works the others out
    /// again. [`needs`](DeviceCall::needs) may still be more. `Backward` must have its `Forward`'s.
    pub fn max_memory(self, bytes: u64) -> Self {
        DeviceCall { max_memory: bytes, ..self }
    }

    /// Gives an output its weight in the sum that is differentiated. Without one it has none.
    pub fn cotangent(self, output: &'a str, array: DeviceArray) -> Self {
        self.seed(Role::Cotangent, output, array)
    }

    /// Gives an input the direction along which `SecondOrder` moves it.
    pub fn direction(self, input: &'a str, array: DeviceArray) -> Self {
        self.seed(Role::Direction, input, array)
    }

    /// Says where an output goes.
    pub fn output(self, output: &'a str, address: u64, shape: &'a [usize]) -> Self {
        self.result((Role::Output, output, address, shape))
    }

    /// Says where an input's gradient goes.
    pub fn gradient(self, input: &'a str, address: u64, shape: &'a [usize]) -> Self {
        self.result((Role::Gradient, input, address, shape))
    }

    /// Says where an output's derivative along the direction goes.
    pub fn tangent(self, output: &'a str, address: u64, shape: &'a [usize]) -> Self {
        self.result((Role::Tangent, output, address, shape))
    }

    /// Says where a gradient's derivative along the direction goes.
    pub fn hvp(self, input: &'a str, address: u64, shape: &'a [usize]) -> Self {
        self.result((Role::Hvp, input, address, shape))
    }

    /// Checks the arguments, and says what memory the step needs. It touches nothing on the device.
    pub fn needs(&self, step: Step) -> Result<Needs, Error> {
        let mut memory = Memory::default();
        // SAFETY: a query reads only what is borrowed on the host.
        self.lend(|args| unsafe { self.kernel.engine.0.query(step.entry(), args, &mut memory) })?;
        Ok(Needs { tape_bytes: memory.tape_bytes, scratch_bytes: memory.scratch_bytes })
    }

    /// Puts the step on the stream. It returns at once unless a check can fail that the sizes do not
    /// settle: then it waits, and after an error the results hold nothing of use.
    ///
    /// # Safety
    /// The stream, every array and both regions must be valid on the kernel's GPU. Until the stream
    /// has done the step, nothing else may change what it reads or use what it writes. `Backward`
    /// needs the tape that `Forward` wrote at the same alignment for the same arguments and values.
    pub unsafe fn run(
        &self,
        step: Step,
        tape: Region,
        scratch: Region,
        stream: Stream,
    ) -> Result<(), Error> {
        self.lend(|args| {
            let args = Args {
                tape: tape.address as _,
                tape_bytes: tape.bytes,
                scratch: scratch.address as _,
                scratch_bytes: scratch.bytes,
                ..*args
            };
            // SAFETY: the shapes are checked, and the caller vouches for the memory.
            let status =
                unsafe { self.kernel.engine.0.run(step.entry(), &args, stream, Waiting::Avoided) }?;
            let short = match status {
                Status::SHORT_TAPE => "the tape is shorter than `needs` asks for",
                Status::SHORT_SCRATCH => "the scratch is shorter than `needs` asks for",
                Status::NULL_POINTER => "an input that has elements is at address 0",
                _ => return Ok(status),
            };
            Err(Error::new(ErrorKind::Argument, short))
        })
    }

    fn lend(&self, work: impl FnOnce(&Args) -> Result<Status, Error>) -> Result<(), Error> {
        let work = |args: &Args| work(&Args { max_memory: self.max_memory, ..*args });
        self.call.as_ref().map_err(Error::clone)?.lend_abi(&self.seeds, &self.results, work)
    }

    fn refuse_int(&self, name: &str, is_scalar: bool, why: &str) -> Result<(), Error> {
        let mut inputs = self.kernel.signature().inputs.iter();
        match inputs.any(|it| it.name == name && it.int && it.shape.is_empty() == is_scalar) {
            true => Err(Error::new(ErrorKind::Argument, format!("input `{name}` {why}"))),
            false => Ok(()),
        }
    }

    fn seed(mut self, role: Role, name: &'a str, array: DeviceArray) -> Self {
        let pushed = array.view().map(|view| self.seeds.push((role, name, view)));
        self.set(|call| pushed.map(|()| call))
    }

    fn result(mut self, result: (Role, &'a str, u64, &'a [usize])) -> Self {
        self.results.push(result);
        self
    }

    fn set(self, change: impl FnOnce(Call<'a, T>) -> Result<Call<'a, T>, Error>) -> Self {
        DeviceCall { call: self.call.and_then(change), ..self }
    }
}

impl<T: Real> fmt::Debug for DeviceCall<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceCall").field("kernel", self.kernel).finish_non_exhaustive()
    }
}
