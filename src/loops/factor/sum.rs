//! A candidate as a sum, and whether that is a row's term plus a matrix's.

use super::site::{Levels, Mover, Site, bit};
use crate::ir::{Binary, Builder, Op, Stmt, Unary, Value};

const MAX_ADDENDS: usize = 16;

#[derive(Clone, Copy)]
pub struct Addend {
    pub value: Value,
    pub is_negated: bool,
    pub loops: Levels,
}

impl Site<'_> {
    /// Those of its one candidate.
    pub fn addends(&self) -> Option<Vec<Addend>> {
        let mut pending = vec![(self.candidate?, false)];
        let mut addends = Vec::new();
        while let Some((value, is_negated)) = pending.pop() {
            let own = self.recipe(value).filter(|_| self.depth_of(value) > self.depth);
            match own.map(|(stmt, _)| stmt) {
                Some(&Stmt::Let(_, Op::Binary(op @ (Binary::Add | Binary::Sub), a, b))) => {
                    pending.extend([(b, is_negated ^ (op == Binary::Sub)), (a, is_negated)])
                }
                Some(&Stmt::Let(_, Op::Unary(Unary::Neg, a))) => pending.push((a, !is_negated)),
                _ => addends.push(Addend { value, is_negated, loops: self.loops_of(value) }),
            }
            (addends.len() + pending.len() <= MAX_ADDENDS).then_some(())?;
        }
        Some(addends)
    }

    /// The levels of the maximum's own loops.
    pub fn own_loops(&self) -> Vec<usize> {
        (self.depth..self.levels.len()).filter(|&level| self.range(level).is_some()).collect()
    }

    /// The loop over columns, if the maximum is a matrix product: each addend that changes with its
    /// one loop either ignores the columns, or is the same in every trip of the outermost loop.
    pub fn column(&self) -> Option<usize> {
        let [terms] = self.own_loops()[..] else { return None };
        self.reduce.max.properties().sums_exponentials.then_some(())?;
        let outermost = self.outermost_loop()?;
        let mut addends = self.addends()?;
        addends.retain(|addend| addend.loops & bit(terms) != 0);
        (outermost + 1..self.depth).rfind(|&level| {
            let (matrix, row): (Vec<&Addend>, Vec<_>) =
                addends.iter().partition(|addend| addend.loops & bit(level) != 0);
            self.range(level).is_some_and(|range| range.independent)
                && !row.is_empty()
                && !matrix.is_empty()
                && matrix.iter().all(|addend| addend.loops & bit(outermost) == 0)
        })
    }
}

impl Mover<'_, '_> {
    /// The total of `first` and the addends, of which there must be something.
    pub fn sum(&mut self, b: &mut Builder, first: Option<Value>, addends: &[Addend]) -> Value {
        let add = |total: Option<Value>, addend: &Addend| {
            let x = self.value(b, addend.value);
            Some(match (total, addend.is_negated) {
                (None, false) => x,
                (None, true) => b.unary(Unary::Neg, x),
                (Some(total), false) => b.binary(Binary::Add, total, x),
                (Some(total), true) => b.binary(Binary::Sub, total, x),
            })
        };
        addends.iter().fold(first, add).expect("a sum has a term")
    }
}
