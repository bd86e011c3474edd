//! What the forward stage saves, and where: the weights of flat maxima, the residuals of the others,
//! and whatever else would take a loop or a whole table to work out again.
//!
//! A tape stays in proportion to the function's own tables, so nothing is saved inside a reduction
//! or in a loop that stores nothing. A save that backward does not load is dead code.

use std::mem::take;

use ltlc_runtime::abi::MAX_RANK;
use rustc_hash::{FxHashMap, FxHashSet};

use super::weights::Balance;
use crate::analysis::Bounds;
use crate::ir::{
    Binary, Block, Builder, Extent, For, Function, If, Op, Stmt, Table, TableKind, Unary, Value,
    contains,
};

/// Backward works out a branch's results again at each level around it. Saving them this often keeps
/// the code for deep branches in proportion to theirs.
const BRANCHES_BETWEEN_SAVES: usize = 8;

#[derive(Default)]
pub struct Tape {
    /// The load that gives a saved value back. Its index is defined before the value is.
    loads: FxHashMap<Value, Op>,
    /// The candidates that are not constant, with their saved weights, by the reduction's result.
    weights: FxHashMap<Value, Vec<(Value, Value)>>,
    tables: FxHashSet<Table>,
}

impl Tape {
    pub fn load(&self, value: Value) -> Option<&Op> {
        self.loads.get(&value)
    }

    pub fn weights(&self, result: Value) -> Option<&[(Value, Value)]> {
        self.weights.get(&result).map(Vec::as_slice)
    }

    pub fn owns(&self, table: Table) -> bool {
        self.tables.contains(&table)
    }
}

/// Adds the saving stores to the function's one stage.
pub fn record(function: &mut Function) -> Tape {
    let bounds = Bounds::of(function);
    let mut tape = Tape::default();
    function.map_stages(|function, stage| {
        let mut recorder = Recorder {
            b: Builder::new(function),
            bounds: &bounds,
            loops: Vec::new(),
            branches: 0,
            constants: FxHashSet::default(),
            varying: FxHashSet::default(),
            tape: &mut tape,
        };
        recorder.block(stage);
        recorder.b.finish()
    });
    tape
}

struct Recorder<'f> {
    b: Builder<'f>,
    bounds: &'f Bounds,
    /// Those around the current statement, the innermost last.
    loops: Vec<EnclosingLoop>,
    /// How many `if`s are around it.
    branches: usize,
    constants: FxHashSet<Value>,
    /// The values that may change from one iteration of a loop to the next.
    varying: FxHashSet<Value>,
    tape: &'f mut Tape,
}

struct EnclosingLoop {
    /// The counter, less its least value.
    offset: Value,
    /// `None` if they have no modest bound, or if the loop stores nothing.
    trips: Option<Extent>,
    lanes: bool,
    /// It starts at the same number in every iteration of the loops around it.
    has_fixed_start: bool,
}

/// A cell that no other execution of a statement shares.
#[derive(Clone)]
struct TapeCell {
    kind: TableKind,
    axes: Vec<(Value, Extent)>,
}

/// A store that follows a statement in its block, at an index which is known before the statement.
type Anchor = (Table, Vec<Value>);

impl Recorder<'_> {
    fn block(&mut self, block: Block) {
        self.tape.loads.extend(stored_shares(self.b.function, &block));
        let anchors = anchors(&block);
        // A save at an anchor's index waits for the anchor, whose checks make that index safe.
        let mut waiting = Block::new();
        for (mut stmt, anchor) in block.into_iter().zip(anchors) {
            self.classify(&stmt);
            let is_worth_saving = match &mut stmt {
                Stmt::For(range) => {
                    range.body = self.loop_body(range);
                    false
                }
                Stmt::If(branch) => self.branch(branch),
                Stmt::Reduce(_) | Stmt::Let(_, Op::Read(_) | Op::Unary(Unary::Output, _)) => true,
                _ => false,
            };
            if is_worth_saving && let Some(cell) = self.cell(anchor) {
                let stores = self.save(stmt, &cell);
                match cell.kind {
                    TableKind::Saved => self.b.extend(stores),
                    _ => waiting.extend(stores),
                }
                continue;
            }
            let is_store = matches!(stmt, Stmt::Store { .. });
            self.b.push(stmt);
            if is_store {
                self.b.extend(waiting.drain(..));
            }
        }
    }

    fn classify(&mut self, stmt: &Stmt) {
        if let Stmt::Let(value, Op::Const(_)) = stmt {
            self.constants.insert(*value);
        }
        let varies = match stmt {
            Stmt::For(_) => true,
            Stmt::Let(_, Op::Read(_)) | Stmt::If(_) | Stmt::Reduce(_) => !self.loops.is_empty(),
            _ => stmt.operands().iter().any(|operand| self.varying.contains(operand)),
        };
        if varies {
            self.varying.extend(stmt.results());
        }
    }

    /// Records both arms, and says whether the branch's results should stand for it in backward.
    fn branch(&mut self, branch: &mut If) -> bool {
        self.branches += 1;
        let is_due = self.branches.is_multiple_of(BRANCHES_BETWEEN_SAVES);
        for arm in [&mut branch.then, &mut branch.otherwise] {
            self.b.open();
            self.block(take(arm));
            *arm = self.b.close();
        }
        self.branches -= 1;
        let updates = |arm| contains(arm, |stmt| matches!(stmt, Stmt::Update(..)));
        is_due
            && branch.merges.iter().all(|merge| self.b.ty(merge.result).is_real())
            && !updates(&branch.then)
            && !updates(&branch.otherwise)
    }

    fn loop_body(&mut self, range: &mut For) -> Block {
        let stores = contains(&range.body, |stmt| matches!(stmt, Stmt::Store { .. }));
        self.b.open();
        self.loops.push(EnclosingLoop {
            offset: self.b.binary(Binary::Sub, range.counter, range.start),
            trips: self.bounds.room(range.counter).filter(|_| stores),
            lanes: range.lanes,
            has_fixed_start: !self.varying.contains(&range.start),
        });
        self.block(take(&mut range.body));
        self.loops.pop();
        self.b.close()
    }

    /// Loops that share out one range, as the levels of a graph do, would waste most of a tape with
    /// an axis for each. There it is shaped like the table that they assign.
    fn cell(&self, anchor: Option<Anchor>) -> Option<TapeCell> {
        let is_box = self.loops.iter().all(|each| each.has_fixed_start && each.trips.is_some());
        match anchor {
            Some((table, index)) if !is_box => {
                let axes = index.into_iter().zip(self.b.function[table].shape.clone()).collect();
                Some(TapeCell { kind: TableKind::Assigned, axes })
            }
            _ if self.loops.len() >= MAX_RANK => None,
            _ => {
                let mut loops = Vec::from_iter(&self.loops);
                loops.sort_by_key(|each| each.lanes);
                let axes = loops.into_iter().map(|each| Some((each.offset, each.trips.clone()?)));
                Some(TapeCell { kind: TableKind::Saved, axes: axes.collect::<Option<_>>()? })
            }
        }
    }

    /// Writes the statement, and gives the stores that save it.
    fn save(&mut self, stmt: Stmt, cell: &TapeCell) -> Block {
        let results = stmt.results();
        let mut stores = Block::new();
        let flat = match &stmt {
            // A reduction that selects has only its winner to save, which is less than its weights.
            Stmt::Reduce(reduce) if !reduce.max.properties().selects => {
                let balance = Balance { max: reduce.max, residuals: reduce.residuals };
                reduce.flat_candidates().map(|candidates| (balance, candidates))
            }
            _ => None,
        };
        let names: &[&str] =
            if let Stmt::Reduce(_) = stmt { &["saved", "top", "rest"] } else { &["saved"] };
        let choices = self.choices(&stmt);
        self.b.push(stmt);
        for (&name, &value) in names.iter().cycle().zip(&results) {
            let table = self.table(name, value, cell);
            self.b.function[table].choices = choices.clone().filter(|_| name == "top");
            stores.push(self.store(table, cell, value));
        }
        if let Some((balance, mut candidates)) = flat {
            candidates.retain(|candidate| !self.constants.contains(candidate));
            let weights = self.save_weights(balance, &candidates, cell.clone(), &mut stores);
            self.tape.weights.insert(results[0], candidates.into_iter().zip(weights).collect());
        }
        stores
    }

    /// A bound on the number of candidates, if the statement is a reduction that selects one.
    fn choices(&self, stmt: &Stmt) -> Option<Extent> {
        let Stmt::Reduce(reduce) = stmt else { return None };
        reduce.max.properties().selects.then_some(())?;
        match &reduce.body[..] {
            [Stmt::For(range)] => self.bounds.trips(range.counter),
            _ => reduce.flat_candidates().map(|all| Extent::Const(all.len() as i64)),
        }
    }

    /// The weights share a table, in which the lanes of one weight lie side by side.
    fn save_weights(
        &mut self,
        balance: Balance,
        candidates: &[Value],
        mut cell: TapeCell,
        stores: &mut Block,
    ) -> Vec<Value> {
        let has_lanes = self.loops.iter().any(|each| each.lanes);
        let axis = cell.axes.len().saturating_sub(usize::from(has_lanes));
        let mut table = None;
        let save = |(position, &candidate)| {
            let position = self.b.int(position);
            let weight = balance.weigh(&mut self.b, candidate, position);
            cell.axes.insert(axis, (position, Extent::Const(candidates.len() as i64)));
            let table = *table.get_or_insert_with(|| self.table("weights", weight, &cell));
            stores.push(self.store(table, &cell, weight));
            cell.axes.remove(axis);
            weight
        };
        (0..).zip(candidates).map(save).collect()
    }

    fn table(&mut self, name: &str, value: Value, cell: &TapeCell) -> Table {
        let ty = self.b.ty(value);
        let shape = cell.axes.iter().map(|axis| axis.1.clone());
        let table = self.b.function.new_table(name, cell.kind.clone(), ty, shape.collect());
        self.tape.tables.insert(table);
        table
    }

    fn store(&mut self, table: Table, cell: &TapeCell, value: Value) -> Stmt {
        let index = Vec::from_iter(cell.axes.iter().map(|axis| axis.0));
        self.tape.loads.insert(value, Op::Load(table, index.clone()));
        Stmt::Store { table, index, value }
    }
}

/// A share is its own derivative. One that is stored as soon as it is made needs no save, and
/// backward can still load it.
fn stored_shares(function: &Function, block: &[Stmt]) -> Vec<(Value, Op)> {
    let load = |stmts: &[Stmt]| match *stmts {
        [
            Stmt::Let(share, Op::Unary(Unary::Share, _)),
            Stmt::Let(narrowed, Op::Unary(Unary::Narrow, x)),
            Stmt::Store { table, ref index, value },
        ] if x == share
            && value == narrowed
            && function[table].kind == TableKind::Assigned
            && function[table].ty == function[share] =>
        {
            Some((share, Op::Load(table, index.clone())))
        }
        _ => None,
    };
    block.windows(3).filter_map(load).collect()
}

/// For each statement, the next store if it can be the anchor. No two executions of a store share
/// a cell, and so neither do two of the statement.
fn anchors(block: &[Stmt]) -> Vec<Option<Anchor>> {
    let mut next: Option<Anchor> = None;
    let anchor = |stmt: &Stmt| {
        if let Stmt::Store { table, index, .. } = stmt {
            next = Some((*table, index.clone()));
        }
        next.take_if(|(_, index)| stmt.results().iter().any(|result| index.contains(result)));
        next.clone()
    };
    let mut anchors: Vec<_> = block.iter().rev().map(anchor).collect();
    anchors.reverse();
    anchors
}
