//! The pipeline: a checked program in, kernels out.

mod bindings;
mod compile;
mod cuda;
mod emit;
mod interpret;
mod object;
mod pipeline;
#[cfg(test)]
mod tests;
