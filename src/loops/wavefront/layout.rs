//! A table laid out by diagonals, so that each is consecutive. The cell in row x and column y lies on
//! the diagonal d = slant · x + y.
//!
//! Wrapped, it moves to `[.., d mod columns, x]`, and the table is no larger than it was. Unwrapped, it
//! moves to `[d, .., x − the diagonal's first row]`. That can be up to twice as large, but it can be
//! folded, and a diagonal is only as long as the table's band lets it be.

use std::collections::BTreeMap;

use super::sweep::{Direction, Sweep};
use crate::analysis::{Linear, Symbols};
use crate::ir::{Binary, Builder, Extent, Table, Value};
use crate::loops::bands::Band;

pub type Layouts = BTreeMap<Table, Layout>;

#[derive(Clone)]
pub struct Layout {
    rows: Axis,
    columns: Axis,
    slant: i64,
    /// None if it is wrapped.
    strips: Vec<Strip>,
}

#[derive(Clone)]
struct Axis {
    position: usize,
    length: Extent,
    /// −1 if the sweep runs down the axis, and x or y is minus the index.
    sign: i64,
}

impl Axis {
    /// What makes x or y count from 0.
    fn shift(&self) -> Extent {
        if self.sign < 0 { self.length.clone() - 1 } else { 0.into() }
    }
}

/// Every cell has d − pace · x between two bounds, where x and y count from 0.
#[derive(Clone)]
struct Strip {
    pace: i64,
    low: Extent,
    high: Extent,
}

impl Layout {
    /// The wrapped layout in which `index` might run along the sweep's diagonals.
    pub fn along(sweep: &Sweep, index: &[Linear], shape: &[Extent]) -> Option<Layout> {
        let axis = |direction: Direction| {
            let position = index.iter().position(|at| direction.slope(at).abs() == 1)?;
            let sign = direction.slope(&index[position]) as i64;
            Some(Axis { position, length: shape[position].clone(), sign })
        };
        let [rows, columns] = [axis(sweep.rows)?, axis(sweep.columns)?];
        Some(Layout { rows, columns, slant: sweep.slant, strips: Vec::new() })
    }

    /// `None` if the diagonals do not cross the band.
    pub fn unwrapped(self, band: Option<&Band>) -> Option<Layout> {
        let Layout { rows, columns, slant, .. } = &self;
        let mut strips =
            vec![Strip { pace: *slant, low: 0.into(), high: columns.length.clone() - 1 }];
        if let Some(band) = band {
            let pace = slant + rows.sign * columns.sign * band.slope;
            (pace > 0 && [band.rows, band.columns] == [rows.position, columns.position])
                .then_some(())?;
            let corner = columns.shift() + rows.shift() * (columns.sign * band.slope);
            let mut edges =
                [&band.low, &band.high].map(|it| corner.clone() + it.clone() * columns.sign);
            if columns.sign < 0 {
                edges.reverse();
            }
            let [low, high] = edges;
            strips.push(Strip { pace, low, high });
        }
        Some(Layout { strips, ..self })
    }

    /// How far the cell's x and y are from the sweep's row and column, if that is fixed.
    pub fn offsets(
        &self,
        sweep: &Sweep,
        index: &[Linear],
        symbols: &Symbols,
    ) -> Option<[Extent; 2]> {
        let offset = |axis: &Axis, direction: Direction| {
            symbols.narrow_extent(&(&index[axis.position] * axis.sign.into() - &direction.form()))
        };
        let offsets = [offset(&self.rows, sweep.rows)?, offset(&self.columns, sweep.columns)?];
        (self.slant == sweep.slant).then_some(offsets)
    }

    /// A cell's diagonal and its x.
    pub fn locate(&self, b: &mut Builder, index: &[Value]) -> [Value; 2] {
        let [x, y] = [&self.rows, &self.columns]
            .map(|axis| b.with_int(Binary::Mul, index[axis.position], axis.sign));
        let slanted = b.with_int(Binary::Mul, x, self.slant);
        [b.binary(Binary::Add, slanted, y), x]
    }

    /// The new index of the cell with this diagonal and x.
    pub fn index(&self, b: &mut Builder, index: &[Value], [diagonal, x]: [Value; 2]) -> Vec<Value> {
        let x = b.with_extent(Binary::Add, x, &self.rows.shift());
        if self.strips.is_empty() {
            let wrapped = b.with_extent(Binary::Mod, diagonal, &self.columns.length);
            return self.arranged(index, wrapped, x);
        }
        let shift = self.rows.shift() * self.slant + self.columns.shift();
        let diagonal = b.with_extent(Binary::Add, diagonal, &shift);
        let mut first = b.int(0);
        for Strip { pace, high, .. } in &self.strips {
            let least = b.with_extent(Binary::Sub, diagonal, &(high.clone() + (1 - pace)));
            let least = b.with_int(Binary::FloorDiv, least, *pace);
            first = b.binary(Binary::Max, least, first);
        }
        self.arranged(index, diagonal, b.binary(Binary::Sub, x, first))
    }

    pub fn shape(&self, shape: &[Extent]) -> Vec<Extent> {
        let [rows, columns] = [&self.rows, &self.columns].map(|axis| axis.length.clone());
        if self.strips.is_empty() {
            return self.arranged(shape, columns, rows);
        }
        let diagonals = (rows.clone() - 1) * self.slant + columns;
        let width =
            |strip: &Strip| ((strip.high.clone() - strip.low.clone()).over(strip.pace) + 1).max(1);
        self.arranged(shape, diagonals, self.strips.iter().map(width).fold(rows, Extent::min))
    }

    /// One thing for each axis, in the axes' new order.
    fn arranged<T: Clone>(&self, each: &[T], diagonal: T, row: T) -> Vec<T> {
        let moved = [self.columns.position, self.rows.position];
        let others = (0..each.len()).filter(|position| !moved.contains(position));
        let mut all = Vec::from_iter(others.map(|position| each[position].clone()));
        all.insert(if self.strips.is_empty() { all.len() } else { 0 }, diagonal);
        all.push(row);
        all
    }
}
