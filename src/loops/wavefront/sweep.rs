//! Which diagonals each row of a nest lies on.
//!
//! A row and a column are the two counters, negated where a loop runs downwards, and a diagonal is
//! slant · row + column.

use super::nest::Nest;
use crate::analysis::{AffineForms, Interval, Linear, Meaning, Symbol, Symbols};
use crate::ir::{Binary, Builder, Extent, For, Value};

/// A scalar in a bound is cut to this. Beyond it, the narrow bounds decide alone.
const FAR: i64 = 1 << 50;
/// The largest factor of a row or a scalar in a bound.
const MAX_FACTOR: i128 = 16;
/// The deepest that minima or maxima may nest in a bound.
const MAX_NESTING: usize = 2;

pub struct Sweep {
    pub rows: Direction,
    pub columns: Direction,
    pub slant: i64,
    /// A row's first diagonal is the largest of these.
    pub starts: Vec<Edge>,
    /// The one after its last is the smallest of these.
    pub ends: Vec<Edge>,
}

#[derive(Clone, Copy)]
pub struct Direction {
    counter: Symbol,
    pub sign: i64,
}

impl Direction {
    fn of(range: &For, forms: &AffineForms) -> Option<Direction> {
        let sign = if range.reversed { -1 } else { 1 };
        Some(Direction { counter: forms.counter(range.counter)?, sign })
    }

    pub fn form(self) -> Linear {
        &Linear::from(self.counter) * self.sign.into()
    }

    /// What one step adds to the form.
    pub fn slope(self, form: &Linear) -> i128 {
        form.coefficient(self.counter) * i128::from(self.sign)
    }
}

/// The diagonal pace · row + base, with a pace above 0.
pub struct Edge {
    pace: i64,
    base: Extent,
    pub is_narrow: bool,
}

impl Sweep {
    /// None unless sizes confine both loops, and the inner one's bounds are linear in the row.
    pub fn new(nest: &Nest, slant: i64, forms: &AffineForms) -> Option<Sweep> {
        let symbols = &forms.symbols;
        let rows = Direction::of(nest.outer, forms)?;
        let columns = Direction::of(nest.inner, forms)?;
        for bound in [nest.outer.start, nest.outer.end] {
            symbols.range(forms.integer(bound)).is_within(Interval::NARROW).then_some(())?;
        }
        let start = forms.integer(nest.inner.start);
        let end = forms.integer(nest.inner.end);
        let (start, end) = match nest.inner.reversed {
            false => (start.clone(), end.clone()),
            true => (-end + 1, -start + 1),
        };
        let edges = |bound: Linear, side: i128| {
            let forms = pieces(bound + &(&rows.form() * slant.into()), side, MAX_NESTING, symbols);
            let edges = forms.iter().map(|form| Edge::new(form, rows, symbols));
            edges.collect::<Option<Vec<_>>>().filter(|edges| edges.iter().any(|e| e.is_narrow))
        };
        Some(Sweep { rows, columns, slant, starts: edges(start, 1)?, ends: edges(end, -1)? })
    }
}

/// The forms of which this is the largest if `side` is 1, or the smallest if it is −1.
fn pieces(form: Linear, side: i128, nesting: usize, symbols: &Symbols) -> Vec<Linear> {
    let choice = form.terms().iter().find_map(|&(symbol, factor)| match &symbols[symbol].meaning {
        Meaning::Max(a, b) if factor == side => Some((symbol, [a * factor, b * factor])),
        Meaning::Min(a, b) if factor == -side => Some((symbol, [a * factor, b * factor])),
        _ => None,
    });
    let Some((symbol, arms)) = choice.filter(|_| nesting > 0) else { return vec![form] };
    let arms = arms.into_iter().map(|arm| arm + &form.without(symbol));
    arms.flat_map(|arm| pieces(arm, side, nesting - 1, symbols)).collect()
}

impl Edge {
    fn new(form: &Linear, rows: Direction, symbols: &Symbols) -> Option<Edge> {
        let pace = Some(rows.slope(form)).filter(|pace| (1..=MAX_FACTOR).contains(pace))? as i64;
        let rest = form.without(rows.counter);
        let scalar =
            rest.terms().iter().find_map(|&(symbol, factor)| match symbols[symbol].meaning {
                Meaning::Scalar(table) if factor.abs() <= MAX_FACTOR => {
                    Some((symbol, factor, table))
                }
                _ => None,
            });
        let Some((symbol, factor, table)) = scalar else {
            return Some(Edge { pace, base: symbols.narrow_extent(&rest)?, is_narrow: true });
        };
        let term = Extent::Scalar(table)
            .apply(Binary::Max, Extent::Const(-FAR))
            .apply(Binary::Min, Extent::Const(FAR))
            .apply(Binary::Mul, Extent::Const(factor as i64));
        let base = symbols.narrow_extent(&rest.without(symbol))?.apply(Binary::Add, term);
        Some(Edge { pace, base, is_narrow: false })
    }

    pub fn at(&self, b: &mut Builder, row: Value) -> Value {
        let moved = b.with_int(Binary::Mul, row, self.pace);
        let base = b.extent(&self.base);
        b.binary(Binary::Add, moved, base)
    }

    /// The first row in which the edge is past the diagonal.
    pub fn passes(&self, b: &mut Builder, diagonal: Value) -> Value {
        let base = b.extent(&self.base);
        let gap = b.binary(Binary::Sub, diagonal, base);
        let last = b.with_int(Binary::FloorDiv, gap, self.pace);
        b.with_int(Binary::Add, last, 1)
    }
}
