//! A kernel as code that a back end runs.

use std::sync::Arc;

use ltlc_runtime::{Error, Kernel, Real};

use super::pipeline::Pipeline;
use crate::Program;
use crate::backend::c::{Isa, Native};
use crate::backend::{Interpreter, Loader};
use crate::engine::{Host, Jit};
use crate::ir::Float;
use crate::low::Machine;
use crate::schedule::{self, Lanes, Planner, Variant};
use crate::stack::with_deep_stack;

/// The most statements of Core in a kernel that `auto` gives to a C compiler.
const MAX_AUTO_NATIVE: usize = 2_000;

impl Program {
    /// Compiles the kernel of this name for this machine. The code for derivatives, and for
    /// batches, is generated when a call first needs it.
    ///
    /// ```
    /// let program = ltlc::Program::from_source("atoms pour, stir; rule G(pour -> F stir)")?;
    /// let kernel = program.jit::<f32>("rules")?;
    /// assert_eq!(kernel.signature().atoms, ["pour", "stir"]);
    /// # Ok::<(), ltlc::Error>(())
    /// ```
    pub fn jit<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        self.load(kernel, Arc::new(Host::get()?.cranelift.clone()))
    }

    /// As [`jit`](Program::jit), at the CPU's full width: the kernel is written as C, built by the
    /// system's compiler, and cached. The error says why, where that cannot be done.
    pub fn native<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        self.load(kernel, Arc::new(Native::new(Isa::widest()?)?))
    }

    /// [`native`](Program::native) where that can run, and else [`jit`](Program::jit), which also
    /// takes the kernels that a C compiler would need minutes for.
    pub fn auto<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        let is_short =
            with_deep_stack(|| self.lower(kernel).map(|(_, core)| core.size() <= MAX_AUTO_NATIVE))?;
        match is_short.then(|| Native::new(Isa::widest()?)) {
            Some(Ok(native)) => self.load(kernel, Arc::new(native)),
            _ => self.jit(kernel),
        }
    }

    /// `native` for each instruction set that this CPU has.
    #[doc(hidden)]
    pub fn every_native<T: Real>(&self, kernel: &str) -> Result<Vec<Kernel<T>>, Error> {
        Isa::available()
            .into_iter()
            .map(|isa| self.load(kernel, Arc::new(Native::new(isa)?)))
            .collect()
    }

    /// The kernel as it is lowered for vectors of `width` lanes, run slowly by an interpreter.
    #[doc(hidden)]
    pub fn interpret_low<T: Real>(&self, kernel: &str, width: usize) -> Result<Kernel<T>, Error> {
        self.load(kernel, Arc::new(Interpreter::new(width)))
    }

    fn load<T: Real>(&self, kernel: &str, loader: Arc<dyn Loader>) -> Result<Kernel<T>, Error> {
        let planner = self.planner(kernel, Float::of::<T>(), loader.machine())?;
        let signature = planner.signature.clone();
        let jit = Jit::new(planner, loader)?;
        // SAFETY: the code is generated for this signature and for `T`.
        Ok(unsafe { Kernel::new(signature, Arc::new(jit)) })
    }

    pub(crate) fn planner(
        &self,
        kernel: &str,
        ports: Float,
        machine: Machine,
    ) -> Result<Planner, Error> {
        let (signature, lowered) = self.lower(kernel)?;
        let options = self.options().clone();
        let (batch, single, groups) = with_deep_stack(|| {
            let mut pipeline =
                Pipeline { options: &options, ports, machine, observe: &mut |_, _| {} };
            let batch = pipeline.optimise(lowered);
            let single = pipeline.schedule(batch.clone());
            let groups = options.runs("lanes").then(|| schedule::groups(&batch, &single, machine));
            (batch, single, groups.flatten())
        });
        let plan = move |variant: Variant| {
            let function = if variant.lanes == Lanes::Loops { &single } else { &batch };
            with_deep_stack(|| {
                let mut pipeline =
                    Pipeline { options: &options, ports, machine, observe: &mut |_, _| {} };
                pipeline.plan(function.clone(), variant).map(Arc::new)
            })
        };
        Ok(Planner { signature, float: ports, machine, groups, plan: Box::new(plan) })
    }
}
