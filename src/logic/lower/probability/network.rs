//! Any number of automata of any size, side by side as one graph in constant tables.

use super::edges::Edges;
use super::masses::Masses;
use super::weights::{Timeline, Weights};
use crate::ir::{Binary, Builder, Comparison, Extent, Max, Stmt, TableKind, Type, Value};
use crate::logic::lower::loops::{each, upwards};
use crate::logic::lower::recurrences::Trace;
use crate::logic::lower::rows::Column;

#[derive(Default)]
pub struct Network {
    /// For each state, 1 if an automaton starts in it.
    starts: Vec<i64>,
    /// For each state, the source of each edge into it.
    sources: Lists,
    /// The event of each of those edges.
    events: Vec<i64>,
    /// For each automaton, its accepting states and then the others.
    verdicts: Lists,
}

/// Lists of states, end to end.
struct Lists<T = Vec<i64>> {
    states: T,
    /// Where each starts, and where the last ends.
    bounds: T,
}

impl Default for Lists {
    fn default() -> Lists {
        Lists { states: Vec::new(), bounds: vec![0] }
    }
}

impl Lists {
    fn push(&mut self, first: usize, states: impl Iterator<Item = usize>) {
        self.states.extend(states.map(|state| (first + state) as i64));
        self.bounds.push(self.states.len() as i64);
    }

    fn columns(&self, b: &mut Builder) -> Lists<Column> {
        let states = Column::new(b, "states", &self.states);
        Lists { states, bounds: Column::new(b, "bounds", &self.bounds) }
    }
}

impl Lists<Column> {
    /// The log-sum-exp over one list of what `term` makes of each entry's place and state.
    fn sum(
        &self,
        b: &mut Builder,
        list: Value,
        term: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Value {
        let start = self.bounds.at(b, list);
        let next = b.with_int(Binary::Add, list, 1);
        let end = self.bounds.at(b, next);
        let (offers, ()) = b.block(|b| {
            upwards(b, start, end, |b, place| {
                let state = self.states.at(b, place);
                let candidate = term(b, place, state);
                b.push(Stmt::Offer(candidate));
            });
        });
        b.reduce(Max::LOG_SUM_EXP, offers)
    }
}

impl Network {
    pub fn add(&mut self, edges: &Edges, atoms: &[u32], weights: &mut Weights) {
        let first = self.starts.len();
        let states = 0..edges.accepts.len();
        let events = Vec::from_iter(edges.guards.iter().map(|guard| weights.event(guard, atoms)));
        self.starts.extend(states.clone().map(|state| i64::from(state == 0)));
        for incoming in &edges.incoming {
            self.sources.push(first, incoming.iter().map(|&(source, _)| source));
            self.events.extend(incoming.iter().map(|&(_, guard)| events[guard]));
        }
        for verdict in [true, false] {
            self.verdicts.push(first, states.clone().filter(|&it| edges.accepts[it] == verdict));
        }
    }

    pub fn edges(&self) -> usize {
        self.events.len()
    }

    /// Writes the automata's masses, from place `first` on.
    pub fn compute(
        &self,
        b: &mut Builder,
        trace: Trace,
        weights: Timeline,
        masses: Masses,
        first: i64,
    ) {
        let count = self.starts.len() as i64;
        let shape = vec![Extent::Size(0).plus(1), Extent::Const(count)];
        let v = b.function.new_table("forward", TableKind::Assigned, Type::REAL, shape);
        let states = b.int(count);
        let starts = Column::new(b, "starts", &self.starts);
        each(b, states, |b, state| {
            let flag = starts.at(b, state);
            let is_other = b.compare(Comparison::Eq, flag, trace.zero);
            let [impossible, certain] = [f64::NEG_INFINITY, 0.0].map(|x| b.real(x));
            let start = b.select(is_other, impossible, certain);
            b.store(v, &[trace.zero, state], start);
        });

        let events = Column::new(b, "guards", &self.events);
        let sources = self.sources.columns(b);
        upwards(b, trace.zero, trace.frames, |b, t| {
            let next = b.with_int(Binary::Add, t, 1);
            each(b, states, |b, state| {
                let total = sources.sum(b, state, |b, edge, source| {
                    let before = b.load(v, &[t, source]);
                    let event = events.at(b, edge);
                    let weight = weights.load(b, event, t);
                    b.binary(Binary::Add, before, weight)
                });
                b.store(v, &[next, state], total);
            });
        });

        let verdicts = self.verdicts.columns(b);
        let automata = b.int(self.verdicts.bounds.len() as i64 / 2);
        each(b, automata, |b, automaton| {
            let both = [0, 1].map(|first| {
                let list = Column::Affine { first, step: 2 }.at(b, automaton);
                verdicts.sum(b, list, |b, _, state| b.load(v, &[trace.frames, state]))
            });
            masses.store(b, first, automaton, both);
        });
    }
}
