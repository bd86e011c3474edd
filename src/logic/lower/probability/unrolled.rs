//! The rules that share a small automaton: one loop over them, with every edge written out.

use rustc_hash::FxHashMap;

use super::edges::Edges;
use super::masses::Masses;
use super::weights::{Timeline, Weights};
use crate::ir::{Binary, Builder, Extent, Max, TableKind, Type, Value};
use crate::logic::lower::loops::{each, upwards};
use crate::logic::lower::recurrences::Trace;
use crate::logic::lower::rows::Column;

pub struct Unrolled {
    edges: Edges,
    /// For each guard, its sum of products for the first rule.
    form: Vec<Vec<Vec<i64>>>,
    /// For each rule, the events that are those factors, in turn.
    rows: Vec<Vec<i64>>,
}

impl Unrolled {
    pub fn new<'a>(
        edges: Edges,
        atoms_of_rules: impl Iterator<Item = &'a [u32]>,
        weights: &mut Weights,
    ) -> Unrolled {
        let mut form = Vec::new();
        let mut rows = Vec::new();
        for atoms in atoms_of_rules {
            form = Vec::from_iter(edges.guards.iter().map(|guard| weights.terms(guard, atoms)));
            rows.push(form.iter().flatten().flatten().copied().collect());
        }
        Unrolled { edges, form, rows }
    }

    pub fn rules(&self) -> i64 {
        self.rows.len() as i64
    }

    /// Writes the rules' masses, from place `first` on.
    pub fn compute(
        &self,
        b: &mut Builder,
        trace: Trace,
        events: Timeline,
        masses: Masses,
        first: i64,
    ) {
        let shape = vec![Extent::Const(self.rules()), Extent::Size(0).plus(1)];
        let mut table =
            |_| b.function.new_table("state", TableKind::Assigned, Type::REAL, shape.clone());
        let states = Vec::from_iter(self.edges.accepts.iter().map(&mut table));
        // Equal columns are one table, so that a weight that two guards have is loaded once.
        let mut known = FxHashMap::default();
        let columns = Vec::from_iter((0..self.rows[0].len()).map(|factor| {
            let rows = Vec::from_iter(self.rows.iter().map(|rows| rows[factor]));
            *known.entry(rows).or_insert_with_key(|rows| Column::new(b, "factors", rows))
        }));
        let rules = b.int(self.rules());
        each(b, rules, |b, rule| {
            let rows = Vec::from_iter(columns.iter().map(|column| column.at(b, rule)));
            for (state, &table) in states.iter().enumerate() {
                let start = b.real(if state == 0 { 0.0 } else { f64::NEG_INFINITY });
                b.store(table, &[rule, trace.zero], start);
            }
            let load_states = |b: &mut Builder, t| {
                Vec::from_iter(states.iter().map(|&it| b.load(it, &[rule, t])))
            };
            upwards(b, trace.zero, trace.frames, |b, t| {
                let weights = self.weights(b, events, &rows, t);
                let before = load_states(b, t);
                let next = b.with_int(Binary::Add, t, 1);
                for (edges, &table) in self.edges.incoming.iter().zip(&states) {
                    let arrive = |&(source, guard): &(usize, usize)| {
                        product(b, [before[source]].into_iter().chain(weights[guard]))
                    };
                    let arrivals = Vec::from_iter(edges.iter().filter_map(arrive));
                    let total = sum(b, &arrivals);
                    b.store(table, &[rule, next], total);
                }
            });
            let last = load_states(b, trace.frames);
            let both = [true, false].map(|verdict| {
                let ends = last.iter().zip(&self.edges.accepts).filter(|end| *end.1 == verdict);
                sum(b, &Vec::from_iter(ends.map(|(&end, _)| end)))
            });
            masses.store(b, first, rule, both);
        });
    }

    /// Each guard's weight at a frame, or `None` for one that every frame passes.
    fn weights(
        &self,
        b: &mut Builder,
        events: Timeline,
        rows: &[Value],
        t: Value,
    ) -> Vec<Option<Value>> {
        let mut rows = rows.iter();
        let mut term = |b: &mut Builder, factors: &[i64]| {
            let own = rows.by_ref().take(factors.len());
            let loaded = Vec::from_iter(own.map(|&row| events.load(b, row, t)));
            product(b, loaded)
        };
        let weight = |terms: &Vec<Vec<i64>>| {
            let terms: Option<Vec<_>> = terms.iter().map(|factors| term(b, factors)).collect();
            terms.map(|terms| sum(b, &terms))
        };
        self.form.iter().map(weight).collect()
    }
}

/// Of probabilities that are held as their logarithms.
fn product(b: &mut Builder, factors: impl IntoIterator<Item = Value>) -> Option<Value> {
    factors.into_iter().reduce(|x, y| b.binary(Binary::Add, x, y))
}

fn sum(b: &mut Builder, terms: &[Value]) -> Value {
    match *terms {
        [] => b.real(f64::NEG_INFINITY),
        [only] => only,
        _ => b.max(Max::LOG_SUM_EXP, terms),
    }
}
