//! What the passes know about values: how each is defined, how often it is used, and what has
//! replaced it.

use crate::ir::{Binary, Constant, Extent, Function, Op, Stmt, Value};

/// Values that others have replaced.
#[derive(Default)]
pub struct Aliases(Vec<Option<Value>>);

impl Aliases {
    /// `new` must not itself be replaced later.
    pub fn bind(&mut self, old: Value, new: Value) {
        *grown(&mut self.0, old, None) = Some(new);
    }

    pub fn get(&self, value: Value) -> Value {
        self.0.get(value.index()).copied().flatten().unwrap_or(value)
    }

    /// A statement whose blocks define some of its operands needs this after them too.
    pub fn apply(&self, stmt: &mut Stmt) {
        stmt.map_operands(|operand| self.get(operand));
    }
}

/// The entry of a value that may be newer than the list.
pub fn grown<T: Clone>(list: &mut Vec<T>, value: Value, default: T) -> &mut T {
    if list.len() <= value.index() {
        list.resize(value.index() + 1, default);
    }
    &mut list[value.index()]
}

pub fn use_counts(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.values.len()];
    function.walk(|stmt| stmt.operands().iter().for_each(|value| counts[value.index()] += 1));
    counts
}

/// The operation behind each value that has one.
#[derive(Default)]
pub struct Definitions(Vec<Option<Op>>);

impl Definitions {
    pub fn of(function: &Function) -> Definitions {
        let mut definitions = Definitions::default();
        function.walk(|stmt| {
            if let Stmt::Let(value, op) = stmt {
                definitions.record(*value, op);
            }
        });
        definitions
    }

    pub fn record(&mut self, value: Value, op: &Op) {
        *grown(&mut self.0, value, None) = Some(op.clone());
    }

    pub fn op(&self, value: Value) -> Option<&Op> {
        self.0.get(value.index())?.as_ref()
    }

    pub fn constant(&self, value: Value) -> Option<Constant> {
        if let Op::Const(constant) = self.op(value)? { Some(*constant) } else { None }
    }

    pub fn int(&self, value: Value) -> Option<i64> {
        if let Constant::Int(n) = self.constant(value)? { Some(n) } else { None }
    }

    pub fn truth(&self, value: Value) -> Option<bool> {
        if let Constant::Bool(truth) = self.constant(value)? { Some(truth) } else { None }
    }

    /// An integer as another, or nothing, plus a constant.
    pub fn base_and_offset(&self, value: Value) -> (Option<Value>, i64) {
        match self.op(value) {
            Some(&Op::Const(Constant::Int(n))) => (None, n),
            Some(&Op::Binary(Binary::Add, a, b)) if let Some(n) = self.int(b) => (Some(a), n),
            _ => (Some(value), 0),
        }
    }

    /// `to − from`, if that is a constant.
    pub fn distance(&self, from: Value, to: Value) -> Option<i64> {
        let ((base, from), (other, to)) = (self.base_and_offset(from), self.base_and_offset(to));
        to.checked_sub(from).filter(|_| base == other)
    }

    /// `extent − value`, if that is a constant.
    pub fn distance_to_end(&self, value: Value, extent: &Extent) -> Option<i64> {
        let (base, offset) = self.base_and_offset(value);
        match (extent, base.map(|base| self.op(base))) {
            (Extent::Const(n), None) => n.checked_sub(offset),
            (Extent::Size(a), Some(Some(Op::Size(b)))) if a == b => offset.checked_neg(),
            (Extent::Scalar(a), Some(Some(Op::Load(b, _)))) if a == b => offset.checked_neg(),
            (Extent::Binary(op @ (Binary::Add | Binary::Sub), rest, n), _)
                if let Extent::Const(n) = **n =>
            {
                op.checked(self.distance_to_end(value, rest)?, n)
            }
            _ => None,
        }
    }
}
