//! The runtime against a mock backend: what it passes to a kernel, and what it makes of the answer.

mod errors;
mod memory;
mod mock;
mod results;
mod threads;

use ltlc_runtime::{Call, Kernel, View};

/// Every input of the mock but `x`, as w = [1, 2], scale = 3 and k = 0.
fn call<'a>(kernel: &Kernel<f64>, x: View<'a, f64>) -> Call<'a, f64> {
    without_k(kernel, x).int_input("k", View::scalar(&0))
}

fn without_k<'a>(kernel: &Kernel<f64>, x: View<'a, f64>) -> Call<'a, f64> {
    kernel.call().input("x", x).input("w", &[1.0, 2.0]).input("scale", View::scalar(&3.0))
}

/// Numbers whose sum depends on its order.
fn awkward(count: usize) -> Vec<f64> {
    (0..count).map(|i| (i as f64).sin() * 1.1f64.powi(i as i32 % 50)).collect()
}
