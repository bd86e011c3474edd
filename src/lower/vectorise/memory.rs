//! Loads, stores, additions and fills, in which dead lanes do no harm.

use super::Vectoriser;
use crate::ir::{self, Table, TableKind};
use crate::low::{Access, Binary, Comparison, Place, Rewrite, Stmt, Type, Value};
use crate::lower::frame;
use crate::schedule::Lanes;

impl Vectoriser<'_> {
    fn element(&mut self, table: Table, index: &[ir::Value]) -> Place {
        let buffer = self.buffers.get(&mut self.b.function, table);
        let index = index.iter().map(|&value| self.get(value)).collect();
        Place::Element { buffer, index, is_dense: false }
    }

    fn is_private(&self, table: Table) -> bool {
        self.is_wide && self.divergence.is_private(table)
    }

    fn are_uniform(&self, values: &[ir::Value]) -> bool {
        values.iter().all(|&value| self.is_uniform(value))
    }

    pub(super) fn load(&mut self, ty: Type, table: Table, index: &[ir::Value]) -> Value {
        let place = self.element(table, index);
        self.b.load(ty, Access { place, mask: self.live.filter(|_| ty.is_vector) })
    }

    pub(super) fn store(&mut self, table: Table, index: &[ir::Value], value: ir::Value) {
        let place = self.element(table, index);
        let has_one_index = self.are_uniform(index);
        if has_one_index && self.is_uniform(value) && !self.is_private(table) {
            return self.b.push(Stmt::Store(Access::new(place), self.get(value)));
        }
        // A dead lane then has a cell of its own here, which nothing else writes or reads.
        let may_clobber =
            has_one_index && self.is_private(table) && self.divergence.is_write_once(table);
        let vector = self.b.splat(self.get(value));
        self.b
            .push(Stmt::Store(Access { place, mask: self.live.filter(|_| !may_clobber) }, vector));
    }

    pub(super) fn accumulate(&mut self, table: Table, index: &[ir::Value], value: ir::Value) {
        let place = self.element(table, index);
        if !self.is_wide {
            return self.b.push(Stmt::Add(Access::new(place), self.get(value)));
        }
        let terms = self.b.splat(self.get(value));
        let is_port = matches!(self.core[table].kind, TableKind::Port { .. });
        if self.is_private(table) && is_port && !self.are_uniform(index) {
            return self.scatter_add(place, terms);
        }
        if self.is_private(table) {
            // A lane that repeats an item writes what the item's own lane does.
            return self.b.push(Stmt::Add(Access { place, mask: self.live }, terms));
        }
        let mask = self.adding_lanes();
        if !self.are_uniform(index) {
            return self.b.push(Stmt::Add(Access { place, mask }, terms));
        }
        let zero = self.b.number(self.b.ty(terms), 0.0);
        let terms = mask.map_or(terms, |mask| self.b.select(mask, terms, zero));
        let total = self.b.reduce(Binary::Add, terms);
        self.b.push(Stmt::Add(Access::new(place), total));
    }

    /// It goes lane by lane, and so is worth skipping where there is nothing to add.
    fn scatter_add(&mut self, place: Place, terms: Value) {
        let zero = self.b.number(self.b.ty(terms), 0.0);
        let counts = self.b.compare(Comparison::Ne, terms, zero);
        let counts = self.live_and(counts);
        let any = self.b.any(counts);
        let mask = self.adding_lanes();
        self.when(any, |this| this.b.push(Stmt::Add(Access { place, mask }, terms)));
    }

    /// The live lanes, less those that only repeat the last item of a short group.
    fn adding_lanes(&mut self) -> Option<Value> {
        if self.plan.variant.lanes == Lanes::Loops {
            return self.live;
        }
        let items = self.b.slot(frame::LIVE_LANES);
        let distinct = self.b.first_lanes(items);
        Some(self.live_and(distinct))
    }

    pub(super) fn fill(&mut self, table: Table, x: f64) {
        let buffer = self.buffers.get(&mut self.b.function, table);
        let value = self.b.number(Type::scalar(self.b.function[buffer].element), x);
        self.b.push(Stmt::Fill(buffer, value));
    }
}
