//! One stage of a block's plan as the scalar function that each of its threads runs.
//!
//! It is `fn(frame, report, thread, threads) -> status`, and every thread returns the same status.
//! Outside shared loops, the threads of a team hold the same values and take the same branches, and
//! only the first of them writes. So every write lies in a [`Share`](low::Share), and `barriers`
//! orders those.

mod barriers;
mod exits;
mod memory;
mod share;

use std::slice;

use rustc_hash::FxHashMap;

use self::exits::Failure;
use self::share::Scope;
use super::arithmetic::{self, binary};
use super::buffers::{Buffers, element};
use super::vectorise::empty_nests::vital_loops;
use super::{flatten, frame};
use crate::ir::{self, For, Stmt};
use crate::low::{
    self, Binary, Builder, Element, Op, Phase, Rewrite, Type, Value, Var, remove_dead_code, verify,
};
use crate::schedule::threads::BlockPlan;
use crate::{Error, limits};

/// The places of the parameters that follow the frame.
const REPORT: usize = 1;
const THREAD: usize = 2;
const THREADS: usize = 3;

pub fn lower(name: String, plan: &BlockPlan, stage: usize) -> Result<low::Function, Error> {
    let core = &plan.plan.function;
    let mut b = Builder::new(name, 1, 4, 1);
    let mut lowering = Lowering {
        plan,
        core,
        buffers: Buffers::of(&plan.plan),
        failure: Failure::declare(&mut b, &core.stages[stage]),
        b,
        values: vec![None; core.values.len()],
        vars: FxHashMap::default(),
        scopes: Vec::new(),
    };
    lowering.stage(&core.stages[stage]);
    let function = remove_dead_code(lowering.b.finish());
    limits::check_instructions(function.instructions())?;
    let function = remove_dead_code(flatten::run(barriers::place(function)));
    debug_assert_eq!(verify(&function, Phase::Threads), Ok(()), "{function}");
    Ok(function)
}

struct Lowering<'p> {
    plan: &'p BlockPlan,
    core: &'p ir::Function,
    buffers: Buffers<'p>,
    b: Builder,
    values: Vec<Option<Value>>,
    vars: FxHashMap<ir::Var, Var>,
    failure: Failure,
    /// The shared loops around this place, outermost first.
    scopes: Vec<Scope>,
}

impl Rewrite for Lowering<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl Lowering<'_> {
    fn stage(&mut self, stage: &[Stmt]) {
        for stmt in stage {
            self.before_gradients(stmt);
            self.unless_any_is_empty(&vital_loops(stmt), stmt);
        }
        self.finish();
    }

    fn unless_any_is_empty(&mut self, loops: &[&For], nest: &Stmt) {
        let [range, others @ ..] = loops else { return self.block(slice::from_ref(nest)) };
        let [start, end] = [range.start, range.end].map(|bound| self.get(bound));
        self.unless_empty(start, end, |this| this.unless_any_is_empty(others, nest));
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(result, ref op) => {
                    let value = self.op(self.type_of(result), op);
                    self.define(result, value);
                }
                Stmt::Fill(table, x) => self.fill(table, x),
                Stmt::Store { table, ref index, value } => self.store(table, index, value),
                Stmt::Accumulate { table, ref index, value } => {
                    self.accumulate(table, index, value)
                }
                Stmt::Declare(var, initial) => {
                    self.vars.insert(var, self.b.declare(self.get(initial)));
                }
                Stmt::Update(var, term) => {
                    let before = self.b.read(self.vars[&var]);
                    let after = self.b.binary(self.combining(var), self.get(term), before);
                    self.b.assign(self.vars[&var], after);
                }
                Stmt::For(ref range) => match self.plan.mappings.get(&range.counter) {
                    Some(mapping) => self.mapped(range, mapping),
                    None => self.in_order(range),
                },
                Stmt::If(ref branch) => self.branch(branch),
                Stmt::Repeat { ref body, again } => self.repeat(|this| {
                    this.block(body);
                    this.get(again)
                }),
                Stmt::Check { holds, site, ref shown } => self.check(holds, site, shown),
                Stmt::Guard(holds) => self.guard(holds),
                Stmt::Reduce(_) | Stmt::Offer(_) | Stmt::WriteOnce { .. } => {
                    unreachable!("{stmt:?} was not expanded")
                }
            }
        }
    }

    fn in_order(&mut self, range: &For) {
        let [start, end] = [range.start, range.end].map(|bound| self.get(bound));
        self.unless_empty(start, end, |this| {
            let [first, stop] = match range.reversed {
                true => [end, start].map(|bound| this.b.with_int(Binary::Add, bound, -1)),
                false => [start, end],
            };
            this.count(first, stop, if range.reversed { -1 } else { 1 }, |this, counter| {
                this.define(range.counter, counter);
                this.block(&range.body);
            });
        });
    }

    fn branch(&mut self, branch: &ir::If) {
        let vars = Vec::from_iter(branch.merges.iter().map(|merge| {
            let zero = self.b.number(self.type_of(merge.result), 0.0);
            self.b.declare(zero)
        }));
        let mut side = |block: &[Stmt], given: fn(&ir::Merge) -> ir::Value| {
            self.nested(|this| {
                this.block(block);
                for (merge, &var) in branch.merges.iter().zip(&vars) {
                    this.b.assign(var, this.get(given(merge)));
                }
            })
        };
        let then = side(&branch.then, |merge| merge.then);
        let otherwise = side(&branch.otherwise, |merge| merge.otherwise);
        let condition = self.get(branch.condition);
        self.b.push(low::Stmt::If(low::If { condition, then, otherwise, is_rare: false }));
        for (merge, var) in branch.merges.iter().zip(vars) {
            let value = self.b.read(var);
            self.define(merge.result, value);
        }
    }

    fn op(&mut self, ty: Type, op: &ir::Op) -> Value {
        let get = |operand| self.get(operand);
        let op = match *op {
            ir::Op::Load(table, ref index) => return self.load(ty, table, index),
            ir::Op::Read(var) => return self.b.read(self.vars[&var]),
            ir::Op::Temperature => {
                Op::Convert(self.b.op(Type::scalar(Element::F64), Op::Slot(frame::TEMPERATURE)))
            }
            ir::Op::Convert(a) => Op::Convert(get(a)),
            ir::Op::Size(size) => Op::Slot(self.buffers.frame.size(size)),
            _ => arithmetic::translate(op, ty.element, get),
        };
        match op {
            Op::Convert(a) if self.b.ty(a) == ty => a,
            _ => self.b.op(ty, op),
        }
    }

    fn combining(&self, var: ir::Var) -> Binary {
        binary(self.core[var].combine)
    }

    fn type_of(&self, value: ir::Value) -> Type {
        Type::scalar(element(self.core[value]))
    }

    fn define(&mut self, result: ir::Value, value: Value) {
        self.values[result.index()] = Some(value);
    }

    fn get(&self, value: ir::Value) -> Value {
        self.values[value.index()].expect("a value is defined before it is used")
    }

    fn parameter(&self, place: usize) -> Value {
        self.b.function.parameters[place]
    }
}
