//! Takes a maximum over a whole table as its cells are stored, so that they need not be kept.
//!
//! ```text
//! for i, j { h[i, j] = x }          for i, j { h[i, j] = x; best[i, j] = max(best[i, j - 1], x) }
//! max(h[i, j] for i for j)     →    max(best[i, M] for i)
//! ```
//!
//! The maximum must be associative. Its candidates keep their order, so the same one wins a tie. It may
//! start a few rows and columns before the stores do, and those keep their own offers.

use std::collections::BTreeMap;

use super::borders::rewrite;
use crate::analysis::{AffineForms, Linear, TableAccess};
use crate::ir::{
    Binary, Builder, Comparison, Extent, For, Function, Max, Op, Reduce, Renamer, Stmt, Table,
    TableKind, Type, Unary, Value, walk, walk_mut,
};

/// How far the maximum may start before the stores.
const MAX_MARGIN: i128 = 2;

struct Running {
    max: Max,
    is_negated: bool,
    /// It has a row for each iteration of the outer loop, and a column before those of the inner one.
    best: Table,
    /// Those of the loops around the store.
    counters: [(Value, Extent); 2],
    /// How far the maximum's loops start before those.
    margins: [i64; 2],
}

/// Tells whether it changed the function.
pub fn run(function: &mut Function) -> bool {
    let forms = AffineForms::of(function);
    let is_own = |table: Table| function[table].kind == TableKind::Assigned;
    let accesses = TableAccess::all(&function.stages[0], &forms, is_own);
    let stage = function.stages[0].clone();
    let mut by_store = BTreeMap::new();
    walk(&stage, &mut |stmt| {
        if let Stmt::Reduce(reduce) = stmt
            && let Some((table, loaded, is_negated)) = scanned(reduce)
            && let Some(load) = accesses.get(&table).and_then(|all| {
                all.iter().find(|it| it.domain.loops.last().is_some_and(|it| it.value == loaded))
            })
            && let Some((store, margins)) = accesses[&table]
                .iter()
                .filter(|it| it.writes() && !by_store.contains_key(&it.position))
                .find_map(|store| Some((store, margins(store, load)?)))
            && let Some(running) =
                Running::new(function, &forms, store, reduce.max, is_negated, margins)
        {
            by_store.insert(store.position, (reduce.result, running));
        }
    });
    function.rewrite_stages(|b, stage| {
        b.extend(by_store.values().map(|(_, it)| Stmt::Fill(it.best, f64::NEG_INFINITY)));
        rewrite(b, stage, &mut 0, &mut |b, position, stmt| {
            if let (Some((_, running)), Stmt::Store { value, .. }) = (by_store.get(&position), stmt)
            {
                running.take_in(b, *value);
            }
            false
        });
    });
    function.map_stages(|function, mut stage| {
        walk_mut(&mut stage, &mut |stmt| {
            if let Stmt::For(range) = stmt {
                range.independent &=
                    !by_store.values().any(|it| it.1.counters[1].0 == range.counter);
            }
            if let Stmt::Reduce(reduce) = stmt
                && let Some((_, running)) = by_store.values().find(|it| it.0 == reduce.result)
            {
                let mut b = Builder::new(function);
                running.offer(&mut b, reduce);
                reduce.body = b.finish();
            }
        });
        stage
    });
    !by_store.is_empty()
}

fn nest(reduce: &Reduce) -> Option<[&For; 2]> {
    let [Stmt::For(outer)] = &reduce.body[..] else { return None };
    let [Stmt::For(inner)] = &outer.body[..] else { return None };
    Some([outer, inner])
}

/// If the reduction only offers the cells of a table from two loops: that table, the inner counter,
/// and whether they are negated.
fn scanned(reduce: &Reduce) -> Option<(Table, Value, bool)> {
    let [_, inner] = nest(reduce).filter(|_| reduce.max.properties().associative)?;
    match inner.body[..] {
        [Stmt::Let(x, Op::Load(table, _)), Stmt::Offer(offered)] if offered == x => {
            Some((table, inner.counter, false))
        }
        [
            Stmt::Let(x, Op::Load(table, _)),
            Stmt::Let(y, Op::Unary(Unary::Neg, of)),
            Stmt::Offer(offered),
        ] if (of, offered) == (x, y) => Some((table, inner.counter, true)),
        _ => None,
    }
}

/// How far the load's loops start before the store's, if they otherwise pass the same cells in order.
fn margins(store: &TableAccess, load: &TableAccess) -> Option<[i64; 2]> {
    let [stores, loads] = [store, load].map(|access| &access.domain.loops);
    let is_plain = stores.len() == 2 && loads.len() == 2 && store.domain.conditions.len() == 2;
    let as_in_store = |at: &Linear| {
        at.renamed(&|it| {
            loads.iter().position(|each| each.counter == it).map_or(it, |n| stores[n].counter)
        })
    };
    (is_plain && store.position < load.position).then_some(())?;
    load.index.iter().map(as_in_store).eq(store.index.iter().cloned()).then_some(())?;
    let margin = |depth: usize| {
        let [ours, theirs] = [&stores[depth], &loads[depth]];
        let margin = (&ours.start - &theirs.start).as_constant()?;
        let is_in_step = ours.end == theirs.end && !ours.reversed && !theirs.reversed;
        (is_in_step && (0..=MAX_MARGIN).contains(&margin)).then_some(margin as i64)
    };
    Some([margin(0)?, margin(1)?])
}

impl Running {
    fn new(
        function: &mut Function,
        forms: &AffineForms,
        store: &TableAccess,
        max: Max,
        is_negated: bool,
        margins: [i64; 2],
    ) -> Option<Running> {
        let [outer, inner] = &store.domain.loops[..] else { return None };
        let extent = |form: &Linear| forms.symbols.narrow_extent(form);
        let rows = extent(&(&outer.end - &outer.start))?;
        let columns = extent(&(&inner.end - &inner.start))?.max(0) + 1;
        let counters = [(outer.value, extent(&outer.start)?), (inner.value, extent(&inner.start)?)];
        let best = function.new_table("best", TableKind::Assigned, Type::REAL, vec![rows, columns]);
        Some(Running { max, is_negated, best, counters, margins })
    }

    fn take_in(&self, b: &mut Builder, value: Value) {
        let [row, column] = self
            .counters
            .each_ref()
            .map(|(counter, start)| b.with_extent(Binary::Sub, *counter, start));
        let next = b.with_int(Binary::Add, column, 1);
        let so_far = b.load(self.best, &[row, column]);
        let candidate = if self.is_negated { b.unary(Unary::Neg, value) } else { value };
        let best = b.max(self.max, &[so_far, candidate]);
        b.store(self.best, &[row, next], best);
    }

    /// Writes the reduction's new body.
    fn offer(&self, b: &mut Builder, reduce: &Reduce) {
        let [outer, inner] = nest(reduce).expect("it was scanned");
        unroll_margin(b, outer, self.margins[0], Renamer::default());
        let start = b.with_int(Binary::Add, outer.start, self.margins[0]);
        let rows = For { independent: true, ..b.range(start, outer.end) };
        b.for_each(rows, |b, counter| {
            unroll_margin(b, inner, self.margins[1], Renamer::binding(outer.counter, counter));
            let row = b.binary(Binary::Sub, counter, start);
            let last = b.extent(&(b.function[self.best].shape[1].clone() - 1));
            let best = b.load(self.best, &[row, last]);
            b.push(Stmt::Offer(best));
        });
    }
}

/// Writes the first iterations of a loop.
fn unroll_margin(b: &mut Builder, range: &For, iterations: i64, mut names: Renamer) {
    for offset in 0..iterations {
        let counter = b.with_int(Binary::Add, range.start, offset);
        names.bind(range.counter, counter);
        let exists = b.compare(Comparison::Lt, counter, range.end);
        b.when(exists, |b| names.paste(b, &range.body));
    }
}
