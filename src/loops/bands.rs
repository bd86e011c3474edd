//! Bands: a table whose stores keep near a diagonal has cells only there.
//!
//! In `for i, j in i - w..=i + w { v[i, j] = .. }` the column less the row lies between two bounds that
//! do not grow with the table. Row i then starts at column max(0, i − w), and is 2w + 1 cells long. The
//! tape takes its shape from the tables and the loops, and so follows.
//!
//! The band is wide enough for every access of the recurrence, and those need no test. Any other, such
//! as `return v[N, M]`, tests its cell. Outside the band that cell holds the fill, unless it lies on
//! a border that was stored, which then has a copy.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::borders::{self, Border, Copies};
use crate::analysis::{Bounds, Linear, TableAccess};
use crate::ir::{Binary, Block, Builder, Extent, Function, Op, Stmt, Table, Value};

/// The columns that a band may move by from one row to the next.
const SLOPES: [i64; 6] = [1, -1, 2, -2, 3, 4];

pub type Bands = BTreeMap<Table, Band>;

/// The cells in which column − slope · row is from `low` to `high`.
#[derive(Clone)]
pub struct Band {
    /// Two axes. The rows follow the outer loop.
    pub rows: usize,
    pub columns: usize,
    pub slope: i64,
    pub low: Extent,
    pub high: Extent,
}

/// Finds the bands, and leaves no access that can lie outside its table's.
pub fn confine(function: &mut Function) -> Bands {
    let bounds = Bounds::of(function);
    let symbols = &bounds.forms.symbols;
    let mut bands = Bands::new();
    let mut outskirts = BTreeMap::new();
    let mut strays = FxHashMap::default();
    for (table, (accesses, fill)) in borders::tables(function, &bounds.forms) {
        let shape = &function[table].shape;
        let Some((band, others)) = Band::find(shape, &accesses, &bounds) else { continue };
        let mut copies = Copies::default();
        for access in others {
            strays.insert(access.position, table);
            if let Some(border) = Border::of(&access.index, symbols).filter(|_| access.writes()) {
                copies.get_or_make(function, table, &border);
            }
        }
        outskirts.insert(table, (copies, fill));
        bands.insert(table, band);
    }
    if bands.is_empty() {
        return bands;
    }
    // The limit on memory now counts the cells that there are.
    let waived = Vec::from_iter(bands.keys().filter_map(|&table| function[table].size_check));
    function.rewrite_stages(|b, stage| {
        outskirts.values().for_each(|(copies, fill)| copies.fill(b, *fill));
        borders::rewrite(b, stage, &mut 0, &mut |b, position, stmt| {
            if let Some(table) = strays.get(&position) {
                let (copies, fill) = &outskirts[table];
                bands[table].test(b, stmt, copies, *fill);
                return true;
            }
            matches!(stmt, Stmt::Check { site, .. } if waived.contains(site))
        });
    });
    bands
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
    fn find<'a>(
        shape: &[Extent],
        accesses: &'a [TableAccess],
        bounds: &Bounds,
    ) -> Option<(Band, Vec<&'a TableAccess>)> {
        let symbols = &bounds.forms.symbols;
        let is_border = |access: &TableAccess| Border::of(&access.index, symbols).is_some();
        let store = accesses.iter().find(|access| access.writes() && !is_border(access))?;
        let depth = |at: &Linear| at.symbols().map(|symbol| symbols[symbol].depth).max();
        let axes = (0..shape.len()).flat_map(|r| (0..shape.len()).map(move |c| (r, c)));
        let axes = axes.filter(|&(r, c)| depth(&store.index[r]) < depth(&store.index[c]));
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

    /// Writes a load or a store whose cell may lie outside the band.
    fn test(&self, b: &mut Builder, access: &Stmt, copies: &Copies, fill: f64) {
        let (Stmt::Let(_, Op::Load(table, index)) | Stmt::Store { table, index, .. }) = access
        else {
            unreachable!("a banded table has no claims")
        };
        let columns = self.columns_of(b, index[self.rows]);
        let is_inside = b.is_within(index[self.columns], columns);
        if let Stmt::Store { value, .. } = *access {
            b.when(is_inside, |b| b.push(access.clone()));
            return copies.store(b, index, value);
        }
        let mut cases = Vec::from_iter(
            copies
                .0
                .iter()
                .map(|(border, copy)| (border.holds(b, index), *copy, border.along(index))),
        );
        cases.push((is_inside, *table, index.clone()));
        let fill = b.number(b.function[*table].ty, fill);
        let (mut choice, _) = cases.into_iter().fold((Block::new(), fill), |otherwise, case| {
            let (holds, table, index) = case;
            let then = b.block(|b| b.load(table, &index));
            b.block(|b| b.merge(holds, then, otherwise))
        });
        *choice[0].results_mut()[0] = access.results()[0];
        b.extend(choice);
    }
}
