//! Arithmetic on values whose types are settled. That on integers is checked.

use super::Lowering;
use super::trap::Problem;
use crate::diag::Span;
use crate::ir::{Binary, Comparison, Constant, Float, Op, Type, Unary, Value};

impl Lowering<'_, '_> {
    pub(super) fn int(&mut self, n: i64) -> Value {
        self.known_op(Type::Int, Op::Const(Constant::Int(n)))
    }

    pub(super) fn float(&mut self, x: f64) -> Value {
        self.known_op(Type::REAL, Op::Const(Constant::real(x)))
    }

    pub(super) fn constant(&self, value: Value) -> Option<Constant> {
        match self.known.get(&value) {
            Some(&Op::Const(constant)) => Some(constant),
            _ => None,
        }
    }

    pub(super) fn real_constant(&self, value: Value) -> Option<f64> {
        let Constant::Real(bits) = self.constant(value)? else { return None };
        Some(f64::from_bits(bits))
    }

    pub(super) fn is_int(&self, value: Value) -> bool {
        self.b.ty(value) == Type::Int
    }

    /// A number as a real.
    pub(super) fn promote(&mut self, value: Value) -> Value {
        match self.constant(value) {
            Some(Constant::Int(n)) => self.float(n as f64),
            _ => self.b.convert(Type::REAL, value),
        }
    }

    /// Two numbers in one type: integers only if both are.
    pub(super) fn unify(&mut self, a: Value, b: Value) -> (Value, Value) {
        if self.is_int(a) && self.is_int(b) { (a, b) } else { (self.promote(a), self.promote(b)) }
    }

    /// `a op b` of two numbers, written at `span`.
    pub(super) fn arithmetic(&mut self, op: Binary, a: Value, b: Value, span: Span) -> Value {
        if op == Binary::Div || !self.is_int(a) || !self.is_int(b) {
            let a = self.promote(a);
            let b = self.promote(b);
            return match self.real_constant(a).zip(self.real_constant(b)) {
                Some((x, y)) => self.float(op.on_reals(x, y)),
                None => self.b.binary(op, a, b),
            };
        }
        if let (Some(Constant::Int(a)), Some(Constant::Int(b))) =
            (self.constant(a), self.constant(b))
            && let Some(n) = op.checked(a, b)
        {
            return self.int(n);
        }
        self.require_defined(op, a, b, span);
        self.known_op(Type::Int, Op::Binary(op, a, b))
    }

    /// Checks that an integer operation neither divides by zero nor overflows.
    pub(super) fn require_defined(&mut self, op: Binary, a: Value, b: Value, span: Span) {
        let symbol = match op {
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            Binary::FloorDiv => "//",
            Binary::Mod => "%",
            _ => return,
        };
        if matches!(op, Binary::FloorDiv | Binary::Mod) {
            if matches!(self.constant(b), Some(Constant::Int(1..))) {
                return;
            }
            let zero = self.int(0);
            let holds = self.b.compare(Comparison::Ne, b, zero);
            self.require(holds, span, Problem::DivisionByZero(symbol), &[a, b]);
        }
        if op != Binary::Mod {
            let holds = self.b.op(Type::Bool, Op::Fits(op, a, b));
            self.require(holds, span, Problem::Overflow(symbol), &[a, b]);
        }
    }

    pub(super) fn negate(&mut self, value: Value, span: Span) -> Value {
        if self.is_int(value) {
            let zero = self.int(0);
            return self.arithmetic(Binary::Sub, zero, value, span);
        }
        self.unary(Unary::Neg, value)
    }

    /// A function of a real. That of a constant is a constant, and so can be a `const` or a fill.
    pub(super) fn unary(&mut self, op: Unary, value: Value) -> Value {
        match self.real_constant(value) {
            Some(x) => self.float(op.on_real(x, Float::F64)),
            None => self.b.unary(op, value),
        }
    }

    pub(super) fn abs(&mut self, value: Value, span: Span) -> Value {
        if !self.is_int(value) {
            return self.unary(Unary::Abs, value);
        }
        let negated = self.negate(value, span);
        self.arithmetic(Binary::Max, value, negated, span)
    }

    /// A constant whole exponent takes only multiplications, and leaves an integer one.
    pub(super) fn power(&mut self, base: Value, exponent: Value, span: Span) -> Value {
        let whole = match self.constant(exponent) {
            Some(Constant::Int(n @ 0..)) if self.is_int(base) => {
                return self.int_power(base, n, span);
            }
            Some(Constant::Int(n)) => Some(n),
            _ => self.real_constant(exponent).filter(|&x| x == x as i32 as f64).map(|x| x as i64),
        };
        let base = self.promote(base);
        match whole.filter(|_| self.constant(base).is_none()) {
            Some(exponent) => self.b.whole_power(base, exponent),
            None => self.arithmetic(Binary::Pow, base, exponent, span),
        }
    }

    /// Squares from the highest bit down, so that no step is larger than the result.
    fn int_power(&mut self, base: Value, exponent: i64, span: Span) -> Value {
        let Some(highest) = exponent.checked_ilog2() else { return self.int(1) };
        let mut result = base;
        for bit in (0..highest).rev() {
            result = self.arithmetic(Binary::Mul, result, result, span);
            if exponent >> bit & 1 == 1 {
                result = self.arithmetic(Binary::Mul, result, base, span);
            }
        }
        result
    }
}
