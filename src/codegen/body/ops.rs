//! The operations of expanded Core.

use cranelift_codegen::ir::types;

use super::Translator;
use super::emit::{Datum, Form, Ints};
use crate::codegen::frame;
use crate::ir::{Constant, Op, Type, Unary, Value};

impl Translator<'_> {
    pub(super) fn op(&mut self, result: Value, op: &Op) -> Datum {
        let Form { ty, shape } = self.form(result);
        match *op {
            Op::Const(Constant::Int(n)) => Ints::uniform(self.emit.int(n)).into(),
            Op::Const(Constant::Bool(truth)) => self.emit.truth(truth).into(),
            Op::Const(Constant::Real(bits)) => self.emit.real(ty, f64::from_bits(bits)).into(),
            Op::Size(size) if shape.is_uniform() => {
                Ints::uniform(self.word(self.frame.size(size, 0))).into()
            }
            Op::Size(size) => {
                Ints::Each([0, 1, 2, 3].map(|lane| self.word(self.frame.size(size, lane)))).into()
            }
            Op::Temperature => {
                let tau = self.slot(types::F64, frame::TEMPERATURE);
                let tau = self.emit.splat(tau);
                self.emit.convert(ty, tau).into()
            }
            Op::Load(table, ref index) => self.load(table, index),
            Op::Read(var) => self.read(result, var),
            Op::Unary(Unary::Not, a) => self.emit.not(self.mask(a)).into(),
            Op::Unary(op, a) => self.emit.reals_unary(op, self.reals(a)).into(),
            Op::Binary(op, a, b) => self.emit.binary(shape, op, self.datum(a), self.datum(b)),
            Op::Compare(comparison, a, b) if self.function[a] == Type::Int => {
                self.emit.compare_ints(shape, comparison, self.ints(a), self.ints(b)).into()
            }
            Op::Compare(comparison, a, b) => {
                self.emit.compare_reals(comparison, self.reals(a), self.reals(b)).into()
            }
            Op::Fits(op, a, b) => self.emit.fits(shape, op, self.ints(a), self.ints(b)).into(),
            Op::Select(condition, a, b) => {
                self.emit.select(shape, self.mask(condition), self.datum(a), self.datum(b))
            }
            Op::MulAdd(a, b, c) => self.emit.mul_add([a, b, c].map(|x| self.reals(x))).into(),
            Op::Convert(a) => match self.datum(a) {
                Datum::Ints(ints) => self.emit.ints_to_reals(ty, ints).into(),
                reals => self.emit.convert(ty, reals.reals()).into(),
            },
            Op::Weight { .. } => unreachable!("a weight was not expanded"),
        }
    }
}
