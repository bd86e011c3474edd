//! Rules beside labels: mining them from annotations, verifying traces against them, decoding
//! under them, and taking one apart to see where its score comes from.

pub(crate) mod comparisons;
mod counts;
mod decode;
mod labels;
mod mine;
mod mined;
mod signal;
pub(crate) mod subformulas;
mod truths;
pub(crate) mod verify;
mod witness;

pub use decode::{Decoded, Decoder, Decoding, Progress, Status};
pub use labels::Labels;
pub use mine::Mining;
pub use mined::{MinedRule, MinedRules, RuleKind};
pub use verify::Violation;

use ltlc_runtime::{Error, ErrorKind};

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Argument, message)
}
