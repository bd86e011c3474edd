//! Comparing arrays as the language's precision clause does.

use ltlc::{Real, Smoothing};

pub const SMOOTHINGS: [Smoothing; 3] = [Smoothing::Soft, Smoothing::Sparse, Smoothing::Hard];

/// The error that is allowed in values, and in derivatives.
pub fn error_bounds<T: Real>(smoothing: Smoothing) -> (f64, f64) {
    match (T::NAME, smoothing) {
        ("f64", _) => (1e-9, 1e-9),
        (_, Smoothing::Sparse) => (1e-5, 1e-2),
        _ => (1e-5, 1e-3),
    }
}

/// The largest difference, over the largest finite entry of `expected` or `floor`. Infinities and
/// NaN must be matched exactly.
pub fn error_of(got: &[f64], expected: &[f64], floor: f64) -> f64 {
    assert_eq!(got.len(), expected.len());
    let scale =
        expected.iter().filter(|x| x.is_finite()).fold(floor, |scale, x| scale.max(x.abs()));
    let difference = |(a, b): (&f64, &f64)| match (a - b).abs() {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        difference if difference.is_nan() => f64::INFINITY,
        difference => difference,
    };
    got.iter().zip(expected).map(difference).fold(0.0, f64::max) / scale
}
