//! Copies the cells of an input that a block of diagonals will cross into a small tile.
//!
//! A diagonal takes one cell from each row of the caller's array. Where rows are a power of two
//! long, those cells share a few sets of the cache and push each other out. A tile is copied row by
//! row, a whole line at a time, and then has a line for each row, one after another.
//!
//! Only loads that every iteration makes are copied, and only from a nest with no check. So the
//! copy reads just the cells that the sweep would.

use rustc_hash::FxHashSet;

use super::sweep::Sweep;
use crate::analysis::{AffineForms, Bounds};
use crate::ir::{
    Binary, Extent, Function, Op, Stmt, Table, TableKind, Unary, Value, contains, walk,
};

/// The diagonals of a block: a line of `f32`.
pub const BLOCK: i64 = 16;
/// For one nest.
const MAX_TILES: usize = 2;

/// Its axes are the strip if there are any, the block, the row among those that the block crosses, and the diagonal
/// in the block.
pub struct Tile {
    pub table: Table,
    /// Those of the loops along all but the last.
    pub counters: Vec<Value>,
}

/// Gives each tile its shape, once its loops are written. `None` if one has no bound.
pub fn shape(function: &mut Function, tiles: &[Tile]) -> Option<()> {
    let bounds = Bounds::of(function);
    for Tile { table, counters } in tiles {
        let lengths = counters.iter().map(|&counter| bounds.room(counter));
        function[*table].shape =
            lengths.chain([Some(Extent::Const(BLOCK))]).collect::<Option<_>>()?;
    }
    Some(())
}

/// The loads of a nest's body that are worth a tile.
pub fn loads(function: &Function, forms: &AffineForms, sweep: &Sweep, body: &[Stmt]) -> Vec<Value> {
    if contains(body, |stmt| matches!(stmt, Stmt::Check { .. })) {
        return Vec::new();
    }
    let mut from_data = FxHashSet::default();
    let mut loads = Vec::new();
    for stmt in body {
        let is_arithmetic =
            matches!(stmt, Stmt::Let(_, op) if !matches!(op, Op::Load(..) | Op::Read(_)));
        let has_plain_operands = !stmt.operands().iter().any(|it| from_data.contains(it));
        if let Stmt::Let(value, Op::Load(table, index)) = stmt
            && matches!(function[*table].kind, TableKind::Port { .. })
            && function[*value].is_real()
            && has_plain_operands
            && let Some((last, others)) = forms.index(index).split_last()
            && sweep.columns.slope(last) == 1
            && others.iter().all(|at| sweep.columns.slope(at) == 0)
            && others.iter().any(|at| sweep.rows.slope(at) != 0)
            && loads.len() < MAX_TILES
            && is_only_added(*value, body)
        {
            loads.push(*value);
        }
        if !(is_arithmetic && has_plain_operands) {
            from_data.extend(stmt.results());
        }
    }
    loads
}

/// Whether the backward pass can do without the value. If not, every tile would be kept for it.
fn is_only_added(value: Value, body: &[Stmt]) -> bool {
    let mut sums = FxHashSet::from_iter([value]);
    let mut candidates = FxHashSet::default();
    let mut holds = true;
    walk(body, &mut |stmt| match *stmt {
        Stmt::Reduce(ref reduce) => candidates.extend(reduce.flat_candidates().unwrap_or_default()),
        _ if !stmt.operands().iter().any(|operand| sums.contains(operand)) => {}
        Stmt::Let(sum, Op::Binary(Binary::Add | Binary::Sub, ..) | Op::Unary(Unary::Neg, _)) => {
            _ = sums.insert(sum)
        }
        Stmt::Offer(candidate) => holds &= candidates.contains(&candidate),
        Stmt::Store { .. } => {}
        _ => holds = false,
    });
    holds
}
