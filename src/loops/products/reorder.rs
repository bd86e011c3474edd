//! Gives each adjoint of a matrix product a nest of its own, in which it is a sum of products too.
//!
//! The transpose of `sums[t, s] = Σ u[t, p] · E[p, s]` adds to two tables at every candidate. But
//! the loops that leave a cell alone can go innermost, and add up its terms in a register.
//!
//! ```text
//! for t: for s: for p:                  for t: for p: du[t, p] += Σ_s g[t, s] · E[p, s]
//!   du[t, p] += g[t, s] · E[p, s]   →   for each block of t:
//!   dE[p, s] += g[t, s] · u[t, p]         for p: for s: dE[p, s] += Σ_t g[t, s] · u[t, p]
//! ```
//!
//! An addition is put off only to the end of a statement that never loads its table. Its factors
//! are the same then, since the backward pass loads an adjoint only once it is complete.

use std::slice;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    self, Binary, Block, Builder, Comparison, For, Function, Op, Renamer, Stmt, Table, Value, Var,
    retain, walk,
};

/// The iterations in a block of a loop that is no part of a product's own nest. A block's rows stay
/// in the cache, and its sum keeps its last terms.
const BLOCK: i64 = 64;

/// For a differentiated function. It leaves dead code.
pub fn run(function: &mut Function) {
    let mut pass = Reorderer { products: FxHashSet::default() };
    function.walk(|stmt| {
        if let Stmt::Let(value, Op::Binary(Binary::Times, ..)) = *stmt {
            pass.products.insert(value);
        }
    });
    if !pass.products.is_empty() {
        function.rewrite_stages(|b, stage| pass.block(b, stage));
    }
}

struct Reorderer {
    products: FxHashSet<Value>,
}

/// `table[index] += value`, which `value` and `table` tell from all others.
struct Addition {
    table: Table,
    index: Vec<Value>,
    value: Value,
}

impl Addition {
    fn is(&self, stmt: &Stmt) -> bool {
        matches!(*stmt, Stmt::Accumulate { table, value, .. } if (table, value) == (self.table, self.value))
    }
}

impl Reorderer {
    fn block(&self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            let mut later = Block::new();
            if let Stmt::For(_) = stmt {
                for addition in self.additions(&stmt) {
                    let Some(nest) = Nest::of(&stmt, &addition) else { continue };
                    later.extend(b.block(|b| nest.write(b, &addition)).0);
                    for inner in stmt.blocks_mut() {
                        retain(inner, &mut |stmt| !addition.is(stmt));
                    }
                }
            }
            b.rewrite_blocks(&mut stmt, |b, inner| self.block(b, inner));
            b.push(stmt);
            b.extend(later);
        }
    }

    /// Those of products, to the tables that the statement never loads.
    fn additions(&self, whole: &Stmt) -> Vec<Addition> {
        let mut additions = Vec::new();
        let mut loaded = FxHashSet::default();
        walk(slice::from_ref(whole), &mut |stmt| match *stmt {
            Stmt::Accumulate { table, ref index, value } if self.products.contains(&value) => {
                additions.push(Addition { table, index: index.clone(), value })
            }
            Stmt::Let(_, Op::Load(table, _)) => _ = loaded.insert(table),
            _ => {}
        });
        additions.retain(|addition| !loaded.contains(&addition.table));
        additions
    }
}

/// All that one addition needs of a loop.
struct Nest {
    whole: Block,
    /// The loops that move its index, without their bodies, in the order of its axes.
    kept: Vec<For>,
    /// The operations between those counters and the index.
    indexing: Block,
}

impl Nest {
    /// `None` unless some loop leaves the index alone, and the others can go outermost.
    fn of(whole: &Stmt, addition: &Addition) -> Option<Nest> {
        let whole = ir::slice(slice::from_ref(whole), |stmt| addition.is(stmt));
        let mut loops = FxHashMap::default();
        let mut operations = FxHashMap::default();
        let mut is_plain = true;
        walk(&whole, &mut |stmt| match stmt {
            Stmt::For(range) => _ = loops.insert(range.counter, range),
            Stmt::Let(_, Op::Read(_)) | Stmt::Reduce(_) => is_plain = false,
            Stmt::Let(value, op) => _ = operations.insert(*value, op),
            Stmt::If(branch) => is_plain &= branch.merges.is_empty(),
            _ => {}
        });
        let is_outside = |value| !loops.contains_key(&value) && !operations.contains_key(&value);
        let mut kept = Vec::<For>::new();
        let mut indexing = FxHashSet::default();
        let mut pending = Vec::from_iter(addition.index.iter().rev().copied());
        while let Some(value) = pending.pop() {
            match (loops.get(&value), operations.get(&value)) {
                _ if !indexing.insert(value) => {}
                (Some(&range), _) => {
                    is_plain &= is_outside(range.start) && is_outside(range.end);
                    kept.push(For { body: Block::new(), independent: true, ..*range });
                }
                (_, Some(Op::Load(..))) => is_plain = false,
                (_, Some(op)) => pending.extend(op.operands()),
                _ => {}
            }
        }
        (is_plain && kept.len() < loops.len()).then_some(())?;
        let mut steps = Block::new();
        walk(&whole, &mut |stmt| match stmt {
            Stmt::Let(value, _) if indexing.contains(value) => steps.push(stmt.clone()),
            _ => {}
        });
        Some(Nest { whole, kept, indexing: steps })
    }

    fn keeps(&self, range: &For) -> bool {
        self.kept.iter().any(|it| it.counter == range.counter)
    }

    fn write(mut self, b: &mut Builder, addition: &Addition) {
        b.open();
        match &self.whole[..] {
            [Stmt::For(outermost)] if !outermost.independent && !self.keeps(outermost) => {
                let mut outermost = outermost.clone();
                let blocks = blocks(b, &outermost);
                b.for_each(blocks, |b, block| {
                    narrow(b, &mut outermost, block);
                    self.whole = vec![Stmt::For(outermost)];
                    self.cells(b, addition, 0)
                })
            }
            _ => self.cells(b, addition, 0),
        }
        let nest = b.close();
        Renamer::default().paste(b, &nest);
    }

    /// The kept loops from this one on. A sum of 0 is not added, since its cell may not exist.
    fn cells(&self, b: &mut Builder, addition: &Addition, depth: usize) {
        if let Some(range) = self.kept.get(depth) {
            return b.for_each(range.clone(), |b, _| self.cells(b, addition, depth + 1));
        }
        let zero = b.real_as(b.ty(addition.value), 0.0);
        let sum = b.declare(Binary::Add, zero);
        self.terms(b, self.whole.clone(), sum);
        let value = b.read(sum);
        let counts = b.compare(Comparison::Ne, value, zero);
        b.when(counts, |b| {
            let mut names = Renamer::default();
            names.paste(b, &self.indexing);
            let index = names.all(&addition.index);
            b.push(Stmt::Accumulate { table: addition.table, index, value });
        });
    }

    /// The nest without its kept loops.
    fn terms(&self, b: &mut Builder, block: Block, sum: Var) {
        for mut stmt in block {
            match stmt {
                Stmt::For(range) if self.keeps(&range) => self.terms(b, range.body, sum),
                Stmt::Accumulate { value, .. } => b.update(sum, value),
                _ => {
                    b.rewrite_blocks(&mut stmt, |b, inner| self.terms(b, inner, sum));
                    b.push(stmt);
                }
            }
        }
    }
}

/// A loop over the blocks of another.
fn blocks(b: &mut Builder, range: &For) -> For {
    let end = b.binary(Binary::Max, range.start, range.end);
    let length = b.binary(Binary::Sub, end, range.start);
    let padded = b.with_int(Binary::Add, length, BLOCK - 1);
    let count = b.with_int(Binary::FloorDiv, padded, BLOCK);
    let zero = b.int(0);
    b.range(zero, count)
}

fn narrow(b: &mut Builder, range: &mut For, block: Value) {
    let skipped = b.with_int(Binary::Mul, block, BLOCK);
    range.start = b.binary(Binary::Add, range.start, skipped);
    let next = b.with_int(Binary::Add, range.start, BLOCK);
    range.end = b.binary(Binary::Min, next, range.end);
    range.reversed = false;
}
