//! NVIDIA's driver, loaded at run time: the calls that a [`Gpu`](super::Gpu) needs, as `cuda.h`
//! declares them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use libloading::Library;
use ltlc_runtime::Error;

use super::{Address, unavailable};
use crate::once::Once;

/// A context, a module, a function or a stream.
pub type Handle = usize;
/// A `CUresult`.
pub type Code = i32;

pub const OUT_OF_MEMORY: Code = 2;
/// Attributes of a device: the two parts of its compute capability.
pub const CAPABILITY: [i32; 2] = [75, 76];
/// The first release of CUDA whose NVRTC is used.
const OLDEST_MAJOR: i32 = 12;

/// A struct of functions that return a code, and its `load` from a library that it keeps.
macro_rules! functions {
    ($name:ident { $($field:ident = $symbol:literal ($($parameter:ty),*),)* }) => {
        pub struct $name {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> i32,)*
            _library: libloading::Library,
        }

        impl $name {
            /// # Safety
            /// The library must be one that has these symbols with these signatures, or lacks them.
            unsafe fn load(library: libloading::Library) -> Result<$name, String> {
                Ok($name {
                    // SAFETY: the caller vouches for the signature, and the struct keeps the code.
                    $($field: *unsafe { library.get($symbol) }
                        .map_err(|_| format!("it has no `{}`", $symbol))?,)*
                    _library: library,
                })
            }
        }
    };
}
pub(super) use functions;

functions!(Driver {
    init = "cuInit"(u32),
    version = "cuDriverGetVersion"(*mut i32),
    error_string = "cuGetErrorString"(Code, *mut *const c_char),
    device = "cuDeviceGet"(*mut i32, i32),
    attribute = "cuDeviceGetAttribute"(*mut i32, i32, i32),
    retain_context = "cuDevicePrimaryCtxRetain"(*mut Handle, i32),
    push_context = "cuCtxPushCurrent_v2"(Handle),
    pop_context = "cuCtxPopCurrent_v2"(*mut Handle),
    wait_for_context = "cuCtxSynchronize"(),
    wait_for_stream = "cuStreamSynchronize"(Handle),
    load_module = "cuModuleLoadData"(*mut Handle, *const c_void),
    unload_module = "cuModuleUnload"(Handle),
    function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char),
    launch = "cuLaunchKernel"(
        Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *const c_void, *mut *mut c_void
    ),
    allocate = "cuMemAlloc_v2"(*mut Address, usize),
    free = "cuMemFree_v2"(Address),
    set = "cuMemsetD8Async"(Address, u8, usize, Handle),
    upload = "cuMemcpyHtoDAsync_v2"(Address, *const c_void, usize, Handle),
    download = "cuMemcpyDtoHAsync_v2"(*mut c_void, Address, usize, Handle),
});

impl Driver {
    /// The driver, started, and the newest major release of CUDA whose code it runs.
    pub fn get() -> Result<&'static (Driver, i32), Error> {
        static DRIVER: Once<Result<(Driver, i32), Error>> = Once::new();
        DRIVER.get_or_init(Driver::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<(Driver, i32), Error> {
        // SAFETY: the library of this name is NVIDIA's.
        let library = unsafe { Library::new("libcuda.so.1") }
            .map_err(|why| unavailable(format!("cannot load NVIDIA's driver ({})", cause(&why))))?;
        // SAFETY: the signatures are those of its header.
        let driver = unsafe { Driver::load(library) }
            .map_err(|why| unavailable(format!("NVIDIA's driver is too old: {why}")))?;
        let mut version = 0;
        // SAFETY: it writes one integer, and needs no `cuInit`.
        driver.check("give its version", unsafe { (driver.version)(&mut version) })?;
        let major = version / 1000;
        if major < OLDEST_MAJOR {
            let minor = version % 1000 / 10;
            return Err(unavailable(format!(
                "NVIDIA's driver is for CUDA {major}.{minor}, and must be for {OLDEST_MAJOR}.0 or later"
            )));
        }
        // SAFETY: its flags must be 0.
        driver.check("start", unsafe { (driver.init)(0) })?;
        Ok((driver, major))
    }

    pub fn check(&self, action: &str, code: Code) -> Result<(), Error> {
        if code == 0 {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: it leaves a static string, or null for a code that it does not know.
        let why = unsafe {
            (self.error_string)(code, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        let why = why.to_string_lossy();
        Err(unavailable(format!("NVIDIA's driver failed to {action}: {why} (error {code})")))
    }
}

/// What the system's loader said.
pub fn cause(why: &libloading::Error) -> String {
    std::error::Error::source(why).unwrap_or(why).to_string()
}
