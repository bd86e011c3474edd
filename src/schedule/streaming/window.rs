//! The rows of a table that one iteration of a loop can touch.

use std::slice;

use crate::analysis::{Bounds, Linear, Meaning, Symbol};
use crate::ir::{Binary, Builder, Extent, Table, Value};

/// A loop may move by this many rows at once, as one over blocks of diagonals does.
const MAX_SLOPE: i128 = 64;

/// Iteration c touches at most `rows` rows, from slope · c + `first` on.
#[derive(Clone)]
pub struct Window {
    slope: i64,
    first: Extent,
    /// At least the slope's size, so that no row is passed over.
    pub rows: Extent,
}

/// The row slope · c + `base`, near which all of iteration c's accesses lie.
pub struct Anchor {
    pub slope: i64,
    base: Linear,
}

/// How far below and above the anchor an access can lie.
pub type Reach = [Extent; 2];

impl Anchor {
    /// The row at the start of each loop that lies inside the one with this counter.
    pub fn of(row: &Linear, counter: Symbol, bounds: &Bounds) -> Option<Anchor> {
        let symbols = &bounds.forms.symbols;
        let mut row = row.clone();
        let innermost = |row: &Linear| row.symbols().rfind(|&it| symbols[it].depth > 1);
        while let Some(inner) = innermost(&row)
            && let Meaning::Counter { start, .. } = &symbols[inner].meaning
            && row.is_modest()
        {
            row = start * row.coefficient(inner) + &row.without(inner);
        }
        let slope =
            Some(row.coefficient(counter)).filter(|n| (1..=MAX_SLOPE).contains(&n.abs()))?;
        let base = row.without(counter);
        symbols.narrow_extent(&base).map(|_| Anchor { slope: slope as i64, base })
    }

    /// `None` if it grows with the `length` of the axis.
    pub fn reach(
        &self,
        row: &Linear,
        counter: Symbol,
        length: &Extent,
        bounds: &Bounds,
    ) -> Option<Reach> {
        let anchor = self.row(counter);
        let above = row - &anchor;
        // An input may set a reach far past the table, where a branch keeps the access from running.
        let bound = |form: &Linear, to_edge: Option<Extent>| match bounds
            .reach(form, slice::from_ref(length))?
        {
            constant @ Extent::Const(_) => Some(constant),
            _ => Some(bounds.at_most(form)?.min(to_edge?)),
        };
        let to_end = bounds.at_most(&-&anchor).map(|it| it + length.clone());
        Some([bound(&-&above, bounds.at_most(&anchor))?, bound(&above, to_end)?])
    }

    pub fn row(&self, counter: Symbol) -> Linear {
        &Linear::from(counter) * self.slope.into() + &self.base
    }

    pub fn window(&self, reaches: &[Reach], bounds: &Bounds) -> Option<Window> {
        let furthest = |side: usize| {
            Extent::extreme(Binary::Max, reaches.iter().map(|it| it[side].clone()))?.saturated()
        };
        let below = furthest(0)?;
        Some(Window {
            slope: self.slope,
            first: bounds.forms.symbols.exact_extent(&self.base)? - below.clone(),
            rows: (below + furthest(1)? + 1).max(self.slope.abs()),
        })
    }
}

impl Window {
    /// How many rows enter in each iteration.
    pub fn step(&self) -> i64 {
        self.slope.abs()
    }

    /// How many rows an iteration takes over from the one before.
    pub fn carried(&self) -> Extent {
        self.rows.clone() - self.step()
    }

    /// The range of the counter in which the window meets a table of this many rows.
    pub fn passage(&self, length: Extent) -> [Extent; 2] {
        // The bounds of slope · c.
        let least = -(self.first.clone() + self.rows.clone()) + 1;
        let most = length - self.first.clone() - 1;
        let [least, most] = if self.slope > 0 { [least, most] } else { [-most, -least] };
        [least.over(self.step()), most.over(self.step()) + 1]
    }

    /// The first row of an iteration's window.
    pub fn start(&self, b: &mut Builder, counter: Value) -> Value {
        let moved = b.with_int(Binary::Mul, counter, self.slope);
        let first = b.extent(&self.first);
        b.binary(Binary::Add, moved, first)
    }

    /// The table's rows that are new in an iteration. Those that then leave are new to a loop that
    /// runs the other way.
    pub fn entering(&self, b: &mut Builder, table: Table, c: Value, reversed: bool) -> [Value; 2] {
        let skipped = if self.ascends(reversed) { self.carried() } else { 0.into() };
        self.part(b, table, c, skipped, self.step().into())
    }

    /// The others of the iteration's window.
    pub fn staying(&self, b: &mut Builder, table: Table, c: Value, reversed: bool) -> [Value; 2] {
        let skipped = if self.ascends(reversed) { 0 } else { self.step() };
        self.part(b, table, c, skipped.into(), self.carried())
    }

    fn ascends(&self, reversed: bool) -> bool {
        (self.slope > 0) != reversed
    }

    fn part(
        &self,
        b: &mut Builder,
        table: Table,
        counter: Value,
        skipped: Extent,
        count: Extent,
    ) -> [Value; 2] {
        let start = self.start(b, counter);
        let length = b.extent(&b.function[table].shape[0].clone());
        let [start, end] = [skipped.clone(), skipped + count].map(|offset| {
            let offset = b.extent(&offset);
            b.binary(Binary::Add, start, offset)
        });
        [b.with_int(Binary::Max, start, 0), b.binary(Binary::Min, end, length)]
    }
}
