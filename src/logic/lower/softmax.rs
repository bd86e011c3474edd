//! `scores softmax`: from the logits to each class's log-odds against the rest.
//!
//! Taking a class's share off the frame's total gives its rest, but cancels where the class is all
//! but certain. Only a *winner*, which is above all the others, can be: any other class has at most
//! half. So the shares of the others are summed by themselves, and measured from the runner-up so
//! that the sum cannot underflow. With T that sum, and gap the logit less the runner-up's:
//!
//! ```text
//! total = ln(e^gap(winner) + T)         p = e^gap · e^−total
//! odds  = gap − ln T                    for the winner
//!         gap − total − ln(1 − p)       for the others
//! ```
//!
//! That is one exponential and one short polynomial for each entry. No step magnifies an error, and
//! the precision clause allows for roundings at the size of the logits, so each step is narrow.

use super::loops::{each, upwards};
use super::recurrences::Trace;
use crate::ir::Binary::{Add, Mul, Sub};
use crate::ir::{
    Binary, Builder, Comparison, Extent, Max, SHORT_SUM, Table, TableKind, Type, Unary, Value,
};

pub fn log_odds(b: &mut Builder, trace: Trace, logits: Table, classes: i64) -> Table {
    let [copy, shares, odds] = ["entries", "shares", "odds"].map(|name| {
        let shape = vec![Extent::Const(classes), Extent::Size(0)];
        b.function.new_table(name, TableKind::Assigned, Type::REAL, shape)
    });
    // The loops below walk down columns. The caller's rows may lie a power of two apart, and would
    // then all compete for one set of the cache.
    let rows = b.int(classes);
    each(b, rows, |b, class| {
        each(b, trace.frames, |b, t| {
            let logit = b.load(logits, &[class, t]);
            b.store(copy, &[class, t], logit);
        });
    });
    each(b, trace.frames, |b, t| {
        let frame = Frame { logits: copy, shares, classes, t };
        let baseline = frame.baseline(b);
        let summary = frame.write_shares(b, baseline);
        frame.write_odds(b, baseline, summary, odds);
    });
    odds
}

#[derive(Clone, Copy)]
struct Frame {
    logits: Table,
    /// e^gap, and 0 for the winner.
    shares: Table,
    classes: i64,
    t: Value,
}

/// What a frame's logits are measured from. The odds do not depend on it, so it has no derivative.
#[derive(Clone, Copy)]
struct Baseline {
    logit: Value,
    /// The largest gap that is not a winner's.
    threshold: Value,
    /// What to take off the winners' sum for their part in the total: +∞ where there is none.
    offset: Value,
}

/// One class in one frame.
struct Entry {
    cell: [Value; 2],
    logit: Value,
    gap: Value,
    /// False for the winner, and for a NaN, which so reaches the total.
    loses: Value,
}

#[derive(Clone, Copy)]
struct Summary {
    total: Value,
    /// The winner's log-odds.
    lead: Value,
}

impl Frame {
    fn baseline(self, b: &mut Builder) -> Baseline {
        let [lowest, highest, zero, below] =
            [f64::NEG_INFINITY, f64::INFINITY, 0.0, -1.0].map(|x| b.real(x));
        let top = b.declare(Binary::Max, lowest);
        let second = b.declare(Binary::Max, lowest);
        let start = b.int(0);
        let end = b.int(self.classes);
        upwards(b, start, end, |b, class| {
            let logit = b.load(self.logits, &[class, self.t]);
            let so_far = b.read(top);
            let beaten = b.binary(Binary::Min, so_far, logit);
            b.update(second, beaten);
            b.update(top, logit);
        });
        let top = b.read(top);
        let second = b.read(second);
        // Nothing can be measured from −∞, so a winner with no rival is its own baseline.
        let is_unopposed = b.compare(Comparison::Eq, second, lowest);
        let is_infinite = b.compare(Comparison::Eq, top, highest);
        let alone = b.select(is_infinite, zero, top);
        let logit = b.select(is_unopposed, alone, second);
        let threshold = b.select(is_unopposed, below, zero);

        // Several logits of +∞ all win. Their own odds are NaN, but the others' are still −∞.
        let offset = b.select(is_infinite, zero, logit);
        let top_gap = narrow_binary(b, Sub, top, logit);
        let is_tied = b.compare(Comparison::Le, top_gap, threshold);
        Baseline { logit, threshold, offset: b.select(is_tied, highest, offset) }
    }

    fn each_class(
        self,
        b: &mut Builder,
        baseline: Baseline,
        body: impl FnOnce(&mut Builder, Entry),
    ) {
        let classes = b.int(self.classes);
        each(b, classes, |b, class| {
            let cell = [class, self.t];
            let logit = b.load(self.logits, &cell);
            let gap = narrow_binary(b, Sub, logit, baseline.logit);
            let loses = b.compare(Comparison::Le, gap, baseline.threshold);
            body(b, Entry { cell, logit, gap, loses });
        });
    }

    fn write_shares(self, b: &mut Builder, baseline: Baseline) -> Summary {
        let [lowest, zero, one] = [f64::NEG_INFINITY, 0.0, 1.0].map(|x| b.real(x));
        let rivals = b.declare(Add, zero);
        let winners = b.declare(Add, zero);
        self.each_class(b, baseline, |b, Entry { cell, logit, gap, loses }| {
            let own = b.select(loses, zero, logit);
            b.update(winners, own);
            let exponent = b.select(loses, gap, lowest);
            let share = narrow_unary(b, Unary::Share, exponent);
            b.store(self.shares, &cell, share);
            b.update(rivals, share);
        });
        let winners = b.read(winners);
        let winners = b.unary(Unary::Narrow, winners);
        let mut rivals = b.read(rivals);
        if self.classes <= SHORT_SUM {
            rivals = b.unary(Unary::Narrow, rivals);
        }
        // Without rivals the sum is 0, where the logarithm has no finite slope.
        let is_unopposed = b.compare(Comparison::Eq, rivals, zero);
        let rivals = b.select(is_unopposed, one, rivals);
        let rivals = narrow_unary(b, Unary::Log, rivals);
        let rivals = b.select(is_unopposed, lowest, rivals);

        let winner = narrow_binary(b, Sub, winners, baseline.offset);
        let total = b.max(Max::LOG_SUM_EXP, &[winner, rivals]);
        let gap = narrow_binary(b, Sub, winners, baseline.logit);
        Summary { total, lead: narrow_binary(b, Sub, gap, rivals) }
    }

    fn write_odds(self, b: &mut Builder, baseline: Baseline, summary: Summary, odds: Table) {
        let log_scale = narrow_unary(b, Unary::Neg, summary.total);
        let scale = narrow_unary(b, Unary::Share, log_scale);
        self.each_class(b, baseline, |b, Entry { cell, gap, loses, .. }| {
            let share = b.load(self.shares, &cell);
            let probability = narrow_binary(b, Mul, share, scale);
            let log_of_rest = narrow_unary(b, Unary::LogOfRest, probability);
            let log_probability = narrow_binary(b, Add, gap, log_scale);
            let of_loser = narrow_binary(b, Sub, log_probability, log_of_rest);
            let score = b.select(loses, of_loser, summary.lead);
            b.store(odds, &cell, score);
        });
    }
}

fn narrow_unary(b: &mut Builder, op: Unary, x: Value) -> Value {
    let result = b.unary(op, x);
    b.unary(Unary::Narrow, result)
}

fn narrow_binary(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let result = b.binary(op, x, y);
    b.unary(Unary::Narrow, result)
}
