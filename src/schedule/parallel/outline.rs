//! Cuts each stage into pieces at its shared loops, and gives the steps that run them.
//!
//! ```text
//! x = …; var s = 0                     piece 0: x = …; var s = 0; keep x, s and n
//! for i in 0..n { s += a[i] · x }  →   piece 1: part = 0; for i in task { part += a[i] · x }; parts[slot] += part
//! y = s                                piece 2: for each slot { s += parts[slot] }; y = s
//! ```

use std::collections::BTreeMap;
use std::mem;

use super::captures::{Captures, confine};
use super::conflicts::written;
use super::nest::{Nest, Rows, with_values};
use super::regions::{Kind, Region, Regions};
use super::sums::PartialSums;
use super::work::Estimator;
use super::{Doacross, Doall, Field, Iterations, Loop, Parallel, Piece, Stage, Step};
use crate::analysis::{AffineForms, Interval};
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, For, Function, Stmt, Table, TableKind, Type, Value,
    contains, outer_vars,
};

/// `contracted` has the tables that each iteration of a loop reuses, with that loop's counter.
pub fn run(
    function: &mut Function,
    regions: &Regions,
    contracted: &BTreeMap<Table, Value>,
    width: usize,
) -> Option<Parallel> {
    (!regions.loops.is_empty()).then_some(())?;
    let forms = AffineForms::of(function);
    let mut estimator = Estimator::new(function, width);
    let mut parallel = Parallel::default();
    function.map_stages(|function, stage| {
        let kind = TableKind::Buffer { per_lane: false };
        let task = function.new_table("task", kind, Type::Int, vec![Extent::Const(Field::COUNT)]);
        parallel.private.push(task);
        let mut outliner = Outliner {
            function,
            forms: &forms,
            estimator: &mut estimator,
            regions,
            contracted,
            parallel: &mut parallel,
            task,
            captures: Captures::default(),
            pieces: Vec::new(),
        };
        let steps = outliner.steps(stage);
        let Outliner { mut captures, pieces, .. } = outliner;
        let pieces = captures.close(function, &forms, pieces);
        parallel.stages.push(Stage { steps, task, integers: captures.table(function, Type::Int) });
        dispatch(function, task, pieces)
    });
    Some(parallel)
}

/// Runs the piece that the task names.
fn dispatch(function: &mut Function, task: Table, pieces: Vec<Block>) -> Block {
    let mut b = Builder::new(function);
    let named = field(&mut b, task, Field::Piece);
    for (number, piece) in (0..).zip(pieces) {
        let number = b.int(number);
        let is_named = b.compare(Comparison::Eq, named, number);
        b.when(is_named, |b| b.extend(piece));
    }
    b.finish()
}

fn field(b: &mut Builder, task: Table, field: Field) -> Value {
    let index = b.int(field as i64);
    b.load(task, &[index])
}

struct Outliner<'a> {
    function: &'a mut Function,
    /// Both are of the function as it was, whose names the pieces keep until they are closed.
    forms: &'a AffineForms,
    estimator: &'a mut Estimator,
    regions: &'a Regions,
    contracted: &'a BTreeMap<Table, Value>,
    parallel: &'a mut Parallel,
    task: Table,
    captures: Captures,
    pieces: Vec<Block>,
}

/// The steps of a block so far, and the statements for its next serial piece.
#[derive(Default)]
struct Sequence {
    steps: Vec<Step>,
    waiting: Block,
}

impl Outliner<'_> {
    fn steps(&mut self, block: Block) -> Vec<Step> {
        let mut sequence = Sequence::default();
        for stmt in block {
            self.stmt(&mut sequence, stmt);
        }
        self.flush(&mut sequence);
        sequence.steps
    }

    fn stmt(&mut self, sequence: &mut Sequence, stmt: Stmt) {
        let regions = self.regions;
        let is_shared = |stmt: &Stmt| matches!(stmt, Stmt::For(it) if regions.shares(it.counter));
        let shares_inside = stmt.blocks().iter().any(|inner| contains(inner, is_shared));
        let grows =
            |table: Table| self.function[table].shape.iter().any(|it| !it.is_at_most(1 << 12));
        match stmt {
            Stmt::Fill(table, x) if grows(table) => {
                self.flush(sequence);
                sequence.steps.push(Step::Fill(self.piece(vec![stmt]), table, x));
            }
            Stmt::For(range) if let Some(region) = regions.loops.get(&range.counter) => {
                self.region(sequence, range, region);
            }
            Stmt::For(range) if shares_inside => {
                self.flush(sequence);
                let whole = self.piece(vec![Stmt::For(range.clone())]);
                let work = self.estimator.of_loop(&range);
                let iterations = self.iterations(&range);
                let counter = self.captures.cell(self.function, range.counter);
                let body = self.steps(range.body);
                sequence.steps.push(Step::Loop(Loop { whole, work, iterations, counter, body }));
            }
            Stmt::If(branch) if shares_inside => {
                let (statements, flag) = Builder::new(self.function).block(|b| {
                    let [yes, no] = [1, 0].map(|n| b.int(n));
                    b.select(branch.condition, yes, no)
                });
                sequence.waiting.extend(statements);
                self.flush(sequence);
                let cell = self.captures.cell(self.function, flag);
                let sides = [branch.then, branch.otherwise].map(|side| self.steps(side));
                sequence.steps.push(Step::Branch(cell, sides));
            }
            _ => sequence.waiting.push(stmt),
        }
    }

    fn flush(&mut self, sequence: &mut Sequence) {
        if !sequence.waiting.is_empty() {
            let work = self.estimator.of(&sequence.waiting);
            sequence.steps.push(Step::Serial(self.piece(mem::take(&mut sequence.waiting)), work));
        }
    }

    fn piece(&mut self, block: Block) -> Piece {
        self.pieces.push(block);
        Piece(self.pieces.len() as i64 - 1)
    }

    fn iterations(&mut self, range: &For) -> Iterations {
        let [start, end] = [range.start, range.end].map(|it| self.captures.cell(self.function, it));
        Iterations { start, end, reversed: range.reversed }
    }

    fn region(&mut self, sequence: &mut Sequence, mut range: For, region: &Region) {
        let work = self.estimator.of_loop(&range);
        let iterations = self.iterations(&range);
        let mut after_all = None;
        if let Kind::Doacross { inner, .. } = region.kind {
            let rows = Nest::around(&range, inner).and_then(|nest| nest.distribute(self.function));
            let Rows { heads, tiles, tails, .. } = rows.expect("the region has this nest");
            let acts = |stmt: &Stmt| stmt.blocks().is_empty() && !matches!(stmt, Stmt::Let(..));
            let apart =
                |body: Block| contains(&body, acts).then_some(Stmt::For(For { body, ..range }));
            sequence.waiting.extend(apart(heads));
            after_all = apart(tails);
            range.body = tiles;
        }
        let PartialSums { fills, before, after, merge, trips } =
            self.partial_sums(&mut range, &region.summed);
        self.estimator.added.extend(trips);
        self.classify_tables(&range, region);
        fills.into_iter().for_each(|fill| self.stmt(sequence, fill));
        self.flush(sequence);
        let has_slots = !merge.is_empty();
        sequence.steps.push(match region.kind {
            Kind::Doall { reach } => {
                let has_lanes = range.lanes;
                let own = self.own_iterations(range);
                let piece = self.piece([before, own, after].concat());
                Step::Doall(Doall { piece, iterations, work, reach, has_lanes, has_slots })
            }
            Kind::Doacross { inner, lag } => {
                let nest = Nest::around(&range, inner).expect("the region has this nest");
                let own = self.tile(nest, lag);
                let tile = self.piece([before, own, after].concat());
                let measure = self.measure(nest, lag);
                let measure = self.piece(measure);
                Step::Doacross(Doacross { tile, measure, rows: iterations, lag, work, has_slots })
            }
        });
        sequence.waiting.extend(merge.into_iter().chain(after_all));
    }

    /// Notes which of the tables that the loop writes are private, and which are common.
    fn classify_tables(&mut self, range: &For, region: &Region) {
        for table in written(&range.body) {
            let is_reused = self.contracted.get(&table).is_some_and(|&counter| {
                let reuses = |stmt: &Stmt| matches!(stmt, Stmt::For(it) if it.counter == counter);
                counter == range.counter || contains(&range.body, reuses)
            });
            if is_reused || region.private.contains(&table) {
                self.parallel.private.push(table);
            } else {
                self.parallel.common.insert(table);
            }
        }
    }

    /// For the variables that the loop updates, and for these tables.
    fn partial_sums(&mut self, range: &mut For, summed: &[Table]) -> PartialSums {
        let mut b = Builder::new(self.function);
        let (before, slot) = b.block(|b| field(b, self.task, Field::Slot));
        let mut sums = PartialSums { before, ..PartialSums::default() };
        outer_vars(&range.body)
            .into_iter()
            .for_each(|var| sums.of_variable(&mut b, range, slot, var));
        summed.iter().for_each(|&table| sums.of_table(&mut b, range, slot, table));
        sums
    }

    /// The loop, over the iterations of the task.
    fn own_iterations(&mut self, range: For) -> Block {
        let Interval { low, high } = self.forms.symbols.range(self.forms.integer(range.counter));
        let mut b = Builder::new(self.function);
        let [start, end] = [Field::Start, Field::End].map(|name| {
            let bound = field(&mut b, self.task, name);
            confine(&mut b, bound, Interval { low, high: high + 1 })
        });
        b.push(Stmt::For(For { start, end, ..range }));
        b.finish()
    }

    /// The nest, with each row cut to the positions of the task.
    fn tile(&mut self, Nest { outer, head, inner, tail }: Nest, lag: i64) -> Block {
        let mut b = Builder::new(self.function);
        let shift = shift(&mut b, outer, lag);
        let [from, to] = [Field::From, Field::To].map(|name| {
            let position = field(&mut b, self.task, name);
            b.binary(Binary::Sub, position, shift)
        });
        let [start, end] = oriented(&mut b, inner, [from, to]);
        let start = b.binary(Binary::Max, start, inner.start);
        let end = b.binary(Binary::Min, end, inner.end);
        b.push(Stmt::For(For { start, end, ..inner.clone() }));
        let body = [head, &b.finish(), tail].concat();
        self.own_iterations(For { body, ..*outer })
    }

    /// Gives the task the first position of its rows, and the one after their last.
    fn measure(&mut self, Nest { outer, head, inner, .. }: Nest, lag: i64) -> Block {
        let mut b = Builder::new(self.function);
        let far = Interval::NARROW.high as i64 * 1024;
        let extremes = [(Binary::Min, far), (Binary::Max, -far)].map(|(combine, initial)| {
            let initial = b.int(initial);
            b.declare(combine, initial)
        });
        let start = b.finish();

        let mut b = Builder::new(self.function);
        let runs = b.compare(Comparison::Lt, inner.start, inner.end);
        b.when(runs, |b| {
            let shift = shift(b, outer, lag);
            for (extreme, bound) in
                extremes.into_iter().zip(oriented(b, inner, [inner.start, inner.end]))
            {
                let position = b.binary(Binary::Add, bound, shift);
                b.update(extreme, position);
            }
        });
        let body = with_values(head, b.finish());
        let rows = self.own_iterations(For { body, ..*outer });

        let mut b = Builder::new(self.function);
        for (extreme, name) in extremes.into_iter().zip([Field::From, Field::To]) {
            let index = b.int(name as i64);
            let position = b.read(extreme);
            b.store(self.task, &[index], position);
        }
        [start, rows, b.finish()].concat()
    }
}

/// What a row adds to the positions of its iterations.
fn shift(b: &mut Builder, outer: &For, lag: i64) -> Value {
    b.with_int(Binary::Mul, outer.counter, if outer.reversed { -lag } else { lag })
}

/// A range of a loop's counter as a range counted in the loop's direction, or the reverse.
fn oriented(b: &mut Builder, range: &For, [start, end]: [Value; 2]) -> [Value; 2] {
    let one = b.int(1);
    match range.reversed {
        false => [start, end],
        true => [end, start].map(|bound| b.binary(Binary::Sub, one, bound)),
    }
}
