//! A cell that one iteration writes and the next loads stays in a register between the two.
//!
//! The write still happens. A scan just no longer waits for it.

use rustc_hash::FxHashMap;

use super::Translator;
use super::emit::{Datum, Local};
use super::sums::Sum;
use crate::ir::{For, Op, Stmt, Table, Value, contains, walk};
use crate::loops::Home;

/// Far more than there are registers. See `limits::TOTALS`.
const MOST_CARRIES: usize = 256;

pub struct Carry {
    /// What the load defines.
    value: Value,
    /// Where the last write of the cell stands in the loop's body.
    write: usize,
    local: Local,
}

/// A write that every iteration makes.
struct Write {
    position: usize,
    index: Vec<Sum>,
}

impl Translator<'_> {
    /// Loads the first iteration's cells. The counter has its first value.
    pub(super) fn open_carries(&mut self, range: &For) -> Vec<Carry> {
        let writes = self.writes(&range.body);
        let is_check = |stmt: &Stmt| matches!(stmt, Stmt::Check { .. });
        let mut carries = Vec::new();
        for (position, stmt) in range.body.iter().enumerate() {
            match *stmt {
                _ if carries.len() == MOST_CARRIES => break,
                Stmt::Let(value, Op::Load(table, ref index)) => {
                    let Some(Some(writes)) = writes.get(&table) else { continue };
                    if let Some(write) = self.supplier(range, position, index, writes) {
                        let first = self.load(table, index);
                        let local = self.emit.local(self.form(value), first);
                        carries.push(Carry { value, write, local });
                    }
                }
                // Later loads may be in range only because of it.
                _ if contains(std::slice::from_ref(stmt), is_check) => break,
                _ => {}
            }
        }
        carries
    }

    pub(super) fn carrying_block(&mut self, body: &[Stmt], carries: &[Carry]) {
        for carry in carries {
            let datum = self.emit.read(&carry.local);
            self.define(carry.value, datum);
        }
        for (position, stmt) in body.iter().enumerate() {
            if matches!(stmt, Stmt::Let(value, _) if carries.iter().any(|c| c.value == *value)) {
                continue;
            }
            let supplied = Vec::from_iter(carries.iter().filter(|carry| carry.write == position));
            if supplied.is_empty() {
                self.block(std::slice::from_ref(stmt));
            } else {
                let cell = self.write_cell(stmt);
                supplied.into_iter().for_each(|carry| self.emit.write(&carry.local, cell));
            }
        }
    }

    pub(super) fn close_carries(&mut self, carries: Vec<Carry>) {
        carries.into_iter().for_each(|carry| self.emit.release(carry.local));
    }

    /// Gives what the cell then holds.
    fn write_cell(&mut self, stmt: &Stmt) -> Datum {
        match *stmt {
            Stmt::Store { table, ref index, value } => {
                self.store(table, index, value);
                self.datum(value)
            }
            Stmt::Accumulate { table, ref index, value } => self
                .accumulate(table, index, value)
                .map_or_else(|| self.load(table, index), Datum::from),
            _ => unreachable!("only a write supplies a carry"),
        }
    }

    /// A table has no list if it is written under a condition, or where other lanes may write too.
    fn writes(&self, body: &[Stmt]) -> FxHashMap<Table, Option<Vec<Write>>> {
        let mut writes = FxHashMap::default();
        for (position, outermost) in body.iter().enumerate() {
            walk(std::slice::from_ref(outermost), &mut |stmt| {
                let (Stmt::Store { table, index, .. } | Stmt::Accumulate { table, index, .. }) =
                    stmt
                else {
                    return;
                };
                let is_own = !self.wide || self.variance.is_private(*table);
                let list = writes.entry(*table).or_insert(Some(Vec::new()));
                if !(is_own && std::ptr::eq(stmt, outermost))
                    || self.plan.home(*table) == Home::Port
                {
                    *list = None;
                }
                list.iter_mut()
                    .for_each(|list| list.push(Write { position, index: self.sums.all(index) }));
            });
        }
        writes
    }

    /// The position of the write that leaves what a load will find in the next iteration.
    fn supplier(
        &self,
        range: &For,
        load: usize,
        index: &[Value],
        writes: &[Write],
    ) -> Option<usize> {
        let (now, depth) = (self.sums.all(index), self.sums.depth(range.counter));
        let is_steady = |value| value == range.counter || self.sums.depth(value) < depth;
        // Indices that differ only in their constants meet just where those are equal.
        let is_comparable =
            |write: &Write| write.index.iter().zip(&now).all(|(a, b)| a.terms == b.terms);
        let is_sound = now.iter().flat_map(|sum| &sum.terms).all(|term| is_steady(term.0))
            && writes.iter().all(is_comparable)
            && !writes.iter().any(|write| write.position < load && write.index == now);
        let step = if range.reversed { -1 } else { 1 };
        let next = Vec::from_iter(now.iter().map(|sum| sum.advanced(range.counter, step)));
        writes.iter().rfind(|write| is_sound && write.index == next).map(|write| write.position)
    }
}
