//! The operations of expanded Core that every schedule translates alike.

use crate::ir::{self, Constant};
use crate::low::{Binary, Comparison, Element, Op, Unary, Value};

/// A constant, or an operation on its operands alone, whose result is an `element`.
pub fn translate(op: &ir::Op, element: Element, mut get: impl FnMut(ir::Value) -> Value) -> Op {
    match *op {
        ir::Op::Const(Constant::Int(n)) => Op::Const(n.cast_unsigned()),
        ir::Op::Const(Constant::Bool(truth)) => Op::Const(truth.into()),
        ir::Op::Const(Constant::Real(bits)) => Op::Const(element.bits_of(f64::from_bits(bits))),
        ir::Op::Unary(op, a) => Op::Unary(unary(op), get(a)),
        ir::Op::Binary(op, a, b) => Op::Binary(binary(op), get(a), get(b)),
        ir::Op::Compare(op, a, b) => Op::Compare(comparison(op), get(a), get(b)),
        ir::Op::Fits(op, a, b) => Op::Fits(binary(op), get(a), get(b)),
        ir::Op::Select(condition, a, b) => Op::Select(get(condition), get(a), get(b)),
        ir::Op::MulAdd(a, b, c) => Op::MulAdd(get(a), get(b), get(c)),
        _ => unreachable!("{op:?} depends on the schedule, or was not expanded"),
    }
}

fn unary(op: ir::Unary) -> Unary {
    match op {
        ir::Unary::Not => Unary::Not,
        ir::Unary::Neg => Unary::Neg,
        ir::Unary::Abs => Unary::Abs,
        ir::Unary::Sqrt => Unary::Sqrt,
        ir::Unary::Pow2 => Unary::Pow2,
        ir::Unary::Exponent => Unary::Exponent,
        ir::Unary::Mantissa => Unary::Mantissa,
        _ => unreachable!("{op:?} was not expanded"),
    }
}

pub fn binary(op: ir::Binary) -> Binary {
    match op {
        ir::Binary::Add => Binary::Add,
        ir::Binary::Sub => Binary::Sub,
        ir::Binary::Mul | ir::Binary::Times => Binary::Mul,
        ir::Binary::Div => Binary::Div,
        ir::Binary::FloorDiv => Binary::FloorDiv,
        ir::Binary::Mod => Binary::Mod,
        ir::Binary::Min => Binary::Min,
        ir::Binary::Max => Binary::Max,
        ir::Binary::And => Binary::And,
        ir::Binary::Or => Binary::Or,
        ir::Binary::Scale | ir::Binary::Pow => unreachable!("{op:?} was not expanded"),
    }
}

fn comparison(comparison: ir::Comparison) -> Comparison {
    match comparison {
        ir::Comparison::Eq => Comparison::Eq,
        ir::Comparison::Ne => Comparison::Ne,
        ir::Comparison::Lt => Comparison::Lt,
        ir::Comparison::Le => Comparison::Le,
    }
}
