//! What compiles the package's kernels. It belongs to the machine and not to a module, so no pickle
//! or saved graph holds it.

use ltlc::{Error, Kernel, Program, Real};
use pyo3::prelude::*;

use crate::error::ArgumentError;

#[derive(Clone, Copy)]
pub enum Engine {
    Auto,
    Jit,
    Native,
    Cuda,
    CudaHost,
}

impl Engine {
    pub fn chosen() -> PyResult<Engine> {
        match &*std::env::var_os("LTLC_ENGINE").unwrap_or_default().to_string_lossy() {
            "" | "auto" => Ok(Engine::Auto),
            "jit" => Ok(Engine::Jit),
            "native" => Ok(Engine::Native),
            "cuda" => Ok(Engine::Cuda),
            "cuda-host" => Ok(Engine::CudaHost),
            other => Err(ArgumentError::new_err(format!(
                "LTLC_ENGINE is `{other}`, but must be `auto`, `jit`, `native`, `cuda` or `cuda-host`"
            ))),
        }
    }

    /// PyTorch's name for the devices on which tensors stay, if there are any.
    pub fn device_type(self) -> Option<&'static str> {
        match self {
            Engine::Cuda => Some("cuda"),
            Engine::CudaHost => Some("cpu"),
            Engine::Auto | Engine::Jit | Engine::Native => None,
        }
    }

    /// For arrays on the host. Under `cuda` they stay there, so that a process opens no GPU but
    /// those of its tensors.
    pub fn compile<T: Real>(self, program: &Program, name: &str) -> Result<Kernel<T>, Error> {
        match self {
            Engine::Auto | Engine::Cuda => program.auto(name),
            Engine::Jit => program.jit(name),
            Engine::Native => program.native(name),
            Engine::CudaHost => program.cuda_host(name),
        }
    }
}
