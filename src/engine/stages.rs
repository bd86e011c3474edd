//! A plan's stages, lowered and loaded when the launcher first calls one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;

use ltlc_runtime::Error;

use crate::backend::cranelift::failed;
use crate::backend::{Executable, Loader};
use crate::low::Word;
use crate::lower::lower;
use crate::once::Once;
use crate::schedule::Plan;
use crate::stack::with_deep_stack;

/// What a stage returns if it could not be compiled.
pub const NO_CODE: i64 = -2;

type Code = Vec<Box<dyn Executable>>;

pub struct Stages {
    name: String,
    pub plan: Arc<Plan>,
    loader: Arc<dyn Loader>,
    code: Once<Result<Code, Error>>,
}

impl Stages {
    pub fn new(name: String, plan: Arc<Plan>, loader: Arc<dyn Loader>) -> Stages {
        Stages { name, plan, loader, code: Once::new() }
    }

    /// What the launcher calls in place of each stage, with the address of `self`.
    pub fn thunks() -> [Word; 2] {
        let thunks: [Thunk; 2] = [call_stage::<0>, call_stage::<1>];
        thunks.map(|thunk| Word::Int(thunk as usize as i64))
    }

    pub fn code(&self) -> Result<&Code, Error> {
        // No panic may unwind into the generated code that calls this.
        let compile = || {
            let compiled = panic::catch_unwind(AssertUnwindSafe(|| self.compile()));
            compiled.unwrap_or_else(|_| Err(failed("the code generator has a bug")))
        };
        self.code.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// A backward pass nearly always follows its forward pass, so the two compile side by side.
    fn compile(&self) -> Result<Code, Error> {
        let compile = |stage| {
            with_deep_stack(|| {
                self.loader.load(lower(self.name.clone(), &self.plan, stage, &mut |_, _| {})?)
            })
        };
        if self.plan.function.stages.len() == 1 {
            return Ok(vec![compile(0)?]);
        }
        thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, || compile(1));
            let forward = compile(0);
            let backward = match helper {
                Ok(helper) => helper.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
                // The process has all the threads that it may.
                Err(_) => compile(1),
            };
            [forward, backward].into_iter().collect()
        })
    }
}

type Thunk = unsafe extern "C" fn(frame: *mut u8, stages: &Stages) -> i64;

/// # Safety
/// The frame must be filled for the plan of `stages`.
unsafe extern "C" fn call_stage<const STAGE: usize>(frame: *mut u8, stages: &Stages) -> i64 {
    // SAFETY: the caller vouches for the frame.
    stages.code().map_or(NO_CODE, |code| unsafe { code[STAGE].call(frame) })
}
