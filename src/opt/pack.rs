//! Copies into a table each real input that a nest reads over and over.
//!
//! A load is packed if each axis of its index is a sum of counters, one of them its own, and one
//! loop around it is left over, as `t` is around a CRF's `trans[p, s]`. Arithmetic that takes nothing else from
//! the loops goes with it. The table then has the number format and the layout that its readers
//! want, and its adjoint is summed in vector form. It has the input's axes, and puts last the one
//! that follows the innermost loop outside any reduction, since lanes do best along that loop.
//!
//! The copy is sound because inputs never change, and the arithmetic that goes with a load cannot
//! fail. A load that only checks need is left alone: such a loop may stop long before its end.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::values::{UseCounts, use_counts};
use crate::analysis::{AffineForms, IterationDomain, Linear, Meaning, Symbol, Symbols, survey};
use crate::ir::{
    Builder, Function, Op, Renamer, Role, Stmt, Table, TableKind, Value, slice, walk, walk_mut,
};

/// The most copies of one input.
const MAX_COPIES: usize = 4;
/// The most operations that go with a load.
const MAX_STEPS: usize = 8;
/// The deepest that minima and maxima may nest in the start of a loop.
const MAX_NESTING: usize = 2;

/// A load, and operations that each take the one before.
struct Chain {
    input: Table,
    index: Vec<Value>,
    /// The axis that goes last in the copy.
    last: usize,
    loaded: Value,
    steps: Vec<(Value, Op)>,
}

impl Chain {
    fn result(&self) -> Value {
        self.steps.last().map_or(self.loaded, |step| step.0)
    }

    /// One thing for each axis, in the copy's order.
    fn arranged<T: Clone>(&self, each: &[T]) -> Vec<T> {
        let mut each = each.to_vec();
        each[self.last..].rotate_left(1);
        each
    }

    fn packing(&self) -> Packing {
        let mut before = self.loaded;
        let anonymous = |&(value, ref op): &(Value, Op)| {
            let link = std::mem::replace(&mut before, value);
            op.with_operands(|operand| if operand == link { Packing::LINK } else { operand })
        };
        Packing { last: self.last, steps: self.steps.iter().map(anonymous).collect() }
    }
}

/// A chain under names that do not depend on where it stands. Equal ones share a copy.
#[derive(PartialEq, Eq, Hash)]
struct Packing {
    last: usize,
    steps: Vec<Op>,
}

impl Packing {
    /// Stands for the result of the step before.
    const LINK: Value = Value(u32::MAX);
}

pub fn run(function: &mut Function) {
    let forms = AffineForms::of(function);
    let uses = use_counts(function);
    function.rewrite_stages(|b, stage| {
        let needed = needed_by_stores(&stage);
        let mut outside = FxHashSet::default();
        let mut copies = FxHashMap::<Table, FxHashMap<Packing, Table>>::default();
        for mut nest in stage {
            let mut loads = FxHashMap::default();
            let found = chains(std::slice::from_ref(&nest), b.function, &forms, &uses, &outside);
            for chain in found.into_iter().filter(|chain| needed.contains(&chain.loaded)) {
                let copies = copies.entry(chain.input).or_default();
                let has_room = copies.len() < MAX_COPIES;
                let table = match copies.entry(chain.packing()) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(slot) if has_room => *slot.insert(copy(b, &chain)),
                    Entry::Vacant(_) => continue,
                };
                loads.insert(chain.result(), Op::Load(table, chain.arranged(&chain.index)));
            }
            walk_mut(std::slice::from_mut(&mut nest), &mut |stmt| {
                if let Stmt::Let(value, op) = stmt
                    && let Some(load) = loads.remove(value)
                {
                    *op = load;
                }
            });
            outside.extend(nest.results());
            b.push(nest);
        }
    });
}

fn needed_by_stores(stage: &[Stmt]) -> FxHashSet<Value> {
    let mut needed = FxHashSet::default();
    let stores = slice(stage, |stmt| matches!(stmt, Stmt::Store { .. }));
    walk(&stores, &mut |stmt| needed.extend(stmt.results()));
    needed
}

/// The longest chain from each load that is worth packing.
fn chains(
    nest: &[Stmt],
    function: &Function,
    forms: &AffineForms,
    uses: &UseCounts,
    outside: &FxHashSet<Value>,
) -> Vec<Chain> {
    let mut chains = Vec::<Chain>::new();
    let mut ending_in = FxHashMap::default();
    let mut reducing = FxHashSet::default();
    walk(nest, &mut |stmt| match stmt {
        Stmt::For(range) if stmt.offers() => _ = reducing.insert(range.counter),
        _ => {}
    });
    survey(nest, forms, |visit| match *visit.stmt {
        Stmt::Let(loaded, Op::Load(input, ref index)) => {
            let info = &function[input];
            if matches!(info.kind, TableKind::Port { role: Role::Input, .. })
                && info.ty.is_real()
                && is_reread(&forms.index(index), visit.domain, &forms.symbols)
            {
                ending_in.insert(loaded, chains.len());
                let along = visit.domain.loops.iter().rfind(|it| !reducing.contains(&it.value));
                let moves = |at: &Linear| along.is_some_and(|it| at.coefficient(it.counter) != 0);
                let last = forms.index(index).iter().position(moves).unwrap_or(index.len() - 1);
                let index = index.clone();
                chains.push(Chain { input, index, last, loaded, steps: Vec::new() });
            }
        }
        Stmt::Let(value, ref op @ (Op::Unary(..) | Op::Binary(..))) => {
            let mut inside = op.operands();
            inside.retain(|operand| !outside.contains(operand));
            if let Some(&link) = inside.first()
                && inside.iter().all(|&operand| operand == link)
                && uses[link] as usize == inside.len()
                && let Some(at) = ending_in.remove(&link)
                && chains[at].steps.len() < MAX_STEPS
            {
                ending_in.insert(value, at);
                chains[at].steps.push((value, op.clone()));
            }
        }
        _ => {}
    });
    chains
}

/// Whether the index ranges over the whole input, and does so again in each trip of some loop.
fn is_reread(index: &[Linear], domain: &IterationDomain, symbols: &Symbols) -> bool {
    let mut left_over = domain.loops.clone();
    let follows_a_counter = |at: &Linear| {
        let is_steady = |&(symbol, _): &(Symbol, i128)| symbols[symbol].depth == 0;
        let moving = Vec::from_iter(at.terms().iter().filter(|term| !is_steady(term)));
        // A sum of counters with long strides may meet each cell once.
        let creeps_along = |&&(counter, factor): &&(Symbol, i128)| {
            let each = domain.loops.iter().find(|each| each.counter == counter);
            each.is_some_and(|each| creeps(&each.start, symbols, MAX_NESTING))
                && (factor.abs() == 1 || moving.len() == 1)
        };
        let own = left_over.iter().rposition(|each| at.coefficient(each.counter) != 0);
        own.map(|own| left_over.remove(own)).is_some() && moving.iter().all(creeps_along)
    };
    !index.is_empty() && index.iter().all(follows_a_counter) && !left_over.is_empty()
}

/// Whether a loop's start moves by one at most with each counter. Loops that share out a range, in
/// which nothing is read twice, take longer strides.
fn creeps(start: &Linear, symbols: &Symbols, nesting: usize) -> bool {
    let mut moving = start.terms().iter().filter(|term| symbols[term.0].depth > 0);
    moving.all(|&(symbol, factor)| {
        factor.abs() == 1
            && match &symbols[symbol].meaning {
                Meaning::Min(a, b) | Meaning::Max(a, b) if nesting > 0 => {
                    [a, b].into_iter().all(|arm| creeps(arm, symbols, nesting - 1))
                }
                meaning => matches!(meaning, Meaning::Counter { .. }),
            }
    })
}

/// A table of the chain's result at every cell of its input.
fn copy(b: &mut Builder, chain: &Chain) -> Table {
    let info = b.function[chain.input].clone();
    let name = format!("{}_packed", info.name);
    let shape = chain.arranged(&info.shape);
    let table = b.function.new_table(name, TableKind::Assigned, info.ty, shape);
    b.each_cell(&info.shape, false, &mut |b, index| {
        let steps = chain.steps.iter().map(|(value, op)| Stmt::Let(*value, op.clone()));
        let mut renamer = Renamer::binding(chain.loaded, b.load(chain.input, index));
        renamer.paste(b, &Vec::from_iter(steps));
        b.store(table, &chain.arranged(index), renamer.get(chain.result()));
    });
    table
}
