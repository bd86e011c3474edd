//! Statements, and what each one holds.

use super::{Max, Op, Residuals, Site, Table, Value, Var};

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    Let(Value, Op),
    /// Sets every cell, outside any loop and before any other use of the table.
    Fill(Table, f64),
    Store {
        table: Table,
        index: Vec<Value>,
        value: Value,
    },
    /// `table[index] += value`. Only differentiation makes it.
    Accumulate {
        table: Table,
        index: Vec<Value>,
        value: Value,
    },
    /// Starts a variable at a value.
    Declare(Var, Value),
    /// `var = combine(value, var)`, so a maximum or minimum passes over NaN.
    Update(Var, Value),
    For(For),
    If(If),
    Reduce(Reduce),
    /// Gives a candidate to the innermost reduction.
    Offer(Value),
    /// Runs `body`, then again while `again`, which it defines. A further round must be harmless,
    /// because lanes repeat together.
    Repeat {
        body: Block,
        again: Value,
    },
    /// Fails the call unless `holds`. The site's message shows `shown`.
    Check {
        holds: Value,
        site: Site,
        shown: Vec<Value>,
    },
    /// Claims one cell of an `Assigned` table whose order of reads and writes is not proved.
    WriteOnce {
        table: Table,
        index: Vec<Value>,
        access: Access,
    },
    /// Unless the condition holds, the number formats cannot keep their precision on this item,
    /// and the caller runs it again in safer ones.
    Guard(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    /// Fails, showing the index, if the cell was written or read before.
    Write {
        twice: Site,
        after_read: Site,
    },
}

/// `counter` takes the values `start..end`, downwards if `reversed`.
#[derive(Clone, Debug)]
pub struct For {
    pub counter: Value,
    pub start: Value,
    pub end: Value,
    pub reversed: bool,
    /// No iteration loads a cell that another stores, or reads a variable that another updates.
    pub independent: bool,
    /// The schedule runs several iterations at once, one in each vector lane.
    pub lanes: bool,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct If {
    pub condition: Value,
    pub then: Block,
    pub otherwise: Block,
    pub merges: Vec<Merge>,
}

/// A result of an `If`: one of two values, each visible at the end of its branch.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    pub result: Value,
    pub then: Value,
    pub otherwise: Value,
}

/// The smoothed maximum of what `body` offers: −∞ of nothing, NaN if any candidate is. The body
/// stores nothing and updates no outer variable.
#[derive(Clone, Debug)]
pub struct Reduce {
    pub max: Max,
    pub result: Value,
    pub residuals: Residuals,
    pub body: Block,
}

impl Reduce {
    /// The candidates, if the body does nothing but offer them.
    pub fn flat_candidates(&self) -> Option<Vec<Value>> {
        let offered = |stmt: &Stmt| match stmt {
            Stmt::Offer(candidate) => Some(*candidate),
            _ => None,
        };
        self.body.iter().map(offered).collect()
    }
}

/// Lists what a statement holds, through `&` or `&mut` alike.
macro_rules! parts {
    (blocks of $stmt:expr) => {
        match $stmt {
            Stmt::For(For { body, .. })
            | Stmt::Reduce(Reduce { body, .. })
            | Stmt::Repeat { body, .. } => vec![body],
            Stmt::If(If { then, otherwise, .. }) => vec![then, otherwise],
            _ => vec![],
        }
    };
    (table of $stmt:expr) => {
        match $stmt {
            Stmt::Let(_, Op::Load(table, _))
            | Stmt::Fill(table, _)
            | Stmt::Store { table, .. }
            | Stmt::Accumulate { table, .. }
            | Stmt::WriteOnce { table, .. } => Some(table),
            _ => None,
        }
    };
    (results of $stmt:expr) => {
        match $stmt {
            Stmt::Let(value, _) | Stmt::For(For { counter: value, .. }) => vec![value],
            Stmt::If(If { merges, .. }) => {
                IntoIterator::into_iter(merges).map(|Merge { result, .. }| result).collect()
            }
            Stmt::Reduce(Reduce { result, residuals: Residuals { top, rest }, .. }) => {
                vec![result, top, rest]
            }
            _ => vec![],
        }
    };
    (operands of $stmt:expr, $op:ident => $of_op:expr) => {
        match $stmt {
            Stmt::Let(_, $op) => return $of_op,
            Stmt::Fill(..) | Stmt::Reduce(_) => vec![],
            Stmt::Store { index: many, value: one, .. }
            | Stmt::Accumulate { index: many, value: one, .. }
            | Stmt::Check { shown: many, holds: one, .. } => {
                IntoIterator::into_iter(many).chain([one]).collect()
            }
            Stmt::WriteOnce { index, .. } => IntoIterator::into_iter(index).collect(),
            Stmt::Declare(_, value)
            | Stmt::Update(_, value)
            | Stmt::Offer(value)
            | Stmt::Guard(value)
            | Stmt::Repeat { again: value, .. } => vec![value],
            Stmt::For(For { start, end, .. }) => vec![start, end],
            Stmt::If(If { condition, merges, .. }) => IntoIterator::into_iter(merges)
                .flat_map(|Merge { then, otherwise, .. }| [then, otherwise])
                .chain([condition])
                .collect(),
        }
    };
}

impl Stmt {
    pub fn blocks(&self) -> Vec<&Block> {
        parts!(blocks of self)
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        parts!(blocks of self)
    }

    /// Replaces each block that the statement itself holds.
    pub fn map_blocks(&mut self, mut replace: impl FnMut(Block) -> Block) {
        self.blocks_mut().into_iter().for_each(|block| *block = replace(std::mem::take(block)));
    }

    /// The values that the statement itself defines, a loop's counter among them.
    pub fn results(&self) -> Vec<Value> {
        parts!(results of self).into_iter().copied().collect()
    }

    pub fn results_mut(&mut self) -> Vec<&mut Value> {
        parts!(results of self)
    }

    /// The values that the statement itself uses. Its blocks define some of them: what an `If`
    /// merges, and the condition of a `Repeat`.
    pub fn operands(&self) -> Vec<Value> {
        parts!(operands of self, op => op.operands()).into_iter().copied().collect()
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        parts!(operands of self, op => op.operands_mut())
    }

    pub fn map_operands(&mut self, replace: impl Fn(Value) -> Value) {
        self.operands_mut().into_iter().for_each(|operand| *operand = replace(*operand));
    }

    /// Whether it may give a candidate to the reduction around it.
    pub fn offers(&self) -> bool {
        match self {
            Stmt::Offer(_) => true,
            Stmt::Reduce(_) => false,
            _ => self.blocks().into_iter().flatten().any(Stmt::offers),
        }
    }

    /// The cell that the statement itself touches.
    pub fn cell_mut(&mut self) -> Option<(Table, &mut Vec<Value>)> {
        match self {
            Stmt::Let(_, Op::Load(table, index))
            | Stmt::Store { table, index, .. }
            | Stmt::Accumulate { table, index, .. }
            | Stmt::WriteOnce { table, index, .. } => Some((*table, index)),
            _ => None,
        }
    }

    pub fn table_mut(&mut self) -> Option<&mut Table> {
        parts!(table of self)
    }

    /// The table that the statement itself loads from or changes.
    pub fn table(&self) -> Option<Table> {
        parts!(table of self).copied()
    }
}
