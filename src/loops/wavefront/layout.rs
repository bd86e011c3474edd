//! A table laid out by diagonals.
//!
//! The cell in row x and column y moves to `[.., (slant · x + y) mod columns, x]`, after any other
//! axes. A diagonal is then consecutive, and the table is no larger than it was.

use std::collections::BTreeMap;

use super::sweep::{Direction, Sweep, narrow};
use crate::analysis::{Linear, Symbols};
use crate::ir::{Binary, Builder, Extent, Table, Value};

pub type Layouts = BTreeMap<Table, Layout>;

#[derive(Clone, Copy)]
pub struct Layout {
    rows: Axis,
    columns: Axis,
    slant: i64,
}

#[derive(Clone, Copy)]
struct Axis {
    position: usize,
    /// −1 if the sweep runs down the axis, and x or y is minus the index.
    sign: i64,
}

impl Layout {
    /// The layout in which `index` might run along the sweep's diagonals.
    pub fn along(sweep: &Sweep, index: &[Linear]) -> Option<Layout> {
        let axis = |direction: Direction| {
            let position = index.iter().position(|at| direction.slope(at).abs() == 1)?;
            Some(Axis { position, sign: direction.slope(&index[position]) as i64 })
        };
        Some(Layout { rows: axis(sweep.rows)?, columns: axis(sweep.columns)?, slant: sweep.slant })
    }

    /// How far the cell's x and y are from the sweep's row and column, if that is fixed.
    pub fn offsets(
        self,
        sweep: &Sweep,
        index: &[Linear],
        symbols: &Symbols,
    ) -> Option<[Extent; 2]> {
        let offset = |axis: Axis, direction: Direction| {
            narrow(&(&index[axis.position] * axis.sign.into() - &direction.form()), symbols)
        };
        let offsets = [offset(self.rows, sweep.rows)?, offset(self.columns, sweep.columns)?];
        (self.slant == sweep.slant).then_some(offsets)
    }

    /// A cell's diagonal and its x.
    pub fn locate(self, b: &mut Builder, index: &[Value]) -> [Value; 2] {
        let [x, y] = [self.rows, self.columns]
            .map(|axis| b.with_int(Binary::Mul, index[axis.position], axis.sign));
        let slanted = b.with_int(Binary::Mul, x, self.slant);
        [b.binary(Binary::Add, slanted, y), x]
    }

    /// The new index of the cell with this diagonal and x.
    pub fn index(
        self,
        b: &mut Builder,
        table: Table,
        index: &[Value],
        [diagonal, mut x]: [Value; 2],
    ) -> Vec<Value> {
        let length = |b: &mut Builder, axis: Axis, less: i64| {
            b.extent(&b.function[table].shape[axis.position].clone().plus(-less))
        };
        if self.rows.sign < 0 {
            let last = length(b, self.rows, 1);
            x = b.binary(Binary::Add, x, last);
        }
        let columns = length(b, self.columns, 0);
        let mut index = index.to_vec();
        index[self.rows.position] = x;
        index[self.columns.position] = b.binary(Binary::Mod, diagonal, columns);
        self.arranged(&index)
    }

    /// One thing for each axis, in the axes' new order.
    pub fn arranged<T: Clone>(self, each: &[T]) -> Vec<T> {
        let last = [self.columns.position, self.rows.position];
        let others = (0..each.len()).filter(|position| !last.contains(position));
        others.chain(last).map(|position| each[position].clone()).collect()
    }
}
