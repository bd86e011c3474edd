//! The loops that rules are written in.

use crate::ir::{Builder, For, Value};

/// An upward loop whose iterations do not depend on each other.
pub fn parallel(b: &mut Builder, start: Value, end: Value, body: impl FnOnce(&mut Builder, Value)) {
    let range = For { independent: true, ..b.range(start, end) };
    b.for_each(range, body);
}

/// `parallel`, from 0.
pub fn each(b: &mut Builder, count: Value, body: impl FnOnce(&mut Builder, Value)) {
    let zero = b.int(0);
    parallel(b, zero, count, body);
}

pub fn upwards(b: &mut Builder, start: Value, end: Value, body: impl FnOnce(&mut Builder, Value)) {
    let range = b.range(start, end);
    b.for_each(range, body);
}

pub fn downwards(
    b: &mut Builder,
    start: Value,
    end: Value,
    body: impl FnOnce(&mut Builder, Value),
) {
    let range = For { reversed: true, ..b.range(start, end) };
    b.for_each(range, body);
}
