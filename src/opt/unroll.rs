//! Unrolls an innermost loop by the modulus that it takes of its counter.
//!
//! CTC treats odd and even states differently, so each iteration pays for both. In a round of two,
//! each copy knows its remainder, and `fold` drops what it does not need.
//!
//! ```text
//! for s in 0..n:                for q in 0..n // 2: f(0, q); f(1, q)
//!   f(s % 2, s // 2)      →     if n % 2 > 0: f(0, n // 2)
//! ```
//!
//! The iterations run in the same order. Cells are then visited in strides, which suits lanes along
//! items and not along this loop.

use super::values::Definitions;
use crate::ir::{
    Binary, Block, Builder, Comparison, Constant, For, Function, Op, Renamer, Stmt, Value,
    contains, size_within, walk, walk_mut,
};

const MAX_MODULUS: i64 = 4;
/// The most statements that a round may have.
const MAX_UNROLLED: usize = 240;
/// Constants up to this keep all sums here far from overflow.
const MAX_OFFSET: i64 = 1 << 32;

pub fn applies(function: &Function) -> bool {
    let definitions = Definitions::of(function);
    let has_modulus =
        |stmt: &Stmt| matches!(stmt, Stmt::For(range) if modulus(&definitions, range).is_some());
    function.stages.iter().any(|stage| contains(stage, has_modulus))
}

pub fn run(function: &mut Function) {
    let definitions = Definitions::of(function);
    function.rewrite_stages(|b, stage| block(b, &definitions, stage));
}

fn block(b: &mut Builder, definitions: &Definitions, stmts: Block) {
    for mut stmt in stmts {
        match &stmt {
            Stmt::For(range) if let Some((start, modulus)) = modulus(definitions, range) => {
                Unroller { definitions, range, start, modulus }.write(b)
            }
            _ => {
                b.rewrite_blocks(&mut stmt, |b, inner| block(b, definitions, inner));
                b.push(stmt);
            }
        }
    }
}

/// The start of a loop that can be unrolled, and its modulus.
fn modulus(definitions: &Definitions, range: &For) -> Option<(i64, i64)> {
    let start = definitions.int(range.start).filter(|start| (0..MAX_OFFSET).contains(start))?;
    let size = size_within(&range.body, MAX_UNROLLED)?;
    let mut found = None;
    walk(&range.body, &mut |stmt| {
        if let Stmt::Let(_, Op::Binary(Binary::Mod, x, divisor)) = *stmt
            && offset(definitions, x, range.counter).is_some()
        {
            found = found.or(definitions.int(divisor).filter(|k| (2..=MAX_MODULUS).contains(k)));
        }
    });
    let modulus = found.filter(|&modulus| size * modulus as usize <= MAX_UNROLLED)?;
    let has_loop = contains(&range.body, |stmt| matches!(stmt, Stmt::For(_)));
    (!has_loop).then_some((start, modulus))
}

fn offset(definitions: &Definitions, x: Value, counter: Value) -> Option<i64> {
    definitions.affine(x).offset_from(counter).filter(|n| (-MAX_OFFSET..MAX_OFFSET).contains(n))
}

struct Unroller<'a> {
    definitions: &'a Definitions,
    range: &'a For,
    start: i64,
    modulus: i64,
}

impl Unroller<'_> {
    fn write(&self, b: &mut Builder) {
        let &For { start, end, reversed, .. } = self.range;
        let last = b.binary(Binary::Max, start, end);
        let length = b.binary(Binary::Sub, last, start);
        let count = b.with_int(Binary::FloorDiv, length, self.modulus);
        let left = b.with_int(Binary::Mod, length, self.modulus);
        let in_order =
            |places: i64| (0..places).map(move |n| if reversed { places - 1 - n } else { n });

        let (rest, ()) = b.block(|b| {
            for place in in_order(self.modulus - 1) {
                let before = b.int(place);
                let runs = b.compare(Comparison::Lt, before, left);
                b.when(runs, |b| self.iteration(b, count, place));
            }
        });
        let zero = b.int(0);
        let range = For { reversed, ..b.range(zero, count) };
        let (rounds, ()) = b.block(|b| {
            b.for_each(range, |b, round| {
                in_order(self.modulus).for_each(|place| self.iteration(b, round, place))
            })
        });
        b.extend(if reversed { [rest, rounds] } else { [rounds, rest] }.concat());
    }

    fn iteration(&self, b: &mut Builder, round: Value, place: i64) {
        let first = self.start + place;
        let mut body = self.range.body.clone();
        walk_mut(&mut body, &mut |stmt| {
            if let Stmt::Let(_, op) = stmt
                && let Op::Binary(kind @ (Binary::Mod | Binary::FloorDiv), x, divisor) = *op
                && self.definitions.int(divisor) == Some(self.modulus)
                && let Some(offset) = offset(self.definitions, x, self.range.counter)
            {
                let known = kind.wrapping(first + offset, self.modulus);
                *op = match kind {
                    Binary::Mod => Op::Const(Constant::Int(known)),
                    _ => Op::Binary(Binary::Add, round, b.int(known)),
                };
            }
        });
        let skipped = b.with_int(Binary::Mul, round, self.modulus);
        let counter = b.with_int(Binary::Add, skipped, first);
        Renamer::binding(self.range.counter, counter).paste(b, &body);
    }
}
