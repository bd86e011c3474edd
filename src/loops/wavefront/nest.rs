//! The shape of code that can be swept.

use crate::analysis::Touch;
use crate::ir::{For, Stmt, walk};

/// `for outer { head; for inner { .. }; tail }`, with no further loop and no claim.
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
        let is_plain = |ends: &[Stmt]| is_straight(ends, false) && !ends.iter().any(Stmt::offers);
        let updates_freely = outer.independent && inner.independent;
        (is_plain(head) && is_plain(tail) && is_straight(&inner.body, updates_freely))
            .then_some(Nest { whole, outer, inner, inner_position })
    }

    /// The part that a touch of the whole nest is in.
    pub fn part(&self, touch: &Touch) -> Part {
        match touch.place.loops.len() {
            2.. => Part::Inner,
            _ if touch.position < self.inner_position => Part::Head,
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

fn is_straight(block: &[Stmt], may_update: bool) -> bool {
    let mut is_straight = true;
    walk(block, &mut |stmt| {
        is_straight &= match stmt {
            Stmt::For(_) | Stmt::Repeat { .. } | Stmt::Claim { .. } => false,
            Stmt::Declare(..) | Stmt::Update(..) => may_update,
            _ => true,
        }
    });
    is_straight
}
