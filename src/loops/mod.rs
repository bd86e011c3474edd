//! From Core to a [`Plan`]: which loops run in lanes, in what number formats, and where tables live.

mod plan;

pub use plan::{Home, Lanes, Order, Plan, Tier, Variant, Varying};
