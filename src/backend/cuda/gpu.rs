//! One GPU, in the primary context that it shares with PyTorch and with CUDA's runtime.

use std::ptr;

use ltlc_runtime::Error;

use super::driver::{CAPABILITY, Code, Driver, Handle, OUT_OF_MEMORY};
use super::{Address, Device, Grid, Nvrtc, Program, Stream, out_of_memory, unavailable};
use crate::backend::c::cache::Cache;
use crate::once::Once;
use crate::schedule::threads::MAX_THREADS;

/// Volta's. Before it, the teams of one warp could not wait for different things.
const OLDEST_CAPABILITY: i32 = 70;

pub struct Gpu {
    context: Context,
    nvrtc: &'static Nvrtc,
    cache: Cache,
    capability: i32,
}

/// It is retained until the process ends, since making one takes a large part of a second.
#[derive(Clone, Copy)]
struct Context {
    driver: &'static Driver,
    handle: Handle,
}

impl Context {
    /// Makes driver calls in this context, and then gives the thread its own back.
    fn enter(self, action: &str, calls: impl FnOnce(&Driver) -> Code) -> Result<(), Error> {
        let driver = self.driver;
        // SAFETY: the context is retained.
        driver.check(action, unsafe { (driver.push_context)(self.handle) })?;
        let code = calls(driver);
        // SAFETY: it was pushed above.
        unsafe { (driver.pop_context)(&mut 0) };
        driver.check(action, code)
    }
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<Gpu, Error> {
        static NVRTC: Once<Result<Nvrtc, Error>> = Once::new();
        let (driver, newest) = Driver::get()?;
        let opening = &format!("open GPU {ordinal}");
        let mut device = 0;
        let ordinal = ordinal.try_into().unwrap_or(i32::MAX);
        // SAFETY: it writes one integer.
        driver.check(opening, unsafe { (driver.device)(&mut device, ordinal) })?;
        let mut parts = [0; 2];
        for (part, attribute) in parts.iter_mut().zip(CAPABILITY) {
            // SAFETY: it writes one integer.
            driver.check(opening, unsafe { (driver.attribute)(part, attribute, device) })?;
        }
        let [major, minor] = parts;
        let capability = 10 * major + minor;
        if capability < OLDEST_CAPABILITY {
            return Err(unavailable(format!(
                "GPU {ordinal} has compute capability {major}.{minor}, and must have 7.0 or more"
            )));
        }
        // Release 13 has no code for Volta.
        let newest = if capability < 75 { 12 } else { *newest };
        let nvrtc = NVRTC.get_or_init(|| Nvrtc::find(newest)).as_ref().map_err(Error::clone)?;
        let cache = Cache::open(unavailable)?;
        let mut handle = 0;
        // SAFETY: it writes one handle.
        driver.check(opening, unsafe { (driver.retain_context)(&mut handle, device) })?;
        Ok(Gpu { context: Context { driver, handle }, nvrtc, cache, capability })
    }

    /// Starts a copy, and waits for it.
    fn copy(&self, stream: Stream, copy: impl FnOnce(&Driver) -> Code) -> Result<(), Error> {
        // An error of an earlier kernel comes out here.
        self.context.enter("finish a kernel or a copy", |driver| match copy(driver) {
            // SAFETY: the caller of the copy vouches for the stream.
            0 => unsafe { (driver.wait_for_stream)(stream.0) },
            code => code,
        })
    }
}

impl Device for Gpu {
    fn threads(&self) -> u32 {
        MAX_THREADS as u32
    }

    fn load(&self, text: &str) -> Result<Box<dyn Program>, Error> {
        let key = [&self.nvrtc.identity, &Nvrtc::flags(self.capability).join(" "), text];
        let build = || self.nvrtc.compile(text, self.capability);
        self.cache.entry(&key, "cubin", build, |_, cubin| {
            let context = self.context;
            let mut module = 0;
            // SAFETY: the image is whole, and the driver copies it.
            context.enter("load a kernel", |driver| unsafe {
                (driver.load_module)(&mut module, cubin.as_ptr().cast())
            })?;
            let mut loaded = Loaded { context, module, function: 0 };
            // SAFETY: the module is loaded.
            context.enter("load a kernel", |driver| unsafe {
                (driver.function)(&mut loaded.function, module, c"ltlc_kernel".as_ptr())
            })?;
            Ok(Box::new(loaded) as Box<dyn Program>)
        })
    }

    fn allocate(&self, bytes: u64) -> Result<Address, Error> {
        let mut address = 0;
        let mut code = 0;
        let outcome = self.context.enter("allocate memory", |driver| {
            // SAFETY: it writes one address.
            code = unsafe { (driver.allocate)(&mut address, bytes as usize) };
            code
        });
        if code == OUT_OF_MEMORY { Err(out_of_memory(bytes)) } else { outcome.map(|()| address) }
    }

    unsafe fn free(&self, address: Address, _: u64) {
        // SAFETY: the caller vouches for the address, and what was launched before has finished.
        _ = self.context.enter("free memory", |driver| unsafe {
            (driver.wait_for_context)();
            (driver.free)(address)
        });
    }

    unsafe fn zero(&self, address: Address, bytes: u64, stream: Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the bytes.
        let set = |driver: &Driver| unsafe { (driver.set)(address, 0, bytes as usize, stream.0) };
        self.context.enter("clear memory", set)
    }

    unsafe fn upload(&self, to: Address, from: &[u8], stream: Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the bytes, and the slice is borrowed until they are copied.
        self.copy(stream, |driver| unsafe {
            (driver.upload)(to, from.as_ptr().cast(), from.len(), stream.0)
        })
    }

    unsafe fn download(&self, to: &mut [u8], from: Address, stream: Stream) -> Result<(), Error> {
        // SAFETY: as for `upload`.
        self.copy(stream, |driver| unsafe {
            (driver.download)(to.as_mut_ptr().cast(), from, to.len(), stream.0)
        })
    }
}

struct Loaded {
    context: Context,
    module: Handle,
    function: Handle,
}

impl Program for Loaded {
    unsafe fn launch(&self, grid: Grid, words: &[i64], stream: Stream) -> Result<(), Error> {
        let Grid { blocks, shared_bytes } = grid;
        let threads = MAX_THREADS as u32;
        let mut parameters = [words.as_ptr().cast()];
        let parameters = parameters.as_mut_ptr();
        let extra = ptr::null_mut();
        // SAFETY: the caller vouches for the words, which the driver copies before it returns.
        self.context.enter("launch a kernel", |driver| unsafe {
            (driver.launch)(
                self.function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared_bytes,
                stream.0,
                parameters,
                extra,
            )
        })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and none of its launches is still running.
        _ = self.context.enter("unload a kernel", |driver| unsafe {
            (driver.wait_for_context)();
            (driver.unload_module)(self.module)
        });
    }
}
