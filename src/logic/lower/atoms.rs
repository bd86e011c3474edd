//! From the input `logits` to the atoms' scores.

use super::loops::{downwards, each, upwards};
use super::recurrences::Trace;
use super::rows::Column;
use crate::ir::{Binary, Builder, Comparison, Extent, Max, Table, TableKind, Type, Value};

/// Each class's log-odds against the rest. The rest is the classes before it and those after it,
/// never the total less its own share, which would cancel where the class is all but certain.
pub fn log_odds(b: &mut Builder, trace: Trace, logits: Table, classes: i64) -> Table {
    let [before, after, odds] = [("before", 1), ("after", 1), ("odds", 0)].map(|(name, spare)| {
        let shape = vec![Extent::Const(classes + spare), Extent::Size(0)];
        b.function.new_table(name, TableKind::Assigned, Type::REAL, shape)
    });
    let nothing = b.real(f64::NEG_INFINITY);
    let classes = b.int(classes);
    each(b, trace.frames, |b, t| {
        b.store(before, &[trace.zero, t], nothing);
        b.store(after, &[classes, t], nothing);
    });
    let add_class = |b: &mut Builder, sums: Table, [class, from, to]: [Value; 3], t: Value| {
        let candidates = [b.load(sums, &[from, t]), b.load(logits, &[class, t])];
        let sum = b.max(Max::LOG_SUM_EXP, &candidates);
        b.store(sums, &[to, t], sum);
    };
    upwards(b, trace.zero, classes, |b, class| {
        let next = b.with_int(Binary::Add, class, 1);
        each(b, trace.frames, |b, t| add_class(b, before, [class, class, next], t));
    });
    downwards(b, trace.zero, classes, |b, class| {
        let next = b.with_int(Binary::Add, class, 1);
        each(b, trace.frames, |b, t| {
            add_class(b, after, [class, next, class], t);
            let sides = [b.load(before, &[class, t]), b.load(after, &[next, t])];
            let own = b.load(logits, &[class, t]);
            let rest = b.max(Max::LOG_SUM_EXP, &sides);
            let score = b.binary(Binary::Sub, own, rest);
            b.store(odds, &[class, t], score);
        });
    });
    odds
}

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
