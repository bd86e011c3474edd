//! Running sums, maxima and minima.

use std::slice;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Translator;
use super::emit::{Datum, Form, Local, Mask};
use crate::ir::{Binary, Op, Stmt, Value, Var, walk};
use crate::loops::Shape;

pub struct Running {
    local: Local,
    /// The lanes that were live where it started. The others may hold anything.
    live: Option<Mask>,
}

/// For each variable, the read in its own block after which nothing names it, if there is one.
pub fn last_reads(stage: &[Stmt]) -> FxHashMap<Var, Value> {
    fn scan(block: &[Stmt], last: &mut FxHashMap<Var, Value>) {
        let mut own = FxHashSet::default();
        for stmt in block {
            match *stmt {
                Stmt::Declare(var, _) => _ = own.insert(var),
                Stmt::Let(value, Op::Read(var)) if own.contains(&var) => {
                    _ = last.insert(var, value)
                }
                Stmt::Let(_, Op::Read(var)) | Stmt::Update(var, _) => _ = last.remove(&var),
                _ => stmt.blocks().into_iter().for_each(|inner| scan(inner, last)),
            }
        }
    }
    let mut last = FxHashMap::default();
    scan(stage, &mut last);
    last
}

impl Translator<'_> {
    /// How many variables a statement updates. An integer can take twice the registers of a real.
    pub(super) fn totals(&self, stmt: &Stmt) -> usize {
        let mut updated = FxHashSet::default();
        walk(slice::from_ref(stmt), &mut |stmt| {
            if let Stmt::Update(var, _) = *stmt {
                updated.insert(var);
            }
        });
        updated.into_iter().map(|var| if self.function[var].ty.is_real() { 1 } else { 2 }).sum()
    }

    pub(super) fn declare(&mut self, var: Var, initial: Value) {
        self.start(var, self.variance.var_shape(var), self.datum(initial));
    }

    /// Returns what stood for the variable before.
    fn start(&mut self, var: Var, shape: Shape, initial: Datum) -> Option<Running> {
        let local = self.emit.local(Form { ty: self.function[var].ty, shape }, initial);
        self.vars.insert(var, Running { local, live: self.live })
    }

    /// What `value` reads.
    pub(super) fn read(&mut self, value: Value, var: Var) -> Datum {
        if self.last_reads.get(&var) == Some(&value) { self.end(var) } else { self.so_far(var) }
    }

    fn so_far(&mut self, var: Var) -> Datum {
        self.emit.read(&self.vars[&var].local)
    }

    fn end(&mut self, var: Var) -> Datum {
        let Running { local, .. } = self.vars.remove(&var).expect("a variable ends once");
        let datum = self.emit.read(&local);
        self.emit.release(local);
        datum
    }

    pub(super) fn update(&mut self, var: Var, mut datum: Datum) {
        let (Running { local, live }, op) = (&self.vars[&var], self.function[var].combine);
        let (Form { ty, shape }, live) = (local.form, self.live.filter(|_| self.live != *live));
        let before = self.emit.read(local);
        // Masking the term, and not the result, keeps the mask out of the chain of updates.
        if let Some(live) = live {
            let neutral = self.emit.constant(ty, op.neutral());
            datum = self.emit.select(shape, live, datum, neutral);
        }
        let after = self.emit.binary(shape, op, datum, before);
        self.emit.write(local, after);
    }

    /// Gives each lane its own copy of the variables while `body` runs, and then combines them.
    pub(super) fn split(&mut self, vars: &[Var], body: impl FnOnce(&mut Self)) {
        let split = |&var: &Var| {
            let info = self.function[var];
            let initial = match info.combine {
                Binary::Add => self.emit.constant(info.ty, 0.0),
                _ => self.so_far(var),
            };
            self.start(var, Shape::Varying, initial)
        };
        let wholes: Vec<_> = vars.iter().map(split).collect();
        body(self);
        for (&var, whole) in vars.iter().zip(wholes) {
            let parts = self.end(var);
            let total = self.emit.across(self.function[var].combine, parts);
            self.vars.extend(whole.map(|whole| (var, whole)));
            self.update(var, total);
        }
    }
}
