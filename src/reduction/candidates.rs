//! Sweeps over the candidates of a reduction: from registers, from a buffer, or worked out again.
//!
//! A smooth maximum reads its candidates at least twice. Cheap ones are worked out again, and costly
//! ones are kept in a buffer. Either is sound, since the body of a reduction stores nothing.

use super::Expansion;
use super::offers::{self, Loops, map_offers, offers_alone};
use crate::ir::{
    Binary, Block, Builder, Extent, Float, Op, Reduce, SHORT_SUM, Stmt, TableKind, Type, Unary,
    Value, contains,
};
use crate::numerics::Number;

pub enum Candidates {
    Flat(Vec<Number>),
    /// The bodies that offer them on the next sweep and on the ones after it.
    Looped {
        next: Block,
        later: Block,
    },
}

impl Candidates {
    /// Whether a sweep takes them one after another, and not several at once in lanes.
    pub fn come_in_turn(&self) -> bool {
        let Candidates::Looped { next, .. } = self else { return true };
        !contains(next, |stmt| matches!(stmt, Stmt::For(range) if range.lanes && stmt.offers()))
    }
}

/// A maximum, minimum or sum over the candidates, in the given format.
pub type Total = (Binary, Float);

/// Whether a candidate costs more to work out than to store and load.
fn is_costly(body: &[Stmt]) -> bool {
    contains(body, |stmt| match stmt {
        Stmt::For(_) => !stmt.offers(),
        Stmt::Let(_, Op::Unary(op, _)) => op.is_transcendental() || *op == Unary::Sqrt,
        Stmt::Let(_, Op::Binary(op, ..)) => *op == Binary::Pow,
        _ => matches!(stmt, Stmt::Reduce(_)),
    })
}

fn has_looped_reduction(body: &[Stmt]) -> bool {
    contains(body, |stmt| matches!(stmt, Stmt::Reduce(inner) if inner.flat_candidates().is_none()))
}

impl dyn Expansion + '_ {
    /// `sweeps_often` asks for a buffer even if the candidates are cheap.
    pub(super) fn candidates(
        &mut self,
        b: &mut Builder,
        reduce: &Reduce,
        sweeps_often: bool,
    ) -> Candidates {
        match reduce.flat_candidates() {
            Some(all) => Candidates::Flat(all.iter().map(|&it| self.candidate(b, it)).collect()),
            None => self.looped(b, reduce.body.clone(), sweeps_often || is_costly(&reduce.body)),
        }
    }

    /// The candidates of `body`, buffered if that is wanted and the shapes bound their number.
    /// A nest of loops could need a buffer larger than any table, so it gets one only where the
    /// work would otherwise double with each level of reductions.
    fn looped(&mut self, b: &mut Builder, body: Block, buffers: bool) -> Candidates {
        let nests = offers::nests(&body);
        let is_modest = nests.iter().all(|nest| nest.len() <= 1) || has_looped_reduction(&body);
        let Some(shapes) = self.shapes(&nests).filter(|_| buffers && is_modest) else {
            return Candidates::Looped { later: offers_alone(&body), next: body };
        };
        let index = |b: &mut Builder, loops: Loops| {
            Vec::from_iter(
                loops.iter().map(|&(counter, start)| b.binary(Binary::Sub, counter, start)),
            )
        };
        let kind = TableKind::Buffer { per_lane: self.in_lanes() };
        let mut tables = Vec::new();
        let next = map_offers(b, &body, &[], &mut |b, candidate, loops| {
            let shape = shapes[tables.len()].clone();
            let table = b.function.new_table("candidates", kind.clone(), b.ty(candidate), shape);
            let index = index(b, loops);
            b.store(table, &index, candidate);
            b.push(Stmt::Offer(candidate));
            tables.push(table);
        });
        let mut tables = tables.into_iter();
        let later = map_offers(b, &body, &[], &mut |b, _, loops| {
            let index = index(b, loops);
            let candidate = b.load(tables.next().expect("each offer has a buffer"), &index);
            b.push(Stmt::Offer(candidate));
        });
        Candidates::Looped { next, later: offers_alone(&later) }
    }

    fn shapes(&self, nests: &[Vec<Value>]) -> Option<Vec<Vec<Extent>>> {
        let shape = |nest: &Vec<Value>| nest.iter().map(|&it| self.bounds().room(it)).collect();
        nests.iter().map(shape).collect()
    }

    /// A function of each plain candidate, which many sweeps will read.
    pub(super) fn mapped(
        &mut self,
        b: &mut Builder,
        candidates: Candidates,
        function: impl Fn(&mut Builder, Value) -> Value,
    ) -> Candidates {
        match candidates {
            Candidates::Flat(all) => Candidates::Flat(
                all.iter().map(|x| Number::Plain(function(b, x.plain()))).collect(),
            ),
            Candidates::Looped { next, .. } => {
                let body = map_offers(b, &next, &[], &mut |b, candidate, _| {
                    let mapped = function(b, candidate);
                    b.push(Stmt::Offer(mapped));
                });
                self.looped(b, body, true)
            }
        }
    }

    /// The format in which to add up one term for each candidate, if the terms are in `float`.
    pub(super) fn sum_format(&self, candidates: &Candidates, float: Float) -> Float {
        let Candidates::Looped { next, .. } = candidates else { return float };
        let is_short = |shape: &Vec<Extent>| match shape[..] {
            [] => true,
            [ref length] => length.is_at_most(SHORT_SUM) || self.arithmetic().counted_sums,
            _ => false,
        };
        let shapes = self.shapes(&offers::nests(next));
        if shapes.is_some_and(|shapes| shapes.iter().all(is_short)) { float } else { Float::F64 }
    }

    /// Calls `visit` on each candidate, in order.
    pub(super) fn sweep(
        &mut self,
        b: &mut Builder,
        candidates: &mut Candidates,
        visit: &mut dyn FnMut(&mut Builder, Number),
    ) {
        match candidates {
            Candidates::Flat(all) => all.iter().for_each(|&candidate| visit(b, candidate)),
            Candidates::Looped { next, later } => {
                self.splice(b, &std::mem::replace(next, later.clone()), visit)
            }
        }
    }

    /// One sweep that combines the terms of each candidate. A NaN term may spoil a maximum or not.
    pub(super) fn totals<const N: usize>(
        &mut self,
        b: &mut Builder,
        candidates: &mut Candidates,
        totals: [Total; N],
        mut terms: impl FnMut(&mut Builder, Number) -> [Value; N],
    ) -> [Value; N] {
        let mut terms = |b: &mut Builder, candidate| -> [Value; N] {
            let terms = terms(b, candidate);
            std::array::from_fn(|n| b.convert(Type::Real(totals[n].1), terms[n]))
        };
        if let Candidates::Flat(all) = candidates
            && let [first, others @ ..] = &all[..]
        {
            return others.iter().fold(terms(b, *first), |so_far, &candidate| {
                let terms = terms(b, candidate);
                std::array::from_fn(|n| b.binary(totals[n].0, terms[n], so_far[n]))
            });
        }
        let vars = totals.map(|(combine, float)| {
            let start = b.real_as(Type::Real(float), combine.neutral());
            b.declare(combine, start)
        });
        self.sweep(b, candidates, &mut |b, candidate| {
            let terms = terms(b, candidate);
            vars.iter().zip(terms).for_each(|(&var, term)| b.update(var, term));
        });
        vars.map(|var| b.read(var))
    }
}
