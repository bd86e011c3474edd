//! The limit on how much the `dp`s of a file may say, applied before any of it is lowered.

use super::definitions::find;
use crate::check::definitions::{Definitions, FileId};
use crate::diag::Diagnostic;
use crate::limits;
use crate::syntax::{Block, Expr, ExprKind, Item, Loop, Name, Operator, StatementKind};

/// The error at the first `dp` that takes the file over the limit.
pub fn too_long(items: &[Item], definitions: &Definitions) -> Option<Diagnostic> {
    let mut dps = items.iter().filter_map(|item| match item {
        Item::Dp(dp) => Some(dp),
        _ => None,
    });
    dps.clone().next()?;
    let mut counter = Counter { definitions, file: definitions.main(), of_definitions: Vec::new() };
    for (_, definition) in definitions.iter() {
        counter.file = definition.file;
        let def = definition.def.filter(|def| !def.is_const());
        // Past the limit the number no longer matters, and so no sum overflows.
        let parts = def.map_or(0, |def| counter.expr(def.body())).min(limits::DP_PARTS + 1);
        counter.of_definitions.push(parts);
    }
    counter.file = definitions.main();
    let mut parts = 0;
    dps.find_map(|dp| {
        parts += dp.inputs.clone().map(|input| 1 + input.shape.count()).sum::<usize>();
        parts += counter.block(dp.body);
        (parts > limits::DP_PARTS).then(|| limits::dps_too_long(dp.name.span))
    })
}

struct Counter<'a, 't> {
    definitions: &'a Definitions<'t>,
    file: FileId,
    /// What each use of a definition adds.
    of_definitions: Vec<usize>,
}

impl Counter<'_, '_> {
    fn block(&self, body: Block) -> usize {
        let of_statement = |kind| match kind {
            StatementKind::Setting(_) => 0,
            StatementKind::Table { shape: axes, fill: value, .. }
            | StatementKind::Assign { indices: axes, value, .. } => {
                1 + axes.chain([value]).map(|it| self.expr(it)).sum::<usize>()
            }
            StatementKind::For { loops, body } => {
                let range = |each: Loop| 1 + self.expr(each.start) + self.expr(each.end);
                loops.map(range).sum::<usize>() + self.block(body)
            }
            StatementKind::Let { value, .. } | StatementKind::Require { condition: value, .. } => {
                1 + self.expr(value)
            }
            StatementKind::Output { value, .. } => 1 + value.map_or(0, |value| self.expr(value)),
            StatementKind::Return(value) => self.expr(value),
        };
        body.statements().map(|statement| of_statement(statement.kind)).sum()
    }

    fn expr(&self, expr: Expr) -> usize {
        let mut parts = match expr.kind() {
            ExprKind::Name(name) => 1 + self.expansion(name, true),
            ExprKind::Call(name, candidates) => {
                1 + self.expansion(name, false) + candidates.flat_map(|it| it.loops).count()
            }
            ExprKind::Chain(_, rest) => {
                let operator =
                    |operator, right| if operator == Operator::Pow { power(right) } else { 1 };
                rest.map(|link| operator(link.operator, link.operand)).sum()
            }
            _ => 1,
        };
        expr.for_each_operand(&mut |operand| parts += self.expr(operand));
        parts
    }

    fn expansion(&self, name: Name, is_bare: bool) -> usize {
        let id = find(self.definitions, self.file, name.text);
        let id = id.filter(|&id| !is_bare || self.definitions[id].is_bare());
        id.and_then(|id| self.of_definitions.get(id.0)).copied().unwrap_or(0)
    }
}

/// Each bit of the exponent can take two multiplications. The exponent's own parts make up the rest.
fn power(exponent: Expr) -> usize {
    match exponent.kind() {
        ExprKind::Int(n) => 2 * n.max(1).ilog2() as usize + 1,
        ExprKind::Prefix(negation) => power(negation.operand).saturating_sub(1),
        _ => 2 * i64::BITS as usize,
    }
}
