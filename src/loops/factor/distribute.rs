//! The ways to give one loop of a maximum a maximum of its own. Each comes with that one's result.

use std::slice;

use super::site::{Levels, Mover, Site, bit};
use super::sum::Addend;
use crate::ir::{
    Binary, Block, Builder, Comparison, Function, If, Merge, Reduce, Stmt, Value, contains,
};
use crate::reduction::Properties;

/// `max(f(d, p) + g(d) for d, p)` becomes `max(max(f(d, p) for p) + g(d) for d)`.
pub fn nest_each_loop(site: &Site) -> Vec<(Function, Value)> {
    let loops = site.own_loops();
    loops.iter().filter(|_| loops.len() > 1).filter_map(|&level| nest(site, level)).collect()
}

fn nest(site: &Site, inner: usize) -> Option<(Function, Value)> {
    let others = Vec::from_iter((site.depth + 1..site.levels.len()).filter(|&it| it != inner));
    let (within, beside): (Vec<_>, Vec<_>) =
        site.addends()?.into_iter().partition(|addend| addend.loops & bit(inner) != 0);
    let can_go_last = others.iter().all(|&level| site.loops_of_header(level) & bit(inner) == 0)
        && site.header(inner).iter().all(|&bound| site.depth_of(bound) <= site.depth);
    let Properties { associative, selects, .. } = site.reduce.max.properties();
    // The first of equal candidates wins, so their order must stay.
    let may_regroup = associative && (!selects || inner + 1 == site.levels.len());
    (may_regroup && can_go_last && !within.is_empty()).then_some(())?;

    let max = site.reduce.max;
    let mut part = None;
    let function = site.rewritten(site.depth, |b| {
        let mut mover = site.mover(site.depth);
        // The other addends may be out of range if the loop is empty.
        let (mut instead, runs) = b.block(|b| mover.is_entered(b, inner));
        let (offers, ()) = b.block(|b| {
            mover.nest(b, &others, Levels::MAX, &mut |b, mover| {
                let best = maximum(b, site, mover, inner, None, &within);
                part = Some(best);
                let candidate = match selects && !beside.is_empty() {
                    true => {
                        let rest = mover.sum(b, None, &beside);
                        let infinity = b.real(f64::INFINITY);
                        let is_infinite = b.compare(Comparison::Eq, rest, infinity);
                        let then = b.block(|b| maximum(b, site, mover, inner, Some(rest), &within));
                        let otherwise = b.block(|b| b.binary(Binary::Add, best, rest));
                        b.merge(is_infinite, then, otherwise)
                    }
                    false => mover.sum(b, part, &beside),
                };
                b.push(Stmt::Offer(candidate));
            })
        });
        let then = b.block(|b| b.reduce(max, offers));
        let otherwise = b.block(|b| b.real(f64::NEG_INFINITY));
        instead.push(either(runs, site.reduce.result, then, otherwise));
        [instead, Block::new()]
    });
    Some((function, part?))
}

/// The maximum, over one loop, of `first` plus the addends.
fn maximum(
    b: &mut Builder,
    site: &Site,
    mover: &Mover,
    level: usize,
    first: Option<Value>,
    addends: &[Addend],
) -> Value {
    let (offers, ()) = b.block(|b| {
        mover.nest(b, &[level], Levels::MAX, &mut |b, mover| {
            let candidate = mover.sum(b, first, addends);
            b.push(Stmt::Offer(candidate));
        })
    });
    b.reduce(site.reduce.max, offers)
}

/// A branch that gives `result` the value of one of two finished blocks.
pub fn either(condition: Value, result: Value, a: (Block, Value), b: (Block, Value)) -> Stmt {
    let merges = vec![Merge { result, then: a.1, otherwise: b.1 }];
    Stmt::If(If { condition, then: a.0, otherwise: b.0, merges })
}

/// `max(x, f(p) for p)` becomes `max(x, max(f(p) for p))`.
pub fn part_each_loop(site: &Site) -> Vec<(Function, Value)> {
    let body = &site.reduce.body;
    let offering = Vec::from_iter((0..body.len()).filter(|&position| body[position].offers()));
    // What offers nothing moves ahead of the rest, so no order among them may matter.
    let has_order = contains(body, |stmt| matches!(stmt, Stmt::Declare(..) | Stmt::Check { .. }));
    let loops = offering.iter().filter(|&&position| matches!(body[position], Stmt::For(_)));
    loops
        .filter(|_| offering.len() > 1 && !has_order && site.reduce.max.properties().associative)
        .map(|&it| part(site, it))
        .collect()
}

fn part(site: &Site, position: usize) -> (Function, Value) {
    let Reduce { max, body, result, .. } = site.reduce;
    let mut part = *result;
    let function = site.rewritten(site.depth, |b| {
        let write = |b: &mut Builder| {
            b.extend(body.iter().filter(|stmt| !stmt.offers()).cloned());
            part = b.reduce(*max, slice::from_ref(&body[position]).to_vec());
            let mut body = body.clone();
            body[position] = Stmt::Offer(part);
            body.retain(Stmt::offers);
            b.push(Stmt::Reduce(Reduce { body, ..*site.reduce }));
        };
        [b.block(write).0, Block::new()]
    });
    (function, part)
}
