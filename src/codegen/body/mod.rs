//! One stage of a plan as a Cranelift function of vector code.
//!
//! Expanded Core goes in. Every value has four lanes, in a form that follows from its shape (see
//! `loops::variance`), so scalar code is only the case in which all is uniform. Where lanes part
//! ways, a mask says which are live, and a branch sees to it that at least one is: that keeps
//! uniform indices in range.
//!
//! `emit` has the operations on lanes. The files beside it translate one kind of statement each.

mod address;
mod branch;
mod carry;
mod emit;
mod exits;
mod idle;
mod lane_loop;
mod loops;
mod memory;
mod ops;
mod overlap;
mod pins;
mod sums;
#[cfg(test)]
mod tests;
mod vars;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use crate::ir::{Function, Stmt, Table, Value, Var};
use crate::loops::{Lanes, Plan, Variance};
use crate::{Error, limits};
use address::Strides;
use emit::{Datum, Emitter, Form, Ints, Mask, Reg, Vector};
use sums::Sums;
use vars::Running;

/// The stage as `fn(frame: *mut u8) -> i32`, in the target's default calling convention. It calls
/// nothing and names no symbol. It returns 0, `Status::CHECK_FAILED` or `frame::GUARD_FAILED`.
pub fn translate(plan: &Plan, stage: usize, isa: &dyn TargetIsa) -> Result<ir::Function, Error> {
    let mut signature = Signature::new(isa.default_call_conv());
    signature.params.push(AbiParam::new(types::I64));
    signature.returns.push(AbiParam::new(types::I32));
    let mut code = ir::Function::with_name_signature(Default::default(), signature);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut code, &mut context);
    let entry = builder.create_block();
    let frame_address = builder.append_block_param(entry, types::I64);
    let mut emit = Emitter::new(builder, isa);
    emit.enter(entry);

    let (function, lanes) = (&plan.function, plan.variant.lanes);
    let mut translator = Translator {
        plan,
        function,
        variance: Variance::of(function, lanes),
        sums: Sums::of(&function.stages[stage]),
        pinned: pins::find(function, stage),
        strides: Strides::of(plan),
        frame: Frame::of(plan),
        frame_address,
        emit,
        values: vec![None; function.values.len()],
        vars: FxHashMap::default(),
        last_reads: vars::last_reads(&function.stages[stage]),
        wide: lanes != Lanes::Loops,
        live: None,
        dense: Vec::new(),
    };
    for stmt in &function.stages[stage] {
        if translator.totals(stmt) > limits::TOTALS {
            return Err(limits::too_many_totals().into());
        }
        translator.outermost(stmt);
        if translator.emit.builder.func.dfg.num_insts() > limits::INSTRUCTIONS {
            return Err(limits::code_too_long().into());
        }
    }
    translator.leave(0);
    translator.emit.builder.finalize(isa.frontend_config());
    Ok(code)
}

struct Translator<'a> {
    plan: &'a Plan,
    function: &'a Function,
    variance: Variance,
    sums: Sums,
    pinned: FxHashSet<Value>,
    strides: Strides,
    frame: Frame,
    frame_address: Reg,
    emit: Emitter<'a>,
    values: Vec<Option<Datum>>,
    vars: FxHashMap<Var, Running>,
    last_reads: FxHashMap<Var, Value>,
    /// Whether the lanes do different work here. If not, they are copies of one another.
    wide: bool,
    /// The lanes that reach this place, unless all do.
    live: Option<Mask>,
    /// The ports whose last axis is known here to have no gaps.
    dense: Vec<Table>,
}

impl Translator<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(value, ref op) => {
                    let datum = self.op(value, op);
                    self.define(value, datum);
                }
                Stmt::Fill(table, x) => self.fill(table, x),
                Stmt::Store { table, ref index, value } => self.store(table, index, value),
                Stmt::Accumulate { table, ref index, value } => {
                    _ = self.accumulate(table, index, value)
                }
                Stmt::Declare(var, initial) => self.declare(var, initial),
                Stmt::Update(var, value) => self.update(var, self.datum(value)),
                Stmt::For(ref range) if range.lanes && !self.wide => self.lane_loop(range),
                Stmt::For(ref range) => self.for_loop(range),
                Stmt::If(ref branch) => self.branch(branch),
                Stmt::Repeat { ref body, again } => self.repeat(body, again),
                Stmt::Check { holds, site, ref shown } => self.check(holds, site, shown),
                Stmt::Guard(holds) => self.guard(holds),
                Stmt::Reduce(_) | Stmt::Offer(_) | Stmt::Claim { .. } => {
                    unreachable!("{stmt:?} was not expanded")
                }
            }
        }
    }

    fn masked(&mut self, live: Mask, body: impl FnOnce(&mut Self)) {
        let outer = self.live.replace(live);
        body(self);
        self.live = outer;
    }

    /// The live lanes in which the condition holds.
    fn live_and(&mut self, condition: Mask) -> Mask {
        self.live.map_or(condition, |live| self.emit.and(live, condition))
    }

    fn define(&mut self, value: Value, datum: Datum) {
        self.values[value.index()] = Some(match datum {
            // With its halves known to be equal, what uses it is computed once.
            Datum::Reals(Vector([low, _])) if self.is_uniform(value) => Vector::twice(low).into(),
            _ => datum,
        });
        if self.pinned.contains(&value) {
            self.emit.pin(self.reals(value));
        }
    }

    fn datum(&self, value: Value) -> Datum {
        self.values[value.index()].expect("a value is defined before it is used")
    }

    fn ints(&self, value: Value) -> Ints {
        self.datum(value).ints()
    }

    fn mask(&self, value: Value) -> Mask {
        self.datum(value).mask()
    }

    fn reals(&self, value: Value) -> Vector {
        self.datum(value).reals()
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.variance.shape(value).is_uniform()
    }

    fn form(&self, value: Value) -> Form {
        Form { ty: self.function[value], shape: self.variance.shape(value) }
    }

    /// A slot of the frame that no stage writes, so that its load can leave any loop.
    fn slot(&mut self, ty: ir::Type, offset: i32) -> Reg {
        let fixed = MemFlagsData::trusted().with_readonly().with_can_move();
        self.emit.ins().load(ty, fixed, self.frame_address, offset)
    }

    fn word(&mut self, offset: i32) -> Reg {
        self.slot(types::I64, offset)
    }
}
