//! Forward mode: beside each real goes its tangent, the derivative along the caller's direction.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::partials::{add, partials};
use super::shadows::{self, tangent_type};
use super::weights::{Balance, iteration};
use crate::ir::{
    Binary, Block, Builder, Comparison, Float, Function, If, Max, Merge, Op, Reduce, Renamer, Stmt,
    Table, Temperature, Type, Value, Var, retain, walk,
};
use crate::reduction::{Moments, Tangents};

/// Down to these temperatures, one rounding of a mean over τ is inside the precision clause.
const LEAST_TAU_IN_F32: f64 = 1e-3;
const LEAST_TAU_IN_F64: f64 = 1e-5;

/// `product` multiplies a tangent by a derivative or a weight.
pub fn run(function: &mut Function, product: Binary) {
    let used = function.used_tables();
    let shadow = |table| Some((table, shadows::tangent(function, table)?));
    let tables = used.into_iter().filter_map(shadow).collect();
    function.map_stages(|function, stage| {
        let mut lineariser = Lineariser {
            b: Builder::new(function),
            product,
            values: FxHashMap::default(),
            vars: FxHashMap::default(),
            tables: &tables,
        };
        if lineariser.b.function.adjoint_facts.guarded {
            guard_temperature(&mut lineariser.b, &stage);
        }
        lineariser.block(stage, None);
        lineariser.b.finish()
    });
}

/// Leaves to the safer formats a τ so small that it would magnify the rounding of a mean.
fn guard_temperature(b: &mut Builder, stage: &[Stmt]) {
    let mut least = None;
    walk(stage, &mut |stmt| match stmt {
        Stmt::Reduce(reduce) if reduce.max.temperature == Temperature::Call => {
            let is_single = b.ty(reduce.residuals.top) == Type::Real(Float::F32);
            let own: f64 = if is_single { LEAST_TAU_IN_F32 } else { LEAST_TAU_IN_F64 };
            least = Some(own.max(least.unwrap_or(own)));
        }
        _ => {}
    });
    if let Some(least) = least {
        let least = b.real(least);
        let tau = b.temperature(Temperature::Call);
        let holds = b.compare(Comparison::Le, least, tau);
        b.push(Stmt::Guard(holds));
    }
}

/// The tangents. That of a value which is not listed is zero.
struct Lineariser<'f> {
    b: Builder<'f>,
    product: Binary,
    values: FxHashMap<Value, Value>,
    vars: FxHashMap<Var, Var>,
    tables: &'f FxHashMap<Table, Table>,
}

/// The second pass over a reduction's body, in which an offer adds to the moments.
#[derive(Clone, Copy)]
struct MomentSink {
    balance: Balance,
    totals: Moments<Var>,
    position: Value,
}

impl Lineariser<'_> {
    fn tangent(&mut self, value: Value) -> Value {
        let ty = tangent_type(self.b.ty(value));
        self.values.get(&value).copied().unwrap_or_else(|| self.b.real_as(ty, 0.0))
    }

    fn set(&mut self, value: Value, tangent: Value) {
        let tangent = self.b.convert(tangent_type(self.b.ty(value)), tangent);
        self.values.insert(value, tangent);
    }

    fn block(&mut self, block: Block, sink: Option<MomentSink>) {
        for stmt in block {
            match stmt {
                Stmt::For(mut range) => {
                    self.b.open();
                    let position = iteration(&mut self.b, &range);
                    self.block(
                        take(&mut range.body),
                        sink.map(|sink| MomentSink { position, ..sink }),
                    );
                    range.body = self.b.close();
                    self.b.push(Stmt::For(range));
                }
                Stmt::If(branch) => self.branch(branch, sink),
                Stmt::Reduce(reduce) => self.reduce(reduce),
                Stmt::Offer(candidate) if let Some(sink) = sink => {
                    let terms = self.moments(sink.balance, candidate, sink.position);
                    sink.totals.update(&mut self.b, terms);
                }
                _ => {
                    self.b.push(stmt.clone());
                    self.simple(stmt);
                }
            }
        }
    }

    /// Writes the tangent of a statement that holds no others.
    fn simple(&mut self, mut stmt: Stmt) {
        match &mut stmt {
            Stmt::Let(value, op) if self.b.ty(*value).is_real() => {
                if let Some(tangent) = self.op(*value, op) {
                    self.set(*value, tangent);
                }
            }
            Stmt::Fill(table, _) if let Some(&shadow) = self.tables.get(table) => {
                self.b.push(Stmt::Fill(shadow, 0.0))
            }
            Stmt::Store { table, value, .. } | Stmt::Accumulate { table, value, .. }
                if let Some(&shadow) = self.tables.get(table) =>
            {
                (*table, *value) = (shadow, self.tangent(*value));
                self.b.push(stmt);
            }
            Stmt::Declare(var, initial)
                if self.b.ty(*initial).is_real()
                    && self.b.function[*var].combine == Binary::Add =>
            {
                let initial = self.tangent(*initial);
                self.vars.insert(*var, self.b.declare(Binary::Add, initial));
            }
            Stmt::Update(var, value) => {
                if let (Some(&shadow), Some(&tangent)) =
                    (self.vars.get(var), self.values.get(value))
                {
                    self.b.update(shadow, tangent);
                }
            }
            _ => {}
        }
    }

    fn op(&mut self, value: Value, op: &Op) -> Option<Value> {
        match *op {
            Op::Load(table, ref index) => Some(self.b.load(*self.tables.get(&table)?, index)),
            Op::Read(var) => Some(self.b.read(*self.vars.get(&var)?)),
            Op::Weight { max, candidate, residuals } => {
                self.weight(value, max, candidate, residuals.top)
            }
            _ => {
                let operands = op.operands();
                let ty = tangent_type(self.b.ty(value));
                let mut sum = None;
                for (position, partial) in partials(&mut self.b, value, op) {
                    if let Some(&tangent) = self.values.get(&operands[position]) {
                        let term = partial.apply(&mut self.b, self.product, tangent, ty);
                        sum = Some(add(&mut self.b, sum, term));
                    }
                }
                sum
            }
        }
    }

    fn weight(&mut self, weight: Value, max: Max, candidate: Value, top: Value) -> Option<Value> {
        let own = self.tangent(candidate);
        let residuals = self.tangent(top);
        let ty = self.b.ty(weight);
        let gap = |b: &mut Builder| {
            let residuals = b.convert(b.ty(own), residuals);
            let gap = b.binary(Binary::Sub, own, residuals);
            let gap = b.convert(ty, gap);
            if max.temperature == Temperature::One {
                return gap;
            }
            let tau = b.temperature(max.temperature);
            let sharpness = b.real_over(1.0, tau);
            let sharpness = b.convert(ty, sharpness);
            b.binary(Binary::Mul, gap, sharpness)
        };
        max.kind().weight_tangent(&mut self.b, self.product, weight, &gap)
    }

    fn branch(&mut self, mut branch: If, sink: Option<MomentSink>) {
        let mut reals = branch.merges.clone();
        reals.retain(|merge| self.b.ty(merge.result).is_real());
        let mut arm = |block: &mut Block, merged: fn(&Merge) -> Value| {
            self.b.open();
            self.block(take(block), sink);
            let tangents: Vec<_> = reals.iter().map(|merge| self.tangent(merged(merge))).collect();
            *block = self.b.close();
            tangents
        };
        let first = arm(&mut branch.then, |merge| merge.then);
        let second = arm(&mut branch.otherwise, |merge| merge.otherwise);
        for (merge, (then, otherwise)) in reals.iter().zip(first.into_iter().zip(second)) {
            let result = self.b.function.new_value(self.b.ty(then));
            self.values.insert(merge.result, result);
            branch.merges.push(Merge { result, then, otherwise });
        }
        self.b.push(Stmt::If(branch));
    }

    fn reduce(&mut self, reduce: Reduce) {
        let balance = Balance { max: reduce.max, residuals: reduce.residuals };
        self.b.push(Stmt::Reduce(reduce.clone()));
        let moments = match reduce.flat_candidates() {
            Some(candidates) => self.flat_moments(balance, &candidates),
            None => Some(self.loop_moments(balance, reduce.body)),
        };
        let Some(moments) = moments else { return };
        let Tangents { result, residuals } = reduce.max.kind().tangents(&mut self.b, moments);
        self.set(reduce.result, result);
        residuals.into_iter().for_each(|residuals| self.set(reduce.residuals.top, residuals));
    }

    /// `None` if there are no candidates.
    fn flat_moments(&mut self, balance: Balance, candidates: &[Value]) -> Option<Moments<Value>> {
        (0..).zip(candidates).fold(None, |so_far: Option<Moments<_>>, (position, &candidate)| {
            let position = self.b.int(position);
            let terms = self.moments(balance, candidate, position);
            Some(so_far.map_or(terms, |so_far| so_far.join(&mut self.b, terms)))
        })
    }

    fn loop_moments(&mut self, balance: Balance, mut body: Block) -> Moments<Value> {
        // The reduction itself has made the checks.
        retain(&mut body, &mut |stmt| {
            !matches!(stmt, Stmt::Check { .. } | Stmt::WriteOnce { .. } | Stmt::Guard(_))
        });
        let mut names = Renamer::default();
        let copy = body.iter().map(|stmt| names.copy(self.b.function, stmt)).collect();
        let position = self.b.int(0);
        let totals = Moments::declare(&mut self.b);
        self.block(copy, Some(MomentSink { balance, totals, position }));
        totals.read(&mut self.b)
    }

    fn moments(&mut self, balance: Balance, candidate: Value, position: Value) -> Moments<Value> {
        let tangent = self.tangent(candidate);
        let weight = balance.weigh(&mut self.b, candidate, position);
        Moments::of(&mut self.b, self.product, weight, tangent)
    }
}
