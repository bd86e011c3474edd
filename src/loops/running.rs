//! Takes a maximum over a whole table as its cells are stored, so that they need not be kept.
//!
//! ```text
//! for i, j { h[i, j] = x }          for i, j { h[i, j] = x; best[i, j] = max(best[i, j - 1], x) }
//! max(h[i, j] for i for j)     →    max(best[i, M] for i)
//! ```
//!
//! The maximum must be associative. Its candidates keep their order, so the same one wins a tie. It may
//! pass a few more rows and columns than the stores do, and those keep their own offers.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::borders::rewrite;
use crate::analysis::{AffineForms, Linear, Loop, Symbols, TableAccess, survey};
use crate::ir::{
    Binary, Block, Builder, Comparison, For, Function, Max, Op, Renamer, Stmt, Table, TableKind,
    Type, Value, walk, walk_mut,
};

/// How far the maximum's loops may pass those of the stores.
const MAX_MARGIN: i128 = 2;

/// The inner one of two loops that offer the cells which an earlier nest stores.
struct Scan<'f> {
    symbols: &'f Symbols,
    max: Max,
    /// Its own two loops, and those of the nest that correspond to them.
    loops: [Rc<Loop>; 2],
    stores: [Rc<Loop>; 2],
    /// For each of its loops, how far it starts before the nest's and ends after it.
    margins: [[i128; 2]; 2],
    /// Its arithmetic on reals and its offers.
    body: Block,
    loads: Vec<Load>,
    /// Each row has a cell for each iteration of the inner loop, and one to start from.
    best: Table,
}

struct Load {
    value: Value,
    table: Table,
    index: Vec<Linear>,
    /// The position of the store of the same cell.
    store: usize,
}

/// Tells whether it changed the function.
pub fn run(function: &mut Function) -> bool {
    let forms = AffineForms::of(function);
    let stage = function.stages[0].clone();
    let accesses = TableAccess::all(&stage, &forms, |it| function[it].kind == TableKind::Assigned);
    let mut maxima = FxHashMap::default();
    let mut constants = FxHashMap::default();
    // An inner reduction comes later, and so has the last word on its loops.
    walk(&stage, &mut |stmt| match stmt {
        Stmt::Let(value, Op::Const(_)) => _ = constants.insert(*value, stmt.clone()),
        Stmt::Reduce(reduce) => walk(&reduce.body, &mut |inner| {
            maxima.extend(inner.results().into_iter().map(|value| (value, reduce.max)))
        }),
        _ => {}
    });
    let mut scans = BTreeMap::new();
    survey(&stage, &forms, |visit| {
        if let Stmt::For(range) = visit.stmt
            && let Some(&max) = maxima.get(&range.counter).filter(|it| it.properties().associative)
            && let Some(scan) = Scan::find(function, &forms, &accesses, &constants, range, max)
        {
            scans.insert(visit.position, scan);
        }
    });
    let mut stored = FxHashMap::default();
    function.rewrite_stages(|b, stage| {
        b.extend(scans.values().map(|scan| Stmt::Fill(scan.best, f64::NEG_INFINITY)));
        rewrite(b, stage, &mut 0, &mut |b, position, stmt| {
            if let Stmt::Store { value, .. } = *stmt {
                stored.insert(position, value);
                let is_due =
                    |it: &&Scan| it.loads.iter().map(|it| it.store).max() == Some(position);
                scans.values().filter(is_due).for_each(|scan| scan.take_in(b, &stored));
            }
            scans.get(&position).map(|scan| scan.offer(b)).is_some()
        });
    });
    walk_mut(&mut function.stages[0], &mut |stmt| {
        if let Stmt::For(range) = stmt {
            range.independent &= !scans.values().any(|scan| scan.stores[1].value == range.counter);
        }
    });
    !scans.is_empty()
}

impl<'f> Scan<'f> {
    fn find(
        function: &mut Function,
        forms: &'f AffineForms,
        accesses: &BTreeMap<Table, Vec<TableAccess>>,
        constants: &FxHashMap<Value, Stmt>,
        range: &For,
        max: Max,
    ) -> Option<Scan<'f>> {
        let symbols = &forms.symbols;
        let mut body = Block::new();
        let mut loads = Vec::new();
        let mut nests = Vec::new();
        for stmt in &range.body {
            match *stmt {
                Stmt::Let(value, Op::Load(table, ref index)) if function[value].is_real() => {
                    let index = forms.index(index);
                    let all = accesses.get(&table)?;
                    let is_inside = |it: &&TableAccess| {
                        it.domain.loops.last().is_some_and(|it| it.value == range.counter)
                    };
                    let load = all.iter().filter(is_inside).find(|it| it.index == index)?;
                    let (store, nest) =
                        all.iter().find_map(|it| Some((it, same_cells(it, load)?)))?;
                    symbols.support(&index)?;
                    nests.push([<[_; 2]>::try_from(load.domain.loops.clone()).ok()?, nest]);
                    loads.push(Load { value, table, index, store: store.position });
                }
                Stmt::Let(value, ref op) if function[value] == Type::Int => {
                    (!matches!(op, Op::Load(..) | Op::Read(_))).then_some(())?
                }
                Stmt::Let(_, Op::Unary(..) | Op::Binary(..)) | Stmt::Offer(_) => {
                    for operand in stmt.operands() {
                        let is_known = loads.iter().any(|it| it.value == operand)
                            || body.iter().any(|it| it.results().contains(&operand));
                        if !is_known {
                            body.push(constants.get(&operand)?.clone());
                        }
                    }
                    body.push(stmt.clone());
                }
                _ => return None,
            }
        }
        let [loops, stores] = nests.pop()?;
        let counters = |nest: &[Rc<Loop>; 2]| nest.each_ref().map(|each| each.value);
        let is_one_nest = nests.iter().all(|[_, other]| counters(other) == counters(&stores));
        (is_one_nest && !range.reversed && body.iter().any(Stmt::offers)).then_some(())?;
        let margins = |depth: usize| {
            let [ours, theirs] = [&loops[depth], &stores[depth]];
            let [before, after] = [&theirs.start - &ours.start, &ours.end - &theirs.end]
                .map(|margin| margin.as_constant().filter(|n| (0..=MAX_MARGIN).contains(n)));
            Some([before?, after?])
        };
        let margins = [margins(0)?, margins(1)?];
        let [rows, columns] = stores.each_ref().map(|each| {
            symbols
                .narrow_extent(&each.start)
                .and(symbols.narrow_extent(&(&each.end - &each.start)))
        });
        let shape = vec![rows?, columns?.max(0) + 1];
        let best = function.new_table("best", TableKind::Assigned, Type::REAL, shape);
        Some(Scan { symbols, max, loops, stores, margins, body, loads, best })
    }

    fn steady(&self, b: &mut Builder, form: &Linear) -> Value {
        self.symbols.write(b, form, &FxHashMap::default())
    }

    /// How far a counter is from the start of one of the nest's loops.
    fn offset(&self, b: &mut Builder, counter: Value, depth: usize) -> Value {
        let start = self.steady(b, &self.stores[depth].start);
        b.binary(Binary::Sub, counter, start)
    }

    /// Writes the body on other values in place of its loads.
    fn paste(&self, b: &mut Builder, mut value_of: impl FnMut(&mut Builder, &Load) -> Value) {
        let mut names = Renamer::default();
        self.loads.iter().for_each(|load| names.bind(load.value, value_of(b, load)));
        names.paste(b, &self.body);
    }

    /// Writes what follows the stores, whose values are in `stored` by their positions.
    fn take_in(&self, b: &mut Builder, stored: &FxHashMap<usize, Value>) {
        let [row, column] = [0, 1].map(|depth| self.offset(b, self.stores[depth].value, depth));
        let next = b.with_int(Binary::Add, column, 1);
        let (mut block, ()) = b.block(|b| self.paste(b, |_, load| stored[&load.store]));
        let mut offers = Vec::from_iter(block.extract_if(.., |stmt| stmt.offers()));
        b.extend(block);
        let [from, to] = if self.stores[1].reversed { [next, column] } else { [column, next] };
        let so_far = Stmt::Offer(b.load(self.best, &[row, from]));
        offers.insert(if self.stores[1].reversed { offers.len() } else { 0 }, so_far);
        let best = b.reduce(self.max, offers);
        b.store(self.best, &[row, to], best);
    }

    /// Writes what stands for the loop.
    fn offer(&self, b: &mut Builder) {
        let [outer, inner] = &self.loops;
        let cell = |b: &mut Builder, row: Value, column: Value| {
            let counters = FxHashMap::from_iter([(outer.counter, row), (inner.counter, column)]);
            self.paste(b, |b, load| {
                let index = load.index.iter().map(|at| self.symbols.write(b, at, &counters));
                let index = Vec::from_iter(index);
                b.load(load.table, &index)
            });
        };
        for side in [0, 1] {
            self.each_in_margin(b, 0, side, |b, row| {
                let is_due = b.compare(Comparison::Eq, outer.value, row);
                b.when(is_due, |b| {
                    let [start, end] = [&inner.start, &inner.end].map(|it| self.steady(b, it));
                    let columns = For { independent: true, ..b.range(start, end) };
                    b.for_each(columns, |b, column| cell(b, row, column));
                });
            });
        }
        let rows = [&self.stores[0].start, &self.stores[0].end].map(|it| self.steady(b, it));
        let is_stored = b.is_within(outer.value, rows);
        b.when(is_stored, |b| {
            self.each_in_margin(b, 1, 0, |b, column| cell(b, outer.value, column));
            let row = self.offset(b, outer.value, 0);
            let last = b.function[self.best].shape[1].clone() - 1;
            let end = b.extent(&if self.stores[1].reversed { 0.into() } else { last });
            let best = b.load(self.best, &[row, end]);
            b.push(Stmt::Offer(best));
            self.each_in_margin(b, 1, 1, |b, column| cell(b, outer.value, column));
        });
    }

    /// Writes `body` for each value of a counter before the nest's range (side 0), or after it.
    fn each_in_margin(
        &self,
        b: &mut Builder,
        depth: usize,
        side: usize,
        mut body: impl FnMut(&mut Builder, Value),
    ) {
        let [ours, theirs] = [&self.loops[depth], &self.stores[depth]];
        // Where the nest's range is empty, the two margins would otherwise overlap.
        let [first, least] = [[&ours.start; 2], [&theirs.end, &theirs.start]][side];
        for offset in 0..self.margins[depth][side] {
            let [at, least, end] =
                [&(first.clone() + offset), least, &ours.end].map(|form| self.steady(b, form));
            let exists = b.is_within(at, [least, end]);
            b.when(exists, |b| body(b, at));
        }
    }
}

/// The store's two loops, in the order in which the load's lead to the same cell.
fn same_cells(store: &TableAccess, load: &TableAccess) -> Option<[Rc<Loop>; 2]> {
    let [a, b] = <[_; 2]>::try_from(store.domain.loops.clone()).ok()?;
    let loads = &load.domain.loops;
    let is_earlier =
        store.position < load.position && store.domain.common_loops(&load.domain).is_empty();
    (store.writes() && is_earlier && loads.len() == 2 && store.domain.conditions.len() == 2)
        .then_some(())?;
    [[a.clone(), b.clone()], [b, a]].into_iter().find(|nest| {
        let in_store =
            |it| loads.iter().position(|each| each.counter == it).map_or(it, |n| nest[n].counter);
        load.index.iter().map(|at| at.renamed(&in_store)).eq(store.index.iter().cloned())
    })
}
