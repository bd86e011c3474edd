//! One step of a walk: from a frame to the frames and entries of its terms.
//!
//! Between two frames lies an expression, and a factor passes through it as an adjoint does in
//! reverse mode, with the same partial derivatives.

use std::collections::BTreeMap;

use super::Walk;
use super::outline::{Counter, Definition, Outline, Site, Store};
use super::pick::{Chooser, Gain, Pick};
use super::recall::Recall;
use crate::ad::partials;
use crate::derive::paths::{Node, Paths};
use crate::derive::sweep::{Candidates, offered};
use crate::diag::Diagnostic;
use crate::ir::{
    Binary, Block, Builder, Comparison, For, If, Op, Reduce, Stmt, Table, TableKind, Type, Unary,
    Value, Var, VarInfo, contains,
};
use crate::limits;
use crate::reduction::nests;

/// By how much each of some values of the program counts.
type Factors = BTreeMap<Value, Value>;

pub struct Stepper<'a> {
    walk: Walk<'a>,
    paths: &'a Paths<'a>,
    outline: &'a Outline<'a>,
    recall: Recall<'a>,
    chooser: &'a mut dyn Chooser,
    /// Whether a choice that is reached now is made at once, and not left to a frame of its own.
    chooses_at_once: bool,
}

impl<'a> Stepper<'a> {
    pub fn new(
        walk: Walk<'a>,
        paths: &'a Paths,
        outline: &'a Outline,
        chooser: &'a mut dyn Chooser,
    ) -> Self {
        let recall = Recall::new(outline);
        Stepper { walk, paths, outline, recall, chooser, chooses_at_once: false }
    }

    /// Makes the first frames, from the function's value.
    pub fn start(&mut self, b: &mut Builder) {
        let one = b.real(1.0);
        self.pass_from(b, self.paths.value, one);
    }

    pub fn step(&mut self, b: &mut Builder, step: Value) -> Result<(), Diagnostic> {
        self.chooser.begin_step(b, step);
        let all = self.walk.all;
        let frame = [self.walk.number, step];
        let own = b.load(all.sites, &frame);
        let factor = b.load(all.factors, &frame);
        let arguments = |b: &mut Builder, count: usize| {
            Vec::from_iter(all.arguments[..count].iter().map(|&table| b.load(table, &frame)))
        };
        for (number, site) in self.outline.sites.iter().enumerate() {
            let is_site = equals(b, own, number);
            self.when(b, is_site, |this, b| match site {
                Site::Cell { rank, stores } => {
                    let index = arguments(b, *rank);
                    // Walks that share lanes then mostly take the same kind of step.
                    this.chooses_at_once = this.chooser.shares_steps();
                    stores.iter().for_each(|store| this.cell(b, store, 0, &index, factor));
                    this.chooses_at_once = false;
                }
                Site::Reduction { counters, .. } => {
                    let arguments = arguments(b, counters.len());
                    this.bind(counters, &arguments);
                    this.visit(b, number, factor);
                }
            });
            limits::check_instructions(b.function.values.len() / 2)?;
        }
        self.chooser.end_step(b, step);
        Ok(())
    }

    fn bind(&mut self, counters: &[Value], values: &[Value]) {
        counters.iter().zip(values).for_each(|(&old, &new)| self.recall.names.bind(old, new));
    }

    /// A block, at whose end what was recalled in it is forgotten.
    fn block(&mut self, b: &mut Builder, write: impl FnOnce(&mut Self, &mut Builder)) -> Block {
        let outer = self.recall.clone();
        let (block, ()) = b.block(|b| write(self, b));
        self.recall = outer;
        block
    }

    fn when(
        &mut self,
        b: &mut Builder,
        condition: Value,
        then: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let then = self.block(b, then);
        b.when(condition, |b| b.extend(then));
    }

    /// Passes the factor on if this store wrote the cell. The loops before `level` are bound.
    fn cell(
        &mut self,
        b: &mut Builder,
        store: &Store,
        level: usize,
        index: &[Value],
        factor: Value,
    ) {
        let Some(&(range, counter)) = store.loops.get(level) else {
            let mut is_own = b.bool(true);
            for (stored, &wanted) in self.recall.all(b, store.index).into_iter().zip(index) {
                let agrees = b.compare(Comparison::Eq, stored, wanted);
                is_own = b.binary(Binary::And, is_own, agrees);
            }
            return self.when(b, is_own, |this, b| this.pass_from(b, store.value, factor));
        };
        let counter = match counter {
            Counter::Index { axis, offset } => b.with_int(Binary::Sub, index[axis], offset),
            Counter::Recorded(table) => b.load(table, index),
        };
        let start = self.recall.get(b, range.start);
        let end = self.recall.get(b, range.end);
        let has_begun = b.compare(Comparison::Le, start, counter);
        let goes_on = b.compare(Comparison::Lt, counter, end);
        let has_run = b.binary(Binary::And, has_begun, goes_on);
        self.when(b, has_run, |this, b| {
            this.bind(&[range.counter], &[counter]);
            this.cell(b, store, level + 1, index, factor);
        });
    }

    /// Goes through the reduction at a site, whose loops are bound. A choice that counts n times is
    /// made n times, so all but one are left to a later frame.
    fn visit(&mut self, b: &mut Builder, site: usize, factor: Value) {
        let (reduce, counters) = self.outline.reduction(site);
        if !self.paths.choices.contains_key(&reduce.result) {
            return self.reduction(b, reduce, factor, false);
        }
        let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|x| b.real(x));
        let is_negative = b.compare(Comparison::Lt, factor, zero);
        let sign = b.select(is_negative, minus_one, one);
        let rest = b.binary(Binary::Sub, factor, sign);
        self.walk.push(b, site, rest, &self.recall.names.all(counters));
        self.reduction(b, reduce, sign, true);
    }

    /// Passes a factor to the result of a reduction.
    fn reach(&mut self, b: &mut Builder, result: Value, factor: Value) {
        let site = self.outline.site(Node::Value(result)).expect("a reduction is a site");
        if !self.chooses_at_once {
            let counters = self.recall.names.all(self.outline.reduction(site).1);
            return self.walk.push(b, site, factor, &counters);
        }
        let zero = b.real(0.0);
        let counts = b.compare(Comparison::Ne, factor, zero);
        // Those inside it get frames, which bounds the code.
        self.chooses_at_once = false;
        self.when(b, counts, |this, b| this.visit(b, site, factor));
        self.chooses_at_once = true;
    }

    /// One that is no choice is a `hardmax`.
    fn reduction(&mut self, b: &mut Builder, reduce: &Reduce, factor: Value, is_choice: bool) {
        let offered = offered(&reduce.body);
        let beside = offered.iter().filter_map(|&candidate| self.chooser.beside(candidate));
        self.recall.get_free(b, &reduce.body, &Vec::from_iter(beside));
        let candidates = Candidates { reduce, names: &self.recall.names };
        let pick = Pick::new(b, candidates);
        let gain = is_choice.then(|| self.chooser.choose(b, candidates, factor, &pick));
        if gain.is_none() {
            pick.first_largest(b, candidates);
        }
        let picked = pick.offer.get(b);
        let counters = Vec::from_iter(pick.counters.iter().map(|counter| counter.get(b)));
        for (offer, (candidate, nest)) in offered.into_iter().zip(nests(&reduce.body)).enumerate() {
            let is_picked = equals(b, picked, offer);
            self.when(b, is_picked, |this, b| {
                this.bind(&nest, &counters);
                if let Some(Gain { rate, origin, cost }) = gain {
                    let x = this.recall.get(b, candidate);
                    let difference = b.binary(Binary::Sub, x, origin);
                    let gain = b.binary(Binary::Mul, difference, rate);
                    let gain = b.binary(Binary::Sub, gain, cost);
                    b.update(this.walk.score, gain);
                }
                this.pass_from(b, candidate, factor);
            });
        }
    }

    fn pass_from(&mut self, b: &mut Builder, value: Value, factor: Value) {
        let mut factors = Factors::new();
        self.add(b, &mut factors, value, factor);
        self.pass(b, factors, 0);
    }

    fn add(&self, b: &mut Builder, factors: &mut Factors, value: Value, factor: Value) {
        if self.is_active(value) {
            let sum = factors.get(&value).map_or(factor, |&sum| b.binary(Binary::Add, sum, factor));
            factors.insert(value, sum);
        }
    }

    fn is_active(&self, value: Value) -> bool {
        self.paths.active.contains(&Node::Value(value))
    }

    /// Passes on the factors of the values that are defined `depth` blocks deep or more, and gives
    /// what that leaves to the others. Lowering numbers a value after its operands.
    fn pass(&mut self, b: &mut Builder, mut factors: Factors, depth: usize) -> Factors {
        let mut outer = Factors::new();
        while let Some((value, factor)) = factors.pop_last() {
            let definition = self.outline.definition(value).expect("a real is no counter");
            if definition.depth < depth {
                outer.insert(value, factor);
            } else {
                self.pass_through(b, &mut factors, value, definition, factor);
            }
        }
        outer
    }

    fn pass_through(
        &mut self,
        b: &mut Builder,
        factors: &mut Factors,
        value: Value,
        definition: Definition,
        factor: Value,
    ) {
        match *definition.stmt() {
            Stmt::Let(_, Op::Load(table, ref index)) => self.load(b, table, index, factor),
            Stmt::Let(_, Op::Read(var)) => {
                self.terms(b, factors, var, definition.statements(), definition.depth, factor)
            }
            Stmt::Let(_, ref op) => self.op(b, factors, value, op, factor),
            Stmt::If(ref branch) => {
                let merge = branch.merges.iter().find(|merge| merge.result == value);
                let merge = *merge.expect("the branch defines the value");
                self.branch(b, factors, branch, definition.depth, &mut |this, b, inner, arm| {
                    this.add(b, inner, [merge.then, merge.otherwise][arm], factor)
                });
            }
            _ => self.reach(b, value, factor),
        }
    }

    fn load(&mut self, b: &mut Builder, table: Table, index: &[Value], factor: Value) {
        let index = self.recall.all(b, index);
        if let TableKind::Port { index: input, .. } = b.function[table].kind {
            self.walk.emit(b, input, factor, &index);
        } else if let Some(site) = self.outline.site(Node::Table(table)) {
            self.walk.push(b, site, factor, &index);
        }
    }

    fn op(&mut self, b: &mut Builder, factors: &mut Factors, value: Value, op: &Op, factor: Value) {
        let operands = op.operands();
        // The slopes of a sum need no values, which could take whole reductions to recall.
        let needed = match *op {
            Op::Binary(Binary::Add | Binary::Sub, ..) | Op::Unary(Unary::Neg, _) => Vec::new(),
            Op::Select(condition, ..) => vec![condition],
            _ => [&operands[..], &[value]].concat(),
        };
        self.recall.all(b, &needed);
        let names = &self.recall.names;
        for (position, partial) in
            partials(b, names.get(value), &op.with_operands(|it| names.get(it)))
        {
            let term = partial.apply(b, Binary::Scale, factor, Type::REAL);
            self.add(b, factors, operands[position], term);
        }
    }

    /// Gives the factor to each term that the block adds to a running sum.
    fn terms(
        &mut self,
        b: &mut Builder,
        factors: &mut Factors,
        var: Var,
        block: &[Stmt],
        depth: usize,
        factor: Value,
    ) {
        let adds = |stmt: &Stmt| matches!(*stmt, Stmt::Update(own, _) if own == var);
        for stmt in block {
            match *stmt {
                Stmt::Declare(own, term) | Stmt::Update(own, term) if own == var => {
                    self.add(b, factors, term, factor)
                }
                Stmt::For(ref range) if contains(&range.body, adds) => {
                    let start = self.recall.get(b, range.start);
                    let end = self.recall.get(b, range.end);
                    let copy = b.range(start, end);
                    let mut sums = BTreeMap::new();
                    let body = self.nested(b, &mut sums, depth, |this, b, inner| {
                        this.bind(&[range.counter], &[copy.counter]);
                        this.terms(b, inner, var, &range.body, depth + 1, factor);
                    });
                    self.gather(b, factors, sums, Stmt::For(For { body, ..copy }));
                }
                Stmt::If(ref branch) if contains(std::slice::from_ref(stmt), adds) => {
                    self.branch(b, factors, branch, depth, &mut |this, b, inner, arm| {
                        let arm = [&branch.then, &branch.otherwise][arm];
                        this.terms(b, inner, var, arm, depth + 1, factor)
                    });
                }
                _ => {}
            }
        }
    }

    /// Takes the arm that the program took. `seed` gives factors to the values of arm 0 or 1.
    fn branch(
        &mut self,
        b: &mut Builder,
        factors: &mut Factors,
        branch: &If,
        depth: usize,
        seed: &mut dyn FnMut(&mut Self, &mut Builder, &mut Factors, usize),
    ) {
        let condition = self.recall.get(b, branch.condition);
        let mut sums = BTreeMap::new();
        let [then, otherwise] = [0, 1].map(|arm| {
            self.nested(b, &mut sums, depth, |this, b, inner| seed(this, b, inner, arm))
        });
        self.gather(b, factors, sums, Stmt::If(If { condition, then, otherwise, merges: vec![] }));
    }

    /// The block of a statement at `depth`. What it leaves to outer values, it adds to their `sums`.
    fn nested(
        &mut self,
        b: &mut Builder,
        sums: &mut BTreeMap<Value, Var>,
        depth: usize,
        seed: impl FnOnce(&mut Self, &mut Builder, &mut Factors),
    ) -> Block {
        self.block(b, |this, b| {
            let mut factors = Factors::new();
            seed(this, b, &mut factors);
            for (value, factor) in this.pass(b, factors, depth + 1) {
                let info = VarInfo { ty: Type::REAL, combine: Binary::Add };
                let sum = *sums.entry(value).or_insert_with(|| b.function.new_var(info));
                b.update(sum, factor);
            }
        })
    }

    /// Writes a statement whose blocks are `nested`, and takes up their sums.
    fn gather(
        &self,
        b: &mut Builder,
        factors: &mut Factors,
        sums: BTreeMap<Value, Var>,
        stmt: Stmt,
    ) {
        let zero = b.real(0.0);
        b.extend(sums.values().map(|&sum| Stmt::Declare(sum, zero)));
        b.push(stmt);
        for (value, sum) in sums {
            let factor = b.read(sum);
            self.add(b, factors, value, factor);
        }
    }
}

fn equals(b: &mut Builder, value: Value, n: usize) -> Value {
    let n = b.int(n as i64);
    b.compare(Comparison::Eq, value, n)
}
