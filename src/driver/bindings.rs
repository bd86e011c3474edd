//! What a binding to another language must know of a kernel, beyond its signature.

use ltlc_runtime::{Error, KernelKind, Signature};

use crate::Program;
use crate::derive::Gibbs;
use crate::ir::{Op, Stmt, Temperature, contains};
use crate::stack::with_deep_stack;

/// A derivation's log probability is its value less the program's, times `sign`, and over the call's
/// temperature if it `has_temperature`.
pub struct Density {
    /// `None` if that is not so, as where maxima and minima are mixed.
    pub sign: Option<f64>,
    pub has_temperature: bool,
    /// Whether a derivation's value is the product of the inputs with its indicator.
    pub is_linear: bool,
    /// Why derivations have no probabilities under the kernel's smoothing, if they have none.
    pub refusal: Option<Error>,
}

impl Program {
    /// Fails if an override has no effect on this kernel, though it may have on another.
    #[doc(hidden)]
    pub fn check_options_of(&self, kernel: &Signature) -> Result<(), Error> {
        self.check_options(std::slice::from_ref(kernel))
    }

    /// For each input, whether a change of its values behind the kernel's back, during a call or
    /// between forward and backward, could lead it out of its memory.
    ///
    /// An index is checked once, and worked out again wherever it is needed. It follows from the
    /// integers, and from reals only through a comparison. Rules compare reals to find a frame, but
    /// are in range whichever they find.
    #[doc(hidden)]
    pub fn steering_inputs(&self, kernel: &Signature) -> Result<Vec<bool>, Error> {
        let reals_steer =
            kernel.kind != KernelKind::Rules && with_deep_stack(|| self.compares_reals(kernel))?;
        Ok(kernel.inputs.iter().map(|input| input.int || reals_steer).collect())
    }

    /// How the log probability of a derivation follows from its value, or why there are none.
    #[doc(hidden)]
    pub fn density(&self, kernel: &str) -> Result<Density, Error> {
        let paths = self.paths(kernel)?;
        let sign = |gibbs: Gibbs| if gibbs.is_negated { -1.0 } else { 1.0 };
        Ok(Density {
            sign: paths.gibbs.map(sign),
            has_temperature: paths.gibbs.is_some_and(|it| it.temperature == Temperature::Call),
            is_linear: paths.is_linear,
            refusal: paths.require_soft("`log_prob`").err().map(|it| self.error(it)),
        })
    }

    fn compares_reals(&self, kernel: &Signature) -> Result<bool, Error> {
        // The comparisons that a derived kernel adds pick only among what the program has checked.
        let (_, function) = self.written().lower(&kernel.name)?;
        let compares = |stmt: &Stmt| matches!(*stmt, Stmt::Let(_, Op::Compare(_, a, _)) if function[a].is_real());
        Ok(function.stages.iter().any(|stage| contains(stage, compares)))
    }
}
