//! Carries a second number beside each of some reals, through sums, branches and tables.
//!
//! What a reduction does with its candidates' shadows is up to the caller.

use rustc_hash::FxHashMap;

use super::paths::{Node, Nodes};
use super::sweep::Candidate;
use crate::ir::{
    Binary, Block, Builder, If, Merge, Op, Reduce, Stmt, Table, TableKind, Type, Value, Var,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A total over a derivation's choices, such as its log probability. It is 0 where there are
    /// none, and adds up whatever the signs of the reals are.
    Additive,
    /// The same real, worked out from other inputs.
    Twin,
}

pub struct Shadow<'a> {
    kind: Kind,
    /// For the names of its tables.
    suffix: &'a str,
    /// What has a shadow.
    tracked: &'a Nodes,
    pub values: FxHashMap<Value, Value>,
    pub tables: FxHashMap<Table, Table>,
    vars: FxHashMap<Var, Var>,
}

/// Writes a reduction whose body has its shadows, and gives its result those that it needs.
pub type OnReduce<'r> = &'r mut dyn FnMut(&mut Builder, &mut [Shadow], Reduce);

/// Writes the block with each of the shadows beside it.
pub fn write(b: &mut Builder, shadows: &mut [Shadow], block: Block, on_reduce: OnReduce) {
    for mut stmt in block {
        b.rewrite_blocks(&mut stmt, |b, inner| write(b, shadows, inner, on_reduce));
        match stmt {
            Stmt::Reduce(reduce) => on_reduce(b, shadows, reduce),
            Stmt::If(mut branch) => {
                shadows.iter_mut().for_each(|shadow| shadow.merge(b, &mut branch));
                b.push(Stmt::If(branch));
            }
            Stmt::For(_) => b.push(stmt),
            _ => {
                b.push(stmt.clone());
                shadows.iter_mut().for_each(|shadow| shadow.follow(b, &stmt));
            }
        }
    }
}

impl<'a> Shadow<'a> {
    pub fn new(kind: Kind, suffix: &'a str, tracked: &'a Nodes) -> Self {
        let (values, tables, vars) = Default::default();
        Shadow { kind, suffix, tracked, values, tables, vars }
    }

    pub fn tracks(&self, value: Value) -> bool {
        self.tracked.contains(&Node::Value(value))
    }

    pub fn of(&self, b: &mut Builder, value: Value) -> Value {
        match (self.values.get(&value), self.kind) {
            (Some(&shadow), _) => shadow,
            (None, Kind::Additive) => b.real(0.0),
            (None, Kind::Twin) => value,
        }
    }

    /// The shadow of a candidate in its sweep, unless it is one that needs none.
    pub fn beside(&self, candidate: Candidate) -> Option<Value> {
        self.values.get(&candidate.original).map(|&shadow| candidate.names.get(shadow))
    }

    fn table(&mut self, b: &mut Builder, table: Table) -> Table {
        *self.tables.entry(table).or_insert_with(|| {
            let name = format!("{}_{}", b.function[table].name, self.suffix);
            let shape = b.function[table].shape.clone();
            b.function.new_table(name, TableKind::Assigned, Type::REAL, shape)
        })
    }

    fn merge(&mut self, b: &mut Builder, branch: &mut If) {
        for merge in branch.merges.clone() {
            if self.tracks(merge.result) {
                let [then, otherwise] = [merge.then, merge.otherwise].map(|it| self.of(b, it));
                let result = b.function.new_value(Type::REAL);
                branch.merges.push(Merge { result, then, otherwise });
                self.values.insert(merge.result, result);
            }
        }
    }

    /// Writes the shadow of a statement that holds no others.
    fn follow(&mut self, b: &mut Builder, stmt: &Stmt) {
        let tracks = |node| self.tracked.contains(&node);
        match *stmt {
            Stmt::Let(value, ref op) if self.tracks(value) => {
                let shadow = self.op(b, op);
                self.values.insert(value, shadow);
            }
            Stmt::Fill(table, x) if tracks(Node::Table(table)) => {
                let table = self.table(b, table);
                b.push(Stmt::Fill(table, if self.kind == Kind::Twin { x } else { 0.0 }));
            }
            Stmt::Store { table, ref index, value }
                if tracks(Node::Table(table)) && b.function[table].kind == TableKind::Assigned =>
            {
                let table = self.table(b, table);
                let shadow = self.of(b, value);
                b.store(table, index, shadow);
            }
            Stmt::Declare(var, initial) if tracks(Node::Var(var)) => {
                let initial = self.of(b, initial);
                self.vars.insert(var, b.declare(Binary::Add, initial));
            }
            Stmt::Update(var, term) if let Some(&var) = self.vars.get(&var) => {
                let term = self.of(b, term);
                b.update(var, term);
            }
            _ => {}
        }
    }

    fn op(&mut self, b: &mut Builder, op: &Op) -> Value {
        match *op {
            Op::Load(table, ref index) => {
                let table = self.table(b, table);
                b.load(table, index)
            }
            Op::Read(var) => b.read(self.vars[&var]),
            Op::Select(condition, then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|it| self.of(b, it));
                b.select(condition, then, otherwise)
            }
            _ if self.kind == Kind::Twin => {
                let twin = op.with_operands(|it| self.values.get(&it).copied().unwrap_or(it));
                b.op(Type::REAL, twin)
            }
            _ => {
                let terms =
                    op.operands().into_iter().filter_map(|it| self.values.get(&it).copied());
                let sum = terms.reduce(|sum, term| b.binary(Binary::Add, sum, term));
                sum.expect("what follows from a choice has an operand that does")
            }
        }
    }
}
