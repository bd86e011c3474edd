//! Where each value of a function is defined, and the places that a walk can come to.

use rustc_hash::FxHashMap;

use crate::derive::paths::{Node, Nodes};
use crate::ir::{
    Binary, Block, Builder, Constant, For, Function, Op, Reduce, Stmt, Table, TableKind, Type,
    Value,
};

#[derive(Clone, Copy)]
pub struct Definition<'f> {
    /// Its block, up to and with the statement that defines it.
    pub block: &'f [Stmt],
    /// How many blocks are around that one.
    pub depth: usize,
}

impl<'f> Definition<'f> {
    pub fn stmt(self) -> &'f Stmt {
        self.block.last().expect("a definition is a statement")
    }

    /// The statements that make the value: for a running total, all since its declaration.
    pub fn statements(self) -> &'f [Stmt] {
        let start = match *self.stmt() {
            Stmt::Let(_, Op::Read(var)) => {
                self.block.iter().rposition(|it| matches!(*it, Stmt::Declare(own, _) if own == var))
            }
            _ => None,
        };
        &self.block[start.unwrap_or(self.block.len() - 1)..]
    }
}

/// What a frame stands for.
pub enum Site<'f> {
    /// A cell. Its arguments are its index.
    Cell { rank: usize, stores: Vec<Store<'f>> },
    /// One execution of a reduction. Its arguments are the counters of the loops around it.
    Reduction { reduce: &'f Reduce, counters: Vec<Value> },
}

pub struct Store<'f> {
    pub index: &'f [Value],
    pub value: Value,
    /// Those around it, outermost first.
    pub loops: Vec<(&'f For, Counter)>,
}

/// How to tell from a cell which iteration of a loop stored it, if any did.
#[derive(Clone, Copy)]
pub enum Counter {
    /// The index along this axis is the counter plus the offset.
    Index { axis: usize, offset: i64 },
    /// This table, of the same shape, holds the counter.
    Recorded(Table),
}

pub struct Outline<'f> {
    definitions: FxHashMap<Value, Definition<'f>>,
    pub sites: Vec<Site<'f>>,
    /// By the table, or by the result of the reduction.
    numbers: FxHashMap<Node, usize>,
    /// For each store of the function, the tables that record its counters.
    records: Vec<Vec<(Table, Value)>>,
}

impl<'f> Outline<'f> {
    /// There is a site for each reduction and each of the function's own tables that is `active`.
    pub fn of(function: &mut Function, stage: &'f [Stmt], active: &Nodes) -> Outline<'f> {
        let (definitions, sites, numbers, records) = Default::default();
        let mut outline = Outline { definitions, sites, numbers, records };
        outline.block(function, stage, 0, &mut Vec::new(), active);
        outline
    }

    /// `None` for a loop's counter.
    pub fn definition(&self, value: Value) -> Option<Definition<'f>> {
        self.definitions.get(&value).copied()
    }

    /// `None` for a table that nothing is stored in.
    pub fn site(&self, node: Node) -> Option<usize> {
        self.numbers.get(&node).copied()
    }

    /// The reduction at a site, and the counters of the loops around it.
    pub fn reduction(&self, site: usize) -> (&'f Reduce, &[Value]) {
        match &self.sites[site] {
            Site::Reduction { reduce, counters } => (reduce, counters),
            Site::Cell { .. } => unreachable!("the site is a cell's"),
        }
    }

    pub fn most_arguments(&self) -> usize {
        let arguments = self.sites.iter().map(|site| match site {
            Site::Cell { rank, .. } => *rank,
            Site::Reduction { counters, .. } => counters.len(),
        });
        arguments.max().unwrap_or(0)
    }

    /// Writes the stage that was outlined, which now also records the counters that need it.
    pub fn write(&self, b: &mut Builder, stage: &[Stmt]) {
        fn record<'r>(
            b: &mut Builder,
            block: Block,
            records: &mut impl Iterator<Item = &'r Vec<(Table, Value)>>,
        ) {
            for mut stmt in block {
                b.rewrite_blocks(&mut stmt, |b, inner| record(b, inner, records));
                let index =
                    if let Stmt::Store { index, .. } = &stmt { Some(index.clone()) } else { None };
                b.push(stmt);
                if let Some(index) = index {
                    let counters = records.next().into_iter().flatten();
                    counters.for_each(|&(table, counter)| b.store(table, &index, counter));
                }
            }
        }
        b.extend(self.records.iter().flatten().map(|&(table, _)| Stmt::Fill(table, 0.0)));
        record(b, stage.to_vec(), &mut self.records.iter());
    }

    fn block(
        &mut self,
        function: &mut Function,
        block: &'f [Stmt],
        depth: usize,
        loops: &mut Vec<&'f For>,
        active: &Nodes,
    ) {
        for (position, stmt) in block.iter().enumerate() {
            if let Stmt::For(range) = stmt {
                loops.push(range);
                self.block(function, &range.body, depth + 1, loops, active);
                loops.pop();
                continue;
            }
            for inner in stmt.blocks() {
                self.block(function, inner, depth + 1, loops, active);
            }
            let definition = Definition { block: &block[..=position], depth };
            self.definitions.extend(stmt.results().into_iter().map(|result| (result, definition)));
            match stmt {
                Stmt::Reduce(reduce) if active.contains(&Node::Value(reduce.result)) => {
                    let counters = loops.iter().map(|range| range.counter).collect();
                    self.numbers.insert(Node::Value(reduce.result), self.sites.len());
                    self.sites.push(Site::Reduction { reduce, counters });
                }
                Stmt::Store { table, index, value } => {
                    self.records.push(Vec::new());
                    if active.contains(&Node::Table(*table)) {
                        let mut counter =
                            |range| (range, self.counter(function, *table, index, range));
                        let loops = loops.iter().map(|&range| counter(range)).collect();
                        self.add_store(*table, Store { index, value: *value, loops });
                    }
                }
                _ => {}
            }
        }
    }

    fn add_store(&mut self, table: Table, store: Store<'f>) {
        let number = *self.numbers.entry(Node::Table(table)).or_insert(self.sites.len());
        match self.sites.get_mut(number) {
            Some(Site::Cell { stores, .. }) => stores.push(store),
            _ => self.sites.push(Site::Cell { rank: store.index.len(), stores: vec![store] }),
        }
    }

    fn counter(
        &mut self,
        function: &mut Function,
        table: Table,
        index: &[Value],
        range: &For,
    ) -> Counter {
        let by_axis = index.iter().enumerate().find_map(|(axis, &at)| {
            Some(Counter::Index { axis, offset: self.offset(at, range.counter)? })
        });
        by_axis.unwrap_or_else(|| {
            let name = format!("{}_counter", function[table].name);
            let shape = function[table].shape.clone();
            let record = function.new_table(name, TableKind::Assigned, Type::Int, shape);
            self.records.last_mut().expect("the store has a list").push((record, range.counter));
            Counter::Recorded(record)
        })
    }

    /// `at − counter`, if that is plainly a constant.
    fn offset(&self, at: Value, counter: Value) -> Option<i64> {
        let op = |value| match self.definition(value)?.stmt() {
            Stmt::Let(_, op) => Some(op),
            _ => None,
        };
        let constant = |value| match *op(value)? {
            Op::Const(Constant::Int(n)) => i32::try_from(n).ok().map(i64::from),
            _ => None,
        };
        if at == counter {
            return Some(0);
        }
        match *op(at)? {
            Op::Binary(Binary::Add, a, b) if a == counter => constant(b),
            Op::Binary(Binary::Sub, a, b) if a == counter => constant(b).map(|n| -n),
            _ => None,
        }
    }
}
