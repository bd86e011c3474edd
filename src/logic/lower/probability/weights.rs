//! The log-probability, at each frame, of everything that an edge asks of it.
//!
//! *Literals* are those of an atom and of its negation. An *event* is a sum of two products, each of
//! a literal and an earlier event. Events are shared between all edges and all rules, and one loop
//! works them out. Nothing is subtracted: the classes outside a set are summed range by range, since
//! 1 − p(a) − p(b) would lose them where a and b take nearly all.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::edges::Guard;
use crate::ir::{Binary, Builder, Extent, Max, Table, TableKind, Type, Unary, Value};
use crate::logic::automaton::Decision;
use crate::logic::lower::loops::{each, upwards};
use crate::logic::lower::recurrences::Trace;
use crate::logic::lower::rows::Column;

/// The first two rows of both tables.
const IMPOSSIBLE: i64 = 0;
const CERTAIN: i64 = 1;
const CONSTANTS: i64 = 2;

/// The row of a literal, and that of an event.
type Product = [i64; 2];

pub struct Weights {
    atoms: u32,
    events: IndexSet<[Product; 2], FxBuildHasher>,
}

fn literal(atom: u32, holds: bool) -> i64 {
    CONSTANTS + 2 * i64::from(atom) + i64::from(holds)
}

impl Weights {
    pub fn new(atoms: usize) -> Weights {
        Weights { atoms: atoms as u32, events: IndexSet::default() }
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// The guard on these atoms as a sum of products of events, whose form does not depend on the
    /// atoms. A literal is made an event, so that it enters the exp domain once for all rules.
    pub fn terms(&mut self, guard: &Guard, atoms: &[u32]) -> Vec<Vec<i64>> {
        let mut of = |atom: u32, holds| {
            self.plus([literal(atoms[atom as usize], holds), CERTAIN], IMPOSSIBLE)
        };
        match guard {
            Guard::Among(classes) => classes.iter().map(|&class| vec![of(class, true)]).collect(),
            Guard::Except(classes) if classes.len() <= 1 => {
                vec![classes.iter().map(|&class| of(class, false)).collect()]
            }
            Guard::Except(classes) => {
                let classes = classes.iter().map(|&class| atoms[class as usize]).collect();
                self.ranges_around(classes).into_iter().map(|event| vec![event]).collect()
            }
            Guard::Sets(partition) => {
                let mut products = Vec::new();
                let mut pending = vec![(partition.root(), Vec::new())];
                while let Some((index, path)) = pending.pop() {
                    match partition.at(index) {
                        Decision::Letter(0) => {}
                        Decision::Letter(_) => products.push(path),
                        Decision::Test(atom, sides) => {
                            for (side, holds) in sides.into_iter().zip([false, true]) {
                                pending.push((side, [&path[..], &[of(atom, holds)]].concat()));
                            }
                        }
                    }
                }
                products
            }
        }
    }

    /// The guard on these atoms as one event.
    pub fn event(&mut self, guard: &Guard, atoms: &[u32]) -> i64 {
        let Guard::Sets(partition) = guard else {
            let terms = self.terms(guard, atoms);
            let terms = terms.iter().map(|term| term.first().copied().unwrap_or(CERTAIN));
            return terms.fold(IMPOSSIBLE, |rest, event| self.plus([CERTAIN, event], rest));
        };
        let mut events = Vec::new();
        for &decision in &partition.decisions {
            events.push(match decision {
                Decision::Letter(letter) => i64::from(letter),
                Decision::Test(atom, sides) => self.add([false, true].map(|holds| {
                    [
                        literal(atoms[atom as usize], holds),
                        events[sides[usize::from(holds)] as usize],
                    ]
                })),
            });
        }
        events[partition.root() as usize]
    }

    fn add(&mut self, products: [Product; 2]) -> i64 {
        CONSTANTS + self.events.insert_full(products).0 as i64
    }

    fn plus(&mut self, product: Product, event: i64) -> i64 {
        match (product, event) {
            ([CERTAIN, only], IMPOSSIBLE) | ([_, IMPOSSIBLE], only) => only,
            _ => self.add([product, [CERTAIN, event]]),
        }
    }

    /// Two events for each of the `classes`, which between them have all the others.
    fn ranges_around(&mut self, mut classes: Vec<u32>) -> Vec<i64> {
        classes.sort_unstable();
        let mut events = vec![self.run(0..classes[0])];
        for &[before, after] in classes.array_windows() {
            // Ranges that are cut at the roundest number in them share their halves: N log N in all.
            let cut = after >> (before ^ after).ilog2() << (before ^ after).ilog2();
            events.extend([self.run((before + 1..cut).rev()), self.run(cut..after)]);
        }
        events.push(self.run((classes[classes.len() - 1] + 1..self.atoms).rev()));
        events
    }

    /// The event that the frame is one of the classes. Runs that start alike share their start.
    fn run(&mut self, classes: impl Iterator<Item = u32>) -> i64 {
        classes.fold(IMPOSSIBLE, |rest, class| self.plus([literal(class, true), CERTAIN], rest))
    }

    /// Works out the events, given the log-odds of the atoms.
    pub fn compute(&self, b: &mut Builder, trace: Trace, odds: Table, by_frame: bool) -> Timeline {
        let literals = Timeline::new(b, trace, "literals", 2 * i64::from(self.atoms), by_frame);
        let atoms = b.int(self.atoms.into());
        each(b, atoms, |b, atom| {
            let row = |holds| Column::Affine { first: literal(0, holds), step: 2 };
            let [fails, holds] = [false, true].map(|holds| row(holds).at(b, atom));
            each(b, trace.frames, |b, t| {
                let in_favour = b.load(odds, &[atom, t]);
                let against = b.unary(Unary::Neg, in_favour);
                for (row, opposed) in [(fails, in_favour), (holds, against)] {
                    let surprise = b.unary(Unary::Softplus, opposed);
                    let weight = b.unary(Unary::Neg, surprise);
                    literals.store(b, row, t, weight);
                }
            });
        });
        let events = Timeline::new(b, trace, "events", self.len() as i64, by_frame);
        if self.events.is_empty() {
            return events;
        }
        let column = |b: &mut Builder, side: usize, part: usize| {
            Column::new(b, "factors", &Vec::from_iter(self.events.iter().map(|it| it[side][part])))
        };
        let columns = [0, 1].map(|side| [0, 1].map(|part| column(b, side, part)));
        let work_out = |b: &mut Builder, index: Value, t: Value| {
            let products = columns.map(|product| {
                let [literal, event] = product.map(|column| column.at(b, index));
                let literal = literals.load(b, literal, t);
                let event = events.load(b, event, t);
                b.binary(Binary::Add, literal, event)
            });
            let sum = b.max(Max::LOG_SUM_EXP, &products);
            let own = b.with_int(Binary::Add, index, CONSTANTS);
            events.store(b, own, t, sum);
        };
        let count = b.int(self.len() as i64);
        if by_frame {
            each(b, trace.frames, |b, t| upwards(b, trace.zero, count, |b, it| work_out(b, it, t)));
        } else {
            upwards(b, trace.zero, count, |b, it| each(b, trace.frames, |b, t| work_out(b, it, t)));
        }
        events
    }
}

/// A table of weights by row and frame.
#[derive(Clone, Copy)]
pub struct Timeline {
    table: Table,
    /// Whether a frame's weights lie together, for a loop that reads them all at each frame.
    by_frame: bool,
}

impl Timeline {
    /// With the two constant rows, and room for this many more.
    fn new(b: &mut Builder, trace: Trace, name: &str, rows: i64, by_frame: bool) -> Timeline {
        let shape = axes(Extent::Const(CONSTANTS + rows), Extent::Size(0), by_frame).into();
        let table = b.function.new_table(name, TableKind::Assigned, Type::REAL, shape);
        let timeline = Timeline { table, by_frame };
        each(b, trace.frames, |b, t| {
            for (row, weight) in [(IMPOSSIBLE, f64::NEG_INFINITY), (CERTAIN, 0.0)] {
                let row = b.int(row);
                let weight = b.real(weight);
                timeline.store(b, row, t, weight);
            }
        });
        timeline
    }

    pub fn load(self, b: &mut Builder, row: Value, t: Value) -> Value {
        b.load(self.table, &axes(row, t, self.by_frame))
    }

    fn store(self, b: &mut Builder, row: Value, t: Value, weight: Value) {
        b.store(self.table, &axes(row, t, self.by_frame), weight);
    }
}

fn axes<T>(row: T, frame: T, by_frame: bool) -> [T; 2] {
    if by_frame { [frame, row] } else { [row, frame] }
}
