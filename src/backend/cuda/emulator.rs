//! The CPU as a device, for tests: the system's C++ compiler builds the text under `host.h`.

use std::alloc::{self, Layout};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use ltlc_runtime::{Error, ErrorKind, with_default_float_modes};

use super::{Address, Device, Grid, Program, Stream, out_of_memory, source};
use crate::backend::c::cache::Cache;
use crate::backend::c::compiler::{Compiler, Language};

const FLAGS: [&str; 11] = [
    "-O1",
    "-shared",
    "-fPIC",
    "-pthread",
    "-w",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-fno-fast-math",
    "-ffp-contract=off",
    // The checked `longjmp` refuses to jump between stacks.
    "-U_FORTIFY_SOURCE",
    "-D_XOPEN_SOURCE=600",
];
/// What the driver's allocations have.
const ALIGNMENT: usize = 256;

pub struct Emulator {
    compiler: Compiler,
    cache: Cache,
    threads: u32,
}

impl Emulator {
    /// Two warps meet every kind of team, in a quarter of the time of a GPU's eight.
    pub const THREADS: u32 = 64;

    pub fn new(threads: u32) -> Result<Emulator, Error> {
        let compiler = Compiler::find(Language::CPP, unavailable)?;
        Ok(Emulator { compiler, cache: Cache::open(unavailable)?, threads })
    }
}

fn bytes_at(address: Address) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Device for Emulator {
    fn threads(&self) -> u32 {
        self.threads
    }

    fn load(&self, text: &str) -> Result<Box<dyn Program>, Error> {
        let text = source::definitions() + include_str!("source/host.h") + text + "EXPORT_KERNEL\n";
        let key = [self.compiler.identity(), &FLAGS.join(" "), &text];
        let library = self.cache.load(&key, || self.compiler.build(&text, &FLAGS))?;
        // SAFETY: `host.h` gives the symbol this signature, and `Built` keeps its library.
        let launch = unsafe { library.get::<LaunchFn>("ltlc_launch") };
        let launch = *launch.map_err(|why| unavailable(why.to_string()))?;
        // A value takes fewer bytes on the stack than in the text.
        let stack_bytes = text.len().next_multiple_of(ALIGNMENT) + (64 << 10);
        Ok(Box::new(Built { launch, threads: self.threads, stack_bytes, _library: library }))
    }

    /// The memory is full of NaN, where a GPU leaves anything.
    fn allocate(&self, bytes: u64) -> Result<Address, Error> {
        let layout = Layout::from_size_align(bytes as usize, ALIGNMENT).ok();
        // SAFETY: the size is not 0.
        let start = layout.map(|layout| unsafe { alloc::alloc(layout) });
        let start = start.filter(|start| !start.is_null()).ok_or_else(|| out_of_memory(bytes))?;
        // SAFETY: it has that many bytes.
        unsafe { start.write_bytes(!0, bytes as usize) };
        Ok(start.expose_provenance() as Address)
    }

    unsafe fn free(&self, address: Address, bytes: u64) {
        // SAFETY: `allocate` made it with this layout.
        unsafe {
            let layout = Layout::from_size_align_unchecked(bytes as usize, ALIGNMENT);
            alloc::dealloc(bytes_at(address), layout);
        }
    }

    unsafe fn zero(&self, address: Address, bytes: u64, _: Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { bytes_at(address).write_bytes(0, bytes as usize) };
        Ok(())
    }

    unsafe fn upload(&self, to: Address, from: &[u8], _: Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { bytes_at(to).copy_from(from.as_ptr(), from.len()) };
        Ok(())
    }

    unsafe fn download(&self, to: &mut [u8], from: Address, _: Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { bytes_at(from).copy_to(to.as_mut_ptr(), to.len()) };
        Ok(())
    }
}

type LaunchFn = unsafe extern "C" fn(*const i64, blocks: u32, threads: u32, stack: usize) -> i32;

struct Built {
    launch: LaunchFn,
    threads: u32,
    stack_bytes: usize,
    _library: libloading::Library,
}

impl Program for Built {
    unsafe fn launch(&self, grid: Grid, words: &[i64], _: Stream) -> Result<(), Error> {
        /// A library keeps the state of its block in globals.
        static RUNNING: Mutex<()> = Mutex::new(());
        let _alone = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller vouches for the words.
        let launch = || unsafe {
            (self.launch)(words.as_ptr(), grid.blocks, self.threads, self.stack_bytes)
        };
        match with_default_float_modes(launch) {
            0 => Ok(()),
            1 => Err(out_of_memory(u64::from(self.threads) * self.stack_bytes as u64)),
            _ => Err(unavailable("the threads of a block wait at different barriers".into())),
        }
    }
}

fn unavailable(cause: String) -> Error {
    Error::new(ErrorKind::Compile, format!("the engine `cuda-host` cannot run: {cause}"))
}
