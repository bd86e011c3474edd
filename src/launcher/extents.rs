//! Lowers the length of an axis to a function, where it is more than a size plus a constant.

use ltlc_runtime::Signature;

use super::arguments::Args;
use super::writer::{self, Int, Writer};
use crate::ir::{self, Extent, TableKind};
use crate::low::{Binary, Function};

/// The low and the high word of a 128-bit integer.
type Wide<'w> = [Int<'w>; 2];

/// `fn(args, item)`, which gives the nearest word to what `Extent::evaluate` does.
pub fn lower(extent: &Extent, core: &ir::Function, signature: &Signature) -> Function {
    writer::function(&signature.name, None, |w, [args, item]| {
        [narrow(Lowering { w, core, args: Args(args), item }.extent(extent))]
    })
}

struct Lowering<'w, 'f> {
    w: &'w Writer,
    core: &'f ir::Function,
    args: Args<'w>,
    item: Int<'w>,
}

impl<'w> Lowering<'w, '_> {
    fn extent(&self, extent: &Extent) -> Wide<'w> {
        let w = self.w;
        match *extent {
            Extent::Const(n) => widen(w.int(n)),
            Extent::Size(size) => widen(self.args.length(w.int(size as i64), self.item)),
            Extent::Scalar(table) => {
                let TableKind::Port { index, shared, .. } = self.core[table].kind else {
                    unreachable!("a scalar is an input")
                };
                widen(self.args.scalar(w.int(index as i64), w.int(i64::from(shared)), self.item))
            }
            Extent::Binary(op, ref a, ref b) => binary(op, self.extent(a), self.extent(b)),
        }
    }
}

fn binary<'w>(op: ir::Binary, a: Wide<'w>, b: Wide<'w>) -> Wide<'w> {
    let first_if = |condition: Int<'w>| [0, 1].map(|half| condition.select(a[half], b[half]));
    match op {
        ir::Binary::Add => {
            let low = a[0] + b[0];
            [low, a[1] + b[1] + low.below(a[0]).select(1, 0)]
        }
        ir::Binary::Sub => [a[0] - b[0], a[1] - b[1] - a[0].below(b[0]).select(1, 0)],
        ir::Binary::Mul => {
            [a[0] * b[0], a[0].binary(Binary::MulHigh, b[0]) + a[0] * b[1] + a[1] * b[0]]
        }
        ir::Binary::Min => first_if(less(a, b)),
        ir::Binary::Max => first_if(less(b, a)),
        ir::Binary::FloorDiv => widen(narrow(a) / narrow(b)),
        ir::Binary::Mod => widen(narrow(a).binary(Binary::Mod, narrow(b))),
        _ => unreachable!("{op:?} does not take integers"),
    }
}

fn less<'w>(a: Wide<'w>, b: Wide<'w>) -> Int<'w> {
    a[1].lt(b[1]) | (a[1].eq(b[1]) & a[0].below(b[0]))
}

fn widen(n: Int) -> Wide {
    [n, n >> 63]
}

fn narrow([low, high]: Wide) -> Int {
    high.eq(low >> 63).select(low, (high >> 63) ^ i64::MAX)
}
