//! Kernels as operations of [candle](candle_core)'s autograd.
//!
//! ```
//! use candle_core::{Device, Var};
//! use ltlc::candle::Layer;
//!
//! let source = ltlc::cookbook::find("dtw")?.source();
//! let dtw = Layer::new(&ltlc::Program::from_source(source)?.jit::<f32>("dtw")?);
//! let cost = Var::new(&[[0f32, 2.0], [1.0, 1.0], [2.0, 0.0]], &Device::Cpu)?;
//! let alignment = dtw.input("cost", &cost).path("value", "cost")?;
//! let gradients = alignment.sqr()?.sum_all()?.backward()?;
//! assert_eq!(gradients.get(&cost).unwrap().dims(), [3, 2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod layer;
mod operation;
mod snapshot;

pub use layer::Layer;
