//! The backward stage. Each block is rematerialised, and then its statements are transposed, last first:
//! a load becomes an addition to the adjoint table, and a store becomes a load from it.
//!
//! What a block adds to the adjoints of outer values leaves it as a sum over its loop, or as a
//! result of its `if`.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use rustc_hash::FxHashSet;

use super::adjoint_tables::AdjointTables;
use super::long_sums;
use super::partials::{Partial, add, partials};
use super::rematerialise::rematerialise;
use super::tape::Tape;
use super::weights::{Balance, iteration};
use crate::ir::{
    Binary, Block, Builder, Comparison, For, Function, If, Merge, Op, Reduce, Renamer, Residuals,
    Stmt, Type, Value, Var, contains, outer_vars,
};

/// `skips_zeros` lets the stage pass over work whose adjoint is 0. That suits a stage which is not
/// to be linearised, for the tangent of that adjoint need not be 0.
pub fn run(function: &mut Function, tape: &Tape, skips_zeros: bool) {
    let tables = AdjointTables::new(function, tape);
    let short_loops = long_sums::short_loops(function);
    let has_sparse_adjoints = function.has_sparse_adjoints();
    let forward = function.stages.remove(0);
    let mut transposer = Transposer {
        b: Builder::new(function),
        tape,
        tables: &tables,
        skips_zeros,
        has_sparse_adjoints,
        short_loops,
        names: Renamer::default(),
        adjoints: Adjoints::new(),
        outer: Vec::new(),
    };
    tables.start(&mut transposer.b);
    transposer.block(&forward, None);
    tables.finish(&mut transposer.b);
    let backward = transposer.b.finish();
    function.stages = vec![forward, backward];
}

/// Whether it loads at an index that it has loaded. The adjoint of that is a scatter, which is slow.
fn gathers(body: &[Stmt]) -> bool {
    let mut loaded = FxHashSet::default();
    body.iter().any(|stmt| {
        let Stmt::Let(value, Op::Load(_, index)) = stmt else { return false };
        loaded.insert(*value);
        index.iter().any(|at| loaded.contains(at))
    })
}

/// A real of the forward stage, other than a cell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Primal {
    Value(Value),
    Var(Var),
}

/// What one block has added to each adjoint so far.
type Adjoints = BTreeMap<Primal, Value>;

/// The reduction that a block offers to, in the backward stage's values.
#[derive(Clone, Copy)]
struct OuterReduction {
    balance: Balance,
    adjoint: Value,
    position: Value,
}

struct Transposer<'a> {
    b: Builder<'a>,
    tape: &'a Tape,
    tables: &'a AdjointTables,
    skips_zeros: bool,
    has_sparse_adjoints: bool,
    short_loops: FxHashSet<Value>,
    /// From forward values to their copies.
    names: Renamer,
    adjoints: Adjoints,
    /// Those of the blocks around the current one.
    outer: Vec<Adjoints>,
}

impl Transposer<'_> {
    fn adjoint_type(&self, primal: Primal) -> Type {
        self.b.function.slope_type(match primal {
            Primal::Value(value) => self.b.ty(value),
            Primal::Var(var) => self.b.function[var].ty,
        })
    }

    fn add(&mut self, primal: Primal, term: Value) {
        let term = self.b.convert(self.adjoint_type(primal), term);
        let sum = add(&mut self.b, self.adjoints.get(&primal).copied(), term);
        self.adjoints.insert(primal, sum);
    }

    /// A value's adjoint, which is complete once its definition is reached. `None` is zero.
    fn take(&mut self, value: Value) -> Option<Value> {
        self.adjoints.remove(&Primal::Value(value))
    }

    /// An inner block, and what it adds to the adjoints of outer values.
    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> (Block, Adjoints) {
        self.b.open();
        self.outer.push(std::mem::take(&mut self.adjoints));
        write(self);
        let added = std::mem::replace(&mut self.adjoints, self.outer.pop().unwrap_or_default());
        (self.b.close(), added)
    }

    fn block(&mut self, block: &[Stmt], reduction: Option<OuterReduction>) {
        rematerialise(&mut self.b, self.tape, &mut self.names, block);
        for stmt in block.iter().rev() {
            match stmt {
                Stmt::Let(value, op) if let Some(adjoint) = self.take(*value) => {
                    self.op(*value, op, adjoint)
                }
                Stmt::Store { table, index, value }
                    if let Some(adjoints) = self.tables.of(*table) =>
                {
                    let adjoint = self.b.load(adjoints, &self.names.all(index));
                    self.add(Primal::Value(*value), adjoint);
                }
                Stmt::Update(var, value) => self.term(*var, *value),
                Stmt::Declare(var, initial) => {
                    self.term(*var, *initial);
                    self.adjoints.remove(&Primal::Var(*var));
                }
                Stmt::For(range) => self.for_loop(range, reduction),
                Stmt::If(branch) => self.branch(branch, reduction),
                Stmt::Reduce(reduce) if let Some(adjoint) = self.take(reduce.result) => {
                    self.reduce(reduce, adjoint)
                }
                Stmt::Offer(candidate) if let Some(reduction) = reduction => {
                    self.offer(*candidate, reduction)
                }
                _ => {}
            }
        }
    }

    /// A forward operation on rematerialised operands.
    fn rematerialised(&self, op: &Op) -> Op {
        op.with_operands(|operand| self.names.get(operand))
    }

    fn op(&mut self, value: Value, op: &Op, adjoint: Value) {
        match self.rematerialised(op) {
            Op::Load(table, index) if let Some(table) = self.tables.of(table) => {
                let value = self.b.convert(self.b.function[table].ty, adjoint);
                self.b.push(Stmt::Accumulate { table, index, value });
            }
            Op::Read(var) if self.b.function[var].combine == Binary::Add => {
                self.add(Primal::Var(var), adjoint)
            }
            rematerialised => {
                let operands = op.operands();
                let facts = self.b.function.adjoint_facts;
                let product = match op {
                    Op::Binary(Binary::Times, ..) | Op::Scaled(..) | Op::Unscaled(..) => {
                        Binary::Times
                    }
                    _ if facts.bounded && facts.are_finite => Binary::Mul,
                    _ => Binary::Scale,
                };
                for (position, partial) in
                    partials(&mut self.b, self.names.get(value), &rematerialised)
                {
                    self.pass_on(operands[position], partial, product, adjoint);
                }
            }
        }
    }

    fn pass_on(&mut self, operand: Value, partial: Partial, product: Binary, adjoint: Value) {
        let primal = Primal::Value(operand);
        let ty = self.adjoint_type(primal);
        let term = partial.apply(&mut self.b, product, adjoint, ty);
        self.add(primal, term);
    }

    /// A term of a running sum has the adjoints of all the reads after it.
    fn term(&mut self, var: Var, value: Value) {
        let blocks = self.outer.iter().chain([&self.adjoints]);
        let reads: Vec<_> = blocks.filter_map(|all| all.get(&Primal::Var(var)).copied()).collect();
        reads.into_iter().for_each(|adjoint| self.add(Primal::Value(value), adjoint));
    }

    fn for_loop(&mut self, range: &For, reduction: Option<OuterReduction>) {
        let counter = self.b.function.new_value(Type::Int);
        self.names.bind(range.counter, counter);
        let start = self.names.get(range.start);
        let end = self.names.get(range.end);
        let rematerialised = For { counter, start, end, body: Block::new(), ..*range };
        let (mut body, added) = self.nested(|this| {
            let position = iteration(&mut this.b, &rematerialised);
            match this.counts(&range.body) {
                Some(counts) => {
                    let body = this.nested(|this| this.block(&range.body, None));
                    this.either(counts, body, Default::default());
                }
                None => this.block(
                    &range.body,
                    reduction.map(|reduction| OuterReduction { position, ..reduction }),
                ),
            }
        });
        // A long sum of `f32` would lose its later terms.
        let is_short = self.short_loops.contains(&range.counter);
        let mut sums = Vec::new();
        for (primal, term) in added {
            let ty = if is_short { self.b.ty(term) } else { Type::REAL };
            let zero = self.b.real_as(ty, 0.0);
            let sum = self.b.declare(Binary::Add, zero);
            let (update, ()) = self.b.block(|b| {
                let term = b.convert(ty, term);
                b.update(sum, term);
            });
            body.extend(update);
            sums.push((primal, sum));
        }
        let reversed = if range.independent { range.reversed } else { !range.reversed };
        self.b.push(Stmt::For(For { body, reversed, ..rematerialised }));
        for (primal, sum) in sums {
            let sum = self.b.read(sum);
            self.add(primal, sum);
        }
    }

    /// Whether any cell that an iteration stores has an adjoint, if most are likely to have none.
    fn counts(&mut self, body: &[Stmt]) -> Option<Value> {
        let is_sparse =
            |stmt: &Stmt| matches!(stmt, Stmt::Reduce(it) if it.max.properties().has_zero_weights);
        let gains = contains(body, is_sparse) || self.has_sparse_adjoints && gathers(body);
        // A reduction with a loop skips itself.
        let is_effect = |stmt: &Stmt| match stmt {
            Stmt::Reduce(it) => contains(&it.body, |stmt| matches!(stmt, Stmt::For(_))),
            _ => matches!(stmt, Stmt::Store { .. }),
        };
        let is_simple = |stmt: &Stmt| {
            matches!(stmt, Stmt::Store { .. })
                || !contains(slice::from_ref(stmt), is_effect) && !stmt.offers()
        };
        (self.skips_zeros && gains && body.iter().all(is_simple)).then_some(())?;
        outer_vars(body).is_empty().then_some(())?;
        rematerialise(&mut self.b, self.tape, &mut self.names, body);
        let mut any = None;
        for stmt in body {
            if let Stmt::Store { table, index, .. } = stmt
                && let Some(adjoints) = self.tables.of(*table)
            {
                let adjoint = self.b.load(adjoints, &self.names.all(index));
                let zero = self.b.real_as(self.b.ty(adjoint), 0.0);
                let counts = self.b.compare(Comparison::Ne, adjoint, zero);
                any = Some(any.map_or(counts, |any| self.b.binary(Binary::Or, any, counts)));
            }
        }
        any
    }

    fn branch(&mut self, branch: &If, reduction: Option<OuterReduction>) {
        let seed = |merge: &Merge| Some((*merge, self.take(merge.result)?));
        let seeds: Vec<_> = branch.merges.iter().filter_map(seed).collect();
        let mut arm = |block: &[Stmt], merged: fn(&Merge) -> Value| {
            self.nested(|this| {
                seeds
                    .iter()
                    .for_each(|(merge, seed)| this.add(Primal::Value(merged(merge)), *seed));
                this.block(block, reduction);
            })
        };
        let then = arm(&branch.then, |merge| merge.then);
        let otherwise = arm(&branch.otherwise, |merge| merge.otherwise);
        self.either(self.names.get(branch.condition), then, otherwise);
    }

    fn either(&mut self, condition: Value, then: (Block, Adjoints), otherwise: (Block, Adjoints)) {
        let ((then, first), (otherwise, second)) = (then, otherwise);
        let primals: BTreeSet<_> = first.keys().chain(second.keys()).copied().collect();
        let merge = |primal: &Primal| {
            let ty = self.adjoint_type(*primal);
            let [then, otherwise] = [&first, &second]
                .map(|added| added.get(primal).copied().unwrap_or_else(|| self.b.real_as(ty, 0.0)));
            Merge { result: self.b.function.new_value(ty), then, otherwise }
        };
        let merges: Vec<_> = primals.iter().map(merge).collect();
        self.b.push(Stmt::If(If { condition, then, otherwise, merges: merges.clone() }));
        primals.into_iter().zip(merges).for_each(|(primal, merge)| self.add(primal, merge.result));
    }

    fn reduce(&mut self, reduce: &Reduce, adjoint: Value) {
        let tape = self.tape;
        if let Some(weights) = tape.weights(reduce.result) {
            for &(candidate, weight) in weights {
                let load = tape.load(weight).expect("the tape lists only weights that it saves");
                let weight = self.b.op(self.b.ty(weight), self.rematerialised(load));
                self.share(candidate, weight, adjoint);
            }
            return;
        }
        let [top, rest] =
            [reduce.residuals.top, reduce.residuals.rest].map(|part| self.names.get(part));
        let balance = Balance { max: reduce.max, residuals: Residuals { top, rest } };
        let reduction = |b: &mut Builder, position| OuterReduction {
            balance,
            adjoint,
            position: b.int(position),
        };
        if let Some(candidates) = reduce.flat_candidates() {
            for (position, candidate) in (0..).zip(candidates) {
                let reduction = reduction(&mut self.b, position);
                self.offer(candidate, reduction);
            }
            return;
        }
        let reduction = Some(reduction(&mut self.b, 0));
        if !reduce.max.properties().has_zero_weights || !self.skips_zeros {
            return self.block(&reduce.body, reduction);
        }
        // Most weights are 0, and so most cells lie on no path that counts.
        let zero = self.b.real_as(self.b.ty(adjoint), 0.0);
        let counts = self.b.compare(Comparison::Ne, adjoint, zero);
        let body = self.nested(|this| this.block(&reduce.body, reduction));
        self.either(counts, body, Default::default());
    }

    fn offer(&mut self, candidate: Value, reduction: OuterReduction) {
        let weight =
            reduction.balance.weigh(&mut self.b, self.names.get(candidate), reduction.position);
        self.share(candidate, weight, reduction.adjoint);
    }

    /// Gives a candidate its share of a reduction's adjoint.
    fn share(&mut self, candidate: Value, weight: Value, adjoint: Value) {
        let product =
            if self.b.function.adjoint_facts.are_finite { Binary::Mul } else { Binary::Scale };
        self.pass_on(candidate, Partial::Times(weight), product, adjoint);
    }
}
