//! Works out once the integers, conditions, gathers and checks that ignore a nest's outermost loop.
//!
//! They move to a copy of that loop's first iteration, which leaves the values in tables: CTC's
//! `label` and `skips` ignore `t`. A load, a condition or the result of a branch gets a table if it reads
//! the item's own inputs, which lanes do one by one, and if its loop stores a cell in each trip, so
//! that the table is no larger than one that the nest already has.
//!
//! A nest is left alone unless all its checks can move, so a call fails as it did before.

use rustc_hash::{FxHashMap, FxHashSet};

use super::check_slice::{check_slice, paste_first_iteration};
use crate::analysis::Bounds;
use crate::ir::{
    Binary, Block, Builder, Extent, For, Function, Op, Stmt, Table, TableKind, Type, Value, retain,
};

pub fn run(function: &mut Function) {
    let bounds = Bounds::of(function);
    function.rewrite_stages(|b, stage| {
        for mut stmt in stage {
            if let Stmt::For(outer) = &mut stmt {
                tabulate(b, outer, &bounds);
            }
            b.push(stmt);
        }
    });
}

fn tabulate(b: &mut Builder, outer: &mut For, bounds: &Bounds) {
    let mut finder = Finder {
        function: b.function,
        bounds,
        moving: FxHashSet::from_iter([outer.counter]),
        costly: FxHashSet::default(),
        shapes: Vec::new(),
        has_steady_checks: false,
        has_moving_checks: false,
    };
    finder.block(&outer.body, Some(&[]), false);
    let Finder { shapes, has_steady_checks, has_moving_checks, .. } = finder;
    if has_moving_checks || shapes.is_empty() && !has_steady_checks {
        return;
    }
    let new_table = |(value, shape): (Value, _)| {
        let name = format!("steady_{}", value.0);
        let ty = b.ty(value);
        (value, b.function.new_table(name, TableKind::Assigned, ty, shape))
    };
    let tables: FxHashMap<_, _> = shapes.into_iter().map(new_table).collect();

    let storing = with_tables(b, outer.body.clone(), &tables, &[], &|b, stmt, cells| {
        b.push(stmt);
        cells.iter().for_each(|cell| b.store(cell.table, &cell.index, cell.value));
    });
    let new = FxHashSet::from_iter(tables.values().copied());
    let Some(first_iteration) = check_slice(b.function, &storing, |table| new.contains(&table))
    else {
        return;
    };
    paste_first_iteration(b, outer, &first_iteration);

    retain(&mut outer.body, &mut |stmt| !matches!(stmt, Stmt::Check { .. }));
    outer.body =
        with_tables(b, std::mem::take(&mut outer.body), &tables, &[], &|b, stmt, cells| {
            match stmt {
                Stmt::If(mut branch) => {
                    branch.merges.retain(|merge| !tables.contains_key(&merge.result));
                    b.push(Stmt::If(branch));
                }
                _ if cells.is_empty() => b.push(stmt),
                _ => {}
            }
            for Cell { value, table, index } in cells {
                b.push(Stmt::Let(value, Op::Load(table, index)));
            }
        });
}

/// Where a value is kept.
struct Cell {
    value: Value,
    table: Table,
    index: Vec<Value>,
}

/// Has `write` write each statement, given the cells of its results. `loops` holds the counter and
/// the start of each loop so far.
fn with_tables(
    b: &mut Builder,
    block: Block,
    tables: &FxHashMap<Value, Table>,
    loops: &[(Value, Value)],
    write: &dyn Fn(&mut Builder, Stmt, Vec<Cell>),
) -> Block {
    b.open();
    for mut stmt in block {
        let own =
            if let Stmt::For(range) = &stmt { Some((range.counter, range.start)) } else { None };
        let within = [loops, own.as_slice()].concat();
        stmt.map_blocks(|inner| with_tables(b, inner, tables, &within, write));
        let cell = |value: Value| {
            let table = *tables.get(&value)?;
            let index = loops.iter().map(|&(counter, start)| b.binary(Binary::Sub, counter, start));
            Some(Cell { value, table, index: index.collect() })
        };
        let cells = stmt.results().into_iter().filter_map(cell).collect();
        write(b, stmt, cells);
    }
    b.close()
}

struct Finder<'f> {
    function: &'f Function,
    bounds: &'f Bounds,
    /// The values that may differ between iterations of the outermost loop, and all reals but gathers.
    moving: FxHashSet<Value>,
    /// The others that read the item's own inputs in the nest.
    costly: FxHashSet<Value>,
    /// The values that get tables.
    shapes: Vec<(Value, Vec<Extent>)>,
    /// In an inner loop.
    has_steady_checks: bool,
    has_moving_checks: bool,
}

impl Finder<'_> {
    /// `loops` has the counters of the inner loops around the block, or is None if the block does
    /// not run alike in every iteration of the outermost. `may_tabulate` is whether the block is
    /// the body of a loop that stores a cell in each trip.
    fn block(&mut self, block: &[Stmt], loops: Option<&[Value]>, may_tabulate: bool) {
        for stmt in block {
            let steady = |inputs: &[Value]| loops.filter(|_| !self.any_moves(inputs));
            match stmt {
                Stmt::Let(value, op) => {
                    let (is_steady, is_costly) = match *op {
                        Op::Read(_) => (false, false),
                        Op::Load(table, _) => {
                            let kind = &self.function[table].kind;
                            (kind.is_given(), matches!(kind, TableKind::Port { shared: false, .. }))
                        }
                        _ => (true, false),
                    };
                    let loops = loops.filter(|_| is_steady);
                    let gains = may_tabulate && (is_costly || self.function[*value] == Type::Bool);
                    let is_gather = matches!(op, Op::Load(_, index) if index.iter().any(|at| self.costly.contains(at)));
                    let loops = loops.filter(|_| is_gather || !self.function[*value].is_real());
                    self.define(
                        *value,
                        &op.operands(),
                        loops,
                        is_costly,
                        gains || may_tabulate && is_gather,
                    );
                }
                Stmt::If(branch) => {
                    let inside = steady(&[branch.condition]);
                    self.block(&branch.then, inside, false);
                    self.block(&branch.otherwise, inside, false);
                    for merge in &branch.merges {
                        let inputs = [branch.condition, merge.then, merge.otherwise];
                        let loops = loops.filter(|_| !self.function[merge.result].is_real());
                        self.define(merge.result, &inputs, loops, false, may_tabulate);
                    }
                }
                Stmt::For(range) => {
                    let inside = steady(&[range.start, range.end]);
                    let inside = inside.map(|loops| [loops, &[range.counter]].concat());
                    let stores = range.body.iter().any(|stmt| matches!(stmt, Stmt::Store { .. }));
                    self.block(&range.body, inside.as_deref(), stores);
                }
                Stmt::Reduce(reduce) => {
                    self.block(&reduce.body, loops, false);
                    self.moving.extend(stmt.results());
                }
                Stmt::Check { holds, .. } => match steady(&[*holds]) {
                    Some(loops) => self.has_steady_checks |= !loops.is_empty(),
                    None => self.has_moving_checks = true,
                },
                Stmt::WriteOnce { .. } | Stmt::Repeat { .. } => self.has_moving_checks = true,
                _ => {}
            }
        }
    }

    fn any_moves(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.moving.contains(value))
    }

    /// Sorts a value that comes from `inputs`. `is_costly` is whether it reads the item's own
    /// inputs itself, and `gains` whether a table would pay for a costly one.
    fn define(
        &mut self,
        value: Value,
        inputs: &[Value],
        loops: Option<&[Value]>,
        is_costly: bool,
        gains: bool,
    ) {
        let Some(loops) = loops.filter(|_| !self.any_moves(inputs)) else {
            self.moving.insert(value);
            return;
        };
        if is_costly || inputs.iter().any(|input| self.costly.contains(input)) {
            self.costly.insert(value);
            let shape = || loops.iter().map(|&counter| self.bounds.room(counter)).collect();
            self.shapes.extend(gains.then(shape).flatten().map(|shape| (value, shape)));
        }
    }
}
