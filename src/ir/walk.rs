//! Ways through a block and all the blocks inside it.

use rustc_hash::FxHashSet;

use super::{Block, Stmt, Var};

/// Visits every statement, outer ones first.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        for inner in stmt.blocks() {
            walk(inner, visit);
        }
    }
}

/// Visits every statement, outer ones first.
pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        for inner in stmt.blocks_mut() {
            walk_mut(inner, visit);
        }
    }
}

/// Whether a statement at any depth matches.
pub fn contains(block: &[Stmt], matches: impl Fn(&Stmt) -> bool + Copy) -> bool {
    block.iter().any(|stmt| {
        matches(stmt) || stmt.blocks().into_iter().any(|inner| contains(inner, matches))
    })
}

/// Deletes the statements, at any depth, that `keep` refuses. It meets them in the order of `walk`,
/// but not those inside one that it refused.
pub fn retain(block: &mut Block, keep: &mut impl FnMut(&Stmt) -> bool) {
    block.retain_mut(|stmt| {
        let is_kept = keep(stmt);
        if is_kept {
            stmt.blocks_mut().into_iter().for_each(|inner| retain(inner, keep));
        }
        is_kept
    });
}

/// The number of statements at any depth, unless it passes `limit`, which bounds the time too.
pub fn size_within(block: &[Stmt], limit: usize) -> Option<usize> {
    block.iter().try_fold(0, |size, stmt| {
        let size = (size < limit).then_some(size + 1)?;
        stmt.blocks()
            .iter()
            .try_fold(size, |size, inner| Some(size + size_within(inner, limit - size)?))
    })
}

/// The variables that a block updates and does not declare.
pub fn outer_vars(body: &[Stmt]) -> Vec<Var> {
    let mut seen = FxHashSet::default();
    let mut outer = Vec::new();
    walk(body, &mut |stmt| match *stmt {
        Stmt::Declare(var, _) => _ = seen.insert(var),
        Stmt::Update(var, _) if seen.insert(var) => outer.push(var),
        _ => {}
    });
    outer
}
