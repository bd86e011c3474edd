//! A table that one loop nest fills cell by cell, and that one load reads at most once a cell, is
//! computed at that load instead. To save memory, so is one with several such loads, or with a loop in a cell.
//!
//! The cells that the nest loads never change afterwards, so its work gives the same result later,
//! and no loop around the load gains a dependence.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    Binary, Block, Builder, For, Function, Op, Renamer, Stmt, Table, TableKind, Value, contains,
    outer_vars, size_within,
};
use crate::opt::values::{Aliases, Definitions};

/// The largest nest to copy, which keeps a long chain of tables from taking quadratic time.
const MAX_STATEMENTS: usize = 200;
/// The most loads of a table that repeat its work.
const MAX_LOADS: usize = 16;

pub fn run(function: &mut Function, saves_memory: bool) {
    let definitions = Definitions::of(function);
    let accesses = Accesses::of(function);
    function.map_stages(|function, stage| {
        let mut inliner = Inliner {
            b: Builder::new(function),
            definitions: &definitions,
            accesses: &accesses,
            saves_memory,
            aliases: Aliases::default(),
            recipes: FxHashMap::default(),
            counters: Vec::new(),
        };
        stage.into_iter().for_each(|stmt| inliner.stmt(stmt, true));
        inliner.b.finish()
    });
}

/// How many statements of each kind name a table.
#[derive(Clone, Default)]
struct Accesses {
    fills: usize,
    loads: usize,
    stores: usize,
    claims: usize,
}

impl Accesses {
    fn of(function: &Function) -> Vec<Accesses> {
        let mut all = vec![Accesses::default(); function.tables.len()];
        function.walk(|stmt| {
            let Some(accesses) = stmt.table().map(|table| &mut all[table.index()]) else { return };
            match stmt {
                Stmt::Fill(..) => accesses.fills += 1,
                Stmt::Let(..) => accesses.loads += 1,
                Stmt::WriteOnce { .. } => accesses.claims += 1,
                _ => accesses.stores += 1,
            }
        });
        all
    }
}

/// How to compute one cell.
#[derive(Clone)]
struct Recipe {
    /// For each loop of the nest: `counter + offset` is the cell's position along `axis`.
    positions: Vec<Position>,
    steps: Block,
    value: Value,
}

#[derive(Clone)]
struct Position {
    counter: Value,
    axis: usize,
    offset: i64,
}

struct Inliner<'f> {
    b: Builder<'f>,
    definitions: &'f Definitions,
    accesses: &'f [Accesses],
    saves_memory: bool,
    aliases: Aliases,
    recipes: FxHashMap<Table, Recipe>,
    /// Of the loops around the current statement. A `Repeat` has none.
    counters: Vec<Option<Value>>,
}

impl Inliner<'_> {
    fn stmt(&mut self, mut stmt: Stmt, is_outermost: bool) {
        let depth = self.counters.len();
        match &stmt {
            Stmt::For(range) => self.counters.push(Some(range.counter)),
            Stmt::Repeat { .. } => self.counters.push(None),
            _ => {}
        }
        stmt.map_blocks(|inner| {
            self.b.open();
            inner.into_iter().for_each(|stmt| self.stmt(stmt, false));
            self.b.close()
        });
        self.counters.truncate(depth);
        self.aliases.apply(&mut stmt);
        match &stmt {
            Stmt::Let(value, Op::Load(table, index))
                if let Some(recipe) = self.recipes.get(table).cloned()
                    && self.reads_cells_once(index) =>
            {
                let computed = self.follow(&recipe, index);
                return self.aliases.bind(*value, computed);
            }
            Stmt::For(nest) if is_outermost => self.recipes.extend(self.recipe(nest)),
            _ => {}
        }
        self.b.push(stmt);
    }

    fn follow(&mut self, recipe: &Recipe, index: &[Value]) -> Value {
        let mut renamer = Renamer::default();
        for &Position { counter, axis, offset } in &recipe.positions {
            renamer.bind(counter, self.b.with_int(Binary::Sub, index[axis], offset));
        }
        renamer.paste(&mut self.b, &recipe.steps);
        renamer.get(recipe.value)
    }

    fn reads_cells_once(&self, index: &[Value]) -> bool {
        let told_apart: Vec<_> =
            index.iter().filter_map(|&at| self.one_to_one_source(at)).collect();
        self.counters
            .iter()
            .all(|counter| counter.is_some_and(|counter| told_apart.contains(&counter)))
    }

    /// The value that `at` comes from by steps that keep different numbers different.
    fn one_to_one_source(&self, at: Value) -> Option<Value> {
        let base = self.definitions.affine(at).base()?;
        if let Some(Op::Load(table, index)) = self.definitions.op(base)
            && let TableKind::Constant(cells) = &self.b.function[*table].kind
            && cells.iter().collect::<FxHashSet<_>>().len() == cells.len()
        {
            return self.one_to_one_source(index[0]);
        }
        Some(base)
    }

    fn recipe(&self, nest: &For) -> Option<(Table, Recipe)> {
        size_within(&nest.body, MAX_STATEMENTS)?;
        let mut loops = vec![nest];
        let mut steps = Block::new();
        let (table, index, value) = loop {
            let (last, before) = loops.last()?.body.split_last()?;
            // The nest stays behind for the sake of its checks.
            steps.extend(before.iter().filter(|stmt| !matches!(stmt, Stmt::Check { .. })).cloned());
            match last {
                Stmt::For(inner) => loops.push(inner),
                Stmt::Store { table, index, value } => break (*table, index, *value),
                _ => return None,
            }
        };
        let Accesses { fills, loads, stores: 1, claims: 0 } = self.accesses[table.index()] else {
            return None;
        };
        (loads <= if self.saves_memory { MAX_LOADS } else { 1 }).then_some(())?;
        // A total that an outer loop declares runs on from cell to cell.
        loops.iter().all(|range| outer_vars(&range.body).is_empty()).then_some(())?;
        let info = &self.b.function[table];
        let position = |range: &&For| {
            let offset = |&at: &Value| self.definitions.affine(at).offset_from(range.counter);
            let mut offsets = index.iter().map(offset).enumerate();
            let (axis, offset) = offsets.find_map(|(axis, offset)| Some((axis, offset?)))?;
            let covers_axis = self.definitions.int(range.start) == offset.checked_neg()
                && self.definitions.distance_to_end(range.end, &info.shape[axis]) == Some(offset);
            (fills == 0 || covers_axis).then_some(Position { counter: range.counter, axis, offset })
        };
        let positions = loops.iter().map(position).collect::<Option<Vec<_>>>()?;
        let hides_fill = fills == 0 || positions.len() == index.len();
        (info.kind == TableKind::Assigned && hides_fill && self.is_elementwise(&steps, table))
            .then_some((table, Recipe { positions, steps, value }))
    }

    fn is_elementwise(&self, steps: &[Stmt], own: Table) -> bool {
        !contains(steps, |stmt| match *stmt {
            Stmt::Let(_, Op::Read(_)) | Stmt::Declare(..) | Stmt::Update(..) | Stmt::For(_) => {
                !self.saves_memory
            }
            Stmt::Let(_, Op::Load(table, _)) => {
                table == own || !self.b.function[table].kind.is_stable()
            }
            Stmt::Let(..) | Stmt::If(_) | Stmt::Reduce(_) | Stmt::Offer(_) | Stmt::Check { .. } => {
                false
            }
            _ => true,
        })
    }
}
