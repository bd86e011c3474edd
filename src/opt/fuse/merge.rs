//! Neighbouring loops over one range become one, where each iteration of the second needs only the
//! same iteration of the first. So a merged loop is as independent as its parts.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, For, Function, Op, Stmt, Table, Value, Var, size_within, walk, walk_mut};
use crate::opt::values::Definitions;

/// A larger body would gain little, and run out of registers.
const MAX_STATEMENTS: usize = 200;

pub fn run(function: &mut Function) {
    let definitions = Definitions::of(function);
    function
        .map_stages(|function, stage| Merger { function, definitions: &definitions }.block(stage));
}

/// For each table and axis, the constant that every access adds to the loop's counter, if any.
#[derive(Default)]
struct Cells(FxHashMap<Table, Vec<Option<i64>>>);

impl Cells {
    fn add(&mut self, table: Table, offsets: Vec<Option<i64>>) {
        let common = self.0.entry(table).or_insert_with(|| offsets.clone());
        for (common, offset) in common.iter_mut().zip(offsets) {
            *common = common.filter(|_| *common == offset);
        }
    }

    fn shares_a_table(&self, other: &Cells) -> bool {
        self.0.keys().any(|table| other.0.contains_key(table))
    }

    /// Whether any cell in both is reached at the same count.
    fn is_in_step(&self, other: &Cells) -> bool {
        let mut shared =
            self.0.iter().filter_map(|(table, ours)| Some((ours, other.0.get(table)?)));
        shared.all(|(ours, theirs)| ours.iter().zip(theirs).any(|(a, b)| a.is_some() && a == b))
    }
}

/// What a loop does besides arithmetic.
#[derive(Default)]
struct Effects {
    size: usize,
    loads: Cells,
    stores: Cells,
    reads: FxHashSet<Var>,
    updates: FxHashSet<Var>,
    has_checks: bool,
    has_loops: bool,
    /// It loads from a table that it stores to.
    is_recurrence: bool,
}

impl Effects {
    fn can_precede(&self, next: &Effects) -> bool {
        let is_legal = self.stores.is_in_step(&next.loads)
            && self.loads.is_in_step(&next.stores)
            && self.updates.is_disjoint(&next.reads)
            && self.reads.is_disjoint(&next.updates)
            // The first failure must stay the first.
            && !(self.has_checks && next.has_checks);
        // A recurrence has its own best schedule, which it must not force on other work.
        let pays = self.is_recurrence == next.is_recurrence
            && !(self.is_recurrence && (self.has_loops || next.has_loops));
        is_legal && pays && self.size + next.size <= MAX_STATEMENTS
    }

    fn extend(&mut self, next: Effects) {
        self.size += next.size;
        next.loads.0.into_iter().for_each(|(table, offsets)| self.loads.add(table, offsets));
        next.stores.0.into_iter().for_each(|(table, offsets)| self.stores.add(table, offsets));
        self.reads.extend(next.reads);
        self.updates.extend(next.updates);
        self.has_checks |= next.has_checks;
        self.has_loops |= next.has_loops;
    }
}

struct Merger<'f> {
    function: &'f Function,
    definitions: &'f Definitions,
}

impl Merger<'_> {
    fn block(&self, block: Block) -> Block {
        let mut merged = Block::new();
        // The latest loop, if all that follows it could as well come before it.
        let mut open: Option<(usize, Effects)> = None;
        for stmt in block {
            let Stmt::For(next) = stmt else {
                open.take_if(|(_, effects)| !can_move_above(&stmt, effects));
                merged.push(stmt);
                continue;
            };
            match (&mut open, self.effects(&next)) {
                (Some((at, effects)), Some(more))
                    if let Stmt::For(first) = &mut merged[*at]
                        && same_schedule(first, &next)
                        && effects.can_precede(&more) =>
                {
                    append(first, next);
                    effects.extend(more);
                    merged[*at..].rotate_left(1);
                    *at = merged.len() - 1;
                }
                (_, effects) => {
                    open = effects.map(|effects| (merged.len(), effects));
                    merged.push(Stmt::For(next));
                }
            }
        }
        // The loops of a reduction keep their order, which decides ties.
        let outside_reductions = merged.iter_mut().filter(|stmt| !matches!(stmt, Stmt::Reduce(_)));
        outside_reductions.for_each(|stmt| stmt.map_blocks(|inner| self.block(inner)));
        merged
    }

    /// `None` if the loop is never merged.
    fn effects(&self, range: &For) -> Option<Effects> {
        let mut effects =
            Effects { size: size_within(&range.body, MAX_STATEMENTS)?, ..Effects::default() };
        let offsets = |index: &[Value]| {
            index.iter().map(|&at| self.definitions.affine(at).offset_from(range.counter)).collect()
        };
        let mut keeps_order = false;
        walk(&range.body, &mut |stmt| match stmt {
            Stmt::Let(_, Op::Load(table, index)) => {
                keeps_order |= !self.function[*table].kind.is_stable();
                effects.loads.add(*table, offsets(index));
            }
            Stmt::Store { table, index, .. } => effects.stores.add(*table, offsets(index)),
            Stmt::Let(_, Op::Read(var)) => _ = effects.reads.insert(*var),
            Stmt::Update(var, _) => _ = effects.updates.insert(*var),
            Stmt::Check { .. } => effects.has_checks = true,
            Stmt::For(_) => effects.has_loops = true,
            Stmt::WriteOnce { .. } | Stmt::Accumulate { .. } => keeps_order = true,
            _ => {}
        });
        effects.is_recurrence = effects.loads.shares_a_table(&effects.stores);
        (!keeps_order).then_some(effects)
    }
}

fn can_move_above(stmt: &Stmt, effects: &Effects) -> bool {
    match stmt {
        Stmt::Let(_, Op::Read(var)) => !effects.updates.contains(var),
        Stmt::Let(_, Op::Load(table, _)) => {
            !effects.stores.0.contains_key(table) && !effects.has_checks
        }
        Stmt::Check { .. } => !effects.has_checks,
        Stmt::Let(..) | Stmt::Fill(..) | Stmt::Declare(..) => true,
        _ => false,
    }
}

fn same_schedule(a: &For, b: &For) -> bool {
    let schedule =
        |range: &For| (range.start, range.end, range.reversed, range.independent, range.lanes);
    schedule(a) == schedule(b)
}

fn append(first: &mut For, mut next: For) {
    walk_mut(&mut next.body, &mut |stmt| {
        stmt.map_operands(|operand| if operand == next.counter { first.counter } else { operand });
    });
    first.body.extend(next.body);
}
