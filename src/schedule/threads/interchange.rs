//! Turns a nest in which every outer iteration adds to the same row into one that sums that row.
//!
//! Backward through a CRF's step has each tag add to every predecessor, so all threads would contend
//! for each cell. With the loops swapped, a cell's terms are one running sum:
//!
//! ```text
//! for s { head; for p { a[p] += x }; tail }      for p { for s { head; sum += x }; a[p] += sum }
//!                                                for s { head; tail }
//! ```
//!
//! Both loops are independent, so their iterations may run in any order. The head only computes
//! values, and an adjoint that it loads is complete by then, so it may be worked out again.

use rustc_hash::FxHashSet;

use super::is_parallel;
use crate::ir::{
    Binary, Block, Builder, Comparison, For, Function, Op, Renamer, Stmt, Table, Value, contains,
    outer_vars,
};

pub fn run(function: &mut Function) {
    function.rewrite_stages(rewrite);
}

fn rewrite(b: &mut Builder, block: Block) {
    for mut stmt in block {
        b.rewrite_blocks(&mut stmt, rewrite);
        if let Stmt::For(outer) = &mut stmt
            && let Some(nest) = Nest::of(outer)
        {
            let position = nest.head.len();
            nest.write_swapped(b);
            outer.body.remove(position);
        }
        b.push(stmt);
    }
}

struct Nest<'a> {
    outer: &'a For,
    head: &'a [Stmt],
    inner: &'a For,
    /// The values that can differ between two iterations of the outer loop.
    varying: FxHashSet<Value>,
}

impl<'a> Nest<'a> {
    fn of(outer: &'a For) -> Option<Nest<'a>> {
        let is_value = |stmt: &Stmt| matches!(stmt, Stmt::Let(_, op) if !matches!(op, Op::Read(_)));
        let (head, rest) = outer.body.split_at(outer.body.iter().position(|it| !is_value(it))?);
        let [Stmt::For(inner), ..] = rest else { return None };
        let mut varying = FxHashSet::from_iter([outer.counter]);
        varying.extend(head.iter().flat_map(Stmt::results));
        for stmt in &inner.body {
            let is_arithmetic = is_value(stmt) && stmt.table().is_none();
            if !is_arithmetic || stmt.operands().iter().any(|it| varying.contains(it)) {
                varying.extend(stmt.results());
            }
        }
        let nest = Nest { outer, head, inner, varying };
        let summed = Vec::from_iter(inner.body.iter().filter_map(|stmt| nest.summed(stmt)));
        let forbids = |stmt: &Stmt| match stmt {
            Stmt::Let(_, Op::Load(table, _)) => summed.contains(table),
            _ => matches!(stmt, Stmt::Store { .. } | Stmt::Check { .. } | Stmt::Guard(_)),
        };
        let is_legal = !summed.is_empty()
            && is_parallel(outer)
            && is_parallel(inner)
            && outer_vars(&inner.body).is_empty()
            && !contains(&inner.body, |it| matches!(it, Stmt::Let(_, Op::Read(_))) || forbids(it))
            && ![inner.start, inner.end].iter().any(|bound| nest.varying.contains(bound));
        is_legal.then_some(nest)
    }

    /// The table, if the statement adds to the same cell in every iteration of the outer loop.
    fn summed(&self, stmt: &Stmt) -> Option<Table> {
        let Stmt::Accumulate { table, index, .. } = stmt else { return None };
        (!index.iter().any(|at| self.varying.contains(at))).then_some(*table)
    }

    fn write_swapped(&self, b: &mut Builder) {
        let is_fixed =
            |stmt: &&Stmt| matches!(stmt, Stmt::Let(it, _) if !self.varying.contains(it));
        let (fixed, others): (Vec<_>, Vec<_>) = self.inner.body.iter().partition(is_fixed);
        // An index is known to be in range only where the old body would have run.
        let runs = b.compare(Comparison::Lt, self.outer.start, self.outer.end);
        b.when(runs, |b| {
            b.for_each(For { body: Block::new(), ..*self.inner }, |b, _| {
                b.extend(fixed.into_iter().cloned());
                let mut body = self.head.to_vec();
                let mut sums = Vec::new();
                for stmt in others {
                    body.push(match *stmt {
                        Stmt::Accumulate { table, ref index, value }
                            if self.summed(stmt).is_some() =>
                        {
                            let zero = b.real_as(b.ty(value), 0.0);
                            let sum = b.declare(Binary::Add, zero);
                            sums.push((table, index.clone(), sum));
                            Stmt::Update(sum, value)
                        }
                        _ => stmt.clone(),
                    });
                }
                Renamer::default().paste(b, &[Stmt::For(For { body, ..*self.outer })]);
                for (table, index, sum) in sums {
                    let value = b.read(sum);
                    b.push(Stmt::Accumulate { table, index, value });
                }
            });
        });
    }
}
