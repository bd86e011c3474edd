//! Each integer of a low-level function as an affine expression of other integers and the lane.
//!
//! Integers wrap, so an expression equals its value modulo 2⁶⁴.

use cranelift_entity::SecondaryMap;

use crate::analysis::{Linear, Symbol};
use crate::low::{Binary, Builder, Element, For, Function, Op, Stmt, Value};

/// The number of the lane, from 0.
pub const LANE: Symbol = Symbol { id: u32::MAX, copy: 0 };

/// A longer sum costs more to add up again than to leave whole.
const MAX_TERMS: usize = 4;
/// Below this, two constants that differ also differ modulo 2⁶⁴.
const MAX_CONSTANT: i128 = 1 << 62;

pub fn symbol(value: Value) -> Symbol {
    Symbol { id: value.as_u32(), copy: 0 }
}

/// The terms of an expression, but for that of the lane.
pub fn terms(expression: &Linear) -> impl Iterator<Item = (Value, i64)> {
    let terms = expression.terms().iter().filter(|term| term.0 != LANE);
    terms.map(|&(symbol, factor)| (Value::from_u32(symbol.id), factor as i64))
}

pub struct IndexForms {
    expressions: SecondaryMap<Value, Option<Linear>>,
    depths: SecondaryMap<Value, u32>,
}

impl IndexForms {
    pub fn of(function: &Function) -> IndexForms {
        let mut affine =
            IndexForms { expressions: SecondaryMap::new(), depths: SecondaryMap::new() };
        affine.scan(function, &function.body, 0);
        affine
    }

    pub fn get(&self, value: Value) -> Linear {
        self.expressions[value].clone().unwrap_or_else(|| symbol(value).into())
    }

    pub fn all(&self, index: &[Value]) -> Vec<Linear> {
        index.iter().map(|&value| self.get(value)).collect()
    }

    /// How many loops lie around the value's definition.
    pub fn depth(&self, value: Value) -> u32 {
        self.depths[value]
    }

    pub fn is_invariant(&self, value: Value, range: &For) -> bool {
        self.depth(value) < self.depth(range.counter)
    }

    fn scan(&mut self, function: &Function, block: &[Stmt], depth: u32) {
        for stmt in block {
            let depth = depth + u32::from(stmt.is_loop());
            stmt.results().into_iter().for_each(|value| self.depths[value] = depth);
            stmt.blocks().into_iter().for_each(|inner| self.scan(function, inner, depth));
            if let Stmt::Let(value) = *stmt
                && function.ty(value).element == Element::Int
            {
                let expression = function.op(value).and_then(|op| self.expand(op));
                self.expressions[value] = expression.filter(|sum| {
                    sum.is_modest()
                        && sum.constant.abs() < MAX_CONSTANT
                        && terms(sum).count() <= MAX_TERMS
                });
            }
        }
    }

    fn expand(&self, op: Op) -> Option<Linear> {
        match op {
            Op::Const(bits) => Some(i128::from(bits.cast_signed()).into()),
            Op::Splat(a) => Some(self.get(a)),
            Op::Ramp(first, step) => Some(&Linear::from(LANE) * step.into() + &self.get(first)),
            Op::Binary(Binary::Add, a, b) => Some(self.get(a) + &self.get(b)),
            Op::Binary(Binary::Sub, a, b) => Some(self.get(a) - &self.get(b)),
            Op::Binary(Binary::Mul, a, b) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(a, b)| Some(&self.get(b) * self.get(a).as_constant()?)),
            _ => None,
        }
    }
}

/// Computes an expression, with `replace` applied to each of its values.
pub fn materialise(
    b: &mut Builder,
    expression: &Linear,
    replace: impl Fn(Value) -> Value,
) -> Value {
    let constant = b.int(expression.constant as i64);
    let start = b.ramp(constant, expression.coefficient(LANE) as i64);
    terms(expression).fold(start, |sum, (value, factor)| {
        let term = b.with_int(Binary::Mul, replace(value), factor);
        b.binary(Binary::Add, term, sum)
    })
}

/// Whether neighbouring lanes take neighbouring elements of the last axis.
pub fn walks_along(function: &Function, index: &[Value]) -> bool {
    index.split_last().is_some_and(|(&last, others)| {
        matches!(function.op(last), Some(Op::Ramp(_, 1)))
            && others.iter().all(|&other| !function.ty(other).is_vector)
    })
}
