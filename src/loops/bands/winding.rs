//! A band whose rows start anywhere, as at `i * M // N - w` or at `centre[i] - w`.
//!
//! It is exactly the cells that one loop stores. Each row notes that loop's range as it comes to it, and
//! every load tests its cell against those notes.

use rustc_hash::FxHashSet;

use super::straight::SLOPES;
use crate::analysis::{Bounds, Linear, TableAccess};
use crate::ir::{Binary, Builder, Extent, Function, Stmt, Table, TableKind, Type, Value};
use crate::loops::borders::Border;

pub struct Winding {
    /// The position of the store.
    pub store: usize,
    /// The axis of the rows; the columns have the other.
    rows: usize,
    /// The counters of the two loops, and what the store adds to each.
    counters: [(Value, i64); 2],
    width: Extent,
    /// For each row, its first column and the one after its last.
    notes: [Table; 2],
    /// The positions of the accesses that cannot meet a cell of the band, or not yet.
    apart: FxHashSet<usize>,
    /// That of the inner loop, once it is passed.
    start: Option<Value>,
}

impl Winding {
    pub fn find(
        function: &mut Function,
        table: Table,
        accesses: &[TableAccess],
        bounds: &Bounds,
    ) -> Option<Winding> {
        let shape = <[Extent; 2]>::try_from(function[table].shape.clone()).ok()?;
        let is_border = |it: &TableAccess| Border::of(&it.index, &bounds.forms.symbols).is_some();
        let stores = Vec::from_iter(accesses.iter().filter(|it| it.writes() && !is_border(it)));
        let [store] = stores[..] else { return None };
        let [outer, inner] = &store.domain.loops[..] else { return None };
        let rows = store.index.iter().position(|at| at.base() == Some(outer.counter))?;
        let offsets = [
            store.index[rows].offset_from(outer.counter)?,
            store.index[1 - rows].offset_from(inner.counter)?,
        ];
        let follows = |slope: i64| {
            let offset = &inner.start - &(&Linear::from(outer.counter) * slope.into());
            bounds.reach(&offset, &shape).and(bounds.reach(&-&offset, &shape)).is_some()
        };
        let is_straight = SLOPES.into_iter().chain([0]).any(follows);
        let is_unconditional = store.domain.conditions.len() == 2;
        (is_unconditional && !is_straight && shape.iter().all(Extent::is_narrow)).then_some(())?;
        bounds.reach(&(&inner.end - &inner.start), &shape)?;

        let mut apart = FxHashSet::default();
        for access in accesses {
            let is_in = |depth| store.domain.common_loops(&access.domain).len() > depth;
            // A note, like any cell, is not read before it is stored.
            let ahead = match is_in(0) && !access.writes() {
                true => (&access.index[rows] - &store.index[rows]).as_constant()?,
                false => 0,
            };
            (if outer.reversed { ahead >= 0 } else { ahead <= 0 }).then_some(())?;
            if access.writes() || access.position < store.position && ahead == 0 && !is_in(1) {
                apart.insert(access.position);
            }
        }
        let width = bounds.trips(inner.value)?.saturated()?.max(1);
        let notes = ["first", "last"].map(|end| {
            let name = format!("{}_{end}", function[table].name);
            function.new_table(name, TableKind::Assigned, Type::Int, vec![shape[rows].clone()])
        });
        let counters = [(outer.value, offsets[0]), (inner.value, offsets[1])];
        Some(Winding { store: store.position, rows, counters, width, notes, apart, start: None })
    }

    pub fn fill(&self, b: &mut Builder) {
        b.extend(self.notes.map(|note| Stmt::Fill(note, 0.0)));
    }

    /// Is shown each statement in turn. It writes the notes before the inner loop, and says whether
    /// it wrote the store.
    pub fn follow(&mut self, b: &mut Builder, position: usize, stmt: &Stmt) -> bool {
        let [(outer, row_offset), (inner, column_offset)] = self.counters;
        match (stmt, self.start) {
            (Stmt::For(range), _) if range.counter == inner => {
                self.start = Some(range.start);
                let row = b.with_int(Binary::Add, outer, row_offset);
                let rows = [b.int(0), b.extent(&b.function[self.notes[0]].shape[0].clone())];
                let exists = b.is_within(row, rows);
                b.when(exists, |b| {
                    for (note, bound) in self.notes.into_iter().zip([range.start, range.end]) {
                        let column = b.with_int(Binary::Add, bound, column_offset);
                        b.store(note, &[row], column);
                    }
                });
                false
            }
            (Stmt::Store { table, index, value }, Some(start)) if position == self.store => {
                let mut index = index.clone();
                index[1 - self.rows] = b.binary(Binary::Sub, inner, start);
                b.store(*table, &index, *value);
                true
            }
            _ => false,
        }
    }

    /// Whether the cell of the access at this position is in the band, and its index there.
    pub fn locate(
        &self,
        b: &mut Builder,
        position: usize,
        index: &[Value],
    ) -> Option<(Value, Vec<Value>)> {
        (!self.apart.contains(&position)).then(|| {
            let columns = self.notes.map(|note| b.load(note, &[index[self.rows]]));
            let column = index[1 - self.rows];
            let mut index = index.to_vec();
            index[1 - self.rows] = b.binary(Binary::Sub, column, columns[0]);
            (b.is_within(column, columns), index)
        })
    }

    pub fn cut(self, shape: &mut [Extent]) {
        shape[1 - self.rows] = self.width;
    }
}
