//! Comparing arrays as the language's precision clause does.

/// The largest difference, over the largest finite entry of `expected` or `floor`. Infinities and
/// NaN must be matched exactly.
pub fn error_of(got: &[f64], expected: &[f64], floor: f64) -> f64 {
    assert_eq!(got.len(), expected.len());
    let scale = expected.iter().filter(|x| x.is_finite()).fold(floor, |scale, x| scale.max(x.abs()));
    let difference = |(a, b): (&f64, &f64)| match (a - b).abs() {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        difference if difference.is_nan() => f64::INFINITY,
        difference => difference,
    };
    got.iter().zip(expected).map(difference).fold(0.0, f64::max) / scale
}
