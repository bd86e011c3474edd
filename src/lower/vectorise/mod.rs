//! Vectorisation: one stage of expanded Core as low-level code on vectors of the plan's width.
//!
//! Core describes one iteration of one item, and a vector runs several. A value that all lanes
//! agree on stays a scalar, one that steps evenly is a ramp, and any other is a vector, as the
//! divergence analysis found. So scalar code is only the case in which all is uniform. Where lanes
//! part ways, both paths run under a mask of the lanes that are live.
//!
//! This is sound because every effect is masked, no operation traps on what a dead lane holds, and
//! code that touches memory runs only if a lane is live, which keeps a uniform index in range.

mod branch;
pub(super) mod empty_nests;
mod exits;
mod loops;
mod memory;
mod ops;
mod vars;

use rustc_hash::{FxHashMap, FxHashSet};

use super::buffers::{Buffers, element};
use crate::ir::{self, Stmt};
use crate::low::{self, Binary, Builder, Op, Rewrite, Type, Value};
use crate::schedule::{Divergence, LaneStride, Lanes, Plan};
use vars::Running;

pub fn run(name: String, plan: &Plan, stage: usize) -> low::Function {
    let mut vectoriser = Vectoriser {
        plan,
        core: &plan.function,
        divergence: &plan.divergence,
        buffers: Buffers::of(plan),
        b: Builder::new(name, plan.width, 1, 1),
        values: vec![None; plan.function.values.len()],
        vars: FxHashMap::default(),
        fusable: FxHashSet::default(),
        is_wide: plan.variant.lanes != Lanes::Loops,
        live: None,
    };
    plan.function.stages[stage].iter().for_each(|stmt| vectoriser.outermost(stmt));
    vectoriser.leave(0);
    vectoriser.b.finish()
}

struct Vectoriser<'p> {
    plan: &'p Plan,
    core: &'p ir::Function,
    divergence: &'p Divergence,
    buffers: Buffers<'p>,
    b: Builder,
    /// What stands for each of Core's values.
    values: Vec<Option<Value>>,
    vars: FxHashMap<ir::Var, Running>,
    /// The products that a running sum may take without rounding them.
    fusable: FxHashSet<Value>,
    /// Whether the lanes do different work here.
    is_wide: bool,
    /// The lanes that reach this place, unless all do.
    live: Option<Value>,
}

impl Rewrite for Vectoriser<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl Vectoriser<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(result, ref op) => {
                    let value = self.op(result, op);
                    self.define(result, value);
                }
                Stmt::Fill(table, x) => self.fill(table, x),
                Stmt::Store { table, ref index, value } => self.store(table, index, value),
                Stmt::Accumulate { table, ref index, value } => {
                    self.accumulate(table, index, value)
                }
                Stmt::Declare(var, initial) => self.declare(var, initial),
                Stmt::Update(var, value) => self.update(var, self.get(value)),
                Stmt::For(ref range) if range.lanes && !self.is_wide => self.strip(range),
                Stmt::For(ref range) => self.for_loop(range),
                Stmt::If(ref branch) => self.branch(branch),
                Stmt::Repeat { ref body, again } => self.repeat(|this| {
                    this.block(body);
                    let unfinished = this.live_and(this.get(again));
                    this.b.any(unfinished)
                }),
                Stmt::Check { holds, site, ref shown } => self.check(holds, site, shown),
                Stmt::Guard(holds) => self.guard(holds),
                Stmt::Reduce(_) | Stmt::Offer(_) | Stmt::WriteOnce { .. } => {
                    unreachable!("{stmt:?} was not expanded")
                }
            }
        }
    }

    fn masked(&mut self, live: Value, body: impl FnOnce(&mut Self)) {
        let outer = self.live.replace(live);
        body(self);
        self.live = outer;
    }

    /// The live lanes in which the condition holds.
    fn live_and(&mut self, condition: Value) -> Value {
        self.live.map_or(condition, |live| self.b.binary(Binary::And, live, condition))
    }

    fn define(&mut self, result: ir::Value, value: Value) {
        let varies = self.stride(result) == LaneStride::Varying;
        self.values[result.index()] = Some(if varies { self.b.splat(value) } else { value });
    }

    fn get(&self, value: ir::Value) -> Value {
        self.values[value.index()].expect("a value is defined before it is used")
    }

    /// The first lane of a value that has a stride.
    fn first(&self, value: ir::Value) -> Value {
        let value = self.get(value);
        if let Some(Op::Ramp(first, _)) = self.b.function.op(value) { first } else { value }
    }

    fn stride(&self, value: ir::Value) -> LaneStride {
        self.divergence.stride(value)
    }

    fn is_uniform(&self, value: ir::Value) -> bool {
        self.stride(value).is_uniform()
    }

    /// The type of what says all about a value: its first lane if it has a stride, else every lane.
    fn held_type(&self, value: ir::Value) -> Type {
        let is_vector = self.stride(value) == LaneStride::Varying;
        Type { element: element(self.core[value]), is_vector }
    }

    /// An operand, as the computation of `result` holds it.
    fn held_for(&mut self, result: ir::Value, operand: ir::Value) -> Value {
        match self.stride(result) {
            LaneStride::Step(_) => self.first(operand),
            LaneStride::Varying => self.b.splat(self.get(operand)),
        }
    }

    /// All the lanes of `result`, from what is held of it.
    fn spread(&mut self, result: ir::Value, held: Value) -> Value {
        match self.stride(result) {
            LaneStride::Step(step) => self.b.ramp(held, step),
            LaneStride::Varying => held,
        }
    }
}
