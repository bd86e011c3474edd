//! The back end for NVIDIA's GPUs: low-level IR printed as CUDA C, and the devices that run it.
//!
//! A [`Gpu`] compiles the text with NVRTC and launches it through the driver, both loaded at run
//! time. An [`Emulator`] runs the same text on the CPU. No text of the user's reaches the source.

mod driver;
mod emulator;
mod gpu;
mod nvrtc;
pub mod source;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::sync::Arc;

use ltlc_runtime::{Error, ErrorKind};

pub use self::emulator::Emulator;
pub use self::gpu::Gpu;
pub use self::nvrtc::{Nvrtc, search_packages_in};

/// A place in a device's memory.
pub type Address = u64;

/// The address that a `CUstream` or a `cudaStream_t` holds. 0 is the default stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stream(pub usize);

/// What runs CUDA C. Only `upload` and `download` wait for their stream.
pub trait Device: Send + Sync {
    /// Those of each block.
    fn threads(&self) -> u32;

    /// The text defines `ltlc_kernel`, whose one parameter is a struct of 64-bit words.
    fn load(&self, text: &str) -> Result<Box<dyn Program>, Error>;

    /// `bytes` is not 0.
    fn allocate(&self, bytes: u64) -> Result<Address, Error>;

    /// # Safety
    /// They must be those of an allocation, which nothing launched afterwards uses.
    unsafe fn free(&self, address: Address, bytes: u64);

    /// # Safety
    /// The bytes on the device must be valid, as for the two that follow.
    unsafe fn zero(&self, address: Address, bytes: u64, stream: Stream) -> Result<(), Error>;

    /// # Safety
    /// As for `zero`.
    unsafe fn upload(&self, to: Address, from: &[u8], stream: Stream) -> Result<(), Error>;

    /// # Safety
    /// As for `zero`.
    unsafe fn download(&self, to: &mut [u8], from: Address, stream: Stream) -> Result<(), Error>;
}

/// A kernel that is loaded on a device.
pub trait Program: Send + Sync {
    /// # Safety
    /// The words must be the kernel's struct, and every access that it then makes must be valid.
    unsafe fn launch(&self, grid: Grid, words: &[i64], stream: Stream) -> Result<(), Error>;
}

#[derive(Clone, Copy)]
pub struct Grid {
    /// Not 0.
    pub blocks: u32,
    pub shared_bytes: u32,
}

/// Memory on a device, until it is dropped.
pub struct Allocation {
    device: Arc<dyn Device>,
    pub address: Address,
    bytes: u64,
}

impl Allocation {
    pub fn new(device: &Arc<dyn Device>, bytes: u64) -> Result<Allocation, Error> {
        let bytes = bytes.max(1);
        Ok(Allocation { address: device.allocate(bytes)?, device: device.clone(), bytes })
    }

    pub fn holding(device: &Arc<dyn Device>, data: &[u8], stream: Stream) -> Result<Self, Error> {
        let allocation = Allocation::new(device, data.len() as u64)?;
        // SAFETY: it is that long.
        unsafe { device.upload(allocation.address, data, stream) }?;
        Ok(allocation)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it is this allocation's, and its address goes with it.
        unsafe { self.device.free(self.address, self.bytes) }
    }
}

fn unavailable(cause: String) -> Error {
    let hint = "the engines `jit` and `native` run on the CPU";
    let message = format!("the engine `cuda` cannot run: {cause}\n  = hint: {hint}");
    Error::new(ErrorKind::Compile, message)
}

fn out_of_memory(bytes: u64) -> Error {
    let mebibytes = bytes.div_ceil(1 << 20);
    let message = format!(
        "out of memory: cannot allocate {mebibytes} MiB on the device\n  \
         = hint: use smaller inputs, or fewer items in a call"
    );
    Error::new(ErrorKind::Memory, message)
}
