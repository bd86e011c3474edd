//! The shape of code that a doacross runs, and how it comes apart.

use rustc_hash::FxHashSet;

use super::captures::free_values;
use crate::ir::{
    Binary, Block, For, Function, Op, Stmt, Value, Var, contains, outer_vars, size_within, slice,
};

/// `for outer { head; for inner { .. }; tail }`.
#[derive(Clone, Copy)]
pub struct Nest<'a> {
    pub outer: &'a For,
    pub head: &'a [Stmt],
    pub inner: &'a For,
    pub tail: &'a [Stmt],
}

/// A doacross runs every row's head, then the tiles, and then every row's tail.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Part {
    Head,
    Inner,
    Tail,
}

/// The bodies of the three loops over rows that a nest becomes.
pub struct Rows {
    pub heads: Block,
    /// The inner loop, with the head's values and the row's subtotals.
    pub tiles: Block,
    pub tails: Block,
    /// Where the subtotals start. Each tile starts them afresh, so those must be 0.
    pub initial: Vec<Value>,
}

impl<'a> Nest<'a> {
    /// The nest around the longest loop of the body.
    pub fn of(outer: &'a For) -> Option<Nest<'a>> {
        let loops = outer.body.iter().filter_map(|stmt| match stmt {
            Stmt::For(range) => Some(range),
            _ => None,
        });
        Nest::around(outer, loops.max_by_key(|range| size_within(&range.body, usize::MAX))?.counter)
    }

    pub fn around(outer: &'a For, counter: Value) -> Option<Nest<'a>> {
        outer.body.iter().enumerate().find_map(|(at, stmt)| match stmt {
            Stmt::For(inner) if inner.counter == counter => {
                Some(Nest { outer, head: &outer.body[..at], inner, tail: &outer.body[at + 1..] })
            }
            _ => None,
        })
    }

    /// `None` if a variable of the row ties its parts together. One that only gathers the row's
    /// share of a sum from outside, a *subtotal*, does not.
    pub fn distribute(self, function: &Function) -> Option<Rows> {
        let carried = outer_vars(&self.outer.body);
        let mut subtotals = outer_vars(&self.inner.body);
        subtotals.retain(|var| !carried.contains(var));
        let is_sum = |var: &Var| function[*var].combine == Binary::Add;
        let declares =
            |stmt: &Stmt| matches!(stmt, Stmt::Declare(var, _) if subtotals.contains(var));
        let (declarations, head): (Block, Block) = self.head.iter().cloned().partition(declares);

        let mut sums = FxHashSet::default();
        let hands_on = |stmt: &Stmt| match *stmt {
            Stmt::Let(sum, Op::Read(var)) if subtotals.contains(&var) => sums.insert(sum),
            Stmt::Let(sum, Op::Convert(part)) if sums.contains(&part) => sums.insert(sum),
            Stmt::Update(var, sum) => sums.contains(&sum) && carried.contains(&var) && is_sum(&var),
            _ => false,
        };
        let (handing_on, tail): (Block, Block) = self.tail.iter().cloned().partition(hands_on);

        let reads =
            |stmt: &Stmt| matches!(stmt, Stmt::Let(_, Op::Read(var)) if subtotals.contains(var));
        let uses = |stmt: &Stmt| {
            reads(stmt)
                || matches!(stmt, Stmt::Update(var, _) if subtotals.contains(var))
                || stmt.operands().iter().any(|operand| sums.contains(operand))
        };
        // A variable of the head would not be in scope.
        let is_of_head = |stmt: &Stmt| match *stmt {
            Stmt::Update(var, _) | Stmt::Let(_, Op::Read(var)) => {
                head.iter().any(|it| matches!(*it, Stmt::Declare(own, _) if own == var))
            }
            _ => false,
        };
        let is_tied = contains(&head, uses)
            || contains(&tail, |stmt| uses(stmt) || is_of_head(stmt))
            || contains(&self.inner.body, |stmt| reads(stmt) || is_of_head(stmt));
        (!is_tied && subtotals.iter().all(is_sum)).then(|| {
            let initial = declarations.iter().flat_map(Stmt::operands).collect();
            let row = [declarations, vec![Stmt::For(self.inner.clone())], handing_on].concat();
            Rows {
                tiles: with_values(&head, row),
                tails: with_values(&head, tail),
                heads: head,
                initial,
            }
        })
    }
}

/// The statements, after the part of `head` that computes the values which they use.
pub fn with_values(head: &[Stmt], statements: Block) -> Block {
    let mut block = values_for(head, &statements);
    block.extend(statements);
    block
}

pub fn values_for(head: &[Stmt], statements: &[Stmt]) -> Block {
    let is_use = |stmt: &Stmt| matches!(stmt, Stmt::Offer(_));
    let uses = free_values(statements).map(Stmt::Offer);
    let mut block = slice(&Block::from_iter(head.iter().cloned().chain(uses)), is_use);
    block.retain(|stmt| !is_use(stmt));
    block
}
