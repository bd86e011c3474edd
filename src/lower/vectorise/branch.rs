//! `If`: a branch where the lanes agree, and else both sides under masks.

use super::Vectoriser;
use crate::ir::{self, Merge, Op, Stmt};
use crate::low::{self, Rewrite, Value, Var};

/// With more statements than this, it pays to skip a side that no lane takes.
const MAX_UNSKIPPED: usize = 16;

/// One side of a branch, and which operand of each merge it gives.
type Side<'b> = (&'b [Stmt], fn(&Merge) -> ir::Value);

impl Vectoriser<'_> {
    pub(super) fn branch(&mut self, branch: &ir::If) {
        let merges = &branch.merges;
        let condition = self.get(branch.condition);
        let then: Side = (&branch.then, |merge| merge.then);
        let otherwise: Side = (&branch.otherwise, |merge| merge.otherwise);
        let results = if self.is_uniform(branch.condition) {
            let vars = self.result_vars(merges);
            let [then, otherwise] = [then, otherwise]
                .map(|side| self.nested(|this| this.side_into(side, merges, &vars)));
            self.b.push(low::Stmt::If(low::If { condition, then, otherwise, is_rare: false }));
            Vec::from_iter(vars.into_iter().map(|var| self.b.read(var)))
        } else {
            let opposite = self.b.not(condition);
            let then = self.masked_side(condition, then, merges);
            let otherwise = self.masked_side(opposite, otherwise, merges);
            then.into_iter().zip(otherwise).map(|(a, b)| self.b.select(condition, a, b)).collect()
        };
        for (merge, held) in merges.iter().zip(results) {
            let value = self.spread(merge.result, held);
            self.define(merge.result, value);
        }
    }

    /// Runs a side in the live lanes in which the condition holds.
    fn masked_side(&mut self, holds: Value, side: Side, merges: &[Merge]) -> Vec<Value> {
        let live = self.live_and(holds);
        let (block, given) = side;
        if block.len() <= MAX_UNSKIPPED && block.iter().all(|stmt| self.needs_no_lane(stmt)) {
            self.masked(live, |this| this.block(block));
            return merges.iter().map(|merge| self.get(given(merge))).collect();
        }
        let vars = self.result_vars(merges);
        let any = self.b.any(live);
        self.when(any, |this| this.masked(live, |this| this.side_into(side, merges, &vars)));
        vars.into_iter().map(|var| self.b.read(var)).collect()
    }

    /// Whether the statement is cheap, and harmless if every lane is dead.
    fn needs_no_lane(&self, stmt: &Stmt) -> bool {
        match *stmt {
            Stmt::Let(_, ref op) => !matches!(op, Op::Load(..)),
            Stmt::Update(var, _) => self.core[var].ty.is_real(),
            Stmt::Guard(_) | Stmt::Check { .. } => true,
            _ => false,
        }
    }

    fn result_vars(&mut self, merges: &[Merge]) -> Vec<Var> {
        let declare = |merge: &Merge| {
            let zero = self.b.number(self.held_type(merge.result), 0.0);
            self.b.declare(zero)
        };
        merges.iter().map(declare).collect()
    }

    fn side_into(&mut self, (block, given): Side, merges: &[Merge], vars: &[Var]) {
        self.block(block);
        for (merge, &var) in merges.iter().zip(vars) {
            let value = self.held_for(merge.result, given(merge));
            self.b.assign(var, value);
        }
    }
}
