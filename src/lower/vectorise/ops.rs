//! The operations of expanded Core.

use super::Vectoriser;
use crate::ir::{self, Constant};
use crate::low::{Binary, Comparison, Element, Op, Type, Unary, Value};
use crate::lower::frame;

impl Vectoriser<'_> {
    pub(super) fn op(&mut self, result: ir::Value, op: &ir::Op) -> Value {
        let ty = self.held_type(result);
        let mut held = |operand| self.held_for(result, operand);
        let lowered = match *op {
            ir::Op::Load(table, ref index) => return self.load(ty, table, index),
            ir::Op::Read(var) => return self.read(var),
            ir::Op::Temperature => {
                let tau = self.b.op(Type::scalar(Element::F64), Op::Slot(frame::TEMPERATURE));
                return self.convert(ty, tau);
            }
            ir::Op::Convert(a) => {
                let a = held(a);
                return self.convert(ty, a);
            }
            ir::Op::Const(Constant::Int(n)) => Op::Const(n.cast_unsigned()),
            ir::Op::Const(Constant::Bool(truth)) => Op::Const(truth.into()),
            ir::Op::Const(Constant::Real(bits)) => {
                Op::Const(ty.element.bits_of(f64::from_bits(bits)))
            }
            ir::Op::Size(size) => Op::Slot(self.buffers.frame.size(size)),
            ir::Op::Unary(op, a) => Op::Unary(unary(op), held(a)),
            ir::Op::Binary(op, a, b) => Op::Binary(binary(op), held(a), held(b)),
            ir::Op::Compare(op, a, b) => Op::Compare(comparison(op), held(a), held(b)),
            ir::Op::Fits(op, a, b) => Op::Fits(binary(op), held(a), held(b)),
            ir::Op::Select(condition, a, b) => Op::Select(held(condition), held(a), held(b)),
            ir::Op::MulAdd(a, b, c) => Op::MulAdd(held(a), held(b), held(c)),
            ir::Op::Weight { .. }
            | ir::Op::Octaves(_)
            | ir::Op::Scaled(..)
            | ir::Op::Unscaled(..) => unreachable!("{op:?} was not expanded"),
        };
        let value = self.b.op(ty, lowered);
        if let ir::Op::Binary(ir::Binary::Times, ..) = op {
            self.fusable.insert(value);
        }
        self.spread(result, value)
    }

    fn convert(&mut self, ty: Type, value: Value) -> Value {
        if self.b.ty(value) == ty { value } else { self.b.op(ty, Op::Convert(value)) }
    }
}

pub fn unary(op: ir::Unary) -> Unary {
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

pub fn comparison(comparison: ir::Comparison) -> Comparison {
    match comparison {
        ir::Comparison::Eq => Comparison::Eq,
        ir::Comparison::Ne => Comparison::Ne,
        ir::Comparison::Lt => Comparison::Lt,
        ir::Comparison::Le => Comparison::Le,
    }
}
