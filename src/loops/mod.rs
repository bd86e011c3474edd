//! From Core to a [`Plan`]: which loops run in lanes, in what number formats, and where tables live.
//!
//! Lanes and formats are chosen before differentiation, which carries them over. Expansion comes
//! after it, and leaves only what a processor has.

mod cost;
mod expand;
mod formats;
mod lanes;
mod plan;
mod variance;
mod wavefront;

pub use expand::run as expand;
pub use formats::choose as choose_formats;
pub use lanes::{mark as mark_lanes, prefers_items};
pub use plan::{Home, Lanes, Order, Plan, Tier, Variant, Varying, element_bytes};
pub use variance::{Shape, Variance};
pub use wavefront::skew;
