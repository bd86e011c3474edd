//! The ways out of a stage, which all the threads of a block must take together.
//!
//! A thread that returned alone would leave the others at a barrier, or let them use an index that
//! it found to be wrong. So a subteam whose check fails only leaves its loop. After the loop the team
//! finds the earliest iteration that failed, and leaves the next loop out, until the block returns.
//!
//! A guard protects numbers and no address, so a failed one is only noted. The block votes before
//! it adds to a gradient, before it reports a check, and at its end.

use std::slice;

use ltlc_runtime::abi::Status;

use super::{Lowering, REPORT, THREAD};
use crate::ir::{self, Site, TableKind, contains, walk};
use crate::low::{
    Access, Binary, Builder, Callee, Collective, Comparison, If, Place, Rewrite, Space, Stmt,
    Value, Var,
};
use crate::lower::frame;

const NEVER: i64 = i64::MAX;

/// What a thread knows of the stage's failure.
pub struct Failure {
    /// The thread whose `report` counts.
    reporter: Var,
    /// The site of the check, and then the values that it shows.
    report: Vec<Var>,
    /// 1 once a guard has failed.
    imprecise: Var,
    /// Whether a guard may have run since the last vote.
    needs_vote: bool,
}

impl Failure {
    pub fn declare(b: &mut Builder, stage: &[ir::Stmt]) -> Failure {
        let mut words = 0;
        walk(stage, &mut |stmt| {
            if let ir::Stmt::Check { shown, .. } = stmt {
                words = words.max(1 + shown.len());
            }
        });
        let zero = b.int(0);
        Failure {
            reporter: b.declare(zero),
            report: (0..words).map(|_| b.declare(zero)).collect(),
            imprecise: b.declare(zero),
            needs_vote: false,
        }
    }
}

fn is_guard(stmt: &ir::Stmt) -> bool {
    matches!(stmt, ir::Stmt::Guard(_))
}

impl Lowering<'_> {
    pub(super) fn guard(&mut self, holds: ir::Value) {
        let before = self.b.read(self.failure.imprecise);
        let one = self.b.int(1);
        let after = self.b.select(self.get(holds), before, one);
        self.b.assign(self.failure.imprecise, after);
    }

    pub(super) fn check(&mut self, holds: ir::Value, site: Site, shown: &[ir::Value]) {
        let fails = self.b.not(self.get(holds));
        self.rarely(fails, |this| {
            let site = this.b.int(site.0.into());
            let words =
                Vec::from_iter([site].into_iter().chain(shown.iter().map(|&x| this.get(x))));
            this.failure.report.iter().zip(words).for_each(|(&var, x)| this.b.assign(var, x));
            let reporter = this.leader(this.team());
            this.leave(reporter);
        });
    }

    /// The variable for the iteration in which a check of this body fails, if it has one.
    pub(super) fn watch(&mut self, body: &[ir::Stmt]) -> Option<Var> {
        let never = self.b.int(NEVER);
        contains(body, |stmt| matches!(stmt, ir::Stmt::Check { .. })).then(|| self.b.declare(never))
    }

    /// After a shared loop: if any subteam failed, the team leaves with the earliest one's report.
    pub(super) fn leave_together(&mut self, failed_at: Var, subteam: Value) {
        let never = self.b.int(NEVER);
        let own = self.b.read(failed_at);
        let earliest = self.combine(Binary::Min, own, subteam);
        let has_failed = self.b.compare(Comparison::Ne, earliest, never);
        self.rarely(has_failed, |this| {
            let is_earliest = this.b.compare(Comparison::Eq, own, earliest);
            let reporter = this.b.read(this.failure.reporter);
            let candidate = this.b.select(is_earliest, reporter, never);
            let reporter = this.combine(Binary::Min, candidate, subteam);
            this.leave(reporter);
        });
    }

    /// The whole team leaves its loop, or the stage, for a failed check.
    fn leave(&mut self, reporter: Value) {
        if let Some(&scope) = self.scopes.last() {
            self.b.assign(self.failure.reporter, reporter);
            self.b.assign(scope.failed_at.expect("the loop holds a check"), scope.counter);
            let callee = Callee::Team(Collective::Leave);
            return self.b.push(Stmt::Call { callee, arguments: vec![], results: vec![] });
        }
        // An imprecise number may be why the check failed.
        self.vote();
        let reports = self.b.compare(Comparison::Eq, self.parameter(THREAD), reporter);
        self.when(reports, |this| {
            let base = this.parameter(REPORT);
            for (offset, &var) in (0..).step_by(frame::SLOT as usize).zip(&this.failure.report) {
                let word = this.b.read(var);
                let place = Place::At { space: Space::Frame, base, offset };
                this.b.push(Stmt::Store(Access::new(place), word));
            }
        });
        self.give(Status::CHECK_FAILED.0.into());
    }

    /// Comes before each statement of the stage itself. The safe plan adds to the same gradients.
    pub(super) fn before_gradients(&mut self, stmt: &ir::Stmt) {
        let adds = |stmt: &ir::Stmt| match *stmt {
            ir::Stmt::Accumulate { table, .. } => {
                matches!(self.core[table].kind, TableKind::Port { .. })
            }
            _ => false,
        };
        let adds = contains(slice::from_ref(stmt), adds);
        let has_guard = contains(slice::from_ref(stmt), is_guard);
        assert!(!(adds && has_guard), "a guard can fail after a gradient has changed");
        if adds {
            self.vote();
        }
        self.failure.needs_vote = has_guard || (self.failure.needs_vote && !adds);
    }

    pub(super) fn finish(&mut self) {
        self.vote();
        self.give(0);
    }

    fn vote(&mut self) {
        if self.failure.needs_vote {
            let [zero, one] = [0, 1].map(|n| self.b.int(n));
            let own = self.b.read(self.failure.imprecise);
            let any = self.combine(Binary::Max, own, one);
            let has_failed = self.b.compare(Comparison::Ne, any, zero);
            self.rarely(has_failed, |this| this.give(frame::GUARD_FAILED));
        }
    }

    fn give(&mut self, status: i64) {
        let status = self.b.int(status);
        self.b.push(Stmt::Return(vec![status]));
    }

    fn rarely(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = self.nested(then);
        self.b.push(Stmt::If(If { condition, then, otherwise: Vec::new(), is_rare: true }));
    }
}
