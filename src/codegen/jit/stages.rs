//! A plan's stages as executable memory, made on first use and freed on drop.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, thread};

use cranelift_jit::JITModule;
use ltlc_runtime::Error;

use super::host::{Host, new_module};
use crate::codegen::error::failed;
use crate::codegen::stage::Code;
use crate::loops::Plan;

/// What a stage returns if it could not be compiled.
pub const NO_CODE: i32 = -2;

/// Any caller can spare this much stack.
const SMALL_STACK_BYTES: usize = 64 << 10;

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
        let codes = match self.plan.function.stages.len() {
            1 => vec![compile(0)?],
            _ => thread::scope(|scope| {
                let helper = thread::Builder::new().spawn_scoped(scope, || compile(1));
                let forward = compile(0);
                let backward = match helper {
                    Ok(helper) => helper.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
                    // The process has all the threads that it may.
                    Err(_) => compile(1),
                };
                [forward, backward].into_iter().collect::<Result<_, _>>()
            })?,
        };
        Executable::load(&codes, self.host)
    }
}

type StageFn = unsafe extern "C" fn(frame: *mut u8) -> i32;
type StageThunk = unsafe extern "C" fn(frame: *mut u8, stages: &Stages) -> i32;

/// # Safety
/// The frame must be filled for the plan of `stages`.
unsafe extern "C" fn call_stage<const STAGE: usize>(frame: *mut u8, stages: &Stages) -> i32 {
    let Ok(code) = stages.code() else { return NO_CODE };
    // SAFETY: the caller vouches for the frame.
    let run = || unsafe { code.stages[STAGE](frame) };
    let room = code.stack_bytes + SMALL_STACK_BYTES;
    if code.stack_bytes <= SMALL_STACK_BYTES { run() } else { stacker::maybe_grow(room, room, run) }
}

pub struct Executable {
    stages: Vec<StageFn>,
    /// The most that a stage takes.
    stack_bytes: usize,
    /// Never locked: a module is `Send` but not `Sync`, and is kept only to be freed.
    module: Mutex<Option<JITModule>>,
}

impl Executable {
    fn load(codes: &[Code], host: &Host) -> Result<Executable, Error> {
        let stack_bytes = codes.iter().map(|code| code.stack_bytes).max().unwrap_or(0);
        // The module goes in first, so that a failure frees it too.
        let mut executable =
            Executable { stages: Vec::new(), stack_bytes, module: Mutex::default() };
        let module = executable.module.get_mut().expect("it is never locked");
        let module = module.insert(new_module(&host.isa));
        let ids = codes.iter().map(|code| code.define(module)).collect::<Result<Vec<_>, _>>()?;
        module.finalize_definitions().map_err(failed)?;
        // SAFETY: `body::translate` gives every stage this signature.
        let stage =
            |id| unsafe { mem::transmute::<*const u8, StageFn>(module.get_finalized_function(id)) };
        executable.stages = ids.into_iter().map(stage).collect();
        Ok(executable)
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: every call borrows the `Jit` that owns this, so none is running.
            unsafe { module.free_memory() };
        }
    }
}
