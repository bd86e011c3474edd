//! The schedule for a GPU: a block of threads for each item, and which loops the threads share.
//!
//! All the threads run the code outside shared loops alike. A loop whose iterations are independent
//! is shared out. If it holds another such loop, its iterations go to subteams, whose size a call
//! chooses from the lengths of both. So a nest with no dependence is a flat map or reduction, and a
//! recurrence runs in order with its threads along each front.
//!
//! Independence was proved before differentiation and expansion, which add three hazards. A loop
//! may now read a variable that it updates, as a hard maximum does, and then stays in order. Its
//! iterations may reuse a buffer, of which each subteam gets a copy. And its additions may collide,
//! which `interchange` and `gather` avoid where they can, and which are atomic elsewhere.

mod collisions;
mod gather;
mod interchange;
mod outline;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::collisions::{Collisions, Meeting};
pub use self::gather::{colour, split_tables};
use super::Plan;
use crate::analysis::{AffineForms, Bounds};
use crate::ir::{
    Extent, For, Function, Op, Stmt, Table, TableKind, Value, contains, outer_vars, walk,
};

/// The most threads of a block.
pub const MAX_THREADS: i64 = 256;
/// Below this many shared loops, no threads would be left to share another.
const MAX_NESTING: usize = 3;
/// A loop of at most this many iterations does not repay its collective operations.
const SHORT: i64 = 4;

/// How a team runs a loop. One that has no mapping is run by all its threads alike.
#[derive(Clone, Debug, PartialEq)]
pub enum Mapping {
    /// Each thread takes iterations.
    Threads,
    /// Each subteam takes iterations, and shares the loops inside. `inner` is the length of one that
    /// walks along neighbouring cells, and else 0.
    Subteams { inner: Extent },
    /// The team's first thread runs it alone, since it writes and nothing in it can be shared.
    Leader,
}

/// By the loop's counter.
pub type Mappings = FxHashMap<Value, Mapping>;

pub struct BlockPlan {
    pub plan: Plan,
    pub mappings: Mappings,
    pub collisions: Collisions,
    /// The buffers that have a copy for each subteam of a loop. Each has one more axis than its
    /// statements name, along the subteam's first thread.
    pub owners: FxHashMap<Table, Value>,
}

impl BlockPlan {
    pub fn new(plan: Plan) -> BlockPlan {
        let Plan { variant, machine, mut function, mut folds, .. } = plan;
        interchange::run(&mut function);
        let mappings = Mapper::run(&function);
        gather::run(&mut function, &mut folds, &mappings);
        let collisions = collisions::find(&function, &mappings);
        let owners = owners(&function, &mappings);
        for table in function.all_tables() {
            let info = &mut function[table];
            if let TableKind::Buffer { per_lane } = &mut info.kind {
                *per_lane = false;
                info.shape
                    .extend(owners.contains_key(&table).then_some(Extent::Const(MAX_THREADS)));
            }
        }
        BlockPlan {
            plan: Plan::new(variant, machine, function, folds),
            mappings,
            collisions,
            owners,
        }
    }
}

/// Whether several threads or subteams take the iterations of this loop.
fn is_shared(mappings: &Mappings, counter: Value) -> bool {
    mappings.get(&counter).is_some_and(|mapping| *mapping != Mapping::Leader)
}

struct Mapper {
    bounds: Bounds,
    forms: AffineForms,
    mappings: Mappings,
}

impl Mapper {
    fn run(function: &Function) -> Mappings {
        let bounds = Bounds::of(function);
        let forms = AffineForms::of(function);
        let mut mapper = Mapper { bounds, forms, mappings: Mappings::default() };
        function.stages.iter().for_each(|stage| _ = mapper.block(stage, 0));
        mapper.mappings
    }

    /// Maps the loops of a block that lies in `nesting` shared ones, and says if any is shared.
    fn block(&mut self, block: &[Stmt], nesting: usize) -> bool {
        let mut shares = false;
        for stmt in block {
            match stmt {
                Stmt::For(range) => shares |= self.for_loop(range, nesting),
                _ => stmt.blocks().iter().for_each(|inner| shares |= self.block(inner, nesting)),
            }
        }
        shares
    }

    fn for_loop(&mut self, range: &For, nesting: usize) -> bool {
        let is_shared = nesting < MAX_NESTING && is_parallel(range) && !self.is_short(range);
        let shares_inside = self.block(&range.body, nesting + usize::from(is_shared));
        let mapping = match (is_shared, shares_inside) {
            (true, true) => Mapping::Subteams { inner: self.neighbouring_cells(range) },
            (true, false) => Mapping::Threads,
            (false, false) if contains(&range.body, writes) => Mapping::Leader,
            (false, _) => return shares_inside,
        };
        if !shares_inside {
            // One thread runs all that is inside.
            walk_loops(&range.body, |inner| _ = self.mappings.remove(&inner.counter));
        }
        self.mappings.insert(range.counter, mapping);
        is_shared
    }

    /// Even a short loop is worth sharing if each iteration holds a recurrence.
    fn is_short(&self, range: &For) -> bool {
        matches!(self.bounds.trips(range.counter), Some(Extent::Const(..=SHORT)))
            && !contains(&range.body, |stmt| matches!(stmt, Stmt::For(it) if !is_parallel(it)))
    }

    /// The length of the shared loop inside along which most accesses walk, unless as many walk
    /// along this one, or a subteam would wait for its leader.
    fn neighbouring_cells(&self, range: &For) -> Extent {
        let walks_along = |counter: Value| {
            let mut accesses = 0;
            walk(&range.body, &mut |stmt| {
                if let Stmt::Let(_, Op::Load(_, index))
                | Stmt::Store { index, .. }
                | Stmt::Accumulate { index, .. } = stmt
                    && let Some((&last, counter)) = index.last().zip(self.forms.counter(counter))
                {
                    accesses += i32::from(self.forms.integer(last).coefficient(counter).abs() == 1);
                }
            });
            accesses
        };
        let mut best = (walks_along(range.counter), None);
        let mut waits = false;
        walk_loops(&range.body, |inner| match self.mappings.get(&inner.counter) {
            Some(Mapping::Leader) => waits = true,
            Some(_) if walks_along(inner.counter) > best.0 => {
                best = (walks_along(inner.counter), self.bounds.trips(inner.counter));
            }
            _ => {}
        });
        best.1.filter(|_| !waits).unwrap_or(Extent::Const(0))
    }
}

fn writes(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Store { .. } | Stmt::Accumulate { .. })
}

fn walk_loops<'a>(block: &'a [Stmt], mut visit: impl FnMut(&'a For)) {
    walk(block, &mut |stmt| {
        if let Stmt::For(range) = stmt {
            visit(range);
        }
    });
}

/// Whether the iterations are still independent, now that reductions are expanded.
pub fn is_parallel(range: &For) -> bool {
    range.independent && !reads_own_totals(&range.body)
}

/// Whether a loop's body reads a variable from outside that it also updates.
pub fn reads_own_totals(body: &[Stmt]) -> bool {
    let updated = FxHashSet::from_iter(outer_vars(body));
    contains(body, |stmt| matches!(stmt, Stmt::Let(_, Op::Read(it)) if updated.contains(it)))
}

/// For each buffer, the innermost shared loop that holds all of its uses, if there is one.
fn owners(function: &Function, mappings: &Mappings) -> FxHashMap<Table, Value> {
    type Around = FxHashMap<Table, Vec<Value>>;
    fn visit(block: &[Stmt], mappings: &Mappings, loops: &mut Vec<Value>, around: &mut Around) {
        for stmt in block {
            if let Some(table) = stmt.table() {
                let common = around.entry(table).or_insert_with(|| loops.clone());
                common.retain(|counter| loops.contains(counter));
            }
            let depth = loops.len();
            if let Stmt::For(range) = stmt
                && is_shared(mappings, range.counter)
            {
                loops.push(range.counter);
            }
            stmt.blocks().into_iter().for_each(|inner| visit(inner, mappings, loops, around));
            loops.truncate(depth);
        }
    }
    let mut around = Around::default();
    function.stages.iter().for_each(|stage| visit(stage, mappings, &mut Vec::new(), &mut around));
    around.retain(|&table, _| matches!(function[table].kind, TableKind::Buffer { .. }));
    around.into_iter().filter_map(|(table, loops)| Some((table, *loops.last()?))).collect()
}
