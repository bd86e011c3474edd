//! The seeds of a property test.

use std::ops::Range;

/// `count` seeds from 0. `LTLC_SEED` picks one seed or the first, and `LTLC_PROGRAMS` their number.
pub fn seeds(count: u64) -> Range<u64> {
    let setting = |name: &str| {
        let text = std::env::var(name).ok()?;
        Some(text.parse::<u64>().unwrap_or_else(|_| panic!("{name} is not a number")))
    };
    let first = setting("LTLC_SEED");
    let count = setting("LTLC_PROGRAMS").unwrap_or(if first.is_some() { 1 } else { count });
    let first = first.unwrap_or(0);
    first..first + count
}
