//! Hands values and variables from the piece that defines them to the pieces that use them.
//!
//! Each gets a cell in a table of its type. A piece ends by storing what it defined or updated, and
//! starts by loading what it needs. Constants and sizes are worked out again.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cell;
use crate::analysis::{AffineForms, Interval};
use crate::ir::{
    Binary, Block, Builder, Extent, Function, Op, Renamer, Stmt, Table, TableKind, Type, Value,
    Var, outer_vars, walk,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Name {
    Value(Value),
    Var(Var),
}

#[derive(Default)]
pub struct Captures {
    /// For each type, its table and how many cells are taken.
    tables: FxHashMap<Type, (Table, usize)>,
    cells: BTreeMap<Name, (Table, usize)>,
}

impl Captures {
    /// Where a step can read or write an integer.
    pub fn cell(&mut self, function: &mut Function, value: Value) -> Cell {
        Cell(self.place(function, Name::Value(value)).1)
    }

    pub fn table(&mut self, function: &mut Function, ty: Type) -> Table {
        let kind = TableKind::Buffer { per_lane: false };
        let new = || (function.new_table("captured", kind, ty, vec![Extent::Const(0)]), 0);
        self.tables.entry(ty).or_insert_with(new).0
    }

    fn place(&mut self, function: &mut Function, name: Name) -> (Table, usize) {
        if let Some(&place) = self.cells.get(&name) {
            return place;
        }
        let ty = match name {
            Name::Value(value) => function[value],
            Name::Var(var) => function[var].ty,
        };
        let table = self.table(function, ty);
        let taken = &mut self.tables.get_mut(&ty).expect("it was just made").1;
        self.cells.insert(name, (table, *taken));
        *taken += 1;
        function[table].shape = vec![Extent::Const(*taken as i64)];
        (table, *taken - 1)
    }

    /// Each piece under names of its own, with nothing left that it takes from outside.
    pub fn close(
        &mut self,
        function: &mut Function,
        forms: &AffineForms,
        pieces: Vec<Block>,
    ) -> Vec<Block> {
        let mut given = FxHashMap::default();
        for stmt in pieces.iter().flatten() {
            if let Stmt::Let(value, Op::Const(_) | Op::Size(_) | Op::Temperature) = *stmt {
                given.insert(value, stmt.clone());
            }
        }
        let is_given = |name: &Name| matches!(name, Name::Value(it) if given.contains_key(it));
        let needs = Vec::from_iter(pieces.iter().map(|piece| free_names(piece)));
        for &name in needs.iter().flatten().filter(|name| !is_given(name)) {
            self.place(function, name);
        }
        let close = |(piece, needs): (Block, BTreeSet<Name>)| {
            let mut b = Builder::new(function);
            let mut renamer = Renamer::default();
            let mut prologue = Block::new();
            for name in needs {
                match name {
                    Name::Value(value) if is_given(&name) => prologue.push(given[&value].clone()),
                    Name::Value(value) => {
                        let loaded = self.load(&mut b, name);
                        let range = forms.range_of(value);
                        renamer.bind(value, range.map_or(loaded, |it| confine(&mut b, loaded, it)));
                    }
                    Name::Var(var) => prologue.push(Stmt::Declare(var, self.load(&mut b, name))),
                }
            }
            let (whole, ()) = b.block(|b| {
                b.extend(prologue);
                let changed = changed_names(&piece);
                b.extend(piece);
                changed.into_iter().for_each(|name| self.store(b, name));
            });
            renamer.paste(&mut b, &whole);
            b.finish()
        };
        pieces.into_iter().zip(needs).map(close).collect()
    }

    fn load(&self, b: &mut Builder, name: Name) -> Value {
        let (table, cell) = self.cells[&name];
        let index = b.int(cell as i64);
        b.load(table, &[index])
    }

    fn store(&self, b: &mut Builder, name: Name) {
        let Some(&(table, cell)) = self.cells.get(&name) else { return };
        let value = match name {
            Name::Value(value) => value,
            Name::Var(var) => b.read(var),
        };
        let index = b.int(cell as i64);
        b.store(table, &[index], value);
    }
}

/// An integer that is known to lie in the range, in a form from which later analyses see that too.
pub fn confine(b: &mut Builder, value: Value, range: Interval) -> Value {
    if !range.is_within(Interval::NARROW) {
        return value;
    }
    let above = b.with_int(Binary::Max, value, range.low as i64);
    b.with_int(Binary::Min, above, range.high as i64)
}

/// What a block uses and does not define.
fn free_names(block: &[Stmt]) -> BTreeSet<Name> {
    let mut used = BTreeSet::new();
    let mut defined = FxHashSet::default();
    walk(block, &mut |stmt| {
        used.extend(stmt.operands().into_iter().map(Name::Value));
        defined.extend(stmt.results().into_iter().map(Name::Value));
        match *stmt {
            Stmt::Declare(var, _) => _ = defined.insert(Name::Var(var)),
            Stmt::Update(var, _) | Stmt::Let(_, Op::Read(var)) => _ = used.insert(Name::Var(var)),
            _ => {}
        }
    });
    used.retain(|name| !defined.contains(name));
    used
}

pub fn free_values(block: &[Stmt]) -> impl Iterator<Item = Value> + use<> {
    free_names(block).into_iter().filter_map(|name| match name {
        Name::Value(value) => Some(value),
        Name::Var(_) => None,
    })
}

/// What a block defines or updates that is still in scope at its end.
fn changed_names(block: &[Stmt]) -> Vec<Name> {
    let own = block.iter().flat_map(|stmt| match *stmt {
        Stmt::Declare(var, _) => vec![Name::Var(var)],
        Stmt::For(_) => vec![],
        _ => stmt.results().into_iter().map(Name::Value).collect(),
    });
    own.chain(outer_vars(block).into_iter().map(Name::Var)).collect()
}
