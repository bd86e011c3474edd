//! A plan's stages, lowered and loaded when the launcher first calls one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{iter, thread};

use ltlc_runtime::{Error, with_default_float_modes};

use super::team::{self, TeamArgs};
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
            // The launcher has set the modes of the stage, and constants must not fold under them.
            let compile = || with_default_float_modes(|| self.compile());
            let compiled = panic::catch_unwind(AssertUnwindSafe(compile));
            compiled.unwrap_or_else(|_| Err(failed("the code generator has a bug")))
        };
        self.code.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// No stage is compiled until every stage is known to be within the limits.
    fn compile(&self) -> Result<Code, Error> {
        let stages = Vec::from_iter(0..self.plan.function.stages.len());
        let lowered = side_by_side(stages, |stage| {
            lower(self.name.clone(), &self.plan, stage, &mut |_, _| {})
        })?;
        side_by_side(lowered, |function| self.loader.load(function))
    }
}

/// A backward pass nearly always follows its forward pass, so each stage gets a thread.
fn side_by_side<T: Send, R: Send>(
    stages: Vec<T>,
    work: impl Fn(T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let count = stages.len();
    let waiting = Mutex::new(stages.into_iter().enumerate());
    let take = || waiting.lock().expect("taking a stage cannot panic").next();
    let drain = || {
        Vec::from_iter(iter::from_fn(take).map(|(at, stage)| (at, with_deep_stack(|| work(stage)))))
    };
    let mut results = thread::scope(|scope| {
        // If the process has all the threads that it may, this one does all the work.
        let helpers = Vec::from_iter(
            (1..count).filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok()),
        );
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

type Thunk = unsafe extern "C" fn(frame: *mut u8, stages: &Stages, call: *const TeamArgs) -> i64;

/// # Safety
/// The frame must be filled for the plan of `stages`, from these arguments.
unsafe extern "C" fn call_stage<const STAGE: usize>(
    frame: *mut u8,
    stages: &Stages,
    call: *const TeamArgs,
) -> i64 {
    // SAFETY: the caller vouches for the frame.
    stages.code().map_or(NO_CODE, |code| unsafe {
        team::run(&stages.plan, STAGE, &*code[STAGE], frame, call)
    })
}
