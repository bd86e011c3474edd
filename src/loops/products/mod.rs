//! Matrix products: a soft maximum of `row[p] + matrix[p, s]` becomes a plain sum of products.
//!
//! With an exponent for each cell, every candidate costs a dozen operations. But if the row has one
//! scale and each column of the matrix has one, a candidate is one multiply-add, and the matrix is
//! scaled once for all the rows.
//!
//! ```text
//! for t:                                   scale each column of m, as E
//!   for s:                                 for t:
//!     v[t, s] = max(v[t − 1, p]      →       scale the row v[t − 1, ·], as u[t, ·]
//!                   + m[p, s] for p)         for s: sums[t, s] = Σ u[t, p] · E[p, s]
//!                                            for s: v[t, s] = sums[t, s] unscaled, unless it is tiny
//! ```
//!
//! A scaled number far below its scale underflows to 0. That matters only to a sum which is itself
//! tiny, and for that cell alone the original maximum runs. So no guard is needed, and masked or
//! unreachable states cost only themselves.

mod find;
mod reorder;
mod write;

use rustc_hash::{FxHashMap, FxHashSet};

use self::find::Product;
pub use self::reorder::run as reorder_sums;
use self::write::{Axis, Writer};
use crate::analysis::{AccessKind, AffineForms, Bounds, Linear, TableAccess};
use crate::ir::{Block, Builder, For, Function, Stmt, Table, TableKind, contains, walk};

/// In one function. Each takes several nests of code.
const MAX_PRODUCTS: usize = 8;

/// For a formatted function. `marks_lanes` is whether the new loops may take the lanes. Tells
/// whether it changed, and then has dead code.
pub fn form(function: &mut Function, marks_lanes: bool) -> bool {
    if !function.stages.iter().any(|stage| contains(stage, |it| find::is_sum(function, it))) {
        return false;
    }
    let forms = AffineForms::of(function);
    let mut pass = Factoriser {
        complete: complete_tables(function, &forms),
        forms,
        bounds: Bounds::of(function),
        position: 0,
        writer: Writer::new(marks_lanes),
        products: 0,
    };
    function.rewrite_stages(|b, stage| {
        for (position, nest) in stage.into_iter().enumerate() {
            pass.position = position;
            let (nest, ()) = b.block(|b| pass.block(b, vec![nest], &[]));
            b.extend(pass.writer.take_preamble().into_iter().chain(nest));
        }
    });
    pass.products > 0
}

struct Factoriser {
    forms: AffineForms,
    bounds: Bounds,
    complete: FxHashMap<Table, usize>,
    /// That of the current outermost statement.
    position: usize,
    writer: Writer,
    products: usize,
}

impl Factoriser {
    /// `outer` has the loops around the block.
    fn block(&mut self, b: &mut Builder, block: Block, outer: &[Axis]) {
        for mut stmt in block {
            match &mut stmt {
                Stmt::If(_) => b.rewrite_blocks(&mut stmt, |b, arm| self.block(b, arm, outer)),
                Stmt::For(range) => {
                    while !outer.is_empty() && self.column_loop(b, range, outer).is_some() {}
                    if let Some(axis) = self.axis(range).filter(|_| !range.lanes) {
                        let outer = [outer, &[axis]].concat();
                        b.rewrite_blocks(&mut stmt, |b, body| self.block(b, body, &outer));
                    }
                }
                _ => {}
            }
            b.push(stmt);
        }
    }

    /// Takes one product out of the loop, if it has any.
    fn column_loop(&mut self, b: &mut Builder, range: &mut For, outer: &[Axis]) -> Option<()> {
        let columns = self.axis(range).filter(|_| self.products < MAX_PRODUCTS)?;
        let is_complete = |table| self.complete.get(&table).is_some_and(|&at| at < self.position);
        let is_new = |terms: &For| !self.writer.has_written(terms) && self.axis(terms).is_some();
        let product = Product::find(b.function, range, &is_complete, &is_new)?;
        let terms = self.axis(&product.terms)?;
        self.writer.product(b, range, &product, outer, [columns, terms]);
        self.products += 1;
        Some(())
    }

    /// `None` unless a table with an axis for the loop would be well filled.
    fn axis(&self, range: &For) -> Option<Axis> {
        let trips = self.bounds.room(range.counter)?;
        let mut symbols = self.forms.integer(range.start).symbols();
        let is_fixed = symbols.all(|symbol| self.forms.symbols[symbol].depth == 0);
        is_fixed.then_some(Axis { counter: range.counter, start: range.start, trips })
    }
}

/// The tables of which every cell is set, each with the last outermost statement that sets any.
fn complete_tables(function: &Function, forms: &AffineForms) -> FxHashMap<Table, usize> {
    let mut last = FxHashMap::default();
    let mut complete = FxHashSet::default();
    let stage = &function.stages[0];
    for (position, nest) in stage.iter().enumerate() {
        walk(std::slice::from_ref(nest), &mut |stmt| match *stmt {
            Stmt::Fill(table, _) => {
                complete.insert(table);
                last.insert(table, position);
            }
            Stmt::Store { table, .. } => _ = last.insert(table, position),
            _ => {}
        });
    }
    let is_own = |table: Table| function[table].kind == TableKind::Assigned;
    for (table, accesses) in TableAccess::all(stage, forms, is_own) {
        let covers = |access: &TableAccess| {
            let loops = &access.domain.loops;
            let spans = |(at, extent): (&Linear, _)| {
                loops.iter().position(|each| {
                    *at == each.counter.into()
                        && each.start == Linear::default()
                        && forms.symbols.extent(&each.end).as_ref() == Some(extent)
                })
            };
            let spanning: Option<FxHashSet<_>> =
                access.index.iter().zip(&function[table].shape).map(spans).collect();
            access.kind == AccessKind::Store
                && access.domain.conditions.len() == loops.len()
                && access.index.len() == loops.len()
                && spanning.is_some_and(|spanning| spanning.len() == loops.len())
        };
        complete.extend(accesses.iter().any(covers).then_some(table));
    }
    last.retain(|table, _| complete.contains(table));
    last
}
