//! Rules go in, and a Core function comes out: the atoms' scores, the groups of steps, and then
//! the outputs.

mod arithmetic;
mod atoms;
mod frames;
mod input_checks;
mod kernel;
mod loops;
mod outputs;
mod recurrences;
mod rows;
mod sheets;

pub use input_checks::refuse_distributions;
