//! Bands: a table whose rows are each stored in a short stretch has cells only there.
//!
//! In `for i, j in i - w..=i + w { v[i, j] = .. }` row i starts at column i − w, and is 2w + 1 cells
//! long. The tape takes its shape from the tables and the loops, and so follows.
//!
//! An access that may leave the band, such as `return v[N, M]`, tests its cell. Outside the band that
//! cell holds the fill, unless it lies on a border that was stored, which then has a copy.

mod straight;
mod winding;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use self::straight::{Band, Bands, shear};
use self::winding::Winding;
use super::borders::{self, Border, Copies};
use crate::analysis::Bounds;
use crate::ir::{Block, Builder, Function, Op, Stmt, Value};

/// Finds the bands, and leaves no access that can lie outside its table's. `None` if there is none.
/// It gives those that are straight, whose tables are yet to be laid out.
pub fn confine(function: &mut Function, may_wind: bool) -> Option<Bands> {
    let bounds = Bounds::of(function);
    let mut bands = Bands::new();
    let mut windings = BTreeMap::new();
    let mut outskirts = BTreeMap::new();
    let mut strays = FxHashMap::default();
    for (table, (accesses, fill)) in borders::tables(function, &bounds.forms) {
        let others = if let Some((band, others)) =
            Band::find(&function[table].shape, &accesses, &bounds)
        {
            bands.insert(table, band);
            others
        } else if may_wind && let Some(winding) = Winding::find(function, table, &accesses, &bounds)
        {
            let store = winding.store;
            windings.insert(table, winding);
            accesses.iter().filter(|access| access.position != store).collect()
        } else {
            continue;
        };
        let mut copies = Copies::default();
        for access in others {
            strays.insert(access.position, table);
            let border = Border::of(&access.index, &bounds.forms.symbols);
            if let Some(border) = border.filter(|_| access.writes()) {
                copies.get_or_make(function, table, &border);
            }
        }
        outskirts.insert(table, (copies, fill));
    }
    // The limit on memory now counts the cells that there are.
    let waived = Vec::from_iter(outskirts.keys().filter_map(|&table| function[table].size_check));
    function.rewrite_stages(|b, stage| {
        outskirts.values().for_each(|(copies, fill)| copies.fill(b, *fill));
        windings.values().for_each(|winding| winding.fill(b));
        borders::rewrite(b, stage, &mut 0, &mut |b, position, stmt| {
            let Some(table) = strays.get(&position) else {
                let is_waived = matches!(stmt, Stmt::Check { site, .. } if waived.contains(site));
                return is_waived || windings.values_mut().any(|it| it.follow(b, position, stmt));
            };
            let (Stmt::Let(_, Op::Load(_, index)) | Stmt::Store { index, .. }) = stmt else {
                unreachable!("a banded table has no claims")
            };
            let inside = match bands.get(table) {
                Some(band) => Some((band.holds(b, index), index.clone())),
                None => windings[table].locate(b, position, index),
            };
            let (copies, fill) = &outskirts[table];
            write_stray(b, stmt, inside, copies, *fill);
            true
        });
    });
    for (table, winding) in windings {
        winding.cut(&mut function[table].shape);
    }
    (!outskirts.is_empty()).then_some(bands)
}

/// Writes a load or a store. `inside` has whether its cell is in the band, and its index there.
fn write_stray(
    b: &mut Builder,
    access: &Stmt,
    inside: Option<(Value, Vec<Value>)>,
    copies: &Copies,
    fill: f64,
) {
    match *access {
        Stmt::Store { table, ref index, value } => {
            inside
                .into_iter()
                .for_each(|(holds, at)| b.when(holds, |b| b.store(table, &at, value)));
            copies.store(b, index, value);
        }
        Stmt::Let(result, Op::Load(table, ref index)) => {
            let on_borders = copies.0.iter();
            let on_borders =
                on_borders.map(|(it, copy)| (it.holds(b, index), *copy, it.along(index)));
            let cases =
                Vec::from_iter(on_borders.chain(inside.map(|(holds, at)| (holds, table, at))));
            let fill = b.block(|b| b.number(b.ty(result), fill));
            let (mut choice, _): (Block, _) = cases.into_iter().fold(fill, |otherwise, case| {
                let (holds, table, index) = case;
                let then = b.block(|b| b.load(table, &index));
                b.block(|b| b.merge(holds, then, otherwise))
            });
            *choice[0].results_mut()[0] = result;
            b.extend(choice);
        }
        _ => unreachable!("only a load or a store can stray"),
    }
}
