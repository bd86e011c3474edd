//! Which tables can be streamed, and through which loops.
//!
//! A table belongs to the last outermost statement that writes it, which must be a loop. Before that
//! it may only be written, and after it only read: at a border, or by one loop that runs backwards
//! over the same range.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use rustc_hash::FxHashSet;

use super::transfer::{Transfer, Use};
use super::window::{Anchor, Reach, Window};
use crate::analysis::{Bounds, Constraint, Interval, Linear, Solver, survey};
use crate::ir::{
    Binary, Extent, For, Function, Op, Stmt, Table, TableKind, Value, contains, outer_vars,
};

/// An outermost loop, and the tables that live in its window.
pub struct Stream {
    pub counter: Value,
    /// It covers the loop's own range, and the passage of each table.
    pub range: [Extent; 2],
    pub tables: Vec<Streamed>,
    /// The counter of the loop that reads some of them backwards. That is a stream with the same range.
    pub reader: Option<Value>,
}

pub struct Streamed {
    pub table: Table,
    /// Its shape and the axis of its rows, before that is put first.
    pub shape: Vec<Extent>,
    pub axis: usize,
    pub window: Window,
    pub fill: Option<f64>,
    pub transfers: Vec<Transfer>,
    /// Whether the stream's reader needs it.
    pub is_read_backwards: bool,
}

pub fn streams(function: &Function, bounds: &Bounds) -> Vec<Stream> {
    let outermost = Vec::from_iter(function.stages.iter().flatten());
    let mut finder = Finder { function, bounds, outermost, streams: BTreeMap::new() };
    for (table, (fill, uses)) in finder.uses() {
        finder.admit(table, fill, &uses);
    }
    let mut streams = Vec::from_iter(finder.streams.into_values());
    for at in 0..streams.len() {
        let reader = streams.iter().position(|it| Some(it.counter) == streams[at].reader);
        let pair = [at, reader.unwrap_or(at)];
        let passages = pair
            .iter()
            .flat_map(|&it| &streams[it].tables)
            .map(|it| it.window.passage(it.shape[it.axis].clone()));
        let ranges = Vec::from_iter(passages.chain([streams[at].range.clone()]));
        let hull = [(0, Binary::Min), (1, Binary::Max)].map(|(side, op)| {
            Extent::extreme(op, ranges.iter().map(|it| it[side].clone()))
                .expect("one is the loop's")
        });
        if !streams.iter().any(|it| it.reader == Some(streams[at].counter)) {
            pair.into_iter().for_each(|it| streams[it].range = hull.clone());
        }
    }
    streams
}

struct Finder<'f> {
    function: &'f Function,
    bounds: &'f Bounds,
    /// Those of all the stages, in order. A statement's index here is its place.
    outermost: Vec<&'f Stmt>,
    streams: BTreeMap<usize, Stream>,
}

impl<'f> Finder<'f> {
    /// The fill and the accesses of each of the kernel's own tables.
    fn uses(&self) -> BTreeMap<Table, (Option<f64>, Vec<Use>)> {
        let mut tables = BTreeMap::<_, (_, Vec<_>)>::new();
        let is_loop = |stmt: &&&Stmt| matches!(stmt, Stmt::For(_));
        let steady = self.outermost.iter().filter(|it| !is_loop(it)).flat_map(|it| it.results());
        let steady = FxHashSet::from_iter(steady);
        for (place, stmt) in self.outermost.iter().enumerate() {
            survey(slice::from_ref(stmt), &self.bounds.forms, |visit| {
                let Some(table) = visit.stmt.table() else { return };
                if !matches!(self.function[table].kind, TableKind::Port { .. }) {
                    let (fill, uses) = tables.entry(table).or_default();
                    match *visit.stmt {
                        Stmt::Fill(_, x) => *fill = Some(x),
                        _ => uses.extend(Use::of(place, visit, &self.bounds.forms, &steady)),
                    }
                }
            });
        }
        tables
    }

    fn admit(&mut self, table: Table, fill: Option<f64>, uses: &[Use]) -> Option<()> {
        let writer = uses.iter().rfind(|it| it.writes())?.place;
        let own = self.stream_at(writer)?;
        // The bounds that shape a tape are not known to fit in 64 bits, as declared lengths are.
        let shape = self.function[table].shape.iter();
        let shape = match self.function[table].kind {
            TableKind::Saved => shape.map(Extent::saturated).collect::<Option<Vec<_>>>()?,
            _ => shape.cloned().collect(),
        };
        let later = uses.iter().map(|it| it.place).filter(|&place| place > writer);
        let (reader, backward) = BTreeSet::from_iter(later)
            .into_iter()
            .find_map(|place| Some((place, self.reader_at(place, writer)?)))
            .unzip();
        let (inside, outside): (Vec<_>, Vec<_>) =
            uses.iter().partition(|it| it.place == writer || Some(it.place) == reader);
        outside.iter().all(|it| it.writes() == (it.place < writer)).then_some(())?;
        let (axis, window) = (0..shape.len())
            .find_map(|axis| Some((axis, self.window(&shape[axis], axis, &inside, writer)?)))?;
        let transfer =
            |it: &&Use| Transfer::of(it, axis, self.bounds).filter(|it| it.is_thin(&shape));
        let transfers = outside.iter().map(transfer).collect::<Option<_>>()?;

        let stream = self.streams.entry(writer).or_insert(own);
        let is_read_backwards = reader.is_some();
        stream.tables.push(Streamed {
            table,
            shape,
            axis,
            window,
            fill,
            transfers,
            is_read_backwards,
        });
        if let Some((reader, backward)) = reader.zip(backward) {
            stream.reader = Some(backward.counter);
            self.streams.entry(reader).or_insert(backward);
        }
        Some(())
    }

    fn loop_at(&self, place: usize) -> Option<&'f For> {
        match self.outermost[place] {
            Stmt::For(range) if !range.lanes => Some(range),
            _ => None,
        }
    }

    fn bounds_of(&self, range: &For) -> [&'f Linear; 2] {
        [range.start, range.end].map(|bound| self.bounds.forms.integer(bound))
    }

    /// A stream with no table yet. Unless it is empty it starts near 0, so its range has no long gap.
    fn stream_at(&self, place: usize) -> Option<Stream> {
        let range = self.loop_at(place)?;
        let [start, end] = self.bounds_of(range);
        let symbols = &self.bounds.forms.symbols;
        let [first, last] = [start, end].map(|bound| symbols.range(bound));
        let Interval { low, high } = Interval::NARROW;
        (first.low >= low && first.high.min(last.high) <= high).then_some(())?;
        let range_of_extents = [symbols.exact_extent(start)?, symbols.exact_extent(end)?];
        Some(Stream {
            counter: range.counter,
            range: range_of_extents,
            tables: Vec::new(),
            reader: None,
        })
    }

    /// The stream at `place`, if it undoes the one at `writer`, and that can be run again in pieces.
    fn reader_at(&self, place: usize, writer: usize) -> Option<Stream> {
        let forward = self.loop_at(writer)?;
        let backward = self.loop_at(place)?;
        let totals = outer_vars(&forward.body);
        let reads_a_total =
            |stmt: &Stmt| matches!(stmt, Stmt::Let(_, Op::Read(var)) if totals.contains(var));
        let reads_sums = |stmt: &Stmt| {
            stmt.table().is_some_and(|it| self.function[it].kind == TableKind::Accumulator)
        };
        let is_taken = self.streams.iter().any(|(&at, stream)| match stream.reader {
            Some(reader) if at == writer => reader != backward.counter,
            Some(reader) => at == place || [forward.counter, backward.counter].contains(&reader),
            None => false,
        });
        let is_a_pair = forward.reversed != backward.reversed
            && self.bounds_of(forward) == self.bounds_of(backward)
            && !contains(&forward.body, |stmt| reads_a_total(stmt) || reads_sums(stmt));
        self.stream_at(place).filter(|_| is_a_pair && !is_taken)
    }

    fn window(&self, length: &Extent, axis: usize, uses: &[&Use], writer: usize) -> Option<Window> {
        let mut writes = uses.iter().filter(|it| it.writes());
        let anchor = writes
            .find_map(|it| Anchor::of(&it.index[axis], it.domain.loops[0].counter, self.bounds))?;
        let reach = |it: &&Use| {
            anchor.reach(&it.index[axis], it.domain.loops[0].counter, length, self.bounds)
        };
        let reaches: Vec<Reach> = uses.iter().map(reach).collect::<Option<_>>()?;

        // The reader must need no row that a later iteration of the writer stores.
        let ahead = usize::from((anchor.slope > 0) != self.loop_at(writer)?.reversed);
        let stores = uses.iter().zip(&reaches).filter(|(it, _)| it.writes());
        let behind = stores.map(|(_, reach)| reach[1 - ahead].as_constant());
        let lead = behind
            .collect::<Option<Vec<_>>>()
            .map(|all| anchor.slope.abs() - all.into_iter().max().unwrap_or(0));
        let mut solver = Solver::new(&self.bounds.forms.symbols);
        for (read, reach) in uses.iter().zip(&reaches).filter(|(it, _)| it.place != writer) {
            let above = &read.index[axis] - &anchor.row(read.domain.loops[0].counter);
            let goal = Constraint::below(&(&above * [-1, 1][ahead]), &i128::from(lead?).into());
            let is_plain = reach[ahead].as_constant().is_some_and(|it| Some(it) < lead);
            (is_plain || solver.proves(&goal, read.domain.facts())).then_some(())?;
        }
        anchor.window(&reaches, self.bounds)
    }
}
