//! One item's function goes in; it comes out with its two-way recurrences swept by diagonals, so
//! that each has an independent inner loop over consecutive cells.
//!
//! A nest of two loops is swept if neither is independent, and each cell that it stores or loads
//! from its own tables lies a fixed distance from the counters. Those tables are then laid out by
//! diagonals. Other nests that cross them are swept too where their order is free, and any other
//! access works out its cell's new place.
//!
//! A call fails afterwards exactly when it did before. Of several failures, it may name another.

mod layout;
mod nest;
mod sweep;
#[cfg(test)]
mod tests;
mod tiles;
mod transpose;
mod write;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::layout::{Layout, Layouts};
use self::nest::{Nest, Part};
use self::sweep::Sweep;
use self::write::Writer;
use super::Bands;
use crate::analysis::{AffineForms, Linear, Solver, TableAccess};
use crate::ir::{Function, Stmt, Table, TableKind};

/// The most columns that a diagonal may move by from one row to the next.
const STEEPEST: i64 = 4;
/// A table with more accesses than this in one nest is not looked into.
const MAX_ACCESSES: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Sweeping {
    /// Threads need no consecutive cells, and so also take the nests whose tables cannot be laid out
    /// by diagonals, as CKY's.
    pub for_threads: bool,
    /// Whether the outermost loop must run over the diagonals, so that a few of them are all that is live.
    pub is_lean: bool,
}

/// For a function whose independent loops are marked. Tells whether it changed, and then has dead
/// and loop-invariant code. It takes out of `bands` the tables that it lays out.
pub fn skew(function: &mut Function, bands: &mut Bands, sweeping: Sweeping) -> bool {
    let needs_layout = !sweeping.for_threads;
    let has_strips = !sweeping.is_lean && bands.is_empty();
    let [body] = &function.stages[..] else { return false };
    let nests: Vec<_> = body.iter().flat_map(reorderable).filter_map(Nest::of).collect();
    if !nests.iter().any(Nest::is_serial) {
        return false;
    }
    let forms = AffineForms::of(function);
    let solver = Solver::new(&forms.symbols);
    let layouts = Layouts::new();
    let mut planner =
        SweepPlanner { function, forms: &forms, solver, bands, layouts, needs_layout, has_strips };
    let (serial, others): (Vec<_>, Vec<_>) = nests.into_iter().partition(Nest::is_serial);
    let sweeps: FxHashMap<_, _> = (serial.iter().chain(&others))
        .filter_map(|nest| Some((nest.outer.counter, planner.plan(nest)?)))
        .collect();
    let layouts = planner.layouts;
    if sweeps.is_empty() {
        return false;
    }

    let write = |function: &Function, has_tiles| {
        let mut swept = function.clone();
        let (rows, tiles) = Default::default();
        let mut writer = Writer {
            forms: &forms,
            layouts: &layouts,
            sweeps: &sweeps,
            has_strips,
            has_tiles,
            rows,
            tiles,
        };
        swept.rewrite_stages(|b, body| writer.block(b, body, None));
        for (&table, layout) in &layouts {
            swept[table].shape = layout.shape(&swept[table].shape);
        }
        tiles::shape(&mut swept, &writer.tiles)?;
        transpose::transpose_tables(&mut swept, &writer.rows, bands);
        Some(swept)
    };
    let swept =
        write(function, needs_layout && bands.is_empty()).or_else(|| write(function, false));
    *function = swept.expect("only a tile can lack a shape");
    bands.retain(|table, _| !layouts.contains_key(table));
    true
}

/// The statement, or those of its reduction if the order of the candidates does not matter.
fn reorderable(stmt: &Stmt) -> &[Stmt] {
    match stmt {
        Stmt::Reduce(reduce) if !reduce.max.properties().selects => &reduce.body,
        _ => std::slice::from_ref(stmt),
    }
}

struct SweepPlanner<'f> {
    function: &'f Function,
    forms: &'f AffineForms,
    solver: Solver<'f>,
    bands: &'f Bands,
    layouts: Layouts,
    needs_layout: bool,
    has_strips: bool,
}

impl SweepPlanner<'_> {
    /// The least slanted sweep that suits the nest. A serial nest lays out its tables to match.
    fn plan(&mut self, nest: &Nest) -> Option<Sweep> {
        let accesses = TableAccess::all(std::slice::from_ref(nest.whole), self.forms, |_| true);
        let is_too_much = |(&table, accesses): (&Table, &Vec<TableAccess>)| {
            let is_own = self.function[table].kind == TableKind::Assigned;
            accesses.iter().any(TableAccess::writes) && (!is_own || accesses.len() > MAX_ACCESSES)
        };
        if accesses.iter().any(is_too_much) {
            return None;
        }
        (1..=STEEPEST).find_map(|slant| {
            let sweep = Sweep::new(nest, slant, self.forms)?;
            let as_they_lie = (nest.is_serial() && !self.needs_layout).then(Layouts::new);
            let layouts = self.layouts_for(nest, &sweep, &accesses).or(as_they_lie)?;
            let is_legal =
                accesses.values().all(|accesses| self.keeps_order(nest, accesses, slant));
            is_legal.then(|| self.layouts.extend(layouts))?;
            Some(sweep)
        })
    }

    /// The layouts by diagonals that the inner loop would meet, if there are any and it runs along
    /// all of them.
    fn layouts_for(
        &self,
        nest: &Nest,
        sweep: &Sweep,
        accesses: &BTreeMap<Table, Vec<TableAccess>>,
    ) -> Option<Layouts> {
        let mut layouts = Layouts::new();
        for (&table, accesses) in accesses {
            let mut inner =
                accesses.iter().filter(|access| nest.part(access) == Part::Inner).peekable();
            let layout = match (self.layouts.get(&table), inner.clone().find(|t| t.writes())) {
                (Some(layout), _) if inner.peek().is_some() => layout.clone(),
                (None, Some(store)) if nest.is_serial() => {
                    let layout = Layout::along(sweep, &store.index, &self.function[table].shape)?;
                    if self.has_strips {
                        layout
                    } else {
                        layout.unwrapped(self.bands.get(&table))?
                    }
                }
                _ => continue,
            };
            let symbols = &self.forms.symbols;
            if inner.any(|access| layout.offsets(sweep, &access.index, symbols).is_none()) {
                return None;
            }
            layouts.insert(table, layout);
        }
        (!layouts.is_empty()).then_some(layouts)
    }

    /// Whether every load still comes after the store of its cell. No other order binds a table
    /// whose cells are stored once, and never after a load.
    fn keeps_order(&mut self, nest: &Nest, accesses: &[TableAccess], slant: i64) -> bool {
        // A load must lie on a later diagonal, since the rows of one run together.
        let slack = |rows: &Linear, columns: Linear| rows * slant.into() + &columns + -1;
        !TableAccess::flows(accesses).any(|(store, load)| {
            match (nest.part(store), nest.part(load)) {
                (Part::Inner, Part::Inner) => self.solver.may_overtake(store, load, slack),
                (stored, loaded) => loaded < stored && self.solver.may_follow(store, load),
            }
        })
    }
}
