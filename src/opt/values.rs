//! What the passes know about values: how each is defined, how often it is used, and what has
//! replaced it.

use cranelift_entity::SecondaryMap;

use crate::analysis::Affine;
use crate::ir::{Binary, Constant, Extent, Function, Op, Stmt, Value};

/// Values that others have replaced.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    /// `new` must not itself be replaced later.
    pub fn bind(&mut self, old: Value, new: Value) {
        self.0[old] = Some(new);
    }

    pub fn get(&self, value: Value) -> Value {
        self.0[value].unwrap_or(value)
    }

    /// A statement whose blocks define some of its operands needs this after them too.
    pub fn apply(&self, stmt: &mut Stmt) {
        stmt.map_operands(|operand| self.get(operand));
    }
}

/// A value that is made later counts as used once.
pub type UseCounts = SecondaryMap<Value, u32>;

pub fn use_counts(function: &Function) -> UseCounts {
    let mut counts = SecondaryMap::with_default(1);
    (0..function.values.len() as u32).for_each(|value| counts[Value(value)] = 0);
    function.walk(|stmt| stmt.operands().into_iter().for_each(|value| counts[value] += 1));
    counts
}

/// The operation behind each value that has one.
#[derive(Default)]
pub struct Definitions(SecondaryMap<Value, Option<Op>>);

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
        self.0[value] = Some(op.clone());
    }

    pub fn op(&self, value: Value) -> Option<&Op> {
        self.0[value].as_ref()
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

    /// An integer as a constant, or as another value plus one. `fold` leaves sums in that form.
    pub fn affine(&self, value: Value) -> Affine<Value> {
        match self.op(value) {
            Some(&Op::Const(Constant::Int(n))) => i128::from(n).into(),
            Some(&Op::Binary(Binary::Add, a, b)) if let Some(n) = self.int(b) => {
                Affine::symbol(a) + i128::from(n)
            }
            _ => Affine::symbol(value),
        }
    }

    /// `to − from`, if that is a constant.
    pub fn distance(&self, from: Value, to: Value) -> Option<i64> {
        (self.affine(to) - &self.affine(from)).as_constant()?.try_into().ok()
    }

    /// `extent − value`, if that is a constant.
    pub fn distance_to_end(&self, value: Value, extent: &Extent) -> Option<i64> {
        let value = self.affine(value);
        (self.in_terms_of(value.base(), extent)? - &value).as_constant()?.try_into().ok()
    }

    /// The extent, if it names no size or scalar but the one that `base` holds.
    fn in_terms_of(&self, base: Option<Value>, extent: &Extent) -> Option<Affine<Value>> {
        let of = |part| self.in_terms_of(base, part);
        match (extent, base.and_then(|base| self.op(base))) {
            (&Extent::Const(n), _) => Some(i128::from(n).into()),
            (Extent::Size(a), Some(Op::Size(b))) if a == b => base.map(Affine::symbol),
            (Extent::Scalar(a), Some(Op::Load(b, _))) if a == b => base.map(Affine::symbol),
            (Extent::Binary(Binary::Add, a, b), _) => Some(of(a)? + &of(b)?),
            (Extent::Binary(Binary::Sub, a, b), _) => Some(of(a)? - &of(b)?),
            _ => None,
        }
    }
}
