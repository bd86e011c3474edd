//! Packs the winners of a hard maximum into as few bits as its candidates need.
//!
//! A winner is a real, since lanes compare it with reals, and would take 32 or 64 bits of tape. Here a
//! cell holds those of several steps of an outer loop, as digits of one whole number: eleven in an
//! `f32` where there are three candidates. The lanes of the inner loop still meet consecutive cells.
//!
//! Each digit is stored at most once, so adding it to a cell that starts at 0 sets it. All the
//! arithmetic is on whole numbers and powers of two that the format holds exactly.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Lanes;
use crate::analysis::{AffineForms, TableAccess};
use crate::ir::{
    Binary, Block, Builder, Extent, Float, Function, Op, Stmt, Table, TableKind, Type, Unary, Value,
};

struct Packing {
    axis: usize,
    float: Float,
    /// How many winners share a cell.
    digits: Extent,
}

/// For an expanded function. Tells whether it changed, and then has loop-invariant code.
pub fn run(function: &mut Function, lanes: Lanes) -> bool {
    // Items with different numbers of candidates would not keep to the same cells.
    let is_wanted = |table: Table| {
        let info = &function[table];
        let is_even = |choices: &Extent| lanes == Lanes::Loops || choices.as_constant().is_some();
        info.kind.is_stable() && info.choices.as_ref().is_some_and(is_even)
    };
    if !function.used_tables().into_iter().any(is_wanted) {
        return false;
    }
    let forms = AffineForms::of(function);
    let mut serial = FxHashSet::default();
    function.walk(|stmt| match stmt {
        Stmt::For(range) if !range.independent => serial.extend(forms.counter(range.counter)),
        _ => {}
    });
    let packing = |(table, accesses): (Table, Vec<TableAccess>)| {
        let store = accesses.iter().find(|access| access.writes())?;
        let loops = &store.domain.loops;
        let axis = store.index.iter().position(|at| {
            let depth = at.symbols().map(|symbol| forms.symbols[symbol].depth).max().unwrap_or(0);
            (1..loops.len()).contains(&depth)
                && loops[..depth].iter().all(|it| serial.contains(&it.counter))
        })?;
        let float = function[table].ty.float()?;
        let digits = digits(function[table].choices.as_ref()?.saturated()?, float);
        Some((table, Packing { axis, float, digits }))
    };
    let accesses = TableAccess::all(&function.stages[0], &forms, is_wanted);
    let packings = BTreeMap::from_iter(accesses.into_iter().filter_map(packing));
    for (&table, Packing { axis, digits, .. }) in &packings {
        let info = &mut function[table];
        info.kind = TableKind::Accumulator;
        info.shape[*axis] = (info.shape[*axis].clone() + digits.clone() - 1).over(digits.clone());
    }
    function.rewrite_stages(|b, stage| write(b, stage, &packings));
    function.stages[0].splice(0..0, packings.keys().map(|&table| Stmt::Fill(table, 0.0)));
    !packings.is_empty()
}

/// The bits of a cell that are used. Rounding to a whole number needs two more.
fn capacity(float: Float) -> i64 {
    i64::from(if float == Float::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) - 2
}

/// How many numbers from 0 to `most` fit in a cell.
fn digits(most: Extent, float: Float) -> Extent {
    let capacity = capacity(float);
    (2..=capacity / 2).fold(1.into(), |digits: Extent, bits| {
        match capacity / bits - capacity / (bits + 1) {
            0 => digits,
            more => digits + (-most.clone().max(0).over(1 << bits).min(1) + 1) * more,
        }
    })
}

fn write(b: &mut Builder, block: Block, packings: &BTreeMap<Table, Packing>) {
    for mut stmt in block {
        match (stmt.table().and_then(|table| packings.get(&table)), &mut stmt) {
            (Some(packing), &mut Stmt::Store { table, ref mut index, value }) => {
                let [place, _] = packing.locate(b, index);
                let unit = b.unary(Unary::Pow2, place);
                let value = b.mul_add(value, unit, unit);
                b.push(Stmt::Accumulate { table, index: index.clone(), value });
            }
            (Some(packing), &mut Stmt::Let(winner, Op::Load(table, ref mut index))) => {
                let [place, bits] = packing.locate(b, index);
                let cell = b.load(table, index);
                let next = b.binary(Binary::Add, place, bits);
                let [from, above] = [place, next].map(|place| packing.shift_right(b, cell, place));
                let radix = b.unary(Unary::Pow2, bits);
                let one = b.real_as(b.ty(cell), 1.0);
                let excess = b.mul_add(above, radix, one);
                b.push(Stmt::Let(winner, Op::Binary(Binary::Sub, from, excess)));
            }
            _ => {
                b.rewrite_blocks(&mut stmt, |b, inner| write(b, inner, packings));
                b.push(stmt);
            }
        }
    }
}

impl Packing {
    /// Makes the index that of the shared cell. Gives the digit's lowest bit and its bits, as reals.
    fn locate(&self, b: &mut Builder, index: &mut [Value]) -> [Value; 2] {
        let digits = b.extent(&self.digits);
        let bits = b.extent(&Extent::Const(capacity(self.float)).over(self.digits.clone()));
        let digit = b.binary(Binary::Mod, index[self.axis], digits);
        index[self.axis] = b.binary(Binary::FloorDiv, index[self.axis], digits);
        [b.binary(Binary::Mul, digit, bits), bits].map(|n| b.convert(Type::Real(self.float), n))
    }

    /// ⌊cell / 2ⁿ⌋. With the half that is added first, the quotient less a half is never a tie.
    fn shift_right(&self, b: &mut Builder, cell: Value, n: Value) -> Value {
        let rounder = 3.0 * 2f64.powi(capacity(self.float) as i32);
        let negated = b.unary(Unary::Neg, n);
        let scale = b.unary(Unary::Pow2, negated);
        let odd = b.with_real(Binary::Add, cell, 0.5);
        let half = b.real_as(b.ty(cell), -0.5);
        let near = b.mul_add(odd, scale, half);
        let rounded = b.with_real(Binary::Add, near, rounder);
        b.with_real(Binary::Sub, rounded, rounder)
    }
}
