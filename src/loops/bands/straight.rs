//! A band along a line: the column less a multiple of the row lies between two bounds that do not grow
//! with the table. It is wide enough for every access of the recurrence, so that those need no test.

use std::collections::BTreeMap;

use crate::analysis::{Bounds, Linear, TableAccess};
use crate::ir::{Binary, Builder, Extent, Function, Table, Value};
use crate::loops::borders::Border;

/// The columns that a band may move by from one row to the next.
pub const SLOPES: [i64; 6] = [1, -1, 2, -2, 3, 4];

pub type Bands = BTreeMap<Table, Band>;

/// The cells in which column − slope · row is from `low` to `high`.
#[derive(Clone)]
pub struct Band {
    /// Two axes. The rows follow the outer loop, if either does.
    pub rows: usize,
    pub columns: usize,
    pub slope: i64,
    pub low: Extent,
    pub high: Extent,
}

/// Moves each row of these tables so that its part of the band comes first.
pub fn shear(function: &mut Function, bands: &Bands) {
    function.rewrite_stages(|b, stage| {
        b.reindex(stage, &mut |b, table, index| {
            if let Some(band) = bands.get(table) {
                let [first, _] = band.columns_of(b, index[band.rows]);
                let first = b.with_int(Binary::Max, first, 0);
                index[band.columns] = b.binary(Binary::Sub, index[band.columns], first);
            }
        })
    });
    for (&table, band) in bands {
        let columns = &mut function[table].shape[band.columns];
        *columns = columns.clone().min((band.high.clone() - band.low.clone() + 1).max(1));
    }
}

impl Band {
    /// A band that holds every store but those on borders, and the accesses that may leave it.
    pub fn find<'a>(
        shape: &[Extent],
        accesses: &'a [TableAccess],
        bounds: &Bounds,
    ) -> Option<(Band, Vec<&'a TableAccess>)> {
        let symbols = &bounds.forms.symbols;
        let is_border = |access: &TableAccess| Border::of(&access.index, symbols).is_some();
        let store = accesses.iter().find(|access| access.writes() && !is_border(access))?;
        let depth = |at: &Linear| at.symbols().map(|symbol| symbols[symbol].depth).max();
        let axes = (0..shape.len()).flat_map(|r| (0..shape.len()).map(move |c| (r, c)));
        let axes =
            axes.filter(|&(r, c)| r != c && depth(&store.index[r]) <= depth(&store.index[c]));
        let mut lines = axes.flat_map(|(r, c)| SLOPES.map(|slope| (r, c, slope)));
        lines.find_map(|(rows, columns, slope)| {
            let lengths = [rows, columns].map(|axis| shape[axis].clone());
            lengths.iter().all(Extent::is_narrow).then_some(())?;
            let reach = |access: &TableAccess| {
                let offset = &access.index[columns] - &(&access.index[rows] * slope.into());
                let reach = [bounds.reach(&-&offset, &lengths)?, bounds.reach(&offset, &lengths)?];
                // A difference of the lengths is no width unless something is added to it.
                let unknowns = Vec::from_iter(reach.iter().flat_map(Extent::unknowns));
                let is_length = |it: &&Extent| lengths.iter().any(|l| l.unknowns().contains(it));
                let has_width = !is_border(access) && !unknowns.iter().all(is_length);
                (has_width || !unknowns.iter().any(is_length)).then(|| reach.clone())
            };
            reach(store)?;
            let mut reaches = Vec::new();
            let mut others = Vec::new();
            for access in accesses {
                match reach(access) {
                    Some(reach) => reaches.push(reach),
                    None if access.writes() && !is_border(access) => return None,
                    None => others.push(access),
                }
            }
            let [below, above] = [0, 1].map(|side| {
                Extent::extreme(Binary::Max, reaches.iter().map(|it| it[side].clone()))
            });
            Some((
                Band { rows, columns, slope, low: -below?.saturated()?, high: above?.saturated()? },
                others,
            ))
        })
    }

    /// The first column of the band in a row, and the one after its last.
    fn columns_of(&self, b: &mut Builder, row: Value) -> [Value; 2] {
        let moved = b.with_int(Binary::Mul, row, self.slope);
        [self.low.clone(), self.high.clone() + 1].map(|offset| {
            let offset = b.extent(&offset);
            b.binary(Binary::Add, moved, offset)
        })
    }

    pub fn holds(&self, b: &mut Builder, index: &[Value]) -> Value {
        let columns = self.columns_of(b, index[self.rows]);
        b.is_within(index[self.columns], columns)
    }
}
