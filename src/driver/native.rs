//! A kernel as machine code.

use std::sync::Arc;

use ltlc_runtime::{Error, Kernel, Real};

use super::pipeline::Pipeline;
use crate::Program;
use crate::codegen::{Jit, Source};
use crate::diag::{Diagnostic, code, list};
use crate::ir::Float;
use crate::loops::{self, Lanes, Order, Tier, Variant, Varying};
use crate::program::with_deep_stack;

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
        let source = self.source(kernel, Float::of::<T>())?;
        let (signature, jit) = (source.signature.clone(), Jit::new(source)?);
        // SAFETY: the code was generated for this signature and for `T`.
        Ok(unsafe { Kernel::new(signature, Arc::new(jit)) })
    }

    pub(crate) fn source(&self, kernel: &str, ports: Float) -> Result<Source, Error> {
        let ((signature, lowered), options) = (self.lower(kernel)?, self.options().clone());
        let (batch, single, prefers_items) = with_deep_stack(|| {
            let mut pipeline = Pipeline { options: &options, ports, observe: &mut |_, _| {} };
            let batch = pipeline.optimise(lowered);
            let single = pipeline.schedule(batch.clone());
            let prefers_items = options.runs("lanes") && loops::prefers_items(&batch, &single);
            (batch, single, prefers_items)
        });
        let plan = move |variant: Variant| {
            let function = if variant.lanes == Lanes::Loops { &single } else { &batch };
            with_deep_stack(|| {
                let mut pipeline = Pipeline { options: &options, ports, observe: &mut |_, _| {} };
                pipeline.plan(function.clone(), variant).map(Arc::new)
            })
        };
        Ok(Source { signature, float: ports, prefers_items, plan: Box::new(plan) })
    }

    /// For people to read: the IR of the gradient for one item, after a stage or the first run of
    /// a pass. `batch` and `second` are the last stage for a batch, and for its second order.
    #[doc(hidden)]
    pub fn emit<T: Real>(&self, kernel: &str, stage: &str) -> Result<String, Error> {
        let (lowered, mut text, mut stages) = (self.lower(kernel)?.1, None, Vec::new());
        let observe = &mut |name: &'static str, function: &_| {
            if !stages.contains(&name) {
                stages.push(name);
                text = text.take().or_else(|| (name == stage).then(|| format!("{function}")));
            }
        };
        let of_batch = with_deep_stack(|| {
            let mut pipeline =
                Pipeline { options: self.options(), ports: Float::of::<T>(), observe };
            let (batch, items) = (pipeline.optimise(lowered), Lanes::Items(Varying::NONE));
            let (function, order, lanes) = match stage {
                "batch" => (batch, Order::Gradient, items),
                "second" => (batch, Order::Second, items),
                _ => (pipeline.schedule(batch), Order::Gradient, Lanes::Loops),
            };
            let plan = pipeline.plan(function, Variant { order, tier: Tier::Fast, lanes });
            plan.map(|plan| (lanes == items).then(|| plan.function.to_string()))
        })?;
        of_batch.or(text).ok_or_else(|| {
            let names = Vec::from_iter(stages.into_iter().chain(["batch", "second"]).map(code));
            let error = Diagnostic::unplaced(format!("there is no stage {}", code(stage)));
            error.hint(format!("the stages are {}", list(&names, "and"))).into()
        })
    }
}
