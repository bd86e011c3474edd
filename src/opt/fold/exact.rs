//! The identities of integers and conditions. An integer ends as `x + constant` where it can.

use super::Folder;
use crate::ir::{Binary, Comparison, Constant, Op, Type, Unary, Value};

impl Folder<'_> {
    fn int(&mut self, n: i64) -> Value {
        self.constant(Type::Int, Constant::Int(n))
    }

    fn truth(&mut self, truth: bool) -> Value {
        self.constant(Type::Bool, Constant::Bool(truth))
    }

    fn plus(&mut self, a: Value, n: i64) -> Value {
        let n = self.int(n);
        self.binary(Binary::Add, a, n)
    }

    pub(super) fn integer(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::{Add, FloorDiv, Max, Min, Mod, Mul, Sub};
        Some(match (op, self.definitions.int(a), self.definitions.int(b)) {
            (_, Some(m), Some(n)) => self.int(op.wrapping(m, n)),
            (Add | Mul | Min | Max, Some(_), None) => self.binary(op, b, a),
            (Add, _, Some(0)) | (Mul | FloorDiv, _, Some(1)) => a,
            (Max, _, Some(i64::MIN)) | (Min, _, Some(i64::MAX)) => a,
            (Mul, _, Some(0)) | (Mod, _, Some(1)) => self.int(0),
            (Sub, _, Some(n)) => self.plus(a, n.checked_neg()?),
            (Add, _, Some(n)) => {
                let sum = self.definitions.affine(a) + i128::from(n);
                let base = sum.base().filter(|&base| base != a)?;
                self.plus(base, sum.offset_from(base)?)
            }
            (Sub, ..) => self.int(self.definitions.distance(b, a)?),
            (Min | Max, ..) if a == b => a,
            _ => return None,
        })
    }

    pub(super) fn fits(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::{Add, FloorDiv, Mod, Mul, Sub};
        let fits = match (op, self.definitions.int(a), self.definitions.int(b)?) {
            (_, Some(m), n) => op.checked(m, n).is_some(),
            (Add | Sub, _, 0) | (Mul, _, 0 | 1) | (FloorDiv | Mod, _, 1..) => true,
            _ => return None,
        };
        Some(self.truth(fits))
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Option<Value> {
        let holds = match self.b.ty(a) {
            Type::Int if a == b => comparison.holds(0, 0),
            Type::Int => comparison.holds(self.definitions.int(a)?, self.definitions.int(b)?),
            _ => comparison.holds(self.real(a)?, self.real(b)?),
        };
        Some(self.truth(holds))
    }

    pub(super) fn not(&mut self, a: Value) -> Option<Value> {
        use Comparison::{Eq, Le, Lt, Ne};
        let opposite = match *self.definitions.op(a)? {
            Op::Const(Constant::Bool(truth)) => return Some(self.truth(!truth)),
            Op::Unary(Unary::Not, inner) => return Some(inner),
            Op::Compare(Eq, x, y) => Op::Compare(Ne, x, y),
            Op::Compare(Ne, x, y) => Op::Compare(Eq, x, y),
            // NaN is neither below nor above, so the rest hold only for integers.
            Op::Compare(Lt, x, y) if self.b.ty(x) == Type::Int => Op::Compare(Le, y, x),
            Op::Compare(Le, x, y) if self.b.ty(x) == Type::Int => Op::Compare(Lt, y, x),
            _ => return None,
        };
        Some(self.emit(Type::Bool, opposite))
    }

    pub(super) fn logical(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let neutral = op == Binary::And;
        match (self.definitions.truth(a), self.definitions.truth(b)) {
            (Some(truth), _) => Some(if truth == neutral { b } else { a }),
            (_, Some(truth)) => Some(if truth == neutral { a } else { b }),
            _ => (a == b).then_some(a),
        }
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        Some(match self.definitions.op(condition) {
            _ if a == b => a,
            Some(Op::Const(Constant::Bool(true))) => a,
            Some(Op::Const(Constant::Bool(false))) => b,
            Some(&Op::Unary(Unary::Not, opposite)) => {
                self.emit(self.b.ty(a), Op::Select(opposite, b, a))
            }
            _ if self.definitions.truth(a) == Some(true) => self.binary(Binary::Or, condition, b),
            _ if self.definitions.truth(b) == Some(false) => self.binary(Binary::And, condition, a),
            _ => return None,
        })
    }
}
