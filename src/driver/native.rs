//! A kernel as machine code.

use ltlc_runtime::{Error, ErrorKind, Kernel, Real};

use crate::Program;
use crate::codegen::Source;
use crate::ir::Float;

fn pending() -> Error {
    Error::new(ErrorKind::Compile, "native code is not available yet")
}

impl Program {
    /// Compiles the kernel of this name for this machine.
    pub fn jit<T: Real>(&self, _kernel: &str) -> Result<Kernel<T>, Error> {
        Err(pending())
    }

    /// The kernel's IR after a stage of the pipeline, for people to read.
    #[doc(hidden)]
    pub fn emit<T: Real>(&self, _kernel: &str, _stage: &str) -> Result<String, Error> {
        Err(pending())
    }

    pub(crate) fn source(&self, _kernel: &str, _float: Float) -> Result<Source, Error> {
        Err(pending())
    }
}
