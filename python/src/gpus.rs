//! A kernel's code on each GPU.

use std::sync::{Mutex, PoisonError};

use ltlc::cuda::{self, DeviceKernel};
use ltlc::{Error, Program, Real};
use pyo3::prelude::*;

/// The number of a GPU, or `None` for the CPU in its place.
pub type Gpu = Option<usize>;

/// One kernel in one precision, on each device that has called it.
#[derive(Default)]
pub struct OnDevices<T>(Mutex<Vec<(Gpu, DeviceKernel<T>)>>);

impl<T: Real> OnDevices<T> {
    /// No lock is held while it compiles.
    pub fn get(&self, program: &Program, name: &str, gpu: Gpu) -> Result<DeviceKernel<T>, Error> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, kernel)) = known().iter().find(|(its, _)| *its == gpu) {
            return Ok(kernel.clone());
        }
        let kernel = match gpu {
            Some(gpu) => program.on_gpu(name, gpu)?,
            None => program.on_emulated_gpu(name)?,
        };
        known().push((gpu, kernel.clone()));
        Ok(kernel)
    }
}

/// Lets the engine find an NVRTC that pip installed.
pub fn search_packages(py: Python) -> PyResult<()> {
    cuda::search_packages_in(py.import("sys")?.getattr("path")?.extract().unwrap_or_default());
    Ok(())
}
