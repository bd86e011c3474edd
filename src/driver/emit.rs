//! The IR of a kernel as text, for `--emit`.

use std::fmt::{Display, Write};

use ltlc_runtime::{Error, Real};

use super::cuda;
use super::pipeline::Pipeline;
use crate::Program;
use crate::backend::c::Isa;
use crate::backend::cranelift;
use crate::diag::{Diagnostic, code, list};
use crate::ir::{self, Float};
use crate::low;
use crate::lower::{self, lower};
use crate::schedule::{Lanes, Order, Variant, Varying};
use crate::stack::with_deep_stack;

impl Program {
    /// For people to read: the IR of the gradient for one item, after a step or the first run of a
    /// pass. `batch` and `second` are the step `loops` for a batch, and for its second order.
    /// `lean` is the step `folding` for a call that would pass its limit on memory.
    /// `prefetch` and `transpose` act on wide groups, and so show a batch at 16 lanes.
    #[doc(hidden)]
    pub fn emit<T: Real>(&self, kernel: &str, step: &str) -> Result<String, Error> {
        if cuda::STEPS.contains(&step) {
            return self.emit_for_gpu(kernel, Float::of::<T>(), step);
        }
        let lowered = self.lower(kernel)?.1;
        let mut text = String::new();
        let mut print = |ir: &dyn Display| write!(text, "{ir}").expect("a string takes any text");
        let is_wide = ["prefetch", "transpose"].contains(&step);
        let is_lean = step == "lean";
        let machine = if is_wide { Isa::Avx512.machine() } else { cranelift::MACHINE };
        let mut names = Vec::new();
        with_deep_stack(|| {
            let observe = &mut |name: &'static str, function: &ir::Function| {
                if !names.contains(&name) {
                    names.push(name);
                    (name == step).then(|| print(function));
                }
            };
            let mut pipeline =
                Pipeline { options: self.options(), ports: Float::of::<T>(), machine, observe };
            let optimised = pipeline.optimise(lowered.clone());
            let factored = (!is_lean).then(|| pipeline.factor(&optimised)).flatten();
            let lowered = factored.is_none().then_some(lowered);
            let optimised = factored.unwrap_or(optimised);
            let batch = pipeline.optimise_for_items(optimised.clone(), lowered);
            let items = Lanes::Items(Varying::NONE);
            let (function, order, lanes) = match step {
                _ if is_wide || step == "batch" => (batch, Order::Gradient, items),
                "second" => (batch, Order::Second, items),
                _ => (pipeline.schedule(optimised, is_lean), Order::Gradient, Lanes::Loops),
            };
            let variant = Variant::fast(order, lanes, machine.width);
            let plan = pipeline
                .plan(function, Variant { is_parallel: step == "parallel", is_lean, ..variant })?;
            if step == "parallel" {
                print(plan.parallel.as_ref().map_or(&"no loop is shared\n", |steps| steps));
            }
            if is_lean || lanes == items && !is_wide {
                print(&plan.function);
            }
            if lower::step_names().any(|name| name == step) {
                for (stage, pass) in ["forward", "backward"].into_iter().enumerate() {
                    let observe = &mut |name, function: &low::Function| {
                        _ = (name == step).then(|| print(function))
                    };
                    lower(format!("{kernel}.{pass}"), &plan, stage, observe)?;
                }
            }
            Ok::<_, Error>(())
        })?;
        if !text.is_empty() {
            return Ok(text);
        }
        let names = names
            .into_iter()
            .chain(["parallel", "batch", "second", "lean"])
            .chain(lower::step_names());
        let names = names.chain(cuda::STEPS);
        let error = Diagnostic::unplaced(format!("there is no stage {}", code(step)));
        Err(error
            .hint(format!("the stages are {}", list(&Vec::from_iter(names.map(code)), "and")))
            .into())
    }
}
