//! Loop-invariant code: an operation moves out of every loop that its operands do not depend on.
//!
//! It may then run where it did not before. That is harmless for arithmetic, which is total, so
//! only a load needs a reason: its cell must be set and surely in range.

use rustc_hash::FxHashMap;

use super::values::Definitions;
use crate::ir::{Block, Extent, Function, Op, Stmt, Table, TableKind, Value, walk};

pub fn run(function: &mut Function) {
    let definitions = Definitions::of(function);
    let ready_from = ready_from(function);
    let stages = std::mem::take(&mut function.stages);
    let mut hoister = Hoister {
        function,
        definitions,
        ready_from,
        position: 0,
        depths: vec![0; function.values.len()],
        ranges: FxHashMap::default(),
        preheaders: Vec::new(),
    };
    let mut hoist = |stmt| {
        hoister.position += 1;
        hoister.block(vec![stmt])
    };
    function.stages =
        stages.into_iter().map(|stage| stage.into_iter().flat_map(&mut hoist).collect()).collect();
}

/// For each table, how many outermost statements it takes until every cell is set for good.
fn ready_from(function: &Function) -> Vec<Option<usize>> {
    let is_outside = |table: Table| {
        matches!(function[table].kind, TableKind::Port { .. } | TableKind::Constant(_))
    };
    let mut ready: Vec<_> =
        function.all_tables().map(|table| is_outside(table).then_some(0)).collect();
    for (position, outermost) in (1..).zip(function.stages.iter().flatten()) {
        match outermost {
            Stmt::Fill(table, _) => ready[table.index()] = Some(position),
            Stmt::Store { table, index, .. } if index.is_empty() => {
                ready[table.index()] = Some(position)
            }
            _ => walk(std::slice::from_ref(outermost), &mut |stmt| {
                if let Stmt::Store { table, .. } = stmt
                    && let Some(from) = &mut ready[table.index()]
                {
                    *from = position;
                }
            }),
        }
    }
    ready
}

struct Hoister<'f> {
    function: &'f Function,
    definitions: Definitions,
    ready_from: Vec<Option<usize>>,
    /// Of the current outermost statement, from 1.
    position: usize,
    /// The number of loops around each value's definition.
    depths: Vec<usize>,
    /// The start and the end of each counter.
    ranges: FxHashMap<Value, (Value, Value)>,
    /// What goes just before each of the loops around the current statement.
    preheaders: Vec<Block>,
}

impl Hoister<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut kept = Block::new();
        let depth = self.preheaders.len();
        for mut stmt in block {
            let is_loop = matches!(stmt, Stmt::For(_) | Stmt::Repeat { .. });
            if is_loop {
                self.preheaders.push(Block::new());
            }
            if let Stmt::For(range) = &stmt {
                self.depths[range.counter.index()] = depth + 1;
                self.ranges.insert(range.counter, (range.start, range.end));
            }
            stmt.map_blocks(|inner| self.block(inner));
            if is_loop {
                kept.extend(self.preheaders.pop().into_iter().flatten());
            }
            let home = self.least_depth(&stmt).unwrap_or(depth);
            stmt.results().iter().for_each(|result| self.depths[result.index()] = home);
            self.preheaders.get_mut(home).unwrap_or(&mut kept).push(stmt);
        }
        kept
    }

    /// `None` if the statement must stay where it is.
    fn least_depth(&self, stmt: &Stmt) -> Option<usize> {
        let inputs = match stmt {
            Stmt::Let(_, Op::Read(_)) => return None,
            Stmt::Let(_, Op::Load(table, index)) if !self.can_always_load(*table, index) => {
                return None;
            }
            Stmt::Let(_, op) => op.operands(),
            Stmt::Reduce(reduce) => reduce.flat_candidates()?,
            _ => return None,
        };
        Some(inputs.iter().map(|input| self.depths[input.index()]).max().unwrap_or(0))
    }

    fn can_always_load(&self, table: Table, index: &[Value]) -> bool {
        let info = &self.function[table];
        info.kind.is_stable()
            && self.ready_from[table.index()].is_some_and(|from| from < self.position)
            && index
                .iter()
                .zip(&info.shape)
                .all(|(&at, extent)| self.is_within(at, extent) == Some(true))
    }

    fn is_within(&self, at: Value, extent: &Extent) -> Option<bool> {
        let index = self.definitions.affine(at);
        let offset = i64::try_from(index.constant).ok()?;
        let Some(counter) = index.base() else {
            return Some(offset >= 0 && self.definitions.distance_to_end(at, extent)? > 0);
        };
        let &(start, end) = self.ranges.get(&counter)?;
        let first = self.definitions.int(start)?.checked_add(offset)?;
        Some(first >= 0 && self.definitions.distance_to_end(end, extent)? >= offset)
    }
}
