//! A kernel run by the interpreter: lowered and differentiated, and nothing more.

use std::sync::Arc;

use ltlc_runtime::{Error, Kernel, Real};

use crate::engine::Validated;
use crate::interp::{Derivatives, Interpreter};
use crate::ir::{Float, Function};
use crate::{Program, ad};

impl Program {
    /// The kernel of this name, run slowly in `f64` by the reference interpreter.
    #[doc(hidden)]
    pub fn interpret<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        self.lower(kernel).and_then(Program::interpret_core)
    }

    /// `interpret`, for any function that takes and gives what its signature says.
    pub(crate) fn interpret_core<T: Real>(
        (signature, function): (crate::Signature, Function),
    ) -> Result<Kernel<T>, Error> {
        let derivatives = Derivatives {
            gradient: Box::new(ad::gradient),
            second_order: Box::new(ad::second_order),
        };
        let interpreter =
            Interpreter::new(signature.clone(), Float::of::<T>(), function, derivatives);
        let interpreter = Validated::new(&signature, Float::of::<T>(), interpreter)?;
        // SAFETY: the interpreter was made for this signature and for `T`.
        Ok(unsafe { Kernel::new(signature, Arc::new(interpreter)) })
    }
}
