//! Every choice of how a kernel runs on a [`Machine`](crate::low::Machine): what the lanes run along, and where each
//! table is stored. The choices are data, a [`Plan`], and what follows only carries them out.

mod bits;
mod contraction;
mod cost;
mod divergence;
mod folding;
mod lanes;
pub mod parallel;
mod plan;
mod planner;
mod streaming;
pub mod threads;
mod variant;

pub use bits::run as pack_winners;
pub use contraction::run as contract_storage;
pub use divergence::{Divergence, LaneStride};
pub use folding::{Folds, run as fold_storage};
pub use lanes::{ItemGroups, MANY_STATES, groups, mark as mark_lanes, mark_all as mark_all_lanes};
pub use plan::{Plan, StorageClass};
pub use planner::Planner;
pub use streaming::run as stream_tables;
pub use variant::{Lanes, Order, PrecisionMode, Variant, Varying};
