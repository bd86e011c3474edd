//! Running sums, maxima and minima.

use super::Translator;
use super::emit::{Datum, Form, Local, Mask};
use crate::ir::{Binary, Value, Var};
use crate::loops::Shape;

pub struct Running {
    local: Local,
    /// The lanes that were live where it started. The others may hold anything.
    live: Option<Mask>,
}

impl Translator<'_> {
    pub(super) fn declare(&mut self, var: Var, initial: Value) {
        self.start(var, self.variance.var_shape(var), self.datum(initial));
    }

    /// Returns what stood for the variable before.
    fn start(&mut self, var: Var, shape: Shape, initial: Datum) -> Option<Running> {
        let local = self.emit.local(Form { ty: self.function[var].ty, shape }, initial);
        self.vars.insert(var, Running { local, live: self.live })
    }

    pub(super) fn read(&mut self, var: Var) -> Datum {
        self.emit.read(&self.vars[&var].local)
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
                _ => self.read(var),
            };
            self.start(var, Shape::Varying, initial)
        };
        let wholes: Vec<_> = vars.iter().map(split).collect();
        body(self);
        for (&var, whole) in vars.iter().zip(wholes) {
            let parts = self.read(var);
            let total = self.emit.across(self.function[var].combine, parts);
            self.vars.extend(whole.map(|whole| (var, whole)));
            self.update(var, total);
        }
    }
}
