//! The public face of a call: arguments are gathered by name, and one method runs it.

use std::fmt;
use std::sync::atomic::AtomicBool;

use crate::abi::{Args, Role, Status};
use crate::arguments::Arguments;
use crate::binding::Binding;
use crate::error::refuse;
use crate::launch::{Launch, SavedTape};
use crate::plan::Job;
use crate::{Array, Arrays, Error, ErrorKind, Kernel, Progress, Real, View};

/// A call that is being put together. Give it every input, then end with [`value`](Call::value),
/// [`forward`](Call::forward), [`gradient`](Call::gradient) or
/// [`second_order`](Call::second_order), which also report a wrong argument.
///
/// Inputs all carry a leading batch axis or all lack it, and results follow them. A `shared` input
/// never has one, and a scalar without one serves every item; the gradient of either is summed over
/// the batch.
#[derive(Clone)]
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a, T> {
    pub(crate) kernel: Kernel<T>,
    pub(crate) arguments: Result<Arguments<'a>, Error>,
}

impl<T: Real> Kernel<T> {
    /// Starts a call.
    pub fn call<'a>(&self) -> Call<'a, T> {
        Call { kernel: self.clone(), arguments: Ok(Arguments::new(self.signature())) }
    }
}

impl<'a, T: Real> Call<'a, T> {
    /// Gives an input of reals.
    pub fn input(self, name: &str, view: impl Into<View<'a, T>>) -> Self {
        self.set(|arguments, signature| arguments.input(signature, name, false, view.into().raw))
    }

    /// Gives an `int` input.
    pub fn int_input(self, name: &str, view: impl Into<View<'a, i64>>) -> Self {
        self.set(|arguments, signature| arguments.input(signature, name, true, view.into().raw))
    }

    /// Gives each item its own length along `size`. What lies beyond it is padding, which affects
    /// nothing and has gradient 0.
    pub fn lengths(self, size: &str, lengths: &'a [usize]) -> Self {
        self.set(|arguments, signature| arguments.lengths(signature, size, lengths))
    }

    /// Overrides the sharpness of rules.
    pub fn gamma(self, gamma: f64) -> Self {
        self.set(|arguments, signature| arguments.gamma(signature, gamma))
    }

    /// Overrides the temperature of a dynamic program or a graph.
    pub fn temperature(self, temperature: f64) -> Self {
        self.set(|arguments, signature| arguments.temperature(signature, temperature))
    }

    /// Differentiates with respect to these inputs alone. The default is every input of reals.
    pub fn wrt(self, inputs: &[&str]) -> Self {
        self.set(|arguments, signature| arguments.wrt(signature, inputs))
    }

    /// Spreads the items, or the work of a few long ones, over at most this many threads, the
    /// caller's included. The default, 0, is every core. A call too small to repay them uses fewer.
    pub fn threads(mut self, threads: usize) -> Self {
        if let Ok(arguments) = &mut self.arguments {
            arguments.threads = threads;
        }
        self
    }

    /// For tests: runs the code that saves memory, however small the call is.
    #[doc(hidden)]
    pub fn lean(mut self, is_lean: bool) -> Self {
        if let Ok(arguments) = &mut self.arguments {
            arguments.is_lean = is_lean;
        }
        self
    }

    /// The most bytes for tables and scratch. A call that would take more keeps only the live cells
    /// and works the others out again, or else is refused. The default is 8 GiB.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        if let Ok(arguments) = &mut self.arguments {
            arguments.max_memory = bytes;
        }
        self
    }

    /// Gives up, with an error, between two ranges of items or two tasks of a team, once `flag` is set.
    #[doc(hidden)]
    pub fn stop_on(mut self, flag: &'a AtomicBool) -> Self {
        if let Ok(arguments) = &mut self.arguments {
            arguments.stop = Some(flag);
        }
        self
    }

    /// Keeps `progress` up to date while the call runs.
    #[doc(hidden)]
    pub fn report_to(mut self, progress: &'a Progress) -> Self {
        if let Ok(arguments) = &mut self.arguments {
            arguments.progress = Some(progress);
        }
        self
    }

    /// Holds the shapes and the number of lengths against the signature, and reads no input.
    #[doc(hidden)]
    pub fn check_shapes(&self) -> Result<(), Error> {
        let arguments = self.arguments.as_ref().map_err(Error::clone)?;
        Binding::new(self.kernel.signature(), arguments).map(drop)
    }

    /// Gives `work` the whole batch in the ABI's terms, with no tape or scratch, and words the status
    /// that it returns. Each result has an address and a shape. No array is read or written here.
    #[doc(hidden)]
    pub fn lend_abi(
        &self,
        seeds: &[(Role, &str, View<'_, T>)],
        results: &[(Role, &str, u64, &[usize])],
        work: impl FnOnce(&Args) -> Result<Status, Error>,
    ) -> Result<(), Error> {
        let mut launch = self.launch(Job::Value, &[], &[])?;
        seeds
            .iter()
            .try_for_each(|(role, name, view)| launch.binding.add(*role, name, view.raw))?;
        let mut call = launch.abi_call();
        for &(role, name, address, shape) in results {
            let signature = self.kernel.signature();
            let port = signature.real_port(role, name)?;
            let expected = launch.binding.full_shape(&signature.ports(role)[port])?;
            if *shape != *expected {
                refuse!("a result for `{name}` has shape {shape:?}, but expected {expected:?}");
            }
            call.write_to(role, port, address as _);
        }
        call.lend(work).map_err(|failure| failure.error)
    }

    /// Computes the outputs, and keeps nothing for derivatives.
    pub fn value(&self) -> Result<Arrays<T>, Error> {
        Ok(self.launch(Job::Value, &[], &[])?.run(None)?.outputs)
    }

    /// Computes the outputs, and keeps what [`Pass::backward`] needs.
    pub fn forward(&self) -> Result<Pass<'a, T>, Error> {
        let (outputs, saved) = self.launch(Job::Forward, &[], &[])?.record()?;
        Ok(Pass { call: self.clone(), outputs, tape: Tape(saved) })
    }

    /// Computes the outputs and the gradient of Σ cotangent · output, where outputs that are not
    /// named count for nothing. This is faster than `forward` and `backward`, and needs a tape for
    /// only a few items at a time.
    pub fn gradient(&self, cotangents: &[(&str, View<'_, T>)]) -> Result<FirstOrder<T>, Error> {
        let results = self.launch(Job::Gradient, cotangents, &[])?.run(None)?;
        Ok(FirstOrder { outputs: results.outputs, gradients: results.gradients })
    }

    /// Computes the outputs and the gradient of the sum of one of them.
    pub fn gradient_of(&self, output: &str) -> Result<FirstOrder<T>, Error> {
        self.gradient(&[(output, View::scalar(&T::from_f64(1.0)))])
    }

    /// Computes what [`gradient`](Call::gradient) does, and how it changes as the inputs move along
    /// `directions`. Inputs that are not named stay still.
    pub fn second_order(
        &self,
        cotangents: &[(&str, View<'_, T>)],
        directions: &[(&str, View<'_, T>)],
    ) -> Result<SecondOrder<T>, Error> {
        let results = self.launch(Job::SecondOrder, cotangents, directions)?.run(None)?;
        let (outputs, gradients) = (results.outputs, results.gradients);
        Ok(SecondOrder { outputs, gradients, tangents: results.tangents, hvps: results.hvps })
    }

    /// [`Pass::backward`] for a framework that keeps the inputs alive by its own means.
    ///
    /// # Safety
    /// Every input and length must hold the values that it held in the call that made `tape`. A
    /// different kernel, shape, gamma or temperature is only an error.
    // The Python package, which is built with its kernels, relies on less: inputs of reals steer an
    // address only in a `dp` that compares them, and a change to others just spoils the gradient.
    pub unsafe fn backward(
        &self,
        tape: &Tape<T>,
        cotangents: &[(&str, View<'_, T>)],
    ) -> Result<Arrays<T>, Error> {
        let launch = self.launch(Job::Backward, cotangents, &[])?;
        if !launch.matches(&tape.0) {
            let message = "the tape comes from a call with another kernel, shape or smoothing";
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(launch.run(Some(&tape.0))?.gradients)
    }

    fn launch<'b>(
        &'b self,
        job: Job,
        cotangents: &[(&str, View<'b, T>)],
        directions: &[(&str, View<'b, T>)],
    ) -> Result<Launch<'b, T>, Error> {
        let arguments = self.arguments.as_ref().map_err(Error::clone)?;
        let mut launch = Launch::new(&self.kernel, arguments, job)?;
        for (role, views) in [(Role::Cotangent, cotangents), (Role::Direction, directions)] {
            for (name, view) in views {
                launch.binding.add(role, name, view.raw)?;
            }
        }
        Ok(launch)
    }

    /// Keeps the first error for the end of the call.
    fn set(
        mut self,
        change: impl FnOnce(&mut Arguments<'a>, &crate::Signature) -> Result<(), Error>,
    ) -> Self {
        if let Ok(arguments) = &mut self.arguments
            && let Err(error) = change(arguments, self.kernel.signature())
        {
            self.arguments = Err(error);
        }
        self
    }
}

impl<T: Real> fmt::Debug for Call<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("kernel", &self.kernel).finish_non_exhaustive()
    }
}

/// A forward pass: its outputs, and a tape for their gradients. It borrows the inputs.
pub struct Pass<'a, T> {
    call: Call<'a, T>,
    outputs: Arrays<T>,
    tape: Tape<T>,
}

impl<T: Real> Pass<'_, T> {
    /// The output called `name`.
    pub fn output(&self, name: &str) -> Result<&Array<T>, Error> {
        self.outputs.get(name)
    }

    /// Every output.
    pub fn outputs(&self) -> &Arrays<T> {
        &self.outputs
    }

    /// The gradient of Σ cotangent · output, where outputs that are not named count for nothing. It
    /// may run any number of times.
    pub fn backward(&self, cotangents: &[(&str, View<'_, T>)]) -> Result<Arrays<T>, Error> {
        // SAFETY: this call made the tape, and has borrowed its inputs and lengths ever since.
        unsafe { self.call.backward(&self.tape, cotangents) }
    }

    /// Ends the borrow of the inputs. [`Call::backward`] takes the tape.
    pub fn into_parts(self) -> (Arrays<T>, Tape<T>) {
        (self.outputs, self.tape)
    }
}

impl<T: Real> fmt::Debug for Pass<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass").field("outputs", &self.outputs).finish_non_exhaustive()
    }
}

/// What a forward pass saved for its gradients.
pub struct Tape<T>(SavedTape<T>);

impl<T> fmt::Debug for Tape<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tape").finish_non_exhaustive()
    }
}

/// The results of [`Call::gradient`].
#[derive(Debug)]
#[non_exhaustive]
pub struct FirstOrder<T: Real> {
    /// By the name of the output.
    pub outputs: Arrays<T>,
    /// By the name of the input, and shaped like it.
    pub gradients: Arrays<T>,
}

/// The results of [`Call::second_order`].
#[derive(Debug)]
#[non_exhaustive]
pub struct SecondOrder<T: Real> {
    /// By the name of the output.
    pub outputs: Arrays<T>,
    /// By the name of the input, and shaped like it.
    pub gradients: Arrays<T>,
    /// Each output's derivative along the direction.
    pub tangents: Arrays<T>,
    /// Each gradient's derivative along the direction: the Hessian-vector product.
    pub hvps: Arrays<T>,
}
