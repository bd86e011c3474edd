//! What can be known about the integers of a Core function without running it.
//!
//! [`Forms`] gives each integer a linear form and each condition a formula. On those rest
//! [`Bounds`], which limits the length of loops, and the [`Solver`], which proves conditions and
//! tells whether two accesses can touch one cell.

mod bounds;
mod dependence;
mod eliminate;
mod forms;
mod formula;
mod linear;
mod place;
mod solver;
mod symbols;

pub use bounds::Bounds;
pub use dependence::{Touch, TouchKind, Twin};
pub use forms::Forms;
pub use formula::Formula;
pub use linear::{Affine, Interval, Linear, Symbol};
pub use place::{Loop, Place, Visit, survey, survey_checks};
pub use solver::{Assume, Solver, System};
pub use symbols::{Meaning, Symbols};
