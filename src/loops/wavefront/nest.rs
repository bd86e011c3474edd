//! The shape of code that can be swept.

use rustc_hash::FxHashSet;

use crate::analysis::TableAccess;
use crate::ir::{For, Op, Stmt, contains, walk};

/// `for outer { head; for inner { .. }; tail }`, with no claim, and no loop in the head or the tail.
pub struct Nest<'a> {
    pub whole: &'a Stmt,
    pub outer: &'a For,
    pub inner: &'a For,
    inner_position: usize,
}

/// A sweep runs every row's head, then all of the inner loops, and then every row's tail.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Part {
    Head,
    Inner,
    Tail,
}

impl<'a> Nest<'a> {
    pub fn of(whole: &'a Stmt) -> Option<Nest<'a>> {
        let Stmt::For(outer) = whole else { return None };
        let (head, inner, tail) = parts(outer)?;
        let mut inner_position = 1;
        walk(head, &mut |_| inner_position += 1);
        let updates_freely = outer.independent && inner.independent;
        (is_plain(head) && is_plain(tail) && is_self_contained(&inner.body, updates_freely))
            .then_some(Nest { whole, outer, inner, inner_position })
    }

    /// The part that an access of the whole nest is in.
    pub fn part(&self, access: &TableAccess) -> Part {
        match access.domain.loops.len() {
            2.. => Part::Inner,
            _ if access.position < self.inner_position => Part::Head,
            _ => Part::Tail,
        }
    }

    /// Whether lanes can run along neither loop.
    pub fn is_serial(&self) -> bool {
        !self.outer.independent && !self.inner.independent
    }
}

/// The head, the first inner loop and the tail.
pub fn parts(outer: &For) -> Option<(&[Stmt], &For, &[Stmt])> {
    outer.body.iter().enumerate().find_map(|(at, stmt)| match stmt {
        Stmt::For(inner) => Some((&outer.body[..at], inner, &outer.body[at + 1..])),
        _ => None,
    })
}

/// Whether the block has no claim, and no variable from outside unless it `may_update` one.
fn is_self_contained(block: &[Stmt], may_update: bool) -> bool {
    let mut declared = FxHashSet::default();
    let mut holds = true;
    walk(block, &mut |stmt| match stmt {
        Stmt::WriteOnce { .. } => holds = false,
        Stmt::Declare(var, _) => _ = declared.insert(*var),
        Stmt::Update(var, _) | Stmt::Let(_, Op::Read(var)) => {
            holds &= may_update || declared.contains(var)
        }
        _ => {}
    });
    holds
}

/// Whether a head or a tail is cheap to repeat, and free to move.
fn is_plain(block: &[Stmt]) -> bool {
    let has_loop = contains(block, |stmt| matches!(stmt, Stmt::For(_)));
    !has_loop && !block.iter().any(Stmt::offers) && is_self_contained(block, false)
}
