//! What can be known about the integers of a Core function without running it.
//!
//! [`Forms`] gives each integer a linear form and each condition a formula. On those rest
//! [`Bounds`], which limits the length of loops, and the solver that proofs go through.

mod bounds;
mod forms;
mod formula;
mod linear;
mod symbols;

pub use bounds::Bounds;
pub use forms::Forms;
pub use formula::Formula;
pub use linear::{Interval, Linear, Symbol};
pub use symbols::{Meaning, Symbols};
