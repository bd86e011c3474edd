//! A syntax tree in; checked kernels out.

pub mod dp;
pub mod graph;
mod settings;

use std::path::Path;

use ltlc_runtime::Smoothing;

use crate::diag::Source;

/// What a `dp` or a `graph` needs from outside its own text.
pub struct Context<'a> {
    pub source: &'a Source,
    /// What the path after `from` is relative to.
    pub folder: &'a Path,
    pub smoothing: Option<Smoothing>,
    pub temperature: Option<f64>,
}
