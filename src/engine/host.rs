//! The launcher in this process, which all its kernels share.

use std::mem;

use ltlc_runtime::Error;
use ltlc_runtime::abi::{Args, Memory, Status};

use crate::backend::cranelift::{Cranelift, Loaded};
use crate::launcher::{self, Choice, Routine};
use crate::low::{Module, Symbol};
use crate::once::Once;

pub struct Host {
    pub cranelift: Cranelift,
    choose: ChooseFn,
    pub query: QueryFn,
    pub exceeds: ExceedsFn,
    pub run: RunFn,
    _launcher: Loaded,
}

type ChooseFn = unsafe extern "C" fn(kernel: usize, &Args, &mut Choice) -> i64;
type QueryFn = unsafe extern "C" fn(plan: usize, &Args, varying: u64, &mut Memory) -> i64;
type ExceedsFn = unsafe extern "C" fn(plan: usize, &Args, varying: u64) -> i64;
type RunFn =
    unsafe extern "C" fn(kernel: usize, plan: usize, *const Args, varying: u64, i64, i64) -> i64;

impl Host {
    pub fn get() -> Result<&'static Host, Error> {
        static HOST: Once<Result<Host, Error>> = Once::new();
        HOST.get_or_init(Host::compile).as_ref().map_err(Error::clone)
    }

    fn compile() -> Result<Host, Error> {
        let cranelift = Cranelift::new()?;
        let mut module = Module::default();
        let routines = launcher::define(&mut module);
        let launcher = cranelift.load_module(module)?;
        let address = |routine| launcher.address(routines.symbol(routine));
        // SAFETY: these are the routines' signatures, and the host keeps their code.
        unsafe {
            Ok(Host {
                choose: mem::transmute::<usize, ChooseFn>(address(Routine::Choose)),
                query: mem::transmute::<usize, QueryFn>(address(Routine::Query)),
                exceeds: mem::transmute::<usize, ExceedsFn>(address(Routine::Exceeds)),
                run: mem::transmute::<usize, RunFn>(address(Routine::Run)),
                cranelift,
                _launcher: launcher,
            })
        }
    }

    /// Checks the arguments, and says how their range runs.
    ///
    /// # Safety
    /// `kernel` must describe a kernel, and `args` be valid for its size query.
    pub unsafe fn choose(&self, kernel: &Description, args: &Args) -> Result<Choice, Status> {
        let mut choice = Choice::default();
        // SAFETY: the caller vouches for both.
        match unsafe { (self.choose)(kernel.address, args, &mut choice) } {
            0 => Ok(choice),
            status => Err(Status(status as i32)),
        }
    }

    /// Puts in memory the description that `describe` adds to a module.
    pub fn place(
        &self,
        describe: impl FnOnce(&mut Module) -> Symbol,
    ) -> Result<Description, Error> {
        let mut module = Module::default();
        let root = describe(&mut module);
        let loaded = self.cranelift.load_module(module)?;
        Ok(Description { address: loaded.address(root), _loaded: loaded })
    }
}

/// The records of a kernel or of a plan, where the launcher can read them.
pub struct Description {
    pub address: usize,
    _loaded: Loaded,
}
