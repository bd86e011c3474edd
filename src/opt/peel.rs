//! Peels the first or last iterations off a loop, where that decides a guard in an innermost loop.
//!
//! The guard is a comparison, such as `t > 0` or `j == M - 1`, that depends only on the counter's
//! distance from one end of its loop, and has one outcome everywhere but within two iterations of
//! that end. Code is copied only while the loop stays small.

use rustc_hash::{FxHashMap, FxHashSet};

use super::values::Definitions;
use crate::analysis::{AffineForms, Interval, Linear};
use crate::ir::{
    Binary, Block, Builder, Comparison, Constant, For, Function, Op, Renamer, Stmt, Type, Unary,
    Value, size_within, walk, walk_mut,
};

/// The most iterations that come off one end.
const MAX_PEELED: i64 = 2;
/// The most that a guard may move by in an iteration, as it does in an unrolled loop.
const MAX_SLOPE: i128 = 4;
/// The most statements that peeling one loop may add.
const MAX_ADDED: usize = 200;

pub fn run(function: &mut Function) {
    let forms = AffineForms::of(function);
    let definitions = Definitions::of(function);
    let guards = guards(function, &definitions);
    if guards.is_empty() {
        return;
    }
    // Outer loops come first, and copies have no forms, so a peeled iteration is not peeled again.
    let splitter = Peeler { forms, guards };
    function.rewrite_stages(|b, stage| splitter.block(b, stage));
}

/// The comparisons of integers that the branches of innermost loops are made of.
fn guards(function: &Function, definitions: &Definitions) -> FxHashSet<Value> {
    let mut pending = Vec::new();
    function.stages.iter().for_each(|stage| _ = conditions(stage, &mut pending));
    let mut seen = FxHashSet::default();
    let mut guards = FxHashSet::default();
    while let Some(value) = pending.pop() {
        match definitions.op(value).filter(|_| seen.insert(value)) {
            Some(&Op::Compare(_, a, _)) if function[a] == Type::Int => _ = guards.insert(value),
            Some(
                op @ (Op::Select(..)
                | Op::Unary(Unary::Not, _)
                | Op::Binary(Binary::And | Binary::Or, ..)),
            ) => pending.extend(op.operands()),
            _ => {}
        }
    }
    guards
}

/// Adds the conditions in innermost loops to `found`. Gives the block's own, unless it has a loop.
fn conditions(block: &[Stmt], found: &mut Vec<Value>) -> Option<Vec<Value>> {
    let mut own = Vec::new();
    let mut has_loop = false;
    for stmt in block {
        for inner in stmt.blocks() {
            match (stmt, conditions(inner, found)) {
                (Stmt::For(_), Some(innermost)) => {
                    found.extend(innermost);
                    has_loop = true;
                }
                (_, Some(nested)) => own.extend(nested),
                (_, None) => has_loop = true,
            }
        }
        if let Stmt::If(branch) = stmt {
            own.push(branch.condition);
        }
    }
    (!has_loop).then_some(own)
}

struct Peeler {
    forms: AffineForms,
    guards: FxHashSet<Value>,
}

/// The two ends of a loop's range, as indices.
const LOW: usize = 0;
const HIGH: usize = 1;

/// A comparison that has one outcome, `from` this many iterations away from an end of its loop.
struct Settled {
    comparison: Value,
    end: usize,
    from: i64,
    outcome: bool,
}

/// How many iterations come off each end, and the comparisons that this decides.
#[derive(Default)]
struct Peel {
    counts: [i64; 2],
    outcomes: FxHashMap<Value, bool>,
}

impl Peeler {
    fn block(&self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            let mut after = Block::new();
            if let Stmt::For(range) = &mut stmt
                && let Some(peel) = self.peel(b.function, range)
            {
                after = split(b, range, &peel);
            }
            b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner));
            b.push(stmt);
            b.extend(after);
        }
    }

    fn peel(&self, function: &Function, range: &For) -> Option<Peel> {
        let size = size_within(&range.body, MAX_ADDED)?;
        let settled = self.settled(function, range)?;
        let mut peel = Peel::default();
        for guard in settled.iter().filter(|it| self.guards.contains(&it.comparison)) {
            peel.counts[guard.end] = peel.counts[guard.end].max(guard.from);
        }
        let decided = settled.iter().filter(|it| it.from <= peel.counts[it.end]);
        peel.outcomes.extend(decided.map(|it| (it.comparison, it.outcome)));
        let added = size * peel.counts.iter().sum::<i64>() as usize;
        (!peel.outcomes.is_empty() && added <= MAX_ADDED).then_some(peel)
    }

    /// The comparisons in a loop that settle near one of its ends.
    fn settled(&self, function: &Function, range: &For) -> Option<Vec<Settled>> {
        let forms = &self.forms;
        let counter = Linear::from(forms.counter(range.counter)?);
        let start = forms.integer(range.start);
        let end = forms.integer(range.end);
        let mut distances = vec![(LOW, &counter - start), (HIGH, end - &counter + -1)];
        distances.retain(|&(side, _)| {
            forms.symbols.range([start, end][side]).is_within(Interval::ROOMY)
        });
        let mut settled = Vec::new();
        walk(&range.body, &mut |stmt| {
            if let &Stmt::Let(comparison, Op::Compare(relation, x, y)) = stmt
                && function[x] == Type::Int
            {
                let gap = forms.integer(x) - forms.integer(y);
                settled.extend(distances.iter().filter_map(|&(end, ref distance)| {
                    let (from, outcome) = settles(relation, &gap, distance)?;
                    Some(Settled { comparison, end, from, outcome })
                }));
            }
        });
        Some(settled)
    }
}

/// The least distance from which comparing `gap` with 0 has one outcome, and that outcome.
fn settles(comparison: Comparison, gap: &Linear, distance: &Linear) -> Option<(i64, bool)> {
    let (slope, at_end) = (1..=MAX_SLOPE)
        .flat_map(|size| [size, -size])
        .find_map(|slope| Some((slope, (gap - &(distance * slope)).as_constant()?)))?;
    // The gap moves steadily, so once it is past 0 it has the outcome of its slope.
    let outcome = comparison.holds(slope, 0);
    let last = (-at_end * slope.signum()).div_euclid(slope.abs());
    let from = last + i128::from(comparison.holds(at_end + slope * last, 0) != outcome);
    (from <= MAX_PEELED.into()).then(|| (from.max(0) as i64, outcome))
}

/// Writes the iterations that run before what is left of the loop, and gives those that run after.
fn split(b: &mut Builder, range: &mut For, peel: &Peel) -> Block {
    let [mut low, mut high] = [Vec::new(), Vec::new()];
    for (end, count) in peel.counts.into_iter().enumerate() {
        for _ in 0..count {
            let runs = b.compare(Comparison::Lt, range.start, range.end);
            if end == LOW {
                low.push((runs, range.start));
                range.start = b.with_int(Binary::Add, range.start, 1);
            } else {
                range.end = b.with_int(Binary::Sub, range.end, 1);
                high.push((runs, range.end));
            }
        }
    }
    let (before, mut after) = if range.reversed { (high, low) } else { (low, high) };
    after.reverse();
    let run = |b: &mut Builder, iterations: Vec<(Value, Value)>| {
        for (runs, at) in iterations {
            b.when(runs, |b| Renamer::binding(range.counter, at).paste(b, &range.body));
        }
    };
    run(b, before);
    let (after, ()) = b.block(|b| run(b, after));
    walk_mut(&mut range.body, &mut |stmt| {
        if let Stmt::Let(guard, op) = stmt
            && let Some(&outcome) = peel.outcomes.get(guard)
        {
            *op = Op::Const(Constant::Bool(outcome));
        }
    });
    after
}
