//! The operations of expanded Core.

use super::Vectoriser;
use crate::ir;
use crate::low::{Element, Op, Type, Value};
use crate::lower::{arithmetic, frame};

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
            ir::Op::Size(size) => Op::Slot(self.buffers.frame.size(size)),
            _ => arithmetic::translate(op, ty.element, held),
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
