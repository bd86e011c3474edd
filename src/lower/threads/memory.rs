//! Loads, stores, additions and fills.

use smallvec::smallvec;

use super::Lowering;
use crate::ir::{self, Table};
use crate::low::{
    Access, Binary, BufferInfo, Comparison, Indices, Place, Rewrite, Stmt, Stride, Type, Value,
};
use crate::schedule::StorageClass;

impl Lowering<'_> {
    fn element(&mut self, table: Table, index: &[ir::Value]) -> Access {
        let buffer = self.buffers.get(&mut self.b.function, table);
        let mut index = Indices::from_iter(index.iter().map(|&value| self.get(value)));
        if let Some(&owner) = self.plan.owners.get(&table) {
            let scope = self.scopes.iter().find(|scope| scope.of == Some(owner));
            index.push(self.leader(scope.expect("its owner holds every use").subteam));
        }
        Access::new(Place::Element { buffer, index, is_dense: false })
    }

    pub(super) fn load(&mut self, ty: Type, table: Table, index: &[ir::Value]) -> Value {
        let access = self.element(table, index);
        self.b.load(ty, access)
    }

    pub(super) fn store(&mut self, table: Table, index: &[ir::Value], value: ir::Value) {
        self.write(table, index, |this, access| this.b.push(Stmt::Store(access, this.get(value))));
    }

    pub(super) fn accumulate(&mut self, table: Table, index: &[ir::Value], term: ir::Value) {
        let term = self.get(term);
        let mut loops = self.scopes.iter().filter_map(|scope| scope.of);
        let collides = loops.any(|counter| self.plan.collisions.contains(&(counter, table)));
        self.write(table, index, |this, access| {
            if collides {
                return this.b.push(Stmt::Add(access, term));
            }
            let before = this.b.load(this.b.ty(term), access.clone());
            let after = this.b.binary(Binary::Add, term, before);
            this.b.push(Stmt::Store(access, after));
        });
    }

    /// A result that the caller does not want has a null address, and is skipped.
    fn write(&mut self, table: Table, index: &[ir::Value], write: impl FnOnce(&mut Self, Access)) {
        let access = self.element(table, index);
        self.once(|this| {
            if this.plan.plan.class(table) != StorageClass::Parameter {
                return write(this, access);
            }
            let base = this.b.slot(this.buffers.frame.base(table));
            let null = this.b.int(0);
            let is_wanted = this.b.compare(Comparison::Ne, base, null);
            this.when(is_wanted, |this| write(this, access));
        });
    }

    /// Through a second buffer that sees the table's bytes as one row.
    pub(super) fn fill(&mut self, table: Table, x: f64) {
        let buffer = self.buffers.get(&mut self.b.function, table);
        let info = self.b.function[buffer].clone();
        let bytes = info.element.bytes();
        let value = self.b.number(Type::scalar(info.element), x);
        let span = self.b.slot(info.span_slot);
        let cells = self.b.with_int(Binary::ShiftRight, span, bytes.ilog2().into());
        let row = BufferInfo { strides: vec![Stride::Known(bytes.into())], rows: None, ..info };
        let buffer = self.b.function.buffers.push(row);
        self.across_threads(cells, |this, cell| {
            let place = Place::Element { buffer, index: smallvec![cell], is_dense: false };
            this.b.push(Stmt::Store(Access::new(place), value));
        });
    }
}
