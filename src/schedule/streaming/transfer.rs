//! An access to a streamed table from outside its loop goes through a log.
//!
//! The log has a cell for each value of the counters that the index depends on, so one of a border is
//! as small as that border. The loop runs over those counters again, as far as they lead to the rows
//! that enter or leave, and copies between the log and the table. It knows nothing of the branches
//! around the access, and so tests each index itself.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{AffineForms, Bounds, IterationDomain, Linear, Loop, Symbol, Symbols, Visit};
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, Float, Function, Op, Stmt, Table, TableKind, Type,
    Value,
};

const FLAG: Type = Type::Real(Float::F32);

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Load,
    Store,
    Add,
}

/// A statement that touches a cell.
pub struct Use {
    /// That of the outermost statement around it.
    pub place: usize,
    /// Its position in that one.
    position: usize,
    action: Action,
    pub index: Vec<Linear>,
    pub domain: Rc<IterationDomain>,
    /// What it writes, if that is the same every time, and no branch is around it.
    steady: Option<Value>,
}

impl Use {
    /// `steady` has the values that no loop is around.
    pub fn of(
        place: usize,
        visit: &Visit,
        forms: &AffineForms,
        steady: &FxHashSet<Value>,
    ) -> Option<Use> {
        let (action, index, value) = match *visit.stmt {
            Stmt::Let(_, Op::Load(_, ref index)) => (Action::Load, index, None),
            Stmt::Store { ref index, value, .. } => (Action::Store, index, Some(value)),
            Stmt::Accumulate { ref index, value, .. } => (Action::Add, index, Some(value)),
            _ => return None,
        };
        let domain = visit.domain.clone();
        let is_unconditional = domain.conditions.len() == domain.loops.len();
        let steady = value.filter(|value| is_unconditional && steady.contains(value));
        Some(Use {
            place,
            position: visit.position,
            action,
            index: forms.index(index),
            domain,
            steady,
        })
    }

    pub fn writes(&self) -> bool {
        self.action != Action::Load
    }
}

pub struct Transfer {
    /// As in its [`Use`].
    place: usize,
    position: usize,
    action: Action,
    /// `None` on an axis where data decide it. The log then has the whole of that axis.
    pub index: Vec<Option<Linear>>,
    /// Each with a bound on its trips.
    loops: Vec<(Rc<Loop>, Extent)>,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    /// It needs no log.
    Steady(Value),
    /// The log is not made yet.
    Pending,
    /// A store has a second log, which says where it ran.
    Log(Table, Option<Table>),
}

impl Transfer {
    /// `None` if data decide the row, or if the row does not follow one counter at a fixed pace.
    pub fn of(access: &Use, axis: usize, bounds: &Bounds) -> Option<Transfer> {
        let symbols = &bounds.forms.symbols;
        let steady = access.steady.filter(|_| symbols.support(&access.index).is_some());
        let counters = access.domain.loops.iter().filter(|_| steady.is_some());
        let counters = Vec::from_iter(counters.map(|each| Linear::from(each.counter)));
        let known = |at: &Linear| symbols.support([at]).map(|_| at.clone());
        let index = Vec::from_iter(access.index.iter().map(known));
        let needed = symbols.support(index.iter().flatten().chain(&counters))?;
        let loops = access.domain.loops.iter().filter(|each| needed.contains(&each.counter));
        let loops = loops.map(|each| Some((each.clone(), bounds.room(each.value)?.saturated()?)));
        let loops: Vec<_> = loops.collect::<Option<_>>()?;
        let row = index[axis].clone()?;
        let depth = row.symbols().map(|symbol| symbols[symbol].depth).max().unwrap_or(0);
        let is_counter = |symbol| loops.iter().any(|(each, _)| each.counter == symbol);
        let is_paced =
            row.symbols().all(|it| depth == 0 || symbols[it].depth < depth || is_counter(it));
        is_paced.then(|| Transfer {
            place: access.place,
            position: access.position,
            action: access.action,
            index,
            loops,
            source: steady.map_or(Source::Pending, Source::Steady),
        })
    }

    /// Whether its log is far smaller than a table of this shape.
    pub fn is_thin(&self, shape: &[Extent]) -> bool {
        let cells = |lengths: &mut dyn Iterator<Item = &Extent>| {
            lengths.map(|length| length.beside(shape).max(1) as f64).product::<f64>()
        };
        let log = cells(&mut self.log_shape(shape).iter());
        matches!(self.source, Source::Steady(_)) || 16.0 * log < cells(&mut shape.iter())
    }

    fn log_shape(&self, shape: &[Extent]) -> Vec<Extent> {
        self.loops.iter().map(|(_, trips)| trips.clone()).chain(self.unknown(shape)).collect()
    }

    /// The parts of an index or a shape that are on the axes where data decide.
    fn unknown<T: Clone>(&self, each: &[T]) -> Vec<T> {
        each.iter().zip(&self.index).filter(|it| it.1.is_none()).map(|it| it.0.clone()).collect()
    }

    fn row(&self) -> &Linear {
        self.index[0].as_ref().expect("the rows come first, and are known")
    }

    pub fn writes(&self) -> bool {
        self.action != Action::Load
    }

    /// Copies between the log and these rows of the table.
    pub fn write(&self, b: &mut Builder, table: Table, rows: [Value; 2], symbols: &Symbols) {
        let row = self.row();
        let pacer =
            row.symbols().filter(|&it| symbols[it].depth > 0).max_by_key(|&it| symbols[it].depth);
        let mut replay =
            Replay { transfer: self, table, rows, symbols, pacer, counters: FxHashMap::default() };
        if pacer.is_some() {
            return replay.nest(b, &[]);
        }
        let row = symbols.write(b, row, &replay.counters);
        let is_due = b.is_within(row, rows);
        b.when(is_due, |b| replay.nest(b, &[]));
    }
}

struct Replay<'t> {
    transfer: &'t Transfer,
    table: Table,
    rows: [Value; 2],
    symbols: &'t Symbols,
    /// The innermost counter that moves the row.
    pacer: Option<Symbol>,
    counters: FxHashMap<Symbol, Value>,
}

impl Replay<'_> {
    /// `cell` has how far each loop so far is from its start.
    fn nest(&mut self, b: &mut Builder, cell: &[Value]) {
        let Some((each, trips)) = self.transfer.loops.get(cell.len()) else {
            let shape = self.transfer.unknown(&b.function[self.table].shape);
            return b.each_cell(&shape, false, &mut |b, rest| self.copy(b, cell, rest));
        };
        let origin = self.symbols.write(b, &each.start, &self.counters);
        let length = self.symbols.write(b, &(&each.end - &each.start), &self.counters);
        let trips = b.extent(trips);
        let mut start = b.int(0);
        let mut end = b.binary(Binary::Min, length, trips);
        if self.pacer == Some(each.counter) {
            self.counters.insert(each.counter, origin);
            let [first, last] = self.steps_to_rows(b, each.counter);
            start = b.binary(Binary::Max, start, first);
            let after = b.with_int(Binary::Add, last, 1);
            end = b.binary(Binary::Min, end, after);
        }
        let range = b.range(start, end);
        b.for_each(range, |b, offset| {
            self.counters.insert(each.counter, b.binary(Binary::Add, origin, offset));
            self.nest(b, &[cell, &[offset]].concat());
        });
    }

    /// At most the fewest steps of the counter that lead into the rows, and the most that do.
    fn steps_to_rows(&self, b: &mut Builder, counter: Symbol) -> [Value; 2] {
        let form = self.transfer.row();
        let pace = form.coefficient(counter) as i64;
        let row = self.symbols.write(b, form, &self.counters);
        let mut ends = [self.rows[0], b.with_int(Binary::Sub, self.rows[1], 1)];
        if pace < 0 {
            ends.reverse();
        }
        ends.map(|end| {
            let distance = b.binary(Binary::Sub, end, row);
            let distance = b.with_int(Binary::Mul, distance, pace.signum());
            b.with_int(Binary::FloorDiv, distance, pace.abs())
        })
    }

    fn copy(&self, b: &mut Builder, offsets: &[Value], unknown: &[Value]) {
        let table = self.table;
        let cell = &[offsets, unknown].concat();
        let mut unknown = unknown.iter().copied();
        let Transfer { action, source, .. } = *self.transfer;
        let index = self.transfer.index.iter();
        let index = Vec::from_iter(index.filter_map(|at| match at {
            Some(at) => Some(self.symbols.write(b, at, &self.counters)),
            None => unknown.next(),
        }));
        let mut is_due = b.is_within(index[0], self.rows);
        for (&at, length) in index.iter().zip(b.function[table].shape.clone()).skip(1) {
            let axis = [b.int(0), b.extent(&length)];
            let is_inside = b.is_within(at, axis);
            is_due = b.binary(Binary::And, is_due, is_inside);
        }
        if let Source::Log(_, Some(flags)) = source {
            let flag = b.load(flags, cell);
            let zero = b.real_as(FLAG, 0.0);
            let has_run = b.compare(Comparison::Ne, flag, zero);
            is_due = b.binary(Binary::And, is_due, has_run);
        }
        b.when(is_due, |b| {
            let value = match source {
                Source::Log(log, _) if action == Action::Load => {
                    let value = b.load(table, &index);
                    return b.store(log, cell, value);
                }
                Source::Log(log, _) => b.load(log, cell),
                Source::Steady(value) => value,
                Source::Pending => unreachable!("the logs are made first"),
            };
            b.push(match action {
                Action::Add => Stmt::Accumulate { table, index, value },
                _ => Stmt::Store { table, index, value },
            });
        });
    }
}

/// Turns every access from outside a stream's loop into one to its log.
pub fn write_logs<'t>(function: &mut Function, all: impl Iterator<Item = &'t mut Transfer>) {
    let transfers = all.map(|it| ((it.place, it.position), it)).collect();
    let mut logger = Logger {
        transfers,
        place: 0,
        position: 0,
        starts: FxHashMap::default(),
        fills: Block::new(),
    };
    function.rewrite_stages(|b, stage| {
        for stmt in stage {
            logger.position = 0;
            let (logged, ()) = b.block(|b| logger.block(b, vec![stmt]));
            b.extend(logger.fills.drain(..).chain(logged));
            logger.place += 1;
        }
    });
}

struct Logger<'s> {
    transfers: BTreeMap<(usize, usize), &'s mut Transfer>,
    /// Of the next statement.
    place: usize,
    position: usize,
    /// For each counter so far, the start of its loop.
    starts: FxHashMap<Value, Value>,
    /// What must come before the current outermost statement.
    fills: Block,
}

impl Logger<'_> {
    fn block(&mut self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            let transfer = self.transfers.remove(&(self.place, self.position));
            self.position += 1;
            if let Some(transfer) = transfer {
                self.log(b, stmt, transfer);
                continue;
            }
            if let Stmt::For(range) = &stmt {
                self.starts.insert(range.counter, range.start);
            }
            b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner));
            b.push(stmt);
        }
    }

    /// Makes the transfer's log, and writes an access to that in place of `stmt`.
    fn log(&mut self, b: &mut Builder, stmt: Stmt, transfer: &mut Transfer) {
        let (Source::Pending, Some(table)) = (transfer.source, stmt.table()) else { return };
        let ty = b.function[table].ty;
        let name = format!("{}_log", b.function[table].name);
        let shape = transfer.log_shape(&b.function[table].shape);
        let adds = transfer.action == Action::Add;
        let kind = if adds { TableKind::Accumulator } else { TableKind::Assigned };
        let log = b.function.new_table(&name, kind.clone(), ty, shape.clone());
        let flags = (transfer.action == Action::Store)
            .then(|| b.function.new_table(name + "_ran", kind, FLAG, shape));
        self.fills.extend(flags.or(adds.then_some(log)).map(|it| Stmt::Fill(it, 0.0)));
        transfer.source = Source::Log(log, flags);

        let counters = transfer.loops.iter().map(|(each, _)| each.value);
        let mut cell =
            Vec::from_iter(counters.map(|it| b.binary(Binary::Sub, it, self.starts[&it])));
        b.reindex(vec![stmt], &mut |_, table, index| {
            cell.extend(transfer.unknown(index));
            *table = log;
            *index = cell.clone();
        });
        if let Some(flags) = flags {
            let one = b.real_as(FLAG, 1.0);
            b.store(flags, &cell, one);
        }
    }
}
