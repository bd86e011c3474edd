//! Gives the code that sets up a table's borders vectors of its own to read.
//!
//! In `for i { d[i, 0] = d[i - 1, 0] + gap[i] }` the load makes the whole of `d` live before the main
//! loop starts, though only a column is in use. So the column gets a copy, in which every store that
//! may reach the load is repeated, and the load reads that. The table is then only written there.
//!
//! A load is forwarded only if the stores that may reach it all lie on borders themselves.

use std::collections::BTreeMap;
use std::slice::from_ref;

use rustc_hash::FxHashMap;

use crate::analysis::{AccessKind, AffineForms, Linear, Solver, Symbols, TableAccess};
use crate::ir::{
    Block, Builder, Comparison, Extent, Function, Op, Stmt, Table, TableKind, Value, walk,
};

/// A table with more accesses than this is not looked into.
const MAX_ACCESSES: usize = 256;

/// The cells whose index on one axis is a given sum of sizes.
#[derive(Clone, PartialEq)]
pub struct Border {
    axis: usize,
    at: Extent,
}

impl Border {
    pub fn of(index: &[Linear], symbols: &Symbols) -> Option<Border> {
        let along = |(axis, at)| Some(Border { axis, at: symbols.narrow_extent(at)? });
        index.iter().enumerate().find_map(along)
    }

    pub fn holds(&self, b: &mut Builder, index: &[Value]) -> Value {
        let at = b.extent(&self.at);
        b.compare(Comparison::Eq, index[self.axis], at)
    }

    /// An index or a shape without the border's axis.
    pub fn along<T: Clone>(&self, each: &[T]) -> Vec<T> {
        [&each[..self.axis], &each[self.axis + 1..]].concat()
    }
}

/// The copies of one table's borders.
#[derive(Default)]
pub struct Copies(pub Vec<(Border, Table)>);

impl Copies {
    pub fn get_or_make(&mut self, function: &mut Function, table: Table, border: &Border) -> Table {
        if let Some(&(_, copy)) = self.0.iter().find(|(known, _)| known == border) {
            return copy;
        }
        let info = function[table].clone();
        let name = format!("{}_border", info.name);
        let copy = function.new_table(name, info.kind, info.ty, border.along(&info.shape));
        self.0.push((border.clone(), copy));
        copy
    }

    pub fn fill(&self, b: &mut Builder, x: f64) {
        b.extend(self.0.iter().map(|&(_, copy)| Stmt::Fill(copy, x)));
    }

    /// Repeats a store in each copy that has its cell.
    pub fn store(&self, b: &mut Builder, index: &[Value], value: Value) {
        for (border, copy) in &self.0 {
            let is_on_it = border.holds(b, index);
            b.when(is_on_it, |b| b.store(*copy, &border.along(index), value));
        }
    }
}

/// The accesses of each table that has several axes and no claims, with its fill.
pub fn tables(
    function: &Function,
    forms: &AffineForms,
) -> BTreeMap<Table, (Vec<TableAccess>, f64)> {
    let is_own = |table: Table| {
        function[table].kind == TableKind::Assigned && function[table].shape.len() > 1
    };
    let mut fills = FxHashMap::default();
    function.walk(|stmt| {
        if let Stmt::Fill(table, x) = *stmt {
            fills.insert(table, x);
        }
    });
    let is_plain = |accesses: &[TableAccess]| {
        accesses.len() <= MAX_ACCESSES
            && !accesses.iter().any(|access| matches!(access.kind, AccessKind::WriteOnce(_)))
    };
    let all = TableAccess::all(&function.stages[0], forms, is_own).into_iter();
    // A table with no fill is read only where it was stored, so any will do.
    all.filter(|(_, accesses)| is_plain(accesses))
        .map(|(table, accesses)| (table, (accesses, fills.get(&table).copied().unwrap_or(0.0))))
        .collect()
}

/// Writes a block, in which `replace` writes what stands for the statement at each position, if it
/// is not to stay. A position is as in a [`TableAccess`].
pub fn rewrite(
    b: &mut Builder,
    block: Block,
    position: &mut usize,
    replace: &mut dyn FnMut(&mut Builder, usize, &Stmt) -> bool,
) {
    for mut stmt in block {
        if replace(b, *position, &stmt) {
            walk(from_ref(&stmt), &mut |_| *position += 1);
        } else {
            *position += 1;
            b.rewrite_blocks(&mut stmt, |b, inner| rewrite(b, inner, position, replace));
            b.push(stmt);
        }
    }
}

/// Tells whether it changed the function, which then has dead code.
pub fn forward(function: &mut Function) -> bool {
    let forms = AffineForms::of(function);
    let mut solver = Solver::new(&forms.symbols);
    let mut all = Vec::new();
    let mut loads = FxHashMap::default();
    let mut stores = FxHashMap::default();
    for (table, (accesses, fill)) in tables(function, &forms) {
        let border = |access: &TableAccess| Border::of(&access.index, &forms.symbols);
        let mut copies = Copies::default();
        for load in accesses.iter().filter(|access| !access.writes()) {
            let Some(own) = border(load) else { continue };
            let reaches = |store: &&TableAccess| store.writes() && solver.may_follow(store, load);
            let sources = Vec::from_iter(accesses.iter().filter(reaches));
            if sources.iter().all(|store| border(store).is_some()) {
                loads.insert(load.position, (copies.get_or_make(function, table, &own), own));
                stores.extend(sources.iter().map(|store| (store.position, all.len())));
            }
        }
        all.push((copies, fill));
    }
    function.rewrite_stages(|b, stage| {
        all.iter().for_each(|(copies, fill)| copies.fill(b, *fill));
        rewrite(b, stage, &mut 0, &mut |b, position, stmt| match stmt {
            Stmt::Let(value, Op::Load(_, index))
                if let Some((copy, own)) = loads.get(&position) =>
            {
                b.push(Stmt::Let(*value, Op::Load(*copy, own.along(index))));
                true
            }
            Stmt::Store { index, value, .. } if let Some(&table) = stores.get(&position) => {
                all[table].0.store(b, index, *value);
                false
            }
            _ => false,
        });
    });
    !loads.is_empty()
}
