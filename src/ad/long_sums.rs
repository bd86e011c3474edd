//! Finds the tables whose adjoints are sums of very many terms, which `f32` would get wrong.
//!
//! They are those that a nest of loops only reads, at an index that two or more of its loops leave
//! alone or reach only through data, as in `substitution[a[i], b[j]]`. Where terms cancel,
//! one such loop is enough.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Bounds;
use crate::ir::{Extent, Function, Op, SHORT_SUM, Stmt, Table, TableKind, Value, walk};

pub fn find(function: &Function) -> FxHashSet<Table> {
    let mut found = FxHashSet::default();
    for outermost in function.stages.iter().flatten() {
        let (moved_by, crowded) = Default::default();
        let mut survey = LoadSurvey { function, moved_by, crowded };
        survey.stmt(outermost, 0);
        walk(std::slice::from_ref(outermost), &mut |stmt| {
            if let Stmt::Store { table, .. } = stmt {
                survey.crowded.remove(table);
            }
        });
        found.extend(survey.crowded);
    }
    found
}

/// The counters of the loops that are too short for a sum over them to need `f64`.
pub fn short_loops(function: &Function) -> FxHashSet<Value> {
    let mut short = FxHashSet::default();
    if function.adjoint_facts.cancels {
        return short;
    }
    let bounds = Bounds::of(function);
    function.walk(|stmt| {
        if let Stmt::For(range) = stmt
            && matches!(bounds.trips(range.counter), Some(Extent::Const(..=SHORT_SUM)))
        {
            short.insert(range.counter);
        }
    });
    short
}

/// A set of the loops around a statement, with a bit for each depth.
type LoopSet = u64;

struct LoadSurvey<'f> {
    function: &'f Function,
    /// The loops whose counters each value follows, other than through data.
    moved_by: FxHashMap<Value, LoopSet>,
    /// The tables with a load that too many of its loops do not move.
    crowded: FxHashSet<Table>,
}

impl LoadSurvey<'_> {
    fn stmt(&mut self, stmt: &Stmt, depth: u32) {
        let operands = stmt.operands();
        let mut loops = operands.iter().filter_map(|x| self.moved_by.get(x)).fold(0, |a, b| a | b);
        let mut inner_depth = depth;
        match stmt {
            Stmt::For(_) => {
                loops |= LoopSet::checked_shl(1, depth).unwrap_or(0);
                inner_depth += 1;
            }
            Stmt::Let(_, Op::Load(table, _))
                if !matches!(self.function[*table].kind, TableKind::Constant(_)) =>
            {
                let idle_loops = depth.saturating_sub(loops.count_ones());
                let too_many = if self.function.adjoint_facts.cancels { 1 } else { 2 };
                self.crowded.extend((idle_loops >= too_many).then_some(*table));
                loops = 0;
            }
            _ => {}
        }
        self.moved_by.extend(stmt.results().into_iter().map(|result| (result, loops)));
        stmt.blocks().into_iter().flatten().for_each(|inner| self.stmt(inner, inner_depth));
    }
}
