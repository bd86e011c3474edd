//! Cuts a scan of maxima into blocks, so that threads can share it.
//!
//! `F` at every frame is `v[t] = max(x[t], v[t + 1])`, a chain as long as the trace. The soft and the
//! hard maximum are associative, so it becomes three loops, of which only the short one is a chain:
//!
//! ```text
//! for each block, for each j     within[block, j + 1] = max(x[t], within[block, j])
//! for block in order             before[block + 1] = max(within[block, last], before[block])
//! for each block, for each j     v[t] = max(within[block, j + 1], before[block])
//! ```
//!
//! The earlier cell keeps its side among the candidates, so a hard maximum breaks ties as it did.
//! This comes before differentiation, so the derivatives are in blocks too.

use std::slice;

use rustc_hash::FxHashMap;

use crate::analysis::{AffineForms, Bounds, Linear};
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, For, Function, Max, Op, Renamer, Stmt, Table,
    TableKind, Type, Value, walk,
};

/// The steps of a block. A trace of a thousand frames then has as many blocks.
const BLOCK: i64 = 32;
/// This many scans side by side, or one that is no longer, are left as they are.
const ENOUGH: i64 = 64;
/// Of one loop. Each is held against all the others.
const MAX_CHAINS: usize = 64;
/// The most loops around a scan, each of which gives its tables an axis.
const MAX_AROUND: usize = 2;

/// For a function whose independent loops are marked. Tells whether it changed, and then has dead
/// code.
pub fn run(function: &mut Function) -> bool {
    let mut pass =
        Blocker { forms: AffineForms::of(function), bounds: Bounds::of(function), changed: false };
    function.rewrite_stages(|b, stage| pass.block(b, stage, &[]));
    pass.changed
}

struct Blocker {
    forms: AffineForms,
    bounds: Bounds,
    changed: bool,
}

/// An independent loop around a scan: its counter, its start and its length.
type Around = (Value, Value, Extent);

/// One of the stores of a loop, which takes the maximum of the cell that it stored before and more.
struct Chain {
    table: Table,
    max: Max,
    /// The load of that cell, and the result of the maximum.
    earlier: Value,
    result: Value,
    is_earlier_first: bool,
}

impl Chain {
    fn join(&self, b: &mut Builder, earlier: Value, later: Value) -> Value {
        b.max(self.max, &if self.is_earlier_first { [earlier, later] } else { [later, earlier] })
    }
}

impl Blocker {
    fn block(&mut self, b: &mut Builder, block: Block, around: &[Around]) {
        for mut stmt in block {
            if let Stmt::For(range) = &stmt {
                let room = self.bounds.room(range.counter);
                let is_short = matches!(room, Some(Extent::Const(..ENOUGH)));
                match room {
                    Some(room) if range.independent && is_short && around.len() < MAX_AROUND => {
                        let around = [around, &[(range.counter, range.start, room)]].concat();
                        b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner, &around));
                    }
                    Some(room)
                        if !is_short && let Some(chains) = self.chains(b.function, range) =>
                    {
                        Scan::new(b, range, chains, around, room).write(b);
                        self.changed = true;
                        continue;
                    }
                    _ => {}
                }
            } else if let Stmt::If(_) = stmt {
                b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner, around));
            }
            b.push(stmt);
        }
    }

    /// One for each store, if the loop does nothing else, and carries nothing else between steps.
    fn chains(&self, function: &Function, range: &For) -> Option<Vec<Chain>> {
        let mut uses = FxHashMap::<Value, usize>::default();
        walk(&range.body, &mut |stmt| {
            stmt.operands().into_iter().for_each(|value| *uses.entry(value).or_default() += 1);
        });
        let mut loads = FxHashMap::default();
        let mut maxima = FxHashMap::default();
        let mut chains = Vec::new();
        let mut rows = Vec::new();
        for stmt in &range.body {
            match stmt {
                Stmt::Let(_, Op::Read(_)) => return None,
                Stmt::Let(value, Op::Load(table, index)) => {
                    _ = loads.insert(*value, (*table, index))
                }
                Stmt::Let(..) => {}
                Stmt::Reduce(it) => _ = maxima.insert(it.result, (it.max, it.flat_candidates()?)),
                Stmt::Store { table, index, value } => {
                    let (max, candidates) = maxima.get(value)?;
                    let before = self.step_before(range, index)?;
                    let position = candidates.iter().position(|candidate| {
                        loads
                            .get(candidate)
                            .is_some_and(|it| it.0 == *table && self.forms.index(it.1) == before)
                    })?;
                    let earlier = candidates[position];
                    let properties = max.properties();
                    let is_at_an_end = position == 0 || position + 1 == candidates.len();
                    let is_chain = properties.associative
                        && (is_at_an_end || !properties.selects)
                        && function[*table].kind == TableKind::Assigned
                        && [earlier, *value].iter().all(|it| uses[it] == 1);
                    let is_apart = |(other, its): &(Table, Vec<Linear>)| {
                        other != table || self.never_meet(range, its, &before)
                    };
                    (is_chain && rows.len() < MAX_CHAINS && rows.iter().all(is_apart))
                        .then_some(())?;
                    rows.push((*table, before));
                    let is_earlier_first = position == 0;
                    chains.push(Chain {
                        table: *table,
                        max: *max,
                        earlier,
                        result: *value,
                        is_earlier_first,
                    });
                }
                _ => return None,
            }
        }
        let is_stored = |table: Table| chains.iter().any(|chain| chain.table == table);
        let carried = loads.values().filter(|(table, _)| is_stored(*table)).count();
        (carried == chains.len() && carried > 0).then_some(chains)
    }

    /// Whether two indices differ on an axis that stands still.
    fn never_meet(&self, range: &For, first: &[Linear], second: &[Linear]) -> bool {
        let is_still = |form: &Linear| {
            self.forms.counter(range.counter).is_some_and(|counter| form.coefficient(counter) == 0)
        };
        let differ = |a: &Linear, b: &Linear| (a - b).as_constant().is_some_and(|gap| gap != 0);
        first.iter().zip(second).any(|(a, b)| is_still(a) && differ(a, b))
    }

    /// The index one step earlier, if the counter alone moves it.
    fn step_before(&self, range: &For, index: &[Value]) -> Option<Vec<Linear>> {
        let counter = self.forms.counter(range.counter)?;
        let symbols = &self.forms.symbols;
        let step = if range.reversed { -1 } else { 1 };
        let before = |form: Linear| {
            let rest = form.without(counter);
            let is_fixed = rest.symbols().all(|it| symbols[it].depth < symbols[counter].depth);
            let moved = step * form.coefficient(counter);
            is_fixed.then(|| form + -moved)
        };
        self.forms.index(index).into_iter().map(before).collect()
    }
}

/// A chain, with its two new tables.
struct Blocked {
    chain: Chain,
    within: Table,
    before: Table,
}

/// A loop that is being written in blocks.
struct Scan<'a> {
    range: &'a For,
    chains: Vec<Blocked>,
    /// The first axes of the new tables.
    offsets: Vec<Value>,
    zero: Value,
    steps: Value,
    blocks: Value,
}

impl<'a> Scan<'a> {
    /// `room` is at least the number of steps.
    fn new(
        b: &mut Builder,
        range: &'a For,
        chains: Vec<Chain>,
        around: &[Around],
        room: Extent,
    ) -> Self {
        let blocks = room.plus(BLOCK - 1).apply(Binary::FloorDiv, Extent::Const(BLOCK));
        let blocked = |chain: Chain| {
            let mut table = |suffix: &str, axes: &[Extent]| {
                let name = format!("{}_{suffix}", b.function[chain.table].name);
                let shape = around.iter().map(|it| &it.2).chain(axes).cloned().collect();
                b.function.new_table(name, TableKind::Assigned, Type::REAL, shape)
            };
            let within = table("within", &[blocks.clone(), Extent::Const(BLOCK + 1)]);
            let before = table("before", &[blocks.clone().plus(1)]);
            Blocked { chain, within, before }
        };
        let chains = chains.into_iter().map(blocked).collect();
        let offsets = around.iter().map(|it| b.binary(Binary::Sub, it.0, it.1)).collect();
        let steps = b.binary(Binary::Sub, range.end, range.start);
        let padded = b.with_int(Binary::Add, steps, BLOCK - 1);
        let blocks = b.with_int(Binary::FloorDiv, padded, BLOCK);
        Scan { range, chains, offsets, zero: b.int(0), steps, blocks }
    }

    fn write(&self, b: &mut Builder) {
        self.each_block(b, |b, block, steps| self.scan_within(b, block, steps));
        // The cell before the first step may not exist if there is no step.
        let runs = b.compare(Comparison::Lt, self.zero, self.steps);
        b.when(runs, |b| self.start(b));
        self.scan_totals(b);
        self.each_block(b, |b, block, steps| self.finish(b, block, steps));
    }

    fn scan_within(&self, b: &mut Builder, block: Value, steps: For) {
        let nothing = b.real(f64::NEG_INFINITY);
        self.chains
            .iter()
            .for_each(|it| b.store(it.within, &self.at(&[block, self.zero]), nothing));
        b.for_each(steps, |b, step| {
            let next = b.with_int(Binary::Add, step, 1);
            self.paste(b, block, step, |b, names, stmt, it| match stmt {
                Stmt::Let(..) => {
                    names.bind(it.chain.earlier, b.load(it.within, &self.at(&[block, step])))
                }
                _ => b.store(it.within, &self.at(&[block, next]), names.get(it.chain.result)),
            });
        });
    }

    fn start(&self, b: &mut Builder) {
        self.paste(b, self.zero, self.zero, |b, names, stmt, it| {
            if let Stmt::Let(..) = stmt {
                names.paste(b, slice::from_ref(stmt));
                b.store(it.before, &self.at(&[self.zero]), names.get(it.chain.earlier));
            }
        });
    }

    /// Every block but the last is full.
    fn scan_totals(&self, b: &mut Builder) {
        let last = b.int(BLOCK);
        let full_blocks = b.with_int(Binary::Sub, self.blocks, 1);
        let in_order = b.range(self.zero, full_blocks);
        b.for_each(in_order, |b, block| {
            let next = b.with_int(Binary::Add, block, 1);
            for it in &self.chains {
                let earlier = b.load(it.before, &self.at(&[block]));
                let later = b.load(it.within, &self.at(&[block, last]));
                let both = it.chain.join(b, earlier, later);
                b.store(it.before, &self.at(&[next]), both);
            }
        });
    }

    /// What came before is loaded once, so that its adjoint is a sum and needs no atomics.
    fn finish(&self, b: &mut Builder, block: Value, steps: For) {
        let load = |it: &Blocked| (it.before, b.load(it.before, &self.at(&[block])));
        let earlier = FxHashMap::from_iter(self.chains.iter().map(load));
        b.for_each(For { independent: true, ..steps }, |b, step| {
            let next = b.with_int(Binary::Add, step, 1);
            self.paste(b, block, step, |b, names, stmt, it| match stmt {
                Stmt::Store { table, index, .. } => {
                    let later = b.load(it.within, &self.at(&[block, next]));
                    let both = it.chain.join(b, earlier[&it.before], later);
                    b.store(*table, &names.all(index), both);
                }
                _ => names.bind(it.chain.earlier, earlier[&it.before]),
            });
        });
    }

    /// `body` gets a block, and a loop over its steps that has no body yet.
    fn each_block(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, Value, For)) {
        let blocks = For { independent: true, ..b.range(self.zero, self.blocks) };
        b.for_each(blocks, |b, block| {
            let done = b.with_int(Binary::Mul, block, BLOCK);
            let left = b.binary(Binary::Sub, self.steps, done);
            let count = b.with_int(Binary::Min, left, BLOCK);
            let steps = b.range(self.zero, count);
            body(b, block, steps);
        });
    }

    /// The old body at a step of a block. `change` writes what stands for a chain's load or store.
    fn paste(
        &self,
        b: &mut Builder,
        block: Value,
        step: Value,
        change: impl Fn(&mut Builder, &mut Renamer, &Stmt, &Blocked),
    ) {
        let range = self.range;
        let done = b.with_int(Binary::Mul, block, BLOCK);
        let done = b.binary(Binary::Add, done, step);
        let last = b.with_int(Binary::Sub, range.end, 1);
        let counter = match range.reversed {
            true => b.binary(Binary::Sub, last, done),
            false => b.binary(Binary::Add, range.start, done),
        };
        let mut names = Renamer::binding(range.counter, counter);
        for stmt in &range.body {
            let is_its = |it: &&Blocked| match *stmt {
                Stmt::Let(value, _) => value == it.chain.earlier,
                Stmt::Store { value, .. } => value == it.chain.result,
                _ => false,
            };
            match self.chains.iter().find(is_its) {
                Some(chain) => change(b, &mut names, stmt, chain),
                None => names.paste(b, slice::from_ref(stmt)),
            }
        }
    }

    fn at(&self, axes: &[Value]) -> Vec<Value> {
        [&self.offsets[..], axes].concat()
    }
}
