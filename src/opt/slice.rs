//! Cuts statements down to those that their checks, and their stores to some tables, depend on.

use rustc_hash::FxHashSet;

use crate::ir::{Block, For, Function, If, Op, Role, Stmt, Table, TableKind, Value, Var};

pub struct Slice<'f> {
    function: &'f Function,
    tables: FxHashSet<Table>,
    values: FxHashSet<Value>,
    /// The variables that are read, until their declarations are met.
    vars: FxHashSet<Var>,
}

impl<'f> Slice<'f> {
    pub fn new(function: &'f Function) -> Self {
        Slice {
            function,
            tables: FxHashSet::default(),
            values: FxHashSet::default(),
            vars: FxHashSet::default(),
        }
    }

    pub fn with_stores_to(self, tables: impl Iterator<Item = Table>) -> Self {
        Slice { tables: tables.collect(), ..self }
    }

    /// Statements that fail as `block` does and have no other effect, under the same names. None if
    /// that takes claims, reductions, variables from outside, or cells that the kernel assigns.
    pub fn of_checks(mut self, block: &[Stmt]) -> Option<Block> {
        self.block(block).filter(|_| self.vars.is_empty())
    }

    fn block(&mut self, block: &[Stmt]) -> Option<Block> {
        let mut kept = Block::new();
        for stmt in block.iter().rev() {
            if let Stmt::Reduce(reduce) = stmt {
                if stmt.results().iter().any(|result| self.values.contains(result)) {
                    return None;
                }
                kept.extend(self.block(&reduce.body)?.into_iter().rev());
            } else if let Some(stmt) = self.stmt(stmt)? {
                self.values.extend(stmt.operands());
                kept.push(stmt);
            }
        }
        kept.reverse();
        Some(kept)
    }

    /// What is kept of a statement, if anything.
    fn stmt(&mut self, stmt: &Stmt) -> Option<Option<Stmt>> {
        let is_kept = match stmt {
            Stmt::Claim { .. } | Stmt::Repeat { .. } => return None,
            Stmt::Check { .. } => true,
            Stmt::Store { table, .. } => self.tables.contains(table),
            Stmt::Let(value, op) if self.values.contains(value) => {
                match *op {
                    Op::Read(var) => _ = self.vars.insert(var),
                    Op::Load(table, _) if !is_given(&self.function[table].kind) => return None,
                    _ => {}
                }
                true
            }
            Stmt::Declare(var, _) => self.vars.remove(var),
            Stmt::Update(var, _) => self.vars.contains(var),
            Stmt::For(range) => {
                // An update reaches the reads above it in the next iteration.
                let known = self.vars.len();
                let mut body = self.block(&range.body)?;
                let mut read = known;
                while self.vars.len() > read {
                    read = self.vars.len();
                    body = self.block(&range.body)?;
                }
                let For { counter, start, end, reversed, independent, lanes, .. } = *range;
                let range = For { counter, start, end, reversed, independent, lanes, body };
                return Some((!range.body.is_empty()).then_some(Stmt::For(range)));
            }
            Stmt::If(branch) => {
                let mut merges = branch.merges.clone();
                merges.retain(|merge| self.values.contains(&merge.result));
                self.values.extend(merges.iter().flat_map(|merge| [merge.then, merge.otherwise]));
                let (then, otherwise) = (self.block(&branch.then)?, self.block(&branch.otherwise)?);
                let is_kept = !(then.is_empty() && otherwise.is_empty() && merges.is_empty());
                let branch = If { condition: branch.condition, then, otherwise, merges };
                return Some(is_kept.then_some(Stmt::If(branch)));
            }
            _ => false,
        };
        Some(is_kept.then(|| stmt.clone()))
    }
}

/// Whether the table's cells are all there before the kernel starts.
pub fn is_given(kind: &TableKind) -> bool {
    matches!(kind, TableKind::Port { role: Role::Input, .. } | TableKind::Constant(_))
}
