//! The identities of reals that IEEE arithmetic keeps. Nothing is reassociated, and constants are
//! rounded to their format, because expanded code depends on how each step rounds.

use super::Folder;
use crate::ir::{Binary, Constant, Op, Type, Unary, Value};

fn rounded(ty: Type, x: f64) -> f64 {
    if let Type::Real(float) = ty { float.round(x) } else { x }
}

impl Folder<'_> {
    pub(super) fn real(&self, value: Value) -> Option<f64> {
        let Constant::Real(bits) = self.definitions.constant(value)? else { return None };
        Some(rounded(self.b.ty(value), f64::from_bits(bits)))
    }

    fn number(&mut self, ty: Type, x: f64) -> Value {
        self.constant(ty, Constant::real(rounded(ty, x)))
    }

    pub(super) fn real_unary(&mut self, ty: Type, op: Unary, a: Value) -> Option<Value> {
        if let Some(x) = self.real(a) {
            return Some(self.number(ty, op.on_real(x, ty.float()?)));
        }
        match (op, self.definitions.op(a)?) {
            (Unary::Neg, _) => self.negation(a),
            (Unary::Abs, &Op::Unary(Unary::Neg, inner)) => {
                Some(self.emit(ty, Op::Unary(op, inner)))
            }
            _ => None,
        }
    }

    pub(super) fn real_binary(
        &mut self,
        ty: Type,
        op: Binary,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        use Binary::{Add, Div, Mul, Scale, Sub};
        // −0 + 0 is +0, and a division would show the difference.
        let loses_sign = matches!(ty, Type::Exp(_)) || self.is_derivative(a);
        Some(match (op, self.real(a), self.real(b)) {
            (_, Some(x), Some(y)) => self.number(ty, op.on_reals(x, y)),
            (Add | Mul | Scale, Some(_), None) => self.binary(op, b, a),
            (Add | Sub, _, Some(y @ 0.0)) if loses_sign || y.is_sign_negative() == (op == Add) => a,
            (Mul | Div, _, Some(1.0)) => a,
            (Mul | Div, _, Some(-1.0)) => self.emit(ty, Op::Unary(Unary::Neg, a)),
            (Scale, _, Some(0.0)) => self.number(ty, 0.0),
            (Scale, _, Some(y)) if y.is_finite() => self.binary(Mul, a, b),
            _ => return self.absorb_negations(op, a, b),
        })
    }

    pub(super) fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Option<Value> {
        let is_known = match (self.real(a), self.real(b)) {
            (Some(1.0), _) | (_, Some(1.0)) => true,
            (x, y) => x.is_some() && y.is_some(),
        };
        is_known.then(|| {
            let product = self.binary(Binary::Mul, a, b);
            self.binary(Binary::Add, product, c)
        })
    }

    pub(super) fn convert(&mut self, ty: Type, a: Value) -> Option<Value> {
        let from = self.b.ty(a);
        if from == ty {
            return Some(a);
        }
        let is_plain = |ty| matches!(ty, Type::Real(_));
        match *self.definitions.op(a).filter(|_| ty.is_real())? {
            Op::Const(Constant::Int(n)) => Some(self.number(ty, n as f64)),
            Op::Const(_) => Some(self.number(ty, self.real(a)?)),
            Op::Convert(source) if from.float()? >= self.b.ty(source).float()? => {
                let is_direct =
                    self.b.ty(source) == ty || (is_plain(self.b.ty(source)) && is_plain(ty));
                is_direct.then(|| self.emit(ty, Op::Convert(source)))
            }
            Op::Unary(Unary::Neg, inner) if is_plain(from) && !is_plain(ty) => {
                let mirrored = self.emit(ty.negated(), Op::Convert(inner));
                Some(self.emit(ty, Op::Unary(Unary::Neg, mirrored)))
            }
            _ => None,
        }
    }
}
