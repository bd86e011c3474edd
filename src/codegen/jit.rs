//! A kernel compiled into this process, one variant at a time, as calls need them.
//!
//! A size query costs a variant's plans, and only running a stage costs Cranelift's time. Whatever
//! is made stays in a `OnceLock`, so warm calls take no lock.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr, thread};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use ltlc_runtime::abi::{Args, Entry, Memory, Status};
use ltlc_runtime::{Backend, Error};

use super::entry::{Image, Routine, Routines, Schedule, Task, Word};
use super::stage::Code;
use super::{Source, Target, failed};
use crate::loops::{Lanes, Order, Plan, Tier, Variant, Varying};

/// What a stage returns if it could not be compiled.
const NO_CODE: i32 = -2;

pub struct Jit {
    host: &'static Host,
    source: Source,
    kernel: Records,
    variants: Link,
}

/// A list that only grows, so that it can be searched while another thread adds to it.
type Link = OnceLock<Box<Node>>;

struct Node {
    variant: Variant,
    planned: OnceLock<Planned>,
    next: Link,
}

struct Planned {
    records: Records,
    /// The records point to it, and into its plan.
    stages: Arc<Stages>,
}

impl Jit {
    pub fn new(source: Source) -> Result<Jit, Error> {
        let kernel = Records::new(Image::of_kernel(&source));
        Ok(Jit { host: Host::get()?, source, kernel, variants: Link::new() })
    }

    fn planned(&self, variant: Variant) -> &Planned {
        let new = || Box::new(Node { variant, planned: OnceLock::new(), next: Link::new() });
        let mut node = self.variants.get_or_init(new);
        while node.variant != variant {
            node = node.next.get_or_init(new);
        }
        node.planned.get_or_init(|| self.plan(variant))
    }

    fn plan(&self, variant: Variant) -> Planned {
        let plan = (self.source.plan)(variant);
        let safe = plan.guarded.then(|| self.planned(variant.safe()).records.address());
        let stages = Arc::new(Stages { host: self.host, plan, code: OnceLock::new() });
        let calls: [StageThunk; 2] = [call_stage::<0>, call_stage::<1>];
        let image = Image::of_plan(
            &self.source,
            &stages.plan,
            &calls.map(|call| call as usize),
            Some(Arc::as_ptr(&stages).expose_provenance()),
            safe,
            |cells| cells.as_ptr().expose_provenance(),
        );
        Planned { records: Records::new(image), stages }
    }

    /// The variant for these arguments, and what varies within their range.
    ///
    /// # Safety
    /// As for [`Backend::query`].
    unsafe fn choose(&self, order: Order, args: &Args) -> Result<(&Planned, u64), Status> {
        let mut schedule = Schedule::default();
        // SAFETY: the records are this kernel's, and the caller vouches for the arguments.
        let status = unsafe { (self.host.schedule)(self.kernel.address(), args, &mut schedule) };
        if status != 0 {
            return Err(Status(status as i32));
        }
        let Schedule { items, varying } = schedule;
        let lanes = if items == 0 { Lanes::Loops } else { Lanes::Items(Varying(varying)) };
        Ok((self.planned(Variant { order, tier: Tier::Fast, lanes }), varying))
    }
}

impl Backend for Jit {
    unsafe fn query(&self, entry: Entry, args: &Args, needs: &mut Memory) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments, and the plan is the one for their range.
        Ok(unsafe {
            match self.choose(Task::of(entry).order, args) {
                Ok((plan, varying)) => {
                    Status((self.host.query)(plan.records.address(), args, varying, needs) as i32)
                }
                Err(status) => status,
            }
        })
    }

    unsafe fn run(&self, entry: Entry, args: &Args) -> Result<Status, Error> {
        let Task { order, stage, derivatives } = Task::of(entry);
        // SAFETY: the caller vouches for the arguments.
        let (planned, varying) = match unsafe { self.choose(order, args) } {
            Ok(chosen) => chosen,
            Err(status) => return Ok(status),
        };
        let (kernel, plan) = (self.kernel.address(), planned.records.address());
        // SAFETY: as above, and the plan is the one for their range. All that its records point to
        // lives as long as `self`.
        let status = unsafe { (self.host.run)(kernel, plan, args, varying, stage, derivatives) };
        if status == i64::from(NO_CODE) {
            planned.stages.code()?;
            self.planned(planned.stages.plan.variant.safe()).stages.code()?;
        }
        Ok(Status(status as i32))
    }
}

/// An image at its final address.
struct Records(Box<[usize]>);

impl Records {
    fn new(image: Image<usize>) -> Records {
        let mut words = vec![0; image.words.len()].into_boxed_slice();
        let start = words.as_ptr().addr();
        for (word, described) in words.iter_mut().zip(image.words) {
            *word = match described {
                Word::Int(n) => n as usize,
                Word::Inside(index) => start + index * size_of::<usize>(),
                Word::Outside(address) => address,
            };
        }
        Records(words)
    }

    fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }
}

/// A plan's stages, compiled when one of them is first called.
struct Stages {
    host: &'static Host,
    plan: Arc<Plan>,
    code: OnceLock<Result<Executable, Error>>,
}

impl Stages {
    fn code(&self) -> Result<&Executable, Error> {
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
        let stage = |id| unsafe { mem::transmute::<*const u8, StageFn>(module.get_finalized_function(id)) };
        let stages = ids?.into_iter().map(stage).collect();
        Ok(Executable { stages, module: Mutex::new(Some(module)) })
    }
}

type StageFn = unsafe extern "C" fn(frame: *mut u8) -> i32;
type StageThunk = unsafe extern "C" fn(frame: *mut u8, stages: &Stages) -> i32;

/// What the entry code calls in place of a stage.
///
/// # Safety
/// The frame must be filled for the plan of `stages`.
unsafe extern "C" fn call_stage<const STAGE: usize>(frame: *mut u8, stages: &Stages) -> i32 {
    // SAFETY: the caller vouches for the frame.
    stages.code().map_or(NO_CODE, |code| unsafe { code.stages[STAGE](frame) })
}

struct Executable {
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

fn new_module(isa: &OwnedTargetIsa) -> JITModule {
    JITModule::new(JITBuilder::with_isa(isa.clone(), cranelift_module::default_libcall_names()))
}

/// This machine's back end and the entry code, which all kernels of the process share.
struct Host {
    isa: OwnedTargetIsa,
    schedule: ScheduleFn,
    query: QueryFn,
    run: RunFn,
}

type ScheduleFn = unsafe extern "C" fn(kernel: usize, &Args, &mut Schedule) -> i64;
type QueryFn = unsafe extern "C" fn(plan: usize, &Args, varying: u64, &mut Memory) -> i64;
type RunFn =
    unsafe extern "C" fn(kernel: usize, plan: usize, &Args, varying: u64, i64, i64) -> i64;

impl Host {
    fn get() -> Result<&'static Host, Error> {
        static HOST: OnceLock<Result<Host, Error>> = OnceLock::new();
        HOST.get_or_init(Host::compile).as_ref().map_err(Error::clone)
    }

    fn compile() -> Result<Host, Error> {
        let isa = Target::host()?.isa(false)?;
        let mut module = new_module(&isa);
        let routines = Routines::define(&mut module)?;
        module.finalize_definitions().map_err(failed)?;
        let address = |routine| module.get_finalized_function(routines.id(routine));
        // SAFETY: these are the routines' signatures, and a module that is dropped keeps its code.
        unsafe {
            Ok(Host {
                schedule: mem::transmute::<*const u8, ScheduleFn>(address(Routine::Schedule)),
                query: mem::transmute::<*const u8, QueryFn>(address(Routine::Query)),
                run: mem::transmute::<*const u8, RunFn>(address(Routine::Run)),
                isa,
            })
        }
    }
}
