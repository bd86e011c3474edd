//! Partial sums, for the variables and the cells that every task of a loop adds to.
//!
//! Each is a table with a part for each slot. It is cleared before the loop, a task adds to its
//! slot's part, and one thread adds the parts up afterwards, in their order.

use rustc_hash::FxHashSet;

use super::SLOTS;
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, For, Function, Stmt, Table, TableKind, Value, Var,
    walk, walk_mut,
};

/// The slots from one part to the next, where they would share a cache line.
const SPREAD: i64 = 32;

/// What surrounds a shared loop whose tasks have partial sums.
#[derive(Default)]
pub struct PartialSums {
    pub fills: Block,
    /// In each task.
    pub before: Block,
    pub after: Block,
    /// Once all have finished.
    pub merge: Block,
    /// Those of the loops that add up tables, by their counters.
    pub trips: Vec<(Value, Extent)>,
}

/// For each axis of a table, the index that all of the loop's additions have, if it is known before the loop.
pub fn fixed_axes(function: &Function, range: &For, table: Table) -> Vec<Option<Value>> {
    let mut inside = FxHashSet::from_iter([range.counter]);
    let mut indices = Vec::new();
    walk(&range.body, &mut |stmt| match stmt {
        Stmt::Accumulate { table: own, index, .. } if *own == table => indices.push(index),
        _ => inside.extend(stmt.results()),
    });
    let fixed = |axis: usize| {
        let at = indices.first()?[axis];
        (!inside.contains(&at) && indices.iter().all(|index| index[axis] == at)).then_some(at)
    };
    (0..function[table].shape.len()).map(fixed).collect()
}

/// The lengths of the other axes, which the partial sums have.
pub fn free_shape(function: &Function, table: Table, fixed: &[Option<Value>]) -> Vec<Extent> {
    free(&function[table].shape, fixed)
}

fn free<T: Clone>(each: &[T], fixed: &[Option<Value>]) -> Vec<T> {
    each.iter().zip(fixed).filter(|(_, at)| at.is_none()).map(|(it, _)| it.clone()).collect()
}

impl PartialSums {
    pub fn of_variable(&mut self, b: &mut Builder, range: &mut For, slot: Value, var: Var) {
        let info = b.function[var];
        let shape = vec![Extent::Const(SLOTS as i64)];
        let kind = TableKind::Buffer { per_lane: false };
        let parts = b.function.new_table("parts", kind, info.ty, shape.clone());
        self.fills.push(Stmt::Fill(parts, info.combine.neutral()));
        let part = append(b, &mut self.before, |b| {
            let so_far = b.load(parts, &[slot]);
            b.declare(info.combine, so_far)
        });
        walk_mut(&mut range.body, &mut |stmt| match stmt {
            Stmt::Update(updated, _) if *updated == var => *updated = part,
            _ => {}
        });
        append(b, &mut self.after, |b| {
            let value = b.read(part);
            b.store(parts, &[slot], value);
        });
        append(b, &mut self.merge, |b| {
            b.each_cell(&shape, false, &mut |b, slot| {
                let value = b.load(parts, slot);
                b.update(var, value);
            })
        });
    }

    pub fn of_table(&mut self, b: &mut Builder, range: &mut For, slot: Value, table: Table) {
        let fixed = fixed_axes(b.function, range, table);
        let shape = free_shape(b.function, table, &fixed);
        let spread = if shape.iter().all(|it| it.is_at_most(SPREAD)) { SPREAD } else { 1 };
        let whole = [&[Extent::Const(SLOTS as i64 * spread)], &shape[..]].concat();
        let name = format!("{}_parts", b.function[table].name);
        let ty = b.function[table].ty;
        let parts = b.function.new_table(name, TableKind::Accumulator, ty, whole);
        self.fills.push(Stmt::Fill(parts, 0.0));
        let own = append(b, &mut self.before, |b| b.with_int(Binary::Mul, slot, spread));
        walk_mut(&mut range.body, &mut |stmt| match stmt {
            Stmt::Accumulate { table: added, index, .. } if *added == table => {
                *added = parts;
                *index = [vec![own], free(index, &fixed)].concat();
            }
            _ => {}
        });
        let add_up = &mut |b: &mut Builder, cell: &[Value]| {
            self.trips.extend(cell.iter().copied().zip(shape.clone()));
            let zero = b.real_as(ty, 0.0);
            let sum = (0..SLOTS as i64).fold(zero, |sum, slot| {
                let own = b.int(slot * spread);
                let part = b.load(parts, &[&[own], cell].concat());
                b.binary(Binary::Add, sum, part)
            });
            let mut cell = cell.iter().copied();
            let index = fixed.iter().filter_map(|at| at.or_else(|| cell.next())).collect();
            // A fixed index is known to be in range only if something was added.
            let was_added = b.compare(Comparison::Ne, sum, zero);
            b.when(was_added, |b| b.push(Stmt::Accumulate { table, index, value: sum }));
        };
        append(b, &mut self.merge, |b| b.each_cell(&shape, true, add_up));
    }
}

fn append<T>(b: &mut Builder, block: &mut Block, write: impl FnOnce(&mut Builder) -> T) -> T {
    let (statements, result) = b.block(write);
    block.extend(statements);
    result
}
