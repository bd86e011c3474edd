//! Text in, a tree with spans out.

pub mod dp;
mod tree;

pub use tree::*;
