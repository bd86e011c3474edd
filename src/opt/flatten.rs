//! Makes reductions flat, so that their weights can be stored: short loops unroll, a guarded
//! candidate becomes −∞ where its guard fails, and nested maxima of one kind become one.
//!
//! It moves candidates to other positions, so it must run before differentiation.

use rustc_hash::FxHashMap;

use super::values::{Definitions, UseCounts, use_counts};
use crate::ir::{
    Binary, Block, Builder, Constant, For, Function, If, Max, Merge, Reduce, Renamer, Stmt, Value,
    contains, size_within,
};

const MAX_TRIPS: i64 = 4;
/// The most statements that unrolling one loop may make.
const MAX_UNROLLED: usize = 160;
/// The most candidates that merging may give one reduction.
const MAX_MERGED: usize = 16;

pub fn run(function: &mut Function) {
    let definitions = Definitions::of(function);
    function.rewrite_stages(|b, stage| flatten(b, &definitions, stage));
    let uses = use_counts(function);
    for stage in &mut function.stages {
        merge_nested(stage, &definitions, &uses);
    }
}

fn flatten(b: &mut Builder, definitions: &Definitions, block: Block) {
    for mut stmt in block {
        b.rewrite_blocks(&mut stmt, |b, inner| flatten(b, definitions, inner));
        match stmt {
            Stmt::For(range) if let Some(trips) = unrolled_trips(definitions, &range) => {
                unroll(b, &range, trips)
            }
            Stmt::Reduce(reduce) if !offers_in_loop(&reduce.body) => {
                let body = lift(b, reduce.body).into_iter().map(Stmt::Offer).collect();
                b.push(Stmt::Reduce(Reduce { body, ..reduce }));
            }
            _ => b.push(stmt),
        }
    }
}

fn unrolled_trips(definitions: &Definitions, range: &For) -> Option<i64> {
    let trips = definitions.distance(range.start, range.end).filter(|_| !range.lanes)?;
    if !(1..=MAX_TRIPS).contains(&trips) {
        return None;
    }
    size_within(&range.body, MAX_UNROLLED / trips as usize)?;
    let has_loops = contains(&range.body, |stmt| matches!(stmt, Stmt::For(_)));
    (trips == 1 || !has_loops).then_some(trips)
}

fn unroll(b: &mut Builder, range: &For, trips: i64) {
    for trip in 0..trips {
        let step = if range.reversed { trips - 1 - trip } else { trip };
        let at = b.with_int(Binary::Add, range.start, step);
        Renamer::binding(range.counter, at).paste(b, &range.body);
    }
}

fn offers_in_loop(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| match stmt {
        Stmt::If(branch) => offers_in_loop(&branch.then) || offers_in_loop(&branch.otherwise),
        Stmt::For(_) | Stmt::Repeat { .. } => stmt.offers(),
        _ => false,
    })
}

/// Writes a block without its offers, and gives their candidates in order.
fn lift(b: &mut Builder, block: Block) -> Vec<Value> {
    let mut candidates = Vec::new();
    for stmt in block {
        match stmt {
            Stmt::Offer(candidate) => candidates.push(candidate),
            Stmt::If(If { condition, then, otherwise, mut merges }) => {
                let (then, first) = b.block(|b| lift(b, then));
                let (otherwise, second) = b.block(|b| lift(b, otherwise));
                let arms = first
                    .into_iter()
                    .map(|x| (x, true))
                    .chain(second.into_iter().map(|x| (x, false)));
                for (candidate, is_then) in arms {
                    let ty = b.ty(candidate);
                    let result = b.function.new_value(ty);
                    let absent = b.real_as(ty, f64::NEG_INFINITY);
                    let (then, otherwise) =
                        if is_then { (candidate, absent) } else { (absent, candidate) };
                    merges.push(Merge { result, then, otherwise });
                    candidates.push(result);
                }
                b.push(Stmt::If(If { condition, then, otherwise, merges }));
            }
            _ => b.push(stmt),
        }
    }
    candidates
}

/// Gives the candidates of a flat maximum to the one in the same block that alone uses it, and
/// drops those that are −∞.
fn merge_nested(block: &mut Block, definitions: &Definitions, uses: &UseCounts) {
    let mut mergeable = FxHashMap::<Value, (Max, Vec<Value>)>::default();
    for stmt in block {
        stmt.blocks_mut().into_iter().for_each(|inner| merge_nested(inner, definitions, uses));
        let Stmt::Reduce(reduce) = stmt else { continue };
        let Some(mut offered) = reduce.flat_candidates() else { continue };
        offered.retain(|&x| definitions.constant(x) != Some(Constant::real(f64::NEG_INFINITY)));
        let mut room = MAX_MERGED.saturating_sub(offered.len());
        let mut candidates = Vec::new();
        for candidate in offered {
            match mergeable.remove(&candidate) {
                Some((max, inner)) if max == reduce.max && inner.len() <= room + 1 => {
                    room = room + 1 - inner.len();
                    candidates.extend(inner);
                }
                _ => candidates.push(candidate),
            }
        }
        reduce.body = candidates.iter().copied().map(Stmt::Offer).collect();
        if reduce.max.properties().associative && uses[reduce.result] == 1 {
            mergeable.insert(reduce.result, (reduce.max, candidates));
        }
    }
}
