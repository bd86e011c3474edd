//! The limit on how much the `dp`s of a file may say, applied before any of it is lowered.

use crate::diag::Diagnostic;
use crate::limits;
use crate::syntax::Item;
use crate::syntax::dp::{Block, Candidate, Expr, ExprKind, Loop, StatementKind};

/// The error at the first `dp` that takes the file over the limit.
pub fn too_long(items: &[Item]) -> Option<Diagnostic> {
    let mut parts = 0;
    items.iter().find_map(|item| {
        let Item::Dp(dp) = item else { return None };
        parts += total(&dp.inputs, |input| 1 + input.shape.len()) + block(&dp.body);
        (parts > limits::DP_PARTS).then(|| limits::dps_too_long(dp.name.span))
    })
}

fn total<T>(all: &[T], parts: impl Fn(&T) -> usize) -> usize {
    all.iter().map(parts).sum()
}

fn block(body: &Block) -> usize {
    total(&body.statements, |statement| match &statement.kind {
        StatementKind::Setting(_) => 0,
        StatementKind::Table { shape: axes, fill: value, .. }
        | StatementKind::Assign { indices: axes, value, .. } => 1 + total(axes, expr) + expr(value),
        StatementKind::For { loops, body } => total(loops, range) + block(body),
        StatementKind::Let { value, .. } | StatementKind::Require { condition: value, .. } => {
            1 + expr(value)
        }
        StatementKind::Return(value) => expr(value),
    })
}

fn range(each: &Loop) -> usize {
    1 + expr(&each.start) + expr(&each.end)
}

fn candidate(it: &Candidate) -> usize {
    expr(&it.value) + total(&it.loops, range) + total(it.condition.as_slice(), expr)
}

fn expr(it: &Expr) -> usize {
    match &it.kind {
        ExprKind::Int(_) | ExprKind::Real(_) | ExprKind::Name(_) => 1,
        ExprKind::Index(_, indices) => 1 + total(indices, expr),
        ExprKind::Call(_, candidates) => 1 + total(candidates, candidate),
        // Each bit of the exponent can take two multiplications.
        ExprKind::Power(base, exponent) => {
            expr(base) + 2 * (1 + exponent.unsigned_abs().max(1).ilog2() as usize)
        }
        ExprKind::Negate(operand) | ExprKind::Not(operand) => 1 + expr(operand),
        ExprKind::Chain(first, rest) => expr(first) + total(rest, |link| 1 + expr(&link.right)),
        ExprKind::If(parts) => 1 + total(&parts[..], expr),
    }
}
