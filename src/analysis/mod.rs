//! What can be known about the integers of a Core function without running it.
//!
//! [`AffineForms`] gives each integer a linear form and each condition a constraint. On those rest
//! [`Bounds`], which limits the length of loops, and the [`Solver`], which proves conditions and
//! tells whether two accesses can touch one cell.

mod bounds;
mod constraint;
mod dependence;
mod eliminate;
mod forms;
mod iteration;
mod linear;
mod solver;
mod symbols;

pub use bounds::Bounds;
pub use constraint::Constraint;
pub use dependence::{AccessKind, Primed, TableAccess};
pub use forms::AffineForms;
pub use iteration::{IterationDomain, Loop, Visit, survey, survey_checks};
pub use linear::{Affine, Interval, Linear, Symbol};
pub use solver::{Assume, Solver, System};
pub use symbols::{Meaning, Symbols};
