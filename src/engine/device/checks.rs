//! Tells on the host whether a check can fail, so that a call which cannot need not wait.
//!
//! Most checks that outlive `prove` depend only on sizes, or lie in a branch on sizes or on the
//! temperature. So the code around them is evaluated as far as the call's numbers allow. A check
//! that depends on data or on a loop's counter may fail. The device makes every check in any case.

use rustc_hash::FxHashMap;

use super::arguments::Arguments;
use crate::ir::{
    Binary, Block, Constant, Function, Op, Stmt, TableKind, Type, Unary, Value, slice,
};

/// A stage, cut down to its checks and what they need.
pub struct Checks(Block);

impl Checks {
    pub fn of(stage: &[Stmt]) -> Checks {
        Checks(slice(stage, |stmt| matches!(stmt, Stmt::Check { .. })))
    }

    pub fn may_fail(&self, function: &Function, arguments: &Arguments) -> bool {
        let fails = |item| {
            Evaluator { function, arguments, item, known: FxHashMap::default() }.may_fail(&self.0)
        };
        !self.0.is_empty() && (0..arguments.distinct_items()).any(fails)
    }
}

struct Evaluator<'a> {
    function: &'a Function,
    arguments: &'a Arguments<'a>,
    item: usize,
    known: FxHashMap<Value, Constant>,
}

impl Evaluator<'_> {
    fn may_fail(&mut self, block: &[Stmt]) -> bool {
        block.iter().any(|stmt| match stmt {
            Stmt::Let(value, op) => {
                let result = self.op(self.function[*value], op);
                self.known.extend(result.map(|result| (*value, result)));
                false
            }
            Stmt::Check { holds, .. } => self.known.get(holds) != Some(&Constant::Bool(true)),
            Stmt::If(branch) if let Some(&Constant::Bool(holds)) = self.known.get(&branch.condition) => {
                let may_fail = self.may_fail(if holds { &branch.then } else { &branch.otherwise });
                for merge in &branch.merges {
                    let given = self.known.get(if holds { &merge.then } else { &merge.otherwise });
                    self.known.extend(given.copied().map(|given| (merge.result, given)));
                }
                may_fail
            }
            // With its counter unknown, what holds in one evaluation holds in every iteration.
            Stmt::For(range) => {
                let bounds = [range.start, range.end].map(|bound| self.known.get(&bound));
                !matches!(bounds, [Some(Constant::Int(start)), Some(Constant::Int(end))] if start >= end)
                    && self.may_fail(&range.body)
            }
            _ => stmt.blocks().into_iter().any(|inner| self.may_fail(inner)),
        })
    }

    /// Of reals, only `f64` comparisons are evaluated, which no rounding can change.
    fn op(&self, ty: Type, op: &Op) -> Option<Constant> {
        use Constant::{Bool, Int, Real};
        let get = |value| self.known.get(&value).copied();
        Some(match *op {
            _ if ty.is_real() && ty != Type::REAL => return None,
            Op::Const(constant) => constant,
            Op::Size(size) => Int(self.arguments.length(size, self.item)),
            Op::Temperature => Constant::real(self.arguments.temperature),
            Op::Load(table, ref index) => match self.function[table].kind {
                TableKind::Port { index: input, .. } if ty == Type::Int && index.is_empty() => {
                    Int(self.arguments.scalar(input, self.item))
                }
                _ => return None,
            },
            Op::Unary(Unary::Not, a) => Bool(get(a)? == Bool(false)),
            Op::Select(condition, a, b) => get(if get(condition)? == Bool(true) { a } else { b })?,
            Op::Binary(op, a, b) => match (op, get(a)?, get(b)?) {
                (Binary::And, Bool(a), Bool(b)) => Bool(a && b),
                (Binary::Or, Bool(a), Bool(b)) => Bool(a || b),
                (_, Int(a), Int(b)) => Int(op.wrapping(a, b)),
                _ => return None,
            },
            Op::Fits(op, a, b) => match (get(a)?, get(b)?) {
                (Int(a), Int(b)) => Bool(op.checked(a, b).is_some()),
                _ => return None,
            },
            Op::Compare(comparison, a, b) => Bool(match (get(a)?, get(b)?) {
                (Int(a), Int(b)) => comparison.holds(a, b),
                (Real(a), Real(b)) => comparison.holds(f64::from_bits(a), f64::from_bits(b)),
                _ => return None,
            }),
            _ => return None,
        })
    }
}
