//! A reduction's derivative along each of its candidates.

use crate::ir::{Binary, Builder, For, Max, Op, Residuals, Value};

/// A reduction that has run, and so can weigh its candidates.
#[derive(Clone, Copy)]
pub struct Balance {
    pub max: Max,
    pub residuals: Residuals,
}

impl Balance {
    /// `position` is an integer: how many offers came before the candidate's. Only a reduction that
    /// selects looks at it.
    pub fn weigh(self, b: &mut Builder, candidate: Value, position: Value) -> Value {
        let Balance { max, residuals } = self;
        let ty = b.function.slope_type(b.ty(candidate));
        let (candidate, residuals) = max.kind().weight_operands(b, candidate, position, residuals);
        b.op(ty, Op::Weight { max, candidate, residuals })
    }
}

/// How many iterations came before this one. In a prepared reduction that selects, that is the
/// position of the candidate which the iteration offers.
pub fn iteration(b: &mut Builder, range: &For) -> Value {
    if range.reversed {
        let last = b.with_int(Binary::Sub, range.end, 1);
        b.binary(Binary::Sub, last, range.counter)
    } else {
        b.binary(Binary::Sub, range.counter, range.start)
    }
}
