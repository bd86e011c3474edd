//! `If`: a branch where the lanes agree, and else both sides under masks.

use super::Translator;
use super::emit::{Datum, Form, Mask, Reg};
use crate::ir::{If, Op, Stmt, Value};

/// With more statements than this, it pays to skip a side that no lane takes.
const MOST_UNSKIPPED: usize = 16;

impl Translator<'_> {
    pub(super) fn branch(&mut self, branch: &If) {
        let forms: Vec<_> = branch.merges.iter().map(|merge| self.form(merge.result)).collect();
        let (then, otherwise): (Vec<_>, Vec<_>) =
            branch.merges.iter().map(|merge| (merge.then, merge.otherwise)).unzip();
        let condition = self.mask(branch.condition);
        let results = if self.is_uniform(branch.condition) {
            let holds = self.emit.any(condition);
            self.either(holds, &forms, |this, holds| {
                this.block(if holds { &branch.then } else { &branch.otherwise });
                this.data(if holds { &then } else { &otherwise })
            })
        } else {
            let opposite = self.emit.not(condition);
            let then = self.side(condition, &branch.then, &then, &forms);
            let otherwise = self.side(opposite, &branch.otherwise, &otherwise, &forms);
            let select = |(form, (a, b)): (&Form, _)| self.emit.select(form.shape, condition, a, b);
            forms.iter().zip(then.into_iter().zip(otherwise)).map(select).collect()
        };
        for (merge, datum) in branch.merges.iter().zip(results) {
            self.define(merge.result, datum);
        }
    }

    /// Runs a block in the live lanes in which the condition holds.
    fn side(
        &mut self,
        holds: Mask,
        block: &[Stmt],
        results: &[Value],
        forms: &[Form],
    ) -> Vec<Datum> {
        let live = self.live_and(holds);
        let run = |this: &mut Self| {
            this.masked(live, |this| this.block(block));
            this.data(results)
        };
        if block.len() <= MOST_UNSKIPPED && block.iter().all(|stmt| self.needs_no_lane(stmt)) {
            return run(self);
        }
        let any = self.emit.any(live);
        self.either(any, forms, |this, any| match any {
            true => run(this),
            false => forms.iter().map(|form| this.emit.constant(form.ty, 0.0)).collect(),
        })
    }

    /// Whether the statement is cheap, and harmless if every lane is dead.
    fn needs_no_lane(&self, stmt: &Stmt) -> bool {
        match *stmt {
            Stmt::Let(_, ref op) => !matches!(op, Op::Load(..)),
            Stmt::Update(var, _) => self.function[var].ty.is_real(),
            Stmt::Guard(_) | Stmt::Check { .. } => true,
            _ => false,
        }
    }

    /// Writes both sides of a branch on a scalar, and merges what they give.
    fn either(
        &mut self,
        condition: Reg,
        forms: &[Form],
        mut side: impl FnMut(&mut Self, bool) -> Vec<Datum>,
    ) -> Vec<Datum> {
        let (join, merged) = self.emit.block_with(forms.iter().flat_map(|form| form.types()));
        let otherwise = self.emit.fork(condition);
        for (holds, next) in [(true, otherwise), (false, join)] {
            let results = forms.iter().zip(side(self, holds));
            let regs: Vec<_> =
                results.flat_map(|(&f, datum)| self.emit.registers(f, datum)).collect();
            self.emit.jump(join, &regs);
            self.emit.enter(next);
        }
        let mut merged = merged.into_iter();
        let mut take = |count| merged.by_ref().take(count).collect::<Vec<_>>();
        forms.iter().map(|form| form.assemble(&take(form.types().len()))).collect()
    }

    fn data(&self, values: &[Value]) -> Vec<Datum> {
        values.iter().map(|&value| self.datum(value)).collect()
    }
}
