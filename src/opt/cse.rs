//! Common subexpressions: a statement that repeats one in scope is dropped, and a load of a cell
//! that was just stored becomes the stored value.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::values::Aliases;
use crate::ir::{Access, Binary, Block, Comparison, Function, Max, Op, Stmt, Table, Type, Value};

pub fn run(function: &mut Function) {
    function.map_stages(|function, stage| {
        Sharer { function, aliases: Aliases::default(), seen: FxHashMap::default() }.block(stage)
    });
}

/// Two statements with one key do the same.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Op(Type, Op),
    Reduce(Max, Vec<Type>, Vec<Value>),
    Check(Value),
    Guard(Value),
    ClaimRead(Table, Vec<Value>),
}

struct Sharer<'f> {
    function: &'f Function,
    aliases: Aliases,
    /// The results of the statements in scope.
    seen: FxHashMap<Key, Vec<Value>>,
}

impl Sharer<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut kept = Block::new();
        let mut local = Vec::new();
        for mut stmt in block {
            stmt.map_blocks(|inner| self.block(inner));
            self.aliases.apply(&mut stmt);
            let stored = if let Stmt::Store { value, .. } = stmt { Some(value) } else { None };
            match self.key(&stmt).map(|key| self.seen.entry(key)) {
                Some(Entry::Occupied(earlier)) if stored.is_none() => {
                    let pairs = stmt.results().into_iter().zip(earlier.get());
                    pairs.for_each(|(repeated, &first)| self.aliases.bind(repeated, first));
                    continue;
                }
                Some(Entry::Vacant(slot)) => {
                    local.push(slot.key().clone());
                    slot.insert(stored.map_or_else(|| stmt.results(), |value| vec![value]));
                }
                _ => {}
            }
            kept.push(stmt);
        }
        for key in local {
            self.seen.remove(&key);
        }
        kept
    }

    /// A store has the key of the load that would read it back.
    fn key(&self, stmt: &Stmt) -> Option<Key> {
        let function = self.function;
        if stmt.table().is_some_and(|table| !function[table].kind.is_stable()) {
            return None;
        }
        Some(match stmt {
            Stmt::Let(_, Op::Read(_)) => return None,
            Stmt::Let(value, op) => Key::Op(function[*value], ordered(function[*value], op)),
            Stmt::Store { table, index, value } => {
                Key::Op(function[*value], Op::Load(*table, index.clone()))
            }
            Stmt::Reduce(reduce) => {
                let types = stmt.results().into_iter().map(|result| function[result]);
                Key::Reduce(reduce.max, types.collect(), reduce.flat_candidates()?)
            }
            Stmt::Check { holds, .. } => Key::Check(*holds),
            Stmt::Guard(holds) => Key::Guard(*holds),
            Stmt::WriteOnce { table, index, access: Access::Read } => {
                Key::ClaimRead(*table, index.clone())
            }
            _ => return None,
        })
    }
}

/// The operation with its operands in a fixed order, where their order does not matter.
fn ordered(ty: Type, op: &Op) -> Op {
    use Binary::{Add, And, Max, Min, Mul, Or, Scale};
    match *op {
        Op::Binary(op @ (Add | Mul | Scale | And | Or), a, b) => Op::Binary(op, a.min(b), a.max(b)),
        Op::Binary(op @ (Min | Max), a, b) if ty == Type::Int => Op::Binary(op, a.min(b), a.max(b)),
        Op::Compare(op @ (Comparison::Eq | Comparison::Ne), a, b) => {
            Op::Compare(op, a.min(b), a.max(b))
        }
        _ => op.clone(),
    }
}
