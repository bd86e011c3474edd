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
}

impl Engine {
    pub fn chosen() -> PyResult<Engine> {
        match &*std::env::var_os("LTLC_ENGINE").unwrap_or_default().to_string_lossy() {
            "" | "auto" => Ok(Engine::Auto),
            "jit" => Ok(Engine::Jit),
            "native" => Ok(Engine::Native),
            other => Err(ArgumentError::new_err(format!(
                "LTLC_ENGINE is `{other}`, but must be `auto`, `jit` or `native`"
            ))),
        }
    }

    pub fn compile<T: Real>(self, program: &Program, name: &str) -> Result<Kernel<T>, Error> {
        match self {
            Engine::Auto => program.auto(name),
            Engine::Jit => program.jit(name),
            Engine::Native => program.native(name),
        }
    }
}
