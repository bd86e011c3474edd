//! Unroll-and-jam: several iterations of a loop share one run of the loop inside it.
//!
//! A short inner loop that adds to one variable waits for each addition before the next, and loads
//! two operands for it. Jammed, it has a variable for each of several outer iterations, and loads
//! once what they share. That is the register tile of a matrix product.
//!
//! ```text
//! for s: x = 0                       for s by 2: x = y = 0
//!   for p: x += u[p] · E[p, s]   →     for p: x += u[p] · E[p, s];  y += u[p] · E[p, s + 1]
//! ```
//!
//! The outer loop is independent, and the loops and branches inside it run alike in all its
//! iterations. So each iteration still does the same, in the same order.

use rustc_hash::FxHashSet;

use crate::ir::{
    Binary, Block, Builder, Float, For, Function, If, Op, Renamer, Stmt, TableKind, Value,
    contains, size_within, walk,
};

/// The registers that variables may take: half of the 16 that every target has.
const REGISTERS: i64 = 8;
/// The most statements in a loop that is unrolled.
const MAX_STATEMENTS: usize = 32;

/// For expanded Core. A loop that takes the lanes runs `width` iterations at once, unless that is 1.
/// Tells whether it changed, and then has common subexpressions.
pub fn run(function: &mut Function, width: usize) -> bool {
    let mut pass = Jammer { width: width as i64, changed: false };
    function.rewrite_stages(|b, stage| pass.block(b, stage));
    pass.changed
}

struct Jammer {
    width: i64,
    changed: bool,
}

impl Jammer {
    fn block(&mut self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            match stmt {
                Stmt::For(range) if let Some(plan) = Plan::of(b.function, &range) => {
                    self.changed = true;
                    let start = self.rounds(b, &range, &plan, plan.factor, range.start);
                    let start = self.rounds(b, &range, &plan, plan.factor / 2, start);
                    b.push(Stmt::For(For { start, ..range }));
                }
                _ => {
                    b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner));
                    b.push(stmt);
                }
            }
        }
    }

    /// Writes as many whole rounds of `factor` copies as fit after `start`, and gives their end.
    fn rounds(
        &self,
        b: &mut Builder,
        range: &For,
        plan: &Plan,
        factor: i64,
        start: Value,
    ) -> Value {
        let width = if range.lanes { self.width } else { 1 };
        let end = b.binary(Binary::Max, start, range.end);
        let length = b.binary(Binary::Sub, end, start);
        let count = b.with_int(Binary::FloorDiv, length, factor * width);
        let position = |b: &mut Builder, round| {
            let skipped = b.with_int(Binary::Mul, round, factor * width);
            b.binary(Binary::Add, start, skipped)
        };
        let copies = |b: &mut Builder, first: Value| {
            let copy =
                |n| Renamer::binding(range.counter, b.with_int(Binary::Add, first, n * width));
            let mut copies = Vec::from_iter((0..factor).map(copy));
            plan.jam(b, &range.body, &mut copies);
        };
        let zero = b.int(0);
        let rounds = For { independent: true, ..b.range(zero, count) };
        b.for_each(rounds, |b, round| {
            let first = position(b, round);
            if width == 1 {
                return copies(b, first);
            }
            let end = b.int(width);
            let lanes = For { independent: true, lanes: true, ..b.range(zero, end) };
            b.for_each(lanes, |b, lane| {
                let first = b.binary(Binary::Add, first, lane);
                copies(b, first)
            });
        });
        position(b, count)
    }
}

struct Plan {
    factor: i64,
    /// The values that differ between the iterations.
    moving: FxHashSet<Value>,
}

impl Plan {
    /// `None` unless the loop is small, and the loops inside it sum products that share a factor.
    fn of(function: &Function, range: &For) -> Option<Plan> {
        size_within(&range.body, MAX_STATEMENTS).filter(|_| range.independent)?;
        let mut moving = FxHashSet::from_iter([range.counter]);
        let mut declared = FxHashSet::default();
        let mut registers = 0;
        let mut is_legal = true;
        walk(&range.body, &mut |stmt| {
            let moves = stmt.operands().iter().any(|operand| moving.contains(operand));
            match *stmt {
                Stmt::Declare(var, _) => {
                    declared.insert(var);
                    registers += if function[var].ty.float() == Some(Float::F32) { 1 } else { 2 };
                }
                Stmt::Update(var, _) => is_legal &= declared.contains(&var),
                Stmt::For(_) => is_legal &= !moves,
                Stmt::If(ref branch) => {
                    is_legal &= branch.merges.is_empty() && !(moves && has_loop(stmt))
                }
                Stmt::Let(..) | Stmt::Store { .. } | Stmt::Accumulate { .. } => {}
                _ => is_legal = false,
            }
            is_legal &= !stmt
                .table()
                .is_some_and(|it| matches!(function[it].kind, TableKind::Buffer { .. }));
            if moves || matches!(stmt, Stmt::Let(_, Op::Read(_))) {
                moving.extend(stmt.results());
            }
        });
        let shares = |stmt: &Stmt| matches!(stmt, Stmt::Let(_, Op::Binary(Binary::Times, x, y)) if moving.contains(x) != moving.contains(y));
        let sums = |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if contains(&inner.body, shares));
        let factor = REGISTERS / registers.max(1);
        (is_legal && factor >= 4 && contains(&range.body, sums)).then_some(Plan { factor, moving })
    }

    fn jam(&self, b: &mut Builder, block: &[Stmt], copies: &mut [Renamer]) {
        for stmt in block {
            match stmt {
                Stmt::For(inner) => {
                    let [start, end] = [inner.start, inner.end].map(|bound| copies[0].get(bound));
                    let counter = b.range(start, end).counter;
                    copies.iter_mut().for_each(|copy| copy.bind(inner.counter, counter));
                    let (body, ()) = b.block(|b| self.jam(b, &inner.body, copies));
                    b.push(Stmt::For(For { counter, start, end, body, ..*inner }));
                }
                Stmt::If(branch) if !self.moving.contains(&branch.condition) => {
                    let condition = copies[0].get(branch.condition);
                    let [then, otherwise] = [&branch.then, &branch.otherwise]
                        .map(|arm| b.block(|b| self.jam(b, arm, copies)).0);
                    b.push(Stmt::If(If { condition, then, otherwise, merges: Vec::new() }));
                }
                _ => copies.iter_mut().for_each(|copy| copy.paste(b, std::slice::from_ref(stmt))),
            }
        }
    }
}

fn has_loop(stmt: &Stmt) -> bool {
    contains(std::slice::from_ref(stmt), |stmt| matches!(stmt, Stmt::For(_)))
}
