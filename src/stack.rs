//! The surroundings in which the compiler works, whatever thread calls it.

use ltlc_runtime::with_default_float_modes;

/// The compiler recurses over the nesting of a program, which a caller's own stack may be too small
/// for. Only the pages that it touches cost memory. It also folds constants, which must round as
/// kernels do.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(128 << 20, || with_default_float_modes(work))
}
