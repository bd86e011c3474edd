//! The number types that arrays hold.

use std::fmt::{Debug, Display};
use std::ops::AddAssign;

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// The precision of a kernel: `f32` or `f64`.
pub trait Real:
    sealed::Sealed + Copy + Debug + Default + Display + PartialOrd + AddAssign + Send + Sync + 'static
{
    /// `"f32"` or `"f64"`.
    const NAME: &'static str;

    /// The nearest number of this precision.
    fn from_f64(x: f64) -> Self;

    /// The same number, as an `f64`.
    fn to_f64(self) -> f64;
}

impl Real for f32 {
    const NAME: &'static str = "f32";

    fn from_f64(x: f64) -> f32 {
        x as f32
    }

    fn to_f64(self) -> f64 {
        f64::from(self)
    }
}

impl Real for f64 {
    const NAME: &'static str = "f64";

    fn from_f64(x: f64) -> f64 {
        x
    }

    fn to_f64(self) -> f64 {
        self
    }
}
