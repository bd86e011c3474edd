//! Soft-DTW and its gradient, the expected alignment, from a compiled library and no compiler:
//!
//! ```text
//! ltlc compile examples/cookbook/dtw.ltl -o libalign.so
//! cargo run --example align libalign.so
//! ```

use ltlc_runtime::{Error, Library, View};

fn main() -> Result<(), Error> {
    let path = std::env::args_os().nth(1).unwrap_or("libalign.so".into());
    // SAFETY: loading a library runs its code, and this one is the user's own.
    let dtw = unsafe { Library::open(path) }?.kernel::<f32>("dtw")?;

    let cost = [0.0, 1.0, 4.0, 1.0, 0.0, 1.0, 4.0, 1.0, 0.0];
    let call = dtw.call().input("cost", View::new(&cost, &[3, 3])?).temperature(0.5);
    let result = call.gradient_of("value")?;

    println!("value {:.3}", result.outputs.get("value")?[0]);
    for row in result.gradients.get("cost")?.chunks(3) {
        println!("  {:.2} {:.2} {:.2}", row[0], row[1], row[2]);
    }
    Ok(())
}
