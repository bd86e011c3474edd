//! Takes a hard maximum apart into nested ones, each of which is flat, or is one loop that offers once an iteration.
//!
//! A hard weight compares a candidate's position with the winner's. In these two forms a position
//! needs no count of the offers before it, so backward loops may run in any order. The first
//! largest candidate still wins.

use crate::ir::{Block, Builder, For, If, Max, Merge, Op, Reduce, Residuals, Stmt, Type, Value};

pub fn write(b: &mut Builder, reduce: Reduce) {
    let candidate = first_candidate(&reduce.body).filter(|_| reduce.flat_candidates().is_none());
    let Some(candidate) = candidate else { return b.push(Stmt::Reduce(reduce)) };
    let Residuals { top, rest } = reduce.residuals;
    let types = Types { candidate: b.ty(candidate), top: b.ty(top), rest: b.ty(rest) };
    let largest = types.largest(b, reduce.body);
    b.push(Stmt::Let(reduce.result, Op::Convert(largest)));
}

fn first_candidate(block: &[Stmt]) -> Option<Value> {
    block.iter().find_map(|stmt| match stmt {
        Stmt::Offer(candidate) => Some(*candidate),
        Stmt::Reduce(_) => None,
        _ => stmt.blocks().into_iter().find_map(|inner| first_candidate(inner)),
    })
}

/// Those of the reduction that is taken apart.
#[derive(Clone, Copy)]
struct Types {
    candidate: Type,
    top: Type,
    rest: Type,
}

impl Types {
    /// Writes the block without its offers, and gives the largest of them.
    fn largest(self, b: &mut Builder, block: Block) -> Value {
        let mut candidates = Vec::new();
        for stmt in block {
            match stmt {
                _ if !stmt.offers() => b.push(stmt),
                Stmt::Offer(candidate) => candidates.push(candidate),
                Stmt::For(range) => {
                    let (mut body, candidate) = b.block(|b| self.largest(b, range.body));
                    body.push(Stmt::Offer(candidate));
                    candidates.push(self.reduce(b, vec![Stmt::For(For { body, ..range })]));
                }
                Stmt::If(If { condition, then, otherwise, mut merges }) => {
                    let (then, first) = b.block(|b| self.largest(b, then));
                    let (otherwise, second) = b.block(|b| self.largest(b, otherwise));
                    let result = b.function.new_value(self.candidate);
                    merges.push(Merge { result, then: first, otherwise: second });
                    b.push(Stmt::If(If { condition, then, otherwise, merges }));
                    candidates.push(result);
                }
                _ => unreachable!("`repeat` comes only from expansion, after differentiation"),
            }
        }
        match candidates[..] {
            [] => b.real_as(self.candidate, f64::NEG_INFINITY),
            [only] => only,
            _ => self.reduce(b, candidates.into_iter().map(Stmt::Offer).collect()),
        }
    }

    fn reduce(self, b: &mut Builder, body: Block) -> Value {
        let [result, top, rest] =
            [self.candidate, self.top, self.rest].map(|ty| b.function.new_value(ty));
        b.push(Stmt::Reduce(Reduce {
            max: Max::HARD,
            result,
            residuals: Residuals { top, rest },
            body,
        }));
        result
    }
}
