//! The identities that let a pass write the general case: a mask that is all true, a stride of 1
//! or an offset of 0 then costs nothing. None touches real arithmetic.

use super::{Binary, Builder, Element, Op, Type, Unary, Value};

impl Builder {
    /// A simpler value that equals the operation, if there is one.
    pub(super) fn fold(&mut self, ty: Type, op: Op) -> Option<Value> {
        let constant = |value| self.function.constant(value);
        match op {
            Op::Splat(a) => constant(a).map(|bits| self.op(ty, Op::Const(bits))),
            Op::Select(condition, a, b) => {
                constant(condition).map(|bit| if bit == 0 { b } else { a })
            }
            Op::Unary(Unary::Not, a) => match self.function.op(a)? {
                Op::Const(bit) => Some(self.op(ty, Op::Const(bit ^ 1))),
                Op::Unary(Unary::Not, original) => Some(original),
                _ => None,
            },
            Op::Reduce(op @ (Binary::And | Binary::Or), mask) => match self.function.op(mask)? {
                Op::Const(bit) => Some(self.op(ty, Op::Const(bit))),
                Op::Splat(condition) => Some(condition),
                Op::Unary(Unary::Not, opposite) if op == Binary::Or => {
                    let all = self.reduce(Binary::And, opposite);
                    Some(self.not(all))
                }
                _ => None,
            },
            Op::Binary(op, a, b) if ty.element == Element::Bool => {
                let neutral = u64::from(op == Binary::And);
                let (known, other) = if constant(a).is_some() { (a, b) } else { (b, a) };
                constant(known).map(|bit| if bit == neutral { other } else { known })
            }
            Op::Binary(op, a, b) if ty.element == Element::Int => {
                match (op, constant(a).map(u64::cast_signed), constant(b).map(u64::cast_signed)) {
                    (_, Some(m), Some(n)) => {
                        Some(self.op(ty, Op::Const(op.wrapping(m, n).cast_unsigned())))
                    }
                    (Binary::Add | Binary::Sub, _, Some(0))
                    | (Binary::Mul, _, Some(1))
                    | (Binary::Mul, Some(0), _) => Some(a),
                    (Binary::Add, Some(0), _)
                    | (Binary::Mul, Some(1), _)
                    | (Binary::Mul, _, Some(0)) => Some(b),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
