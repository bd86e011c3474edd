//! Shared loops, and the running totals that cross them.

use super::{Lowering, THREAD, THREADS, binary};
use crate::ir::{self, Extent, For, outer_vars};
use crate::low::{Binary, Callee, Collective, Comparison, Rewrite, Share, Stmt, Type, Value, Var};
use crate::schedule::threads::{MAX_THREADS, Mapping};

/// A shared loop that is being written.
#[derive(Clone, Copy)]
pub struct Scope {
    /// The counter of the loop in Core, if it stands for one.
    pub of: Option<ir::Value>,
    pub counter: Value,
    pub subteam: Value,
    /// The iteration in which a check failed, if one can.
    pub failed_at: Option<Var>,
}

impl Lowering<'_> {
    /// The team that reaches this place.
    pub(super) fn team(&self) -> Value {
        self.scopes.last().map_or(self.parameter(THREADS), |scope| scope.subteam)
    }

    /// The first thread of this thread's team of that size.
    pub(super) fn leader(&mut self, team: Value) -> Value {
        let zero = self.b.int(0);
        let mask = self.b.binary(Binary::Sub, zero, team);
        self.b.binary(Binary::And, self.parameter(THREAD), mask)
    }

    pub(super) fn mapped(&mut self, range: &For, mapping: &Mapping) {
        let [start, end] = [range.start, range.end].map(|bound| self.get(bound));
        let one = self.b.int(1);
        let length = self.b.length(start, end);
        let (count, subteam) = match mapping {
            Mapping::Leader => (one, one),
            Mapping::Threads => (length, one),
            Mapping::Subteams { inner } => {
                let arguments = [self.team(), length, self.estimate(inner)];
                (length, self.collective(Collective::Split, Type::INT, &arguments))
            }
        };
        let totals = outer_vars(&range.body);
        totals.iter().for_each(|&var| self.split_total(var, subteam));
        let failed_at = self.watch(&range.body);
        let counter = self.b.fresh(Type::INT);
        let scope = Scope { of: Some(range.counter), counter, subteam, failed_at };
        self.share(scope, count, |this| {
            if *mapping == Mapping::Leader {
                return this.in_order(range);
            }
            // The order is kept so that the check which fails first is the one that is reported.
            let last = this.b.with_int(Binary::Add, end, -1);
            let counter = match range.reversed {
                true => this.b.binary(Binary::Sub, last, counter),
                false => this.b.binary(Binary::Add, start, counter),
            };
            this.define(range.counter, counter);
            this.block(&range.body);
        });
        failed_at.into_iter().for_each(|failed_at| self.leave_together(failed_at, subteam));
        for var in totals {
            let part = self.b.read(self.vars[&var]);
            let total = self.combine(self.combining(var), part, subteam);
            self.b.assign(self.vars[&var], total);
        }
    }

    /// Leaves a sum's value so far with the first subteam. All may keep a maximum or a minimum.
    fn split_total(&mut self, var: ir::Var, subteam: Value) {
        if self.combining(var) == Binary::Add {
            let [own, first] = [subteam, self.team()].map(|team| self.leader(team));
            let is_first = self.b.compare(Comparison::Eq, own, first);
            let so_far = self.b.read(self.vars[&var]);
            let zero = self.b.number(self.b.ty(so_far), 0.0);
            let part = self.b.select(is_first, so_far, zero);
            self.b.assign(self.vars[&var], part);
        }
    }

    /// Gives each of `0..count` to one thread.
    pub(super) fn across_threads(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let counter = self.b.fresh(Type::INT);
        let scope = Scope { of: None, counter, subteam: self.b.int(1), failed_at: None };
        self.share(scope, count, |this| body(this, counter));
    }

    /// Has one thread of the team do what they all would.
    pub(super) fn once(&mut self, body: impl FnOnce(&mut Self)) {
        let one = self.b.int(1);
        if self.team() == one { body(self) } else { self.across_threads(one, |this, _| body(this)) }
    }

    fn share(&mut self, scope: Scope, count: Value, body: impl FnOnce(&mut Self)) {
        let team = self.team();
        self.scopes.push(scope);
        let body = self.nested(body);
        self.scopes.pop();
        let Scope { counter, subteam, .. } = scope;
        self.b.push(Stmt::Share(Share { counter, count, team, subteam, body }));
    }

    /// One value from each subteam of the team, combined.
    pub(super) fn combine(&mut self, op: Binary, value: Value, subteam: Value) -> Value {
        self.collective(Collective::Combine(op), self.b.ty(value), &[value, subteam, self.team()])
    }

    fn collective(&mut self, collective: Collective, ty: Type, arguments: &[Value]) -> Value {
        let result = self.b.fresh(ty);
        let callee = Callee::Team(collective);
        self.b.push(Stmt::Call { callee, arguments: arguments.to_vec(), results: vec![result] });
        result
    }

    /// A loop's length, for a choice that only affects speed.
    fn estimate(&mut self, extent: &Extent) -> Value {
        match *extent {
            Extent::Const(n) => self.b.int(n),
            Extent::Size(size) => self.b.slot(self.buffers.frame.size(size)),
            Extent::Scalar(_) => self.b.int(MAX_THREADS),
            Extent::Binary(op, ref a, ref b) => {
                let [a, b] = [a, b].map(|operand| self.estimate(operand));
                self.b.binary(binary(op), a, b)
            }
        }
    }
}
