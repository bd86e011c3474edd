//! A kernel as CUDA C, on a GPU or on the CPU in its place.

use std::fmt::Write;
use std::sync::Arc;

use ltlc_runtime::{Error, Kernel, Real, Signature};

use super::pipeline::Pipeline;
use crate::Program;
use crate::backend::cuda::{Device, Emulator, Gpu, source};
use crate::engine::{MakeBlockPlan, OnDevice, Staged};
use crate::ir::Float;
use crate::low::Machine;
use crate::lower::threads::lower;
use crate::schedule::threads::BlockPlan;
use crate::schedule::{Lanes, Order, Variant};
use crate::stack::with_deep_stack;

/// A thread has no vectors.
const THREAD: Machine =
    Machine { width: 1, least_width: 1, has_masked_memory: false, masked_round: 1.0 };

/// What `--emit` shows of a block's plan: its schedule, its low-level IR and its text.
pub(super) const STEPS: [&str; 3] = ["threads", "barriers", "cuda"];

impl Program {
    /// As [`jit`](Program::jit), on the first GPU, for arrays on the host: each call copies them
    /// there and back. [`on_gpu`](Program::on_gpu) takes arrays that are on a GPU already.
    ///
    /// It needs NVIDIA's driver and NVRTC at run time. It has not yet run on a real GPU.
    pub fn cuda<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        self.staged(kernel, Arc::new(Gpu::open(0)?))
    }

    /// The text that [`cuda`](Program::cuda) runs, built by the system's C++ compiler and run slowly
    /// on the CPU, for tests.
    pub fn cuda_host<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        self.cuda_host_with(kernel, Emulator::THREADS)
    }

    /// `cuda_host` with blocks of this many threads: a power of two from 32 to 256.
    #[doc(hidden)]
    pub fn cuda_host_with<T: Real>(&self, kernel: &str, threads: u32) -> Result<Kernel<T>, Error> {
        assert!([32, 64, 128, 256].contains(&threads));
        self.staged(kernel, Arc::new(Emulator::new(threads)?))
    }

    fn staged<T: Real>(&self, kernel: &str, device: Arc<dyn Device>) -> Result<Kernel<T>, Error> {
        let engine = self.on_device(kernel, Float::of::<T>(), device)?;
        // SAFETY: the code is generated for this signature and for `T`.
        Ok(unsafe { Kernel::new(engine.signature.clone(), Arc::new(Staged(engine))) })
    }

    pub(crate) fn on_device(
        &self,
        kernel: &str,
        float: Float,
        device: Arc<dyn Device>,
    ) -> Result<OnDevice, Error> {
        let (signature, plan) = self.block_planner(kernel, float)?;
        OnDevice::new(signature, float, device, plan)
    }

    pub(crate) fn block_planner(
        &self,
        kernel: &str,
        ports: Float,
    ) -> Result<(Signature, Box<MakeBlockPlan>), Error> {
        let (signature, lowered) = self.lower(kernel)?;
        let options = self.options().clone();
        let (optimised, scheduled) = with_deep_stack(|| {
            let mut pipeline =
                Pipeline { options: &options, ports, machine: THREAD, observe: &mut |_, _| {} };
            let optimised = pipeline.optimise(lowered);
            (optimised.clone(), pipeline.schedule_threads(optimised, false))
        });
        let plan = move |variant: Variant| {
            with_deep_stack(|| {
                let mut pipeline =
                    Pipeline { options: &options, ports, machine: THREAD, observe: &mut |_, _| {} };
                let function = match variant.is_lean {
                    true => pipeline.schedule_threads(optimised.clone(), true),
                    false => scheduled.clone(),
                };
                Ok(BlockPlan::new(pipeline.plan(function, variant)?))
            })
        };
        Ok((signature, Box::new(plan)))
    }

    /// One of [`STEPS`], for the gradient.
    pub(super) fn emit_for_gpu(
        &self,
        kernel: &str,
        float: Float,
        step: &str,
    ) -> Result<String, Error> {
        let plan =
            self.block_planner(kernel, float)?.1(Variant::fast(Order::Gradient, Lanes::Loops, 1))?;
        with_deep_stack(|| {
            if step == "threads" {
                return Ok(plan.to_string());
            }
            let mut text = String::new();
            for (stage, pass) in ["forward", "backward"].into_iter().enumerate() {
                let function = lower(format!("{kernel}.{pass}"), &plan, stage)?;
                let written = match step {
                    "cuda" => write!(text, "/* {pass} */\n\n{}\n", source::stage(&function)),
                    _ => write!(text, "{function}"),
                };
                written.expect("a string takes any text");
            }
            Ok(text)
        })
    }
}
