//! A kernel run by the interpreter: lowered and differentiated, and nothing more.

use std::sync::Arc;

use ltlc_runtime::{Error, Kernel, Real};

use crate::{Program, ad};
use crate::interp::{Derivatives, Interpreter};
use crate::ir::Float;

impl Program {
    /// The kernel of this name, run slowly in `f64` by the reference interpreter.
    #[doc(hidden)]
    pub fn interpret<T: Real>(&self, kernel: &str) -> Result<Kernel<T>, Error> {
        let (signature, function) = self.lower(kernel)?;
        let derivatives =
            Derivatives { gradient: Box::new(ad::gradient), second_order: Box::new(ad::second_order) };
        let interpreter =
            Interpreter::new(signature.clone(), Float::of::<T>(), function, derivatives);
        // SAFETY: the interpreter was made for this signature and for `T`.
        Ok(unsafe { Kernel::new(signature, Arc::new(interpreter)) })
    }
}
