//! Core for a processor: factoring, bands, wavefronts, number formats, matrix products, and expansion.
//!
//! Formats are chosen before differentiation, which carries them over. Expansion comes after it,
//! and leaves only what a processor has.

mod bands;
mod borders;
mod expand;
mod factor;
mod formats;
mod jam;
mod products;
mod resets;
mod running;
mod scans;
mod sink;
mod wavefront;

pub use bands::{Bands, confine as confine_to_bands, shear};
pub use borders::forward as forward_borders;
pub use expand::run as expand;
pub use factor::{is_guarded as is_factoring_guarded, run as factor};
pub use formats::{choose as choose_formats, growth};
pub use jam::run as jam;
pub use products::{form as form_products, reorder_sums};
pub use resets::run as expose_resets;
pub use running::run as run_maxima;
pub use scans::run as block_scans;
pub use sink::run as sink_channels;
pub use wavefront::{Sweeping, skew};
