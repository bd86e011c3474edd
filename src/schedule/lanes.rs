//! Chooses what the vector lanes run along: which loops of one item, or else the items of a batch.
//!
//! Any independent loop could take the lanes, but only one in a nest can. The cost model prices
//! each, and the best set of loops that do not nest is marked. A poor choice is slow and never
//! wrong, since only independent loops are candidates, and items are always independent.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cost::{Estimator, Scheduled};
use super::{Lanes, Varying};
use crate::ir::{Extent, Function, Stmt, TableKind, Value, contains, walk_mut};
use crate::low::Machine;

/// How many loops of a nest are tried, from the outermost that may have lanes.
const MAX_TRIED: usize = 6;

/// Marks the loops along which lanes save the most. No two of them are nested.
pub fn mark(function: &mut Function, machine: Machine) {
    let estimator = Estimator::of(function, machine);
    let mut ranks = FxHashMap::default();
    function.stages.iter().for_each(|stage| rank(stage, 0, false, &mut ranks));

    let mut in_lanes = FxHashMap::default();
    for tried in 0..ranks.values().max().map_or(0, |deepest| MAX_TRIED.min(deepest + 1)) {
        set_marks(function, |counter| ranks.get(&counter) == Some(&tried));
        let scheduled = estimator.under(function, Lanes::Loops);
        function.walk(|stmt| match stmt {
            Stmt::For(range) if range.lanes => {
                _ = in_lanes.insert(range.counter, scheduled.stmt(stmt))
            }
            _ => {}
        });
    }
    set_marks(function, |_| false);
    let scalar = estimator.under(function, Lanes::Loops);
    let mut chosen = Vec::new();
    function.stages.iter().for_each(|stage| _ = choose(stage, &scalar, &in_lanes, &mut chosen));
    let chosen = FxHashSet::from_iter(chosen);
    set_marks(function, |counter| chosen.contains(&counter));
}

/// Marks every loop that may have lanes, nested or not, for a block of threads.
pub fn mark_all(function: &mut Function) {
    let mut ranks = FxHashMap::default();
    function.stages.iter().for_each(|stage| rank(stage, 0, false, &mut ranks));
    set_marks(function, |counter| ranks.contains_key(&counter));
}

/// With this many states one item fills the lanes, and a matrix of them stays in the cache from one
/// item to the next. Items that run apart can then each have a thread.
pub const MANY_STATES: RangeInclusive<i64> = 128..=384;

/// Which ranges run with an item in each lane. Each takes the least width that holds it, if any does.
#[derive(Clone, Copy, Debug)]
pub struct ItemGroups {
    pub least_items: usize,
    pub least_width: usize,
    pub width: usize,
    /// A size that keeps items apart while it is in [`MANY_STATES`], and a few items above that too.
    pub states: Option<usize>,
}

/// The ranges that run faster so than one item after another, as `single` is marked.
pub fn groups(batch: &Function, single: &Function, machine: Machine) -> Option<ItemGroups> {
    let alone = Estimator::of(single, machine).under(single, Lanes::Loops).total();
    let pays = |&items: &usize| {
        let width = items.next_power_of_two().clamp(machine.least_width, machine.width);
        let each = Estimator::of(batch, Machine { width, ..machine })
            .under(batch, Lanes::Items(Varying::NONE))
            .total();
        each <= alone
    };
    // A group is then over half full, or of the least width.
    let widths = (machine.least_width.ilog2()..machine.width.ilog2()).map(|power| 1 << power);
    let least_items = [2].into_iter().chain(widths.map(|width| width + 1)).find(pays)?;
    let is_as_fast_alone = |&size: &usize| {
        let cost = |function, lanes| {
            let estimator = Estimator::of(function, machine).with_size(size, *MANY_STATES.start());
            estimator.under(function, lanes).total()
        };
        cost(single, Lanes::Loops) <= 1.25 * cost(batch, Lanes::Items(Varying::NONE))
    };
    let states = batch.tables.iter().find_map(|table| match (&table.kind, &table.shape[..]) {
        (TableKind::Port { .. }, [Extent::Size(a), Extent::Size(b)]) if a == b => Some(*a),
        _ => None,
    });
    let states = states.filter(is_as_fast_alone);
    Some(ItemGroups { least_items, least_width: machine.least_width, width: machine.width, states })
}

fn set_marks(function: &mut Function, is_marked: impl Fn(Value) -> bool) {
    for stage in &mut function.stages {
        walk_mut(stage, &mut |stmt| {
            if let Stmt::For(range) = stmt {
                range.lanes = is_marked(range.counter);
            }
        });
    }
}

/// Finds the loops that may have lanes, each with the number of such loops around it. The offers
/// to a hard maximum must keep their order, and so must the claims on a table.
fn rank(block: &[Stmt], outer: usize, in_hard: bool, ranks: &mut FxHashMap<Value, usize>) {
    for stmt in block {
        let mut outer = outer;
        let mut in_hard = in_hard;
        match stmt {
            Stmt::Reduce(reduce) => in_hard = reduce.max.properties().selects,
            Stmt::For(range)
                if range.independent
                    && !(in_hard && stmt.offers())
                    && !contains(&range.body, |stmt| matches!(stmt, Stmt::WriteOnce { .. })) =>
            {
                ranks.insert(range.counter, outer);
                outer += 1;
            }
            _ => {}
        }
        stmt.blocks().into_iter().for_each(|inner| rank(inner, outer, in_hard, ranks));
    }
}

/// Adds the best loops of a block to `chosen`, and returns what they save.
fn choose(
    block: &[Stmt],
    scalar: &Scheduled,
    in_lanes: &FxHashMap<Value, f64>,
    chosen: &mut Vec<Value>,
) -> f64 {
    let saving = |stmt: &Stmt| {
        let before = chosen.len();
        let blocks = stmt.blocks().into_iter();
        let inside: f64 = blocks.map(|inner| choose(inner, scalar, in_lanes, chosen)).sum();
        let Stmt::For(range) = stmt else { return inside };
        let inside = inside * scalar.estimator.trips(range);
        match in_lanes.get(&range.counter).map(|cost| scalar.stmt(stmt) - cost) {
            Some(own) if own > inside => {
                chosen.truncate(before);
                chosen.push(range.counter);
                own
            }
            _ => inside,
        }
    };
    block.iter().map(saving).sum()
}
