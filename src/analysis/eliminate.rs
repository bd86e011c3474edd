//! Fourier-Motzkin elimination: inequalities go in, and consequences of theirs in fewer symbols
//! come out. Constants are rounded as they go, since symbols are integers.

use rustc_hash::FxHashMap;

use super::{Linear, Symbol};

/// Rows past this many are dropped, which loses proofs but makes no false one.
const MAX_ROWS: usize = 256;

/// Forms without the `unwanted` symbols that are not negative wherever none of `rows` is, or None
/// if that is nowhere. Each row that is handled costs one unit of `fuel`.
pub fn eliminate(
    mut rows: Vec<Linear>,
    unwanted: impl Fn(Symbol) -> bool,
    fuel: &mut usize,
) -> Option<Vec<Linear>> {
    loop {
        rows = tidy(rows)?;
        *fuel = fuel.saturating_sub(rows.len());
        let Some(symbol) = easiest(&rows, &unwanted) else {
            return Some(rows);
        };
        let (bounds, mut rest): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| row.coefficient(symbol) != 0);
        let (lower, upper): (Vec<_>, Vec<_>) =
            bounds.iter().partition(|row| row.coefficient(symbol) > 0);
        let pairs = lower.iter().flat_map(|&low| upper.iter().map(move |&high| (low, high)));
        let room = MAX_ROWS.saturating_sub(rest.len()).min(*fuel);
        rest.extend(pairs.take(room).map(|(low, high)| {
            low * -high.coefficient(symbol) + &(high * low.coefficient(symbol))
        }));
        rows = rest;
    }
}

/// Rounds the rows, and drops those that say nothing new or that could overflow when combined.
fn tidy(rows: Vec<Linear>) -> Option<Vec<Linear>> {
    let mut kept = Vec::with_capacity(rows.len());
    for row in rows.into_iter().map(Linear::rounded) {
        let is_small = row.terms().iter().all(|term| term.1.abs() <= 1 << 50);
        match row.as_constant() {
            Some(..0) => return None,
            None if is_small && row.constant.abs() <= 1 << 72 => kept.push(row),
            _ => {}
        }
    }
    kept.sort_unstable();
    kept.dedup_by(|weaker, stronger| weaker.terms() == stronger.terms());
    Some(kept)
}

/// The symbol that leaves the fewest rows, among those whose elimination loses nothing about
/// integers if there are any: those with only coefficients of 1 on one side.
fn easiest(rows: &[Linear], unwanted: &impl Fn(Symbol) -> bool) -> Option<Symbol> {
    #[derive(Clone, Copy, Default)]
    struct Side {
        rows: usize,
        scaled: bool,
    }
    let mut sides = FxHashMap::<Symbol, [Side; 2]>::default();
    for &(symbol, coefficient) in rows.iter().flat_map(Linear::terms) {
        let side = &mut sides.entry(symbol).or_default()[usize::from(coefficient > 0)];
        side.rows += 1;
        side.scaled |= coefficient.abs() > 1;
    }
    let candidates = sides.into_iter().filter(|&(symbol, _)| unwanted(symbol));
    let cost =
        |(symbol, [a, b]): (Symbol, [Side; 2])| (a.scaled && b.scaled, a.rows * b.rows, symbol);
    candidates.map(cost).min().map(|(_, _, symbol)| symbol)
}
