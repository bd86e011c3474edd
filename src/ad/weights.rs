//! A reduction's slope along each of its candidates.

use crate::ir::{Binary, Builder, For, Level, Max, Op, Smoothing, Value};

/// A reduction that has run, and so can weigh its candidates.
#[derive(Clone, Copy)]
pub struct Balance {
    pub max: Max,
    pub level: Level,
}

impl Balance {
    /// `position` is an integer: how many offers came before the candidate's. Only a hard maximum
    /// looks at it.
    pub fn weigh(self, b: &mut Builder, candidate: Value, position: Value) -> Value {
        let Balance { max, mut level } = self;
        let ty = b.function.slope_type(b.ty(candidate));
        if max.smoothing != Smoothing::Hard {
            return b.op(ty, Op::Weight { max, candidate, level });
        }
        // It is always 0, so it need not be saved.
        level.rest = b.real_as(b.ty(level.rest), 0.0);
        let candidate = b.convert(b.ty(level.top), position);
        b.op(ty, Op::Weight { max, candidate, level })
    }
}

/// How many iterations came before this one. After `hard::nest`, that is the position of the
/// candidate which the iteration offers to a hard maximum.
pub fn iteration(b: &mut Builder, range: &For) -> Value {
    if range.reversed {
        let last = b.with_int(Binary::Sub, range.end, 1);
        b.binary(Binary::Sub, last, range.counter)
    } else {
        b.binary(Binary::Sub, range.counter, range.start)
    }
}
