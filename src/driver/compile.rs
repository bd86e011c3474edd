//! A kernel as code that a back end runs.

use std::sync::Arc;

use ltlc_runtime::{Error, Kernel, Real, Signature};

use super::pipeline::Pipeline;
use crate::Program;
use crate::backend::c::{Isa, Native};
use crate::backend::{Loader, LowInterpreter};
use crate::derive::Shortcut;
use crate::engine::{Auto, Host, Jit, MAX_NATIVE_STATEMENTS};
use crate::ir::{Float, Function};
use crate::low::Machine;
use crate::schedule::{self, Lanes, Order, Planner, PrecisionMode, Variant};
use crate::stack::with_deep_stack;

fn cranelift() -> Result<Arc<dyn Loader>, Error> {
    Ok(Arc::new(Host::get()?.cranelift.clone()))
}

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
        self.load(kernel, cranelift()?)
    }

    /// As [`jit`](Program::jit), at the CPU's full width: the kernel is written as C, built by the
    /// system's compiler, and cached. The error says why, where that cannot be done.
    pub fn native<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        self.load(kernel, Arc::new(Native::new(Isa::widest()?)?))
    }

    /// [`native`](Program::native) where that can run, and else [`jit`](Program::jit), which also
    /// takes the derivatives or kernels that a C compiler would need many seconds for.
    pub fn auto<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        let (signature, core) = self.lower(kernel)?;
        let is_short = with_deep_stack(move || core.size() <= MAX_NATIVE_STATEMENTS);
        let Some(Ok(native)) = is_short.then(|| Native::new(Isa::widest()?)) else {
            return self.jit(kernel);
        };
        let float = Float::of::<T>();
        let program = self.clone();
        let name = kernel.to_owned();
        let fallback = Box::new(move || program.backend(&name, float, cranelift()?));
        let auto = Auto::new(self.backend(kernel, float, Arc::new(native))?, fallback);
        // SAFETY: both generate their code for this signature and for `T`.
        Ok(unsafe { Kernel::new(signature, Arc::new(auto)) })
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
        self.load(kernel, Arc::new(LowInterpreter::new(width)))
    }

    fn load<T: Real>(&self, kernel: &str, loader: Arc<dyn Loader>) -> Result<Kernel<T>, Error> {
        let jit = self.backend(kernel, Float::of::<T>(), loader)?;
        // SAFETY: the code is generated for this signature and for `T`.
        Ok(unsafe { Kernel::new(jit.planner.signature.clone(), Arc::new(jit)) })
    }

    fn backend(&self, kernel: &str, float: Float, loader: Arc<dyn Loader>) -> Result<Jit, Error> {
        Jit::new(self.planner(kernel, float, loader.machine())?, loader)
    }

    pub(crate) fn planner(
        &self,
        kernel: &str,
        ports: Float,
        machine: Machine,
    ) -> Result<Planner, Error> {
        let (signature, lowered) = self.lower(kernel)?;
        let planner = self.planner_of(signature.clone(), lowered, None, ports, machine);
        let Some(shortcut) = self.shortcut().filter(|_| self.options().runs("formats")) else {
            return Ok(planner);
        };
        let function = shortcut.function.clone();
        let quick = self.planner_of(signature, function, Some(shortcut.clone()), ports, machine);
        let plan = move |variant: Variant| {
            let is_plain = variant.order == Order::Value && variant.mode == PrecisionMode::Fast;
            if is_plain && !variant.is_lean {
                (quick.plan)(variant)
            } else {
                (planner.plan)(variant)
            }
        };
        Ok(Planner { plan: Box::new(plan), ..quick })
    }

    fn planner_of(
        &self,
        signature: Signature,
        lowered: Function,
        shortcut: Option<Shortcut>,
        ports: Float,
        machine: Machine,
    ) -> Planner {
        let options = self.options().clone();
        let (optimised, is_factored, batch, single, groups) = with_deep_stack(|| {
            let mut pipeline =
                Pipeline { options: &options, ports, machine, observe: &mut |_, _| {} };
            let optimised = pipeline.optimise(lowered.clone());
            let factored = pipeline.factor(&optimised);
            let fast = factored.as_ref().unwrap_or(&optimised);
            let single = pipeline.schedule(fast.clone(), false);
            let batch =
                pipeline.optimise_for_items(fast.clone(), factored.is_none().then_some(lowered));
            let groups = options.runs("lanes").then(|| schedule::groups(&batch, &single, machine));
            (optimised, factored.is_some(), batch, single, groups.flatten())
        });
        let plan = move |variant: Variant| {
            with_deep_stack(|| {
                let mut pipeline =
                    Pipeline { options: &options, ports, machine, observe: &mut |_, _| {} };
                let function = match variant.lanes {
                    _ if variant.is_lean || is_factored && variant.mode == PrecisionMode::Safe => {
                        pipeline.schedule(optimised.clone(), variant.is_lean)
                    }
                    Lanes::Loops => single.clone(),
                    Lanes::Items(_) => batch.clone(),
                };
                let plan = match &shortcut {
                    Some(shortcut) => pipeline.plan_shortcut(shortcut, function, variant),
                    None => pipeline.plan(function, variant),
                };
                plan.map(Arc::new)
            })
        };
        Planner { signature, float: ports, machine, groups, is_factored, plan: Box::new(plan) }
    }
}
