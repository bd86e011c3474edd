//! The pipeline: a checked program in, kernels out.

mod bindings;
mod interpret;
mod native;
mod pipeline;
#[cfg(test)]
mod tests;
