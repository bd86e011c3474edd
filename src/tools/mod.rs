//! Rules beside labels: mining them from annotations, verifying traces against them, and taking
//! one apart to see where its score comes from.

mod labels;
mod mine;
mod signal;
#[cfg(feature = "cli")]
pub(crate) mod subformulas;
mod verify;
mod witness;

pub use labels::Labels;
pub use mine::{MinedRule, MinedRules, Mining, RuleKind};
pub use verify::Violation;
