//! Gives loops of their own to the additions of a vector loop that overlap others.
//!
//! The backward pass of DTW adds to `v[d, r]` and to `v[d, r - 1]`. A processor cannot load a
//! vector that straddles two recent stores until both have reached the cache, so each such pair
//! stalls. A loop is copied only if it recomputes no maximum and stores nothing.

use ltlc_runtime::abi::LANES;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Forms, Linear};
use crate::ir::{Block, Builder, For, Function, Op, Renamer, Stmt, Table, Value, retain, walk};

/// The most additions in a loop that are compared with each other.
const MOST_ADDITIONS: usize = 64;

type Cell = (Table, Vec<Linear>);

pub fn run(function: &mut Function) {
    let forms = Forms::of(function);
    for stage in std::mem::take(&mut function.stages) {
        let mut b = Builder::new(function);
        separate(&mut b, stage, &forms);
        let stage = b.finish();
        function.stages.push(stage);
    }
}

fn separate(b: &mut Builder, block: Block, forms: &Forms) {
    for mut stmt in block {
        if let Stmt::For(range) = &stmt
            && range.lanes
            && let Some(rounds) = rounds(range, forms)
        {
            let last = rounds.values().copied().max().unwrap_or(0);
            for round in 0..=last {
                let part = Stmt::For(part(range, round, &rounds, forms));
                Renamer::default().paste(b, &[part]);
            }
            continue;
        }
        for inner in stmt.blocks_mut() {
            *inner = b.block(|b| separate(b, std::mem::take(inner), forms)).0;
        }
        b.push(stmt);
    }
}

/// The copy of the loop, from 0, that adds to each cell. None if one is enough.
fn rounds(range: &For, forms: &Forms) -> Option<FxHashMap<Cell, usize>> {
    let (mut added, mut loaded, mut is_light) = (Vec::<Cell>::new(), Vec::<Cell>::new(), true);
    let cell = |table: &Table, index: &[Value]| (*table, forms.index(index));
    walk(&range.body, &mut |stmt| match stmt {
        Stmt::Accumulate { table, index, .. } => added.push(cell(table, index)),
        Stmt::Let(_, Op::Load(table, index)) => loaded.push(cell(table, index)),
        Stmt::Let(_, Op::Weight { .. }) | Stmt::Reduce(_) | Stmt::Store { .. } => is_light = false,
        _ => {}
    });
    if !is_light || added.len() > MOST_ADDITIONS {
        return None;
    }
    // Other iterations are independent, so only its own can load what an addition gives.
    let may_wait = |cell: &Cell| loaded.iter().all(|load| are_apart(cell, load, range, forms));
    added.sort_by_key(may_wait);
    let mut rounds = FxHashMap::<Cell, usize>::default();
    for cell in &added {
        let is_free =
            |round: &usize| !rounds.iter().any(|(other, its)| its == round && overlap(cell, other));
        let round = if may_wait(cell) { (0..).find(is_free)? } else { 0 };
        rounds.entry(cell.clone()).or_insert(round);
    }
    rounds.values().any(|&round| round > 0).then_some(rounds)
}

/// Whether the cells differ throughout one iteration.
fn are_apart(a: &Cell, b: &Cell, range: &For, forms: &Forms) -> bool {
    let depth = forms.counter(range.counter).map_or(0, |counter| forms.symbols[counter].depth);
    let differ = |(a, b): (&Linear, &Linear)| {
        (a - b).as_constant().is_some_and(|gap| gap != 0)
            && a.symbols().all(|symbol| forms.symbols[symbol].depth <= depth)
    };
    a.0 != b.0 || a.1.iter().zip(&b.1).any(differ)
}

/// Whether vectors at the two cells share some lanes but not all.
fn overlap(a: &Cell, b: &Cell) -> bool {
    let (Some((x, a_row)), Some((y, b_row))) = (a.1.split_last(), b.1.split_last()) else {
        return false;
    };
    let is_near = |gap: i128| (1..LANES as i128).contains(&gap.abs());
    a.0 == b.0 && a_row == b_row && (x - y).as_constant().is_some_and(is_near)
}

/// The loop with the additions of one round. The first has all its other effects too.
fn part(range: &For, round: usize, rounds: &FxHashMap<Cell, usize>, forms: &Forms) -> For {
    let (mut part, mut own) = (range.clone(), FxHashSet::default());
    retain(&mut part.body, &mut |stmt| match stmt {
        Stmt::Accumulate { table, index, .. } => rounds[&(*table, forms.index(index))] == round,
        Stmt::Declare(var, _) => own.insert(*var),
        Stmt::Update(var, _) => round == 0 || own.contains(var),
        Stmt::Check { .. } | Stmt::Guard(_) => round == 0,
        _ => true,
    });
    part
}
