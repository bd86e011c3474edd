//! The search for a NaN that no score would show.

use super::loops::each;
use super::recurrences::Trace;
use super::rows::Column;
use crate::ir::{Binary, Builder, Comparison, Table, Value};

/// Whether any of the rows holds a NaN.
pub fn any_nan(b: &mut Builder, trace: Trace, atoms: Table, rows: &[i64]) -> Value {
    if rows.is_empty() {
        return b.bool(false);
    }
    let zero = b.real(0.0);
    let one = b.real(1.0);
    let count = b.int(rows.len() as i64);
    let rows = Column::new(b, "named_atoms", rows);
    let seen = b.declare(Binary::Max, zero);
    each(b, count, |b, index| {
        let row = rows.at(b, index);
        each(b, trace.frames, |b, t| {
            let score = b.load(atoms, &[row, t]);
            let is_nan = b.compare(Comparison::Ne, score, score);
            let flag = b.select(is_nan, one, zero);
            b.update(seen, flag);
        });
    });
    let seen = b.read(seen);
    b.compare(Comparison::Lt, zero, seen)
}
