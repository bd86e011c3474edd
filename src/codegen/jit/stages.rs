//! A plan's stages as executable memory, made on first use and freed on drop.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, thread};

use cranelift_jit::JITModule;
use ltlc_runtime::Error;

use super::host::{Host, new_module};
use crate::codegen::failed;
use crate::codegen::stage::Code;
use crate::loops::Plan;

/// What a stage returns if it could not be compiled.
pub const NO_CODE: i32 = -2;

pub struct Stages {
    host: &'static Host,
    pub plan: Arc<Plan>,
    code: OnceLock<Result<Executable, Error>>,
}

impl Stages {
    pub fn new(host: &'static Host, plan: Arc<Plan>) -> Stages {
        Stages { host, plan, code: OnceLock::new() }
    }

    /// What the entry code calls in place of each stage, with the address of `self`.
    pub fn thunks() -> [usize; 2] {
        [call_stage::<0> as StageThunk as usize, call_stage::<1> as StageThunk as usize]
    }

    pub fn code(&self) -> Result<&Executable, Error> {
        // No panic may unwind into the generated code that calls this.
        let compile = || {
            let compiled = panic::catch_unwind(AssertUnwindSafe(|| self.compile()));
            compiled.unwrap_or_else(|_| Err(failed("the code generator has a bug")))
        };
        self.code.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// A backward pass nearly always follows its forward pass, so the two compile side by side.
    fn compile(&self) -> Result<Executable, Error> {
        let compile = |stage| Code::of(&self.plan, stage, &*self.host.isa);
        let codes: Vec<_> = thread::scope(|scope| {
            let spawn = |stage| scope.spawn(move || compile(stage));
            let others: Vec<_> = (1..self.plan.function.stages.len()).map(spawn).collect();
            let join = |other: thread::ScopedJoinHandle<_>| {
                other.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
            };
            [compile(0)].into_iter().chain(others.into_iter().map(join)).collect::<Result<_, _>>()
        })?;
        let mut module = new_module(&self.host.isa);
        let ids: Result<Vec<_>, _> = codes.iter().map(|code| code.define(&mut module)).collect();
        module.finalize_definitions().map_err(failed)?;
        // SAFETY: `body::translate` gives every stage this signature.
        let stage =
            |id| unsafe { mem::transmute::<*const u8, StageFn>(module.get_finalized_function(id)) };
        let stages = ids?.into_iter().map(stage).collect();
        Ok(Executable { stages, module: Mutex::new(Some(module)) })
    }
}

type StageFn = unsafe extern "C" fn(frame: *mut u8) -> i32;
type StageThunk = unsafe extern "C" fn(frame: *mut u8, stages: &Stages) -> i32;

/// # Safety
/// The frame must be filled for the plan of `stages`.
unsafe extern "C" fn call_stage<const STAGE: usize>(frame: *mut u8, stages: &Stages) -> i32 {
    // SAFETY: the caller vouches for the frame.
    stages.code().map_or(NO_CODE, |code| unsafe { code.stages[STAGE](frame) })
}

pub struct Executable {
    stages: Vec<StageFn>,
    /// Never locked: a module is `Send` but not `Sync`, and is kept only to be freed.
    module: Mutex<Option<JITModule>>,
}

impl Drop for Executable {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: every call borrows the `Jit` that owns this, so none is running.
            unsafe { module.free_memory() };
        }
    }
}
