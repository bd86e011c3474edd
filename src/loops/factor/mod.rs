//! Factoring: the distributive law, applied to maxima of sums.
//!
//! A program is easiest to write as one maximum over all its choices, which repeats work and hides
//! matrix products. But a term that ignores a loop can leave it, and what is left may then ignore
//! another loop, so that one table serves all of that loop's iterations.
//!
//! ```text
//! for a:                                   for b, d: pair[b, d] = max(c[i, k, b] + c[k, j, d] for k)
//!   max(c[i, k, b] + c[k, j, d]      →     for b, a: part[b, a] = max(pair[b, d] + rule[a, b, d] for d)
//!       + rule[a, b, d] for k, b, d)       for a: max(part[b, a] for b)
//! ```
//!
//! The law fails at +∞, since ∞ + max(−∞, 0) is no NaN. A hard maximum tests for that. A soft one
//! must be in the exp domain, where a guard leaves +∞ and NaN to the function as it was written.

mod distribute;
mod matrix;
mod site;
mod sum;
mod table;
mod window;

use rustc_hash::FxHashSet;

use self::site::Site;
use self::table::{Gain, Sharing};
use crate::analysis::Bounds;
use crate::ir::{Function, Reduce, Stmt, Type, Value};

/// Each trial copies the function and analyses it again.
const MAX_STATEMENTS: usize = 2_000;
const MAX_TRIALS: usize = 64;

/// For an optimised function. What it gives has dead and loop-invariant code.
pub fn run(function: &Function) -> Option<Function> {
    (function.size() <= MAX_STATEMENTS).then_some(())?;
    let mut factored = None;
    let mut tried = FxHashSet::default();
    for _ in 0..MAX_TRIALS {
        let current = factored.as_ref().unwrap_or(function);
        let Some(result) = looped(current).iter().map(|it| it.result).find(|&it| tried.insert(it))
        else {
            break;
        };
        if let Some(better) = improve(current, result, &mut tried) {
            tried.remove(&result);
            factored = Some(better);
        }
    }
    factored
}

/// Whether every soft maximum that `run` made of `original` is in the exp domain in `formatted`.
pub fn is_guarded(formatted: &Function, original: &Function) -> bool {
    looped(formatted).iter().all(|it| {
        it.result.index() < original.values.len()
            || !it.max.properties().sums_exponentials
            || matches!(formatted[it.result], Type::Exp(_))
    })
}

/// The maxima that have a loop, outer ones first.
fn looped(function: &Function) -> Vec<&Reduce> {
    let mut maxima = Vec::new();
    let mut used = FxHashSet::default();
    function.walk(|stmt| used.extend(stmt.operands()));
    function.walk(|stmt| match stmt {
        // A derived kernel may read the weights of the candidates as they were written.
        Stmt::Reduce(it)
            if it.flat_candidates().is_none()
                && !used.contains(&it.residuals.top)
                && !used.contains(&it.residuals.rest) =>
        {
            maxima.push(it)
        }
        _ => {}
    });
    maxima
}

/// One step on the maximum with this result. `settled` gains those that it is no use to try.
fn improve(function: &Function, result: Value, settled: &mut FxHashSet<Value>) -> Option<Function> {
    let bounds = Bounds::of(function);
    let site = Site::of(function, &bounds, result)?;
    if let Some(sharing) = Sharing::of(&site) {
        return Some(sharing.apply(&site));
    }
    if let Some(formed) = matrix::form(&site, settled) {
        return Some(formed);
    }
    let nested = distribute::nest_each_loop(&site).into_iter().filter_map(share);
    let best = nested.max_by_key(|&(gain, _)| gain).map(|(_, shared)| shared);
    best.or_else(|| {
        let mut parts = distribute::part_each_loop(&site).into_iter();
        parts.find_map(|(parted, inner)| {
            let is_product = Site::of(&parted, &Bounds::of(&parted), inner)?.column().is_some();
            improve(&parted, inner, settled).or(is_product.then_some(parted))
        })
    })
}

/// The function with a table for the maximum that has this result, if that gains anything.
fn share((function, result): (Function, Value)) -> Option<(Gain, Function)> {
    let bounds = Bounds::of(&function);
    let site = Site::of(&function, &bounds, result)?;
    Sharing::of(&site).map(|sharing| (sharing.gain, sharing.apply(&site)))
}
