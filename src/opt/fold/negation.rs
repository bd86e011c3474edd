//! Cancelling negations. Every minimum brings two, and its derivatives more, with products and
//! sums in between.

use super::Folder;
use crate::ir::{Binary, Op, Type, Unary, Value};

/// How many operations a negation is sought through.
const REACH: u32 = 6;

/// What computing −x in place of x costs, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Less,
    Same,
    More,
}

impl Folder<'_> {
    /// −a, if it needs no operation of its own.
    pub(super) fn negation(&mut self, a: Value) -> Option<Value> {
        match (self.b.ty(a), self.definitions.op(a)?) {
            (_, &Op::Unary(Unary::Neg, inner)) => Some(inner),
            (Type::Real(_), _) if self.cost(a, REACH) < Cost::More => Some(self.negate(a, REACH)),
            _ => None,
        }
    }

    /// `a op b` with fewer negations.
    pub(super) fn absorb_negations(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::{Add, Div, Mul, Scale, Sub};
        let Type::Real(_) = self.b.ty(a) else { return None };
        let (op, a, b) = match (op, self.cost(a, REACH), self.cost(b, REACH)) {
            (Add, _, Cost::Less) => (Sub, a, self.negate(b, REACH)),
            (Add, Cost::Less, _) => (Sub, b, self.negate(a, REACH)),
            (Sub, _, Cost::Less) => (Add, a, self.negate(b, REACH)),
            (Mul | Scale | Div, x, y) if x.min(y) == Cost::Less && x.max(y) < Cost::More => {
                (op, self.negate(a, REACH), self.negate(b, REACH))
            }
            _ => return None,
        };
        Some(self.binary(op, a, b))
    }

    fn cost(&self, value: Value, reach: u32) -> Cost {
        use Binary::{Add, Div, Mul, Scale, Sub};
        let of = |operand| self.cost(operand, reach - 1);
        match self.definitions.op(value) {
            Some(Op::Const(_)) => Cost::Same,
            Some(Op::Unary(Unary::Neg, _)) => Cost::Less,
            _ if reach == 0 || self.uses[value] > 1 => Cost::More,
            Some(&Op::Binary(Mul | Scale | Div, a, b)) => of(a).min(of(b)),
            // These two change the sign of a zero.
            Some(&Op::Binary(Add, a, b)) if self.is_derivative(value) => of(a).min(of(b)),
            Some(&Op::Binary(Sub, a, _)) if self.is_derivative(value) => of(a).min(Cost::Same),
            Some(&Op::Select(_, a, b)) => match (of(a), of(b)) {
                (Cost::More, _) | (_, Cost::More) => Cost::More,
                (x, y) => x.min(y),
            },
            Some(&Op::Convert(a)) => match self.b.ty(a) {
                Type::Exp(_) => Cost::Same,
                Type::Real(_) => of(a),
                Type::Int | Type::Bool => Cost::More,
            },
            _ => Cost::More,
        }
    }

    /// −value, along the path that `cost` found.
    fn negate(&mut self, value: Value, reach: u32) -> Value {
        use Binary::{Add, Sub};
        let ty = self.b.ty(value);
        let within = reach.saturating_sub(1);
        let op = match self.definitions.op(value) {
            Some(&Op::Binary(op, a, b)) if matches!(ty, Type::Real(_)) => {
                let x = self.cost(a, within);
                let y = self.cost(b, within);
                match op {
                    Sub if x == Cost::Less => Op::Binary(Add, self.negate(a, within), b),
                    Sub => Op::Binary(Sub, b, a),
                    Add if x <= y => Op::Binary(Sub, self.negate(a, within), b),
                    Add => Op::Binary(Sub, self.negate(b, within), a),
                    _ if x <= y => Op::Binary(op, self.negate(a, within), b),
                    _ => Op::Binary(op, a, self.negate(b, within)),
                }
            }
            Some(&Op::Select(condition, a, b)) if matches!(ty, Type::Real(_)) => {
                Op::Select(condition, self.negate(a, within), self.negate(b, within))
            }
            Some(&Op::Convert(a)) if matches!(ty, Type::Real(_)) => {
                Op::Convert(self.negate(a, within))
            }
            _ => Op::Unary(Unary::Neg, value),
        };
        self.emit(ty.negated(), op)
    }
}
