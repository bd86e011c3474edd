//! The entry code in this process, and records at the addresses where it reads them.

use std::mem;
use std::sync::OnceLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use ltlc_runtime::Error;
use ltlc_runtime::abi::{Args, Memory};

use crate::codegen::entry::{Image, Routine, Routines, Schedule, Word};
use crate::codegen::error::failed;
use crate::codegen::target::Target;

pub fn new_module(isa: &OwnedTargetIsa) -> JITModule {
    JITModule::new(JITBuilder::with_isa(isa.clone(), cranelift_module::default_libcall_names()))
}

/// This machine's back end and the entry code, which all kernels of the process share.
pub struct Host {
    pub isa: OwnedTargetIsa,
    pub schedule: ScheduleFn,
    pub query: QueryFn,
    pub run: RunFn,
}

type ScheduleFn = unsafe extern "C" fn(kernel: usize, &Args, &mut Schedule) -> i64;
type QueryFn = unsafe extern "C" fn(plan: usize, &Args, varying: u64, &mut Memory) -> i64;
type RunFn = unsafe extern "C" fn(kernel: usize, plan: usize, &Args, varying: u64, i64, i64) -> i64;

impl Host {
    pub fn get() -> Result<&'static Host, Error> {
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

/// An image at its final address. It points into its plan's constant tables.
pub struct Records(Box<[usize]>);

impl Records {
    pub fn new(image: Image<usize>) -> Records {
        let mut words = vec![0; image.words.len()].into_boxed_slice();
        let start = words.as_ptr().addr();
        for (word, described) in words.iter_mut().zip(image.words) {
            *word = match described {
                Word::Int(n) => n as usize,
                Word::Inside(index) => start + index * size_of::<usize>(),
                Word::Cells(cells) => cells.as_ptr().expose_provenance(),
                Word::Outside(address) => address,
            };
        }
        Records(words)
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }
}
