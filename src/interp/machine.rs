//! Runs a function's statements on one item. Every value is 64 bits: an integer, 0 or 1 for a
//! condition, or an `f64`.

use super::memory::Memory;
use super::{Outcome, Stop};
use crate::ir::{
    Binary, Constant, Float, For, Function, If, Max, Op, Reduce, Site, Stmt, Temperature, Type,
    Unary, Value,
};

struct Evaluator<'m, 'a> {
    function: &'m Function,
    types: &'m [Type],
    sizes: &'m [i64],
    tau: f64,
    memory: &'m mut Memory<'a>,
    values: Box<[u64]>,
    vars: Box<[u64]>,
    /// The candidates of every reduction in progress, the innermost last.
    offers: Vec<f64>,
}

/// Runs every stage.
pub fn run(function: &Function, sizes: &[i64], tau: f64, memory: &mut Memory) -> Outcome {
    let mut machine = Evaluator {
        function,
        types: &function.values,
        sizes,
        tau,
        memory,
        values: vec![0; function.values.len()].into(),
        vars: vec![0; function.vars.len()].into(),
        offers: Vec::new(),
    };
    function.stages.iter().try_for_each(|stage| machine.block(stage))
}

// The tests run this unoptimised, where each call costs: hence `.0 as usize` and `inline(always)`.
impl Evaluator<'_, '_> {
    #[inline(always)]
    fn bits(&self, value: Value) -> u64 {
        self.values[value.0 as usize]
    }

    #[inline(always)]
    fn int(&self, value: Value) -> i64 {
        self.bits(value) as i64
    }

    #[inline(always)]
    fn real(&self, value: Value) -> f64 {
        f64::from_bits(self.bits(value))
    }

    #[inline(always)]
    fn holds(&self, value: Value) -> bool {
        self.bits(value) != 0
    }

    #[inline(always)]
    fn ty(&self, value: Value) -> Type {
        self.types[value.0 as usize]
    }

    #[inline(always)]
    fn set(&mut self, value: Value, bits: u64) {
        self.values[value.0 as usize] = bits;
    }

    fn temperature(&self, max: Max) -> f64 {
        match max.temperature {
            Temperature::Call => self.tau,
            Temperature::One => 1.0,
        }
    }

    fn block(&mut self, mut block: &[Stmt]) -> Outcome {
        while let [stmt, rest @ ..] = block {
            block = rest;
            match stmt {
                Stmt::Let(value, Op::Load(table, index)) => {
                    let cell = self.memory.locate(*table, index, &self.values)?;
                    let bits = self.memory.load(*table, cell)?;
                    self.set(*value, bits);
                }
                Stmt::Let(value, op) => self.set(*value, self.op(self.ty(*value), op)),
                Stmt::Fill(table, x) => {
                    let bits = from_real(self.function[*table].ty, *x);
                    self.memory.fill(*table).fill(bits);
                }
                Stmt::Store { table, index, value } => {
                    let cell = self.memory.locate(*table, index, &self.values)?;
                    self.memory.store(*table, cell, self.bits(*value))?;
                }
                Stmt::Accumulate { table, index, value } => {
                    let cell = self.memory.locate(*table, index, &self.values)?;
                    self.memory.accumulate(*table, cell, self.real(*value))?;
                }
                Stmt::Declare(var, initial) => self.vars[var.index()] = self.bits(*initial),
                Stmt::Update(var, value) => {
                    let info = self.function[*var];
                    let before = self.vars[var.index()];
                    self.vars[var.index()] =
                        binary(info.ty, info.combine, self.bits(*value), before);
                }
                Stmt::For(range) => self.for_loop(range)?,
                Stmt::If(branch) => self.branch(branch)?,
                Stmt::Reduce(reduce) => self.reduce(reduce)?,
                Stmt::Offer(candidate) => self.offers.push(self.real(*candidate)),
                Stmt::Repeat { body, again } => {
                    self.block(body)?;
                    while self.holds(*again) {
                        self.block(body)?;
                    }
                }
                Stmt::Check { holds, site, shown } if !self.holds(*holds) => {
                    return Err(self.fail(*site, shown));
                }
                Stmt::WriteOnce { table, index, access } => {
                    let cell = self.memory.locate(*table, index, &self.values)?;
                    if let Some(site) = self.memory.claim(cell, *access) {
                        return Err(self.fail(site, index));
                    }
                }
                Stmt::Check { .. } | Stmt::Guard(_) => {}
            }
        }
        Ok(())
    }

    fn fail(&self, site: Site, shown: &[Value]) -> Box<Stop> {
        Stop::Check(site, shown.iter().map(|&value| self.int(value)).collect()).into()
    }

    fn for_loop(&mut self, range: &For) -> Outcome {
        let mut counts = self.int(range.start)..self.int(range.end);
        while let Some(count) = if range.reversed { counts.next_back() } else { counts.next() } {
            self.set(range.counter, count as u64);
            self.block(&range.body)?;
        }
        Ok(())
    }

    fn branch(&mut self, branch: &If) -> Outcome {
        let holds = self.holds(branch.condition);
        self.block(if holds { &branch.then } else { &branch.otherwise })?;
        for merge in &branch.merges {
            self.set(merge.result, self.bits(if holds { merge.then } else { merge.otherwise }));
        }
        Ok(())
    }

    fn reduce(&mut self, reduce: &Reduce) -> Outcome {
        let first = self.offers.len();
        self.block(&reduce.body)?;
        let tau = self.temperature(reduce.max);
        let found = reduce.max.kind().evaluate(tau, &mut self.offers[first..]);
        self.offers.truncate(first);
        self.set(reduce.result, found.result.to_bits());
        self.set(reduce.residuals.top, found.top.to_bits());
        self.set(reduce.residuals.rest, found.rest.to_bits());
        Ok(())
    }

    fn op(&self, ty: Type, op: &Op) -> u64 {
        match *op {
            Op::Const(Constant::Int(n)) => n as u64,
            Op::Const(Constant::Bool(truth)) => truth as u64,
            Op::Const(Constant::Real(bits)) => bits,
            Op::Size(index) => self.sizes[index] as u64,
            Op::Temperature => self.tau.to_bits(),
            Op::Load(..) => unreachable!("a load can fail, so `block` runs it"),
            Op::Read(var) => self.vars[var.index()],
            Op::Unary(Unary::Not, a) => self.bits(a) ^ 1,
            Op::Unary(op, a) => {
                op.on_real(self.real(a), ty.float().unwrap_or(Float::F64)).to_bits()
            }
            Op::Binary(op, a, b) => binary(ty, op, self.bits(a), self.bits(b)),
            Op::Compare(comparison, a, b) => match self.ty(a) {
                Type::Int => comparison.holds(self.int(a), self.int(b)) as u64,
                _ => comparison.holds(self.real(a), self.real(b)) as u64,
            },
            Op::Fits(op, a, b) => op.checked(self.int(a), self.int(b)).is_some() as u64,
            Op::Select(condition, a, b) => self.bits(if self.holds(condition) { a } else { b }),
            Op::MulAdd(a, b, c) => (self.real(a) * self.real(b) + self.real(c)).to_bits(),
            Op::Convert(a) => match (self.ty(a), ty) {
                (Type::Int, Type::Int) => self.bits(a),
                (Type::Int, _) => (self.int(a) as f64).to_bits(),
                _ => from_real(ty, self.real(a)),
            },
            Op::Octaves(_) | Op::Scaled(..) | Op::Unscaled(..) => {
                unreachable!("only generated code has matrix products")
            }
            Op::Weight { max, candidate, residuals } => {
                let top = self.real(residuals.top);
                let rest = self.real(residuals.rest);
                max.kind().weight(self.temperature(max), self.real(candidate), top, rest).to_bits()
            }
        }
    }
}

fn from_real(ty: Type, x: f64) -> u64 {
    match ty {
        Type::Int => x as i64 as u64,
        Type::Bool => (x != 0.0) as u64,
        Type::Real(_) | Type::Exp(_) => x.to_bits(),
    }
}

fn binary(ty: Type, op: Binary, a: u64, b: u64) -> u64 {
    match (ty, op) {
        (Type::Bool, Binary::And) => a & b,
        (Type::Bool, _) => a | b,
        (Type::Int, Binary::Add) => a.wrapping_add(b),
        (Type::Int, Binary::Sub) => a.wrapping_sub(b),
        (Type::Int, _) => op.wrapping(a as i64, b as i64) as u64,
        _ => op.on_reals(f64::from_bits(a), f64::from_bits(b)).to_bits(),
    }
}
