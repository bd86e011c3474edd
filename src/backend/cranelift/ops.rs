//! The operations of the low-level IR. A scalar real is held in every lane, so a splat is free.

use cranelift_codegen::ir::{GlobalValueData, InstBuilder, MemFlagsData, types};

use super::emit::{Datum, Ints, scalar_type};
use super::translate::Translator;
use crate::low::{Element, Op, Type, Unary, Value};

impl Translator<'_> {
    pub fn op(&mut self, result: Value) -> Datum {
        let ty @ Type { element, is_vector } = self.function.ty(result);
        match self.function.op(result).expect("a `Let` has an operation") {
            Op::Const(bits) => self.emit.constant(element, bits),
            Op::Slot(offset) => self.slot(ty, offset),
            Op::Address(symbol) => {
                let name = self.name(Some(symbol));
                let colocated = self.is_relocatable;
                let data =
                    GlobalValueData::Symbol { name, offset: 0.into(), colocated, tls: false };
                let global = self.emit.builder.create_global_value(data);
                Ints::uniform(self.emit.ins().symbol_value(types::I64, global)).into()
            }
            Op::Unary(Unary::Not, a) => self.emit.not(self.mask(a)).into(),
            Op::Unary(op, a) => self.emit.reals_unary(op, self.reals(a)).into(),
            Op::Binary(op, a, b) => self.emit.binary(op, self.datum(a), self.datum(b)),
            Op::Compare(comparison, a, b) => match self.datum(a) {
                Datum::Ints(a) => self.emit.compare_ints(comparison, a, self.ints(b)).into(),
                a => self.emit.compare_reals(comparison, a.reals(), self.reals(b)).into(),
            },
            Op::Fits(op, a, b) => self.emit.fits(op, self.ints(a), self.ints(b)).into(),
            Op::Select(condition, a, b) => {
                self.emit.select(is_vector, self.mask(condition), self.datum(a), self.datum(b))
            }
            Op::MulAdd(a, b, c) => self.emit.mul_add([a, b, c].map(|x| self.reals(x))).into(),
            Op::Convert(a) => match self.datum(a) {
                Datum::Ints(ints) => self.emit.ints_to_reals(element, ints).into(),
                reals => self.emit.convert(element, reals.reals()).into(),
            },
            Op::Bitcast(a) if element == Element::Int => {
                let real = self.emit.extract(self.reals(a), 0);
                Ints::uniform(self.emit.cast(types::I64, real)).into()
            }
            Op::Bitcast(a) => {
                let real = self.emit.cast(types::F64, self.word(a));
                self.emit.splat(real).into()
            }
            Op::Splat(a) => self.datum(a),
            Op::Ramp(first, step) => Ints::Stepped { first: self.word(first), step }.into(),
            Op::FirstLanes(count) => self.emit.first_lanes(self.word(count)).into(),
            Op::Reduce(op, vector) => self.emit.across(op, self.datum(vector)),
            Op::FirstWhere(mask, vector) => {
                Ints::uniform(self.emit.first_where(self.mask(mask), self.ints(vector))).into()
            }
            Op::ZipLow(a, b) => self.emit.zip(self.reals(a), self.reals(b), 0).into(),
            Op::ZipHigh(a, b) => self.emit.zip(self.reals(a), self.reals(b), 1).into(),
            Op::ShiftIn(before, vector, count) => {
                self.emit.shift_in(self.reals(before), self.reals(vector), count).into()
            }
        }
    }

    /// Its loads are marked so that they can leave any loop.
    fn slot(&mut self, Type { element, is_vector }: Type, offset: i32) -> Datum {
        let fixed = MemFlagsData::trusted().with_readonly().with_can_move();
        let frame = self.word(self.function.parameters[0]);
        let mut load = |lane: i32| {
            self.emit.ins().load(
                scalar_type(element),
                fixed,
                frame,
                offset + lane * element.bytes(),
            )
        };
        let lanes = if is_vector { [0, 1, 2, 3].map(load) } else { [load(0); 4] };
        match element {
            Element::Int if is_vector => Ints::Each(lanes).into(),
            Element::Int => Ints::uniform(lanes[0]).into(),
            _ => self.emit.pack(lanes).into(),
        }
    }
}
