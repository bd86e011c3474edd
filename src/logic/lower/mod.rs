//! Rules go in, and a Core function comes out: the atoms' scores, the groups of steps, and then
//! the outputs.

mod arithmetic;
mod frames;
mod input_checks;
mod kernel;
mod loops;
mod nans;
mod outputs;
mod probability;
mod recurrences;
mod rows;
mod sheets;
mod softmax;

pub use input_checks::{refuse_distributions, refuse_softmax_twice};
