//! Gives the gathers of an inner loop a loop of their own.
//!
//! With an item in each lane, `logp[t, label]` is a long chain of dependent instructions, and its
//! gradient another. A processor overlaps far more of them when no recurrence lies in between.
//!
//! ```text
//! for t: for s:                              for t: for s: g[t, s] = logp[t, label[s]]
//!   v[t, s] = logp[t, label[s]] + …    →            for s: v[t, s] = g[t, s] + …
//! ```
//!
//! Every iteration makes such a load, with no check before it, at an index that the loop's own
//! stores cannot change. So it can be made sooner. Folding then keeps only the rows in use.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{AffineForms, Bounds};
use crate::ir::{
    Binary, Block, Builder, Extent, For, Function, Op, Renamer, Stmt, Table, TableKind, Value,
    contains, slice,
};

/// In one loop.
const MAX_GATHERS: usize = 4;

pub fn applies(function: &Function) -> bool {
    let is_own_index = |table: Table| {
        let info = &function[table];
        matches!(info.kind, TableKind::Port { shared: false, .. })
            && !info.ty.is_real()
            && !info.shape.is_empty()
    };
    function.used_tables().into_iter().any(is_own_index) && {
        let mut trial = function.clone();
        run(&mut trial);
        trial.tables.len() > function.tables.len()
    }
}

pub fn run(function: &mut Function) {
    let pass = Fission { forms: AffineForms::of(function), bounds: Bounds::of(function) };
    function.rewrite_stages(|b, stage| {
        for mut stmt in stage {
            if let Stmt::For(outer) = &mut stmt
                && let Some(rows) = pass.bounds.room(outer.counter)
            {
                let body = std::mem::take(&mut outer.body);
                outer.body = b.block(|b| pass.block(b, body, outer, &rows)).0;
            }
            b.push(stmt);
        }
    });
}

struct Fission {
    forms: AffineForms,
    bounds: Bounds,
}

impl Fission {
    fn block(&self, b: &mut Builder, block: Block, outer: &For, rows: &Extent) {
        for mut stmt in block {
            match &mut stmt {
                Stmt::If(_) => {
                    b.rewrite_blocks(&mut stmt, |b, arm| self.block(b, arm, outer, rows))
                }
                Stmt::For(inner) => _ = self.split(b, inner, outer, rows),
                _ => {}
            }
            b.push(stmt);
        }
    }

    /// Writes the loop of gathers, and has `inner` read what it stores.
    fn split(&self, b: &mut Builder, inner: &mut For, outer: &For, rows: &Extent) -> Option<()> {
        let is_store = |stmt: &Stmt| matches!(stmt, Stmt::Store { .. });
        let has_check = |stmt: &Stmt| matches!(stmt, Stmt::Check { .. } | Stmt::WriteOnce { .. });
        let is_fixed = |bound| {
            let mut symbols = self.forms.integer(bound).symbols();
            symbols.all(|symbol| self.forms.symbols[symbol].depth == 0)
        };
        let is_box = is_fixed(inner.start) && is_fixed(inner.end);
        (is_box && inner.body.iter().any(is_store) && !contains(&inner.body, has_check))
            .then_some(())?;
        let columns = self.bounds.room(inner.counter)?.apply(Binary::Max, Extent::Const(1));
        let gathers = self.gathers(b.function, &inner.body);
        (1..=MAX_GATHERS).contains(&gathers.len()).then_some(())?;

        let offset =
            |b: &mut Builder, range: &For| b.binary(Binary::Sub, range.counter, range.start);
        let (offsets, index) = b.block(|b| vec![offset(b, outer), offset(b, inner)]);
        inner.body.splice(0..0, offsets);
        let mut first = inner.body.clone();
        let mut tables = FxHashMap::default();
        for value in gathers {
            let shape = vec![rows.clone(), columns.clone()];
            let table = b.function.new_table("gathered", TableKind::Assigned, b.ty(value), shape);
            first.push(Stmt::Store { table, index: index.clone(), value });
            tables.insert(value, table);
        }
        let is_new =
            |stmt: &Stmt| stmt.table().is_some_and(|it| tables.values().any(|&new| new == it));
        Renamer::default().paste(b, &[Stmt::For(For { body: slice(&first, is_new), ..*inner })]);
        for stmt in &mut inner.body {
            if let Stmt::Let(value, op) = stmt
                && let Some(&table) = tables.get(value)
            {
                *op = Op::Load(table, index.clone());
            }
        }
        Some(())
    }

    /// The loads of an item's own reals at an index that comes from data.
    fn gathers(&self, function: &Function, body: &[Stmt]) -> Vec<Value> {
        let mut fixed = FxHashSet::default();
        let mut gathers = Vec::new();
        for stmt in body {
            let stores = |table| {
                contains(body, |it| matches!(*it, Stmt::Store { table: own, .. } if own == table))
            };
            let is_movable = match *stmt {
                Stmt::Let(_, Op::Load(table, _)) if stores(table) => false,
                Stmt::Let(_, Op::Read(_)) => false,
                Stmt::Let(..) => !stmt.operands().iter().any(|operand| fixed.contains(operand)),
                _ => false,
            };
            if !is_movable {
                fixed.extend(stmt.results());
            } else if let Stmt::Let(value, Op::Load(table, index)) = stmt
                && matches!(function[*table].kind, TableKind::Port { shared: false, .. })
                && function[*value].is_real()
                && index.iter().any(|&at| self.comes_from_data(at))
            {
                gathers.push(*value);
            }
        }
        gathers
    }

    /// And does so anew in the inner loop.
    fn comes_from_data(&self, value: Value) -> bool {
        let symbols = &self.forms.symbols;
        self.forms.integer(value).symbols().any(|it| symbols[it].from_data && symbols[it].depth > 1)
    }
}
