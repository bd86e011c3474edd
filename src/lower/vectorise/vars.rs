//! Running sums, maxima and minima.

use super::Vectoriser;
use crate::ir::{self, Stmt, outer_vars};
use crate::low::{Binary, Op, Value, Var};
use crate::lower::arithmetic::binary;

#[derive(Clone, Copy)]
pub struct Running {
    var: Var,
    /// The lanes that were live where it started. The others may hold anything.
    live: Option<Value>,
}

impl Vectoriser<'_> {
    pub(super) fn declare(&mut self, var: ir::Var, initial: ir::Value) {
        let initial = match self.divergence.var_stride(var).is_uniform() {
            true => self.get(initial),
            false => self.b.splat(self.get(initial)),
        };
        self.start(var, initial);
    }

    fn start(&mut self, var: ir::Var, initial: Value) {
        self.vars.insert(var, Running { var: self.b.declare(initial), live: self.live });
    }

    pub(super) fn read(&mut self, var: ir::Var) -> Value {
        self.b.read(self.vars[&var].var)
    }

    pub(super) fn update(&mut self, var: ir::Var, mut term: Value) {
        let running = self.vars[&var];
        let combine = self.core[var].combine;
        let before = self.b.read(running.var);
        let mask = self.live.filter(|_| self.live != running.live);
        if let Some(Op::Binary(Binary::Mul, x, y)) = self.b.function.op(term)
            && combine == ir::Binary::Add
            && self.fusable.contains(&term)
        {
            let [x, y, before] = self.b.alike([x, y, before]);
            let sum = self.b.op(self.b.ty(before), Op::MulAdd(x, y, before));
            let after = mask.map_or(sum, |live| self.b.select(live, sum, before));
            return self.b.assign(running.var, after);
        }
        // Masking the term, and not the result, keeps the mask out of the chain of updates.
        if let Some(live) = mask {
            let neutral = self.b.number(self.b.ty(before), combine.neutral());
            term = self.b.select(live, term, neutral);
        }
        let after = self.b.binary(binary(combine), term, before);
        self.b.assign(running.var, after);
    }

    /// While `write` runs, gives each lane its own copy of the outer variables that `body` updates,
    /// and then combines the copies.
    pub(super) fn with_split_vars(&mut self, body: &[Stmt], write: impl FnOnce(&mut Self)) {
        let wholes = Vec::from_iter(outer_vars(body).into_iter().map(|var| (var, self.vars[&var])));
        for &(var, whole) in &wholes {
            let initial = match self.core[var].combine {
                ir::Binary::Add => self.b.number(self.b.function.vars[whole.var], 0.0),
                _ => self.b.read(whole.var),
            };
            let initial = self.b.splat(initial);
            self.start(var, initial);
        }
        write(self);
        for (var, whole) in wholes {
            let parts = self.read(var);
            let total = self.b.reduce(binary(self.core[var].combine), parts);
            self.vars.insert(var, whole);
            self.update(var, total);
        }
    }
}
