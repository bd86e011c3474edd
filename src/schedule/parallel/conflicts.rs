//! Whether two iterations of a loop may touch one cell, where at least one of them writes it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{
    AffineForms, Constraint, Linear, Loop, Meaning, Primed, Solver, Symbol, TableAccess,
};
use crate::ir::{Function, Stmt, Table, TableKind, Value, walk};

/// In a loop with more pairs of accesses to one table than this, all count as conflicts.
const MAX_PAIRS: usize = 1 << 10;

/// The accesses of one stage, to the tables that it writes.
pub struct Accesses<'f> {
    function: &'f Function,
    pub forms: &'f AffineForms,
    by_table: BTreeMap<Table, Vec<TableAccess>>,
    /// The positions of the statements that add.
    additions: FxHashSet<usize>,
    /// The position of each loop, by its counter.
    loops: FxHashMap<Value, usize>,
}

#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub access: &'a TableAccess,
    pub adds: bool,
    /// How many of the stage's statements write the table before it.
    pub number: usize,
}

/// `second` would run in a later iteration than `first`.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub first: Touch<'a>,
    pub second: Touch<'a>,
    /// The place of that loop among those around both.
    depth: usize,
}

impl<'f> Accesses<'f> {
    pub fn of(function: &'f Function, stage: &[Stmt], forms: &'f AffineForms) -> Accesses<'f> {
        let mut additions = FxHashSet::default();
        let mut loops = FxHashMap::default();
        let mut position = 0;
        walk(stage, &mut |stmt| {
            match stmt {
                Stmt::Accumulate { .. } => _ = additions.insert(position),
                Stmt::For(range) => _ = loops.insert(range.counter, position),
                _ => {}
            }
            position += 1;
        });
        let written = written(stage);
        let by_table = TableAccess::all(stage, forms, |table| written.contains(&table));
        Accesses { function, forms, by_table, additions, loops }
    }

    /// The table's accesses inside a loop.
    pub fn within(&self, table: Table, counter: Value) -> Vec<Touch<'_>> {
        let mut number = 0;
        let touches = self.by_table[&table].iter().map(|access| {
            let touch = Touch { access, adds: self.additions.contains(&access.position), number };
            number += usize::from(access.writes());
            touch
        });
        touches.filter(|touch| touch.depth_of(counter).is_some()).collect()
    }

    /// Whether the access stands before a loop.
    pub fn precedes(&self, touch: Touch, counter: Value) -> bool {
        touch.access.position < self.loops[&counter]
    }

    pub fn is_only_within(&self, table: Table, counter: Value) -> bool {
        self.within(table, counter).len() == self.by_table[&table].len()
    }

    /// Whether the first index of each access inside a loop is the same in all its iterations.
    pub fn keeps_to_rows(&self, table: Table, counter: Value) -> bool {
        self.within(table, counter).into_iter().all(|touch| {
            let depth = |symbol: Symbol| self.forms.symbols[symbol].depth;
            let own = self.forms.counter(counter).map_or(0, depth);
            touch.access.index[0].symbols().all(|symbol| depth(symbol) < own)
        })
    }

    /// Those of which one writes. `None` if they are too many to ask about.
    pub fn pairs(&self, table: Table, counter: Value) -> Option<Vec<Pair<'_>>> {
        let touches = self.within(table, counter);
        let writes = touches.iter().filter(|touch| touch.access.writes()).count();
        let depth = touches.first()?.depth_of(counter)?;
        (2 * writes * touches.len() <= MAX_PAIRS).then(|| {
            let with_each =
                |&first| touches.iter().map(move |&second| Pair { first, second, depth });
            let writes = |pair: &Pair| pair.first.access.writes() || pair.second.access.writes();
            touches.iter().flat_map(with_each).filter(writes).collect()
        })
    }

    /// Whether they may touch one cell more than `reach` iterations apart.
    pub fn may_meet(&self, solver: &mut Solver, pair: Pair, reach: i64) -> bool {
        let primed = self.primed(solver, pair);
        let is_far = Constraint::below(&i128::from(reach).into(), &primed.lead(pair.along(0)));
        self.may_meet_where(solver, pair, is_far)
    }

    /// Whether `second` may touch the cell from an earlier position than `first`, under this lag.
    /// Both lie in the loop's inner loop.
    pub fn may_overtake(&self, solver: &mut Solver, pair: Pair, lag: i64) -> bool {
        let primed = self.primed(solver, pair);
        let [rows, columns] = [0, 1].map(|inside| primed.lead(pair.along(inside)));
        let zero = &Linear::default();
        let is_behind = Constraint::below(&(&rows * lag.into() + &columns), zero);
        self.may_meet_where(solver, pair, Constraint::below(zero, &rows).and(is_behind))
    }

    fn primed<'s>(&self, solver: &Solver<'s>, pair: Pair) -> Primed<'s> {
        solver.primed(self.forms.symbols[pair.along(0).counter].depth - 1)
    }

    fn may_meet_where(&self, solver: &mut Solver, pair: Pair, condition: Constraint) -> bool {
        let primed = self.primed(solver, pair);
        let [first, second] = [pair.first.access, pair.second.access];
        let axes = first.index.iter().zip(&second.index);
        let implied = axes.filter_map(|(a, b)| self.implied_by_equality(a, b, primed));
        solver.may_meet(first, second, primed, condition.and(Constraint::all(implied)))
    }

    /// What the solver cannot derive from `a` being equal to the primed copy of `b`.
    fn implied_by_equality(&self, a: &Linear, b: &Linear, primed: Primed) -> Option<Constraint> {
        let meaning = |symbol: Symbol| &self.forms.symbols[symbol].meaning;
        let (&[(x, 1)], &[(y, 1)]) = (a.terms(), b.terms()) else { return None };
        (a.constant == b.constant).then_some(())?;
        match (meaning(x), meaning(y)) {
            // The dividends are equal, or at least a divisor apart. A table laid out by diagonals has these.
            (Meaning::Remainder(x, divisor), Meaning::Remainder(y, other))
                if *divisor == primed.form(other) =>
            {
                let gap = x - &primed.form(y);
                Some(Constraint::any([
                    Constraint::equal(&gap, &Linear::default()),
                    Constraint::at_most(divisor, &gap),
                    Constraint::at_most(divisor, &-&gap),
                ]))
            }
            // Constants that all differ are equal only at one index. A group of rules has these.
            (Meaning::Cell(table, x), Meaning::Cell(other, y))
                if table == other && self.are_distinct(*table, [x, y]) =>
            {
                Some(Constraint::equal(&x[0], &primed.form(&y[0])))
            }
            _ => None,
        }
    }

    /// Whether the table is constant, and repeats no number between these indices.
    fn are_distinct(&self, table: Table, indices: [&[Linear]; 2]) -> bool {
        let TableKind::Constant(cells) = &self.function[table].kind else { return false };
        let [a, b] = indices.map(|index| self.forms.symbols.range(&index[0]));
        let [start, end] = [a.low.min(b.low), a.high.max(b.high) + 1]
            .map(|at| at.clamp(0, cells.len() as i128) as usize);
        let mut seen = FxHashSet::default();
        cells[start..end.max(start)].iter().all(|cell| seen.insert(cell))
    }
}

impl Touch<'_> {
    pub fn depth_of(self, counter: Value) -> Option<usize> {
        self.access.domain.loops.iter().position(|each| each.value == counter)
    }
}

impl<'a> Pair<'a> {
    pub fn only_adds(self) -> bool {
        self.first.adds && self.second.adds
    }

    /// The loop, or one that many levels inside it.
    fn along(self, inside: usize) -> &'a Loop {
        &self.first.access.domain.loops[self.depth + inside]
    }
}

/// The tables that a block stores in or adds to, in order.
pub fn written(block: &[Stmt]) -> BTreeSet<Table> {
    let mut tables = BTreeSet::new();
    walk(block, &mut |stmt| {
        if let Stmt::Store { table, .. } | Stmt::Accumulate { table, .. } = *stmt {
            tables.insert(table);
        }
    });
    tables
}
