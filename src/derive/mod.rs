//! Kernels that are derived from a kernel. Each is a transformation of lowered Core, so its result
//! is an ordinary function, which every pass, derivative and engine takes as it takes any other.
//!
//! | module | gives |
//! | --- | --- |
//! | `temperature` | the temperature, or gamma, as an input with a gradient |
//! | `entropy` | entropy, cross-entropy and KL, as one more output |
//! | `shortcut` | a faster way to the entropy alone |
//! | `walk` | the likeliest derivations, and samples |

mod entropy;
mod paths;
mod shadow;
mod shortcut;
mod sweep;
mod temperature;
mod walk;

use ltlc_runtime::Signature;

use self::entropy::Measure;
pub use self::paths::{Gibbs, Paths};
pub use self::shortcut::Shortcut;
use crate::check::dp::Origins;
use crate::diag::{Diagnostic, code};
use crate::ir::{Function, TableKind};
use crate::opt::DCE;

/// What [`Program::derive`](crate::Program::derive) makes of a kernel. All but the first two need a
/// path program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Derived {
    /// The kernel with one more input, `shared temperature: real`, or `gamma` for rules. That
    /// replaces the call's own, and has a gradient.
    Learnable,
    /// The kernel with none of its real inputs `shared`, so that each item has gradients of its own.
    Unshared,
    /// The kernel with one more output, `entropy`.
    Entropy,
    /// The kernel with one more output, `cross_entropy`, and the inputs of a second distribution:
    /// `x'` for each real input `x`, and `shared temperature': real`.
    CrossEntropy,
    /// As `CrossEntropy`, with the output `kl`.
    Kl,
    /// A kernel for [`Call::best`](crate::Call::best).
    Best,
    /// A kernel for [`Call::samples`](crate::Call::samples).
    Samples,
}

/// `origins` are those of a `dp` or a `graph` as it was written. The result is a faster way to the
/// derived kernel's outputs, if there is one.
pub fn apply(
    derived: Derived,
    signature: &mut Signature,
    function: &mut Function,
    origins: Option<&Origins>,
) -> Result<Option<Shortcut>, Diagnostic> {
    sweep::check_growth(function)?;
    let paths = || paths(signature, function, origins);
    let mut shortcut = None;
    match derived {
        Derived::Learnable => temperature::make_input(signature, function),
        Derived::Unshared => {
            unshare(signature, function);
            Ok(())
        }
        Derived::Entropy => {
            let paths = paths()?;
            shortcut = Shortcut::of(&paths, signature, function);
            entropy::add(Measure::Entropy, &paths, signature, function)
        }
        Derived::CrossEntropy => {
            entropy::add(Measure::CrossEntropy, &paths()?, signature, function)
        }
        Derived::Kl => entropy::add(Measure::Kl, &paths()?, signature, function),
        Derived::Best => walk::best(&paths()?, signature, function),
        Derived::Samples => walk::samples(&paths()?, signature, function),
    }?;
    function.sizes.clone_from(&signature.sizes);
    DCE.apply(function);
    Ok(shortcut)
}

fn unshare(signature: &mut Signature, function: &mut Function) {
    signature.inputs.iter_mut().for_each(|input| input.shared &= input.int);
    for table in &mut function.tables {
        if let TableKind::Port { shared, .. } = &mut table.kind {
            *shared &= !table.ty.is_real();
        }
    }
}

/// How the kernel's value follows from its choices, or why it is no path program.
pub fn paths<'a>(
    signature: &Signature,
    function: &Function,
    origins: Option<&'a Origins>,
) -> Result<Paths<'a>, Diagnostic> {
    let origins = origins.ok_or_else(|| {
        Diagnostic::unplaced(format!("{} has no derivations", code(&signature.name))).hint(
            "only a `dp` or `graph` has them, as it is written; rules and derived kernels do not",
        )
    })?;
    Paths::of(function, origins)
}
