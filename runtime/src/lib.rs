//! Calls kernels that ltlc compiled, without the compiler.
//!
//! ```no_run
//! use ltlc_runtime::{Library, View};
//!
//! // SAFETY: this file comes from our own `ltlc compile dtw.ltl -o libdtw.so`.
//! let library = unsafe { Library::open("libdtw.so") }?;
//! let dtw = library.kernel::<f32>("dtw")?;
//! let cost = [0.0, 1.0, 2.0, 1.0, 0.0, 1.0];
//! let result = dtw.call().input("cost", View::new(&cost, &[2, 3])?).gradient_of("value")?;
//! println!("{:?}", result.gradients.get("cost")?);
//! # Ok::<(), ltlc_runtime::Error>(())
//! ```

// A call passes through `call`, `arguments`, `binding`, `plan`, `launch`, `tasks` and `frame`.
#[doc(hidden)]
pub mod abi;
mod abi_call;
mod arguments;
mod array;
mod backend;
mod binding;
mod buffers;
mod call;
mod choice;
mod derivations;
mod element;
mod error;
mod float_modes;
mod formula;
mod kernel;
mod launch;
mod library;
mod manifest;
mod plan;
mod progress;
mod sanitiser;
mod shape;
mod signature;
mod tasks;
mod team;
mod threads;
mod view;
#[doc(hidden)]
pub mod walks;

pub use array::{Array, Arrays};
#[doc(hidden)]
pub use backend::Backend;
pub use call::{Call, FirstOrder, Pass, SecondOrder, Tape};
#[doc(hidden)]
pub use choice::Choice;
pub use derivations::Derivations;
pub use element::Real;
pub use error::{Error, ErrorKind};
#[doc(hidden)]
pub use float_modes::with_default_float_modes;
pub use formula::SizeFormula;
#[doc(hidden)]
pub use formula::{Formula, Operator};
pub use kernel::Kernel;
pub use library::Library;
pub use manifest::Manifest;
#[doc(hidden)]
pub use progress::Progress;
pub use signature::{
    Axis, Check, Compat, KernelKind, Port, Scores, Semantics, Signature, SizeSum, Smoothing,
};
#[doc(hidden)]
pub use team::{Milestone, Team};
pub use view::View;
