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
                        write(b, range, &chains, around, room);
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
                    (is_chain && rows.iter().all(is_apart)).then_some(())?;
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

fn write(b: &mut Builder, range: &For, chains: &[Chain], around: &[Around], room: Extent) {
    let blocks = room.plus(BLOCK - 1).apply(Binary::FloorDiv, Extent::Const(BLOCK));
    let mut table = |chain: &Chain, suffix: &str, axes: &[Extent]| {
        let name = format!("{}_{suffix}", b.function[chain.table].name);
        let shape = around.iter().map(|it| &it.2).chain(axes).cloned().collect();
        b.function.new_table(name, TableKind::Assigned, Type::REAL, shape)
    };
    let tables = Vec::from_iter(chains.iter().map(|chain| {
        let within = table(chain, "within", &[blocks.clone(), Extent::Const(BLOCK + 1)]);
        (chain, within, table(chain, "before", &[blocks.clone().plus(1)]))
    }));
    let offsets = Vec::from_iter(around.iter().map(|it| b.binary(Binary::Sub, it.0, it.1)));
    let at = |axes: &[Value]| [&offsets[..], axes].concat();

    let zero = b.int(0);
    let length = b.binary(Binary::Sub, range.end, range.start);
    let padded = b.with_int(Binary::Add, length, BLOCK - 1);
    let count = b.with_int(Binary::FloorDiv, padded, BLOCK);
    let steps_of = |b: &mut Builder, block: Value| {
        let done = b.with_int(Binary::Mul, block, BLOCK);
        let left = b.binary(Binary::Sub, length, done);
        b.with_int(Binary::Min, left, BLOCK)
    };
    // The old body at a step of a block. `change` writes what stands for a chain's load or store.
    type Change<'c> = &'c mut dyn FnMut(&mut Builder, &mut Renamer, &Stmt, usize);
    let paste = |b: &mut Builder, block: Value, step: Value, change: Change| {
        let done = b.with_int(Binary::Mul, block, BLOCK);
        let done = b.binary(Binary::Add, done, step);
        let last = b.with_int(Binary::Sub, range.end, 1);
        let counter = match range.reversed {
            true => b.binary(Binary::Sub, last, done),
            false => b.binary(Binary::Add, range.start, done),
        };
        let mut names = Renamer::binding(range.counter, counter);
        for stmt in &range.body {
            let is_of = |chain: &Chain| match *stmt {
                Stmt::Let(value, _) => value == chain.earlier,
                Stmt::Store { value, .. } => value == chain.result,
                _ => false,
            };
            match chains.iter().position(is_of) {
                Some(chain) => change(b, &mut names, stmt, chain),
                None => names.paste(b, std::slice::from_ref(stmt)),
            }
        }
    };

    let each_block = For { independent: true, ..b.range(zero, count) };
    b.for_each(each_block, |b, block| {
        let nothing = b.real(f64::NEG_INFINITY);
        tables.iter().for_each(|&(_, within, _)| b.store(within, &at(&[block, zero]), nothing));
        let steps = steps_of(b, block);
        let in_order = b.range(zero, steps);
        b.for_each(in_order, |b, step| {
            let next = b.with_int(Binary::Add, step, 1);
            paste(b, block, step, &mut |b, names, stmt, chain| {
                let (chain, within, _) = tables[chain];
                match stmt {
                    Stmt::Let(..) => names.bind(chain.earlier, b.load(within, &at(&[block, step]))),
                    _ => b.store(within, &at(&[block, next]), names.get(chain.result)),
                }
            });
        });
    });

    // The cell before the first step may not exist if there is no step.
    let runs = b.compare(Comparison::Lt, zero, length);
    b.when(runs, |b| {
        paste(b, zero, zero, &mut |b, names, stmt, chain| {
            let (chain, _, before) = tables[chain];
            if let Stmt::Let(..) = stmt {
                names.paste(b, std::slice::from_ref(stmt));
                b.store(before, &at(&[zero]), names.get(chain.earlier));
            }
        });
    });
    let full_blocks = b.with_int(Binary::Sub, count, 1);
    let in_order = b.range(zero, full_blocks);
    b.for_each(in_order, |b, block| {
        let next = b.with_int(Binary::Add, block, 1);
        let last = b.int(BLOCK);
        for &(chain, within, before) in &tables {
            let earlier = b.load(before, &at(&[block]));
            let later = b.load(within, &at(&[block, last]));
            let both = chain.join(b, earlier, later);
            b.store(before, &at(&[next]), both);
        }
    });

    let each_block = For { independent: true, ..b.range(zero, count) };
    b.for_each(each_block, |b, block| {
        let earlier = Vec::from_iter(tables.iter().map(|it| b.load(it.2, &at(&[block]))));
        let steps = steps_of(b, block);
        let each_step = For { independent: true, ..b.range(zero, steps) };
        b.for_each(each_step, |b, step| {
            let next = b.with_int(Binary::Add, step, 1);
            paste(b, block, step, &mut |b, names, stmt, chain| {
                let earlier = earlier[chain];
                let (chain, within, _) = tables[chain];
                names.bind(chain.earlier, earlier);
                if let Stmt::Store { table, index, .. } = stmt {
                    let later = b.load(within, &at(&[block, next]));
                    let both = chain.join(b, earlier, later);
                    b.store(*table, &names.all(index), both);
                }
            });
        });
    });
}
