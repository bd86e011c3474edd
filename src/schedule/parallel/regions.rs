//! Picks the loops that threads share: the outermost that the dependences allow.
//!
//! Backward turns loads into additions, so iterations that only read one cell now collide in it.
//! Such a table has one of three remedies, or else the loop stays on one thread:
//!
//! - if only near iterations collide, neighbouring tasks take turns;
//! - if no statement collides with itself, statements add to copies of their own, which a load sums;
//! - if the loop only adds to it and it is small, each task adds to partial sums of its own.

use std::collections::{BTreeMap, BTreeSet};

use ltlc_runtime::abi::MAX_RANK;
use rustc_hash::{FxHashMap, FxHashSet};

use super::conflicts::{Accesses, Pair, Touch, written};
use super::nest::{Nest, Part, values_for};
use super::work::Estimator;
use super::{LEAST_LOOP, sums};
use crate::analysis::{AffineForms, Interval, Solver};
use crate::ir::{Constant, Extent, For, Function, Op, Stmt, Table, TableKind, Value, contains};
use crate::schedule::Folds;
use crate::schedule::threads::{Meeting, colour, is_parallel, reads_own_totals, split_tables};

/// A longer function keeps to one thread, since cutting it up would double the time to compile it.
const MAX_STATEMENTS: usize = 20_000;
/// The most loops that run in order around a shared one. Each is written whole too.
const MAX_AROUND: usize = 3;
/// A loop with fewer iterations than this is shared only if none inside it can be.
const FEW: i64 = 8;
/// The distances within which additions may collide, if neighbouring tasks take turns.
const REACHES: [i64; 3] = [0, 1, 64];
const MAX_LAG: i64 = 256;

/// By the counter of the shared loop.
#[derive(Default)]
pub struct Regions {
    pub(super) loops: FxHashMap<Value, Region>,
    /// How many values the function had when they were chosen.
    values: usize,
}

pub(super) struct Region {
    pub kind: Kind,
    /// The buffers that no other code uses.
    pub private: Vec<Table>,
    /// The tables that get partial sums.
    pub summed: Vec<Table>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Doall { reach: i64 },
    Doacross { inner: Value, lag: i64 },
}

impl Regions {
    /// For an expanded function, before its storage is contracted or folded, but for the `folds` of a
    /// lean variant. It may split tables.
    pub fn choose(function: &mut Function, folds: &Folds, width: usize) -> Regions {
        let mut regions = Regions::default();
        if function.size() > MAX_STATEMENTS {
            return regions;
        }
        let forms = AffineForms::of(function);
        let estimator = Estimator::new(function, width);
        let mut filled = FxHashSet::default();
        let mut zeros = FxHashSet::default();
        function.walk(|stmt| match *stmt {
            Stmt::Fill(table, _) => _ = filled.insert(table),
            Stmt::Let(value, Op::Const(Constant::Real(0))) => _ = zeros.insert(value),
            _ => {}
        });
        let mut meetings = BTreeMap::new();
        for (number, stage) in function.stages.iter().enumerate() {
            let mut chooser = Chooser {
                function,
                accesses: &Accesses::of(function, stage, &forms),
                estimator: &estimator,
                folds,
                filled: &filled,
                zeros: &zeros,
                // Only the last stage has adjoints.
                meetings: (number + 1 == function.stages.len()).then_some(&mut meetings),
                regions: &mut regions,
            };
            chooser.block(stage, 0);
        }
        split_tables(function, &mut Folds::new(), meetings);
        Regions { values: function.values.len(), ..regions }
    }

    /// Shares the loops that folding has since added to refill a row between two fronts. One thread
    /// would take the whole row into its cache, and the others would have to fetch it back.
    pub fn add_refills(&mut self, function: &Function) {
        for stmt in function.stages.iter().flatten() {
            let Stmt::For(range) = stmt else { continue };
            let is_shared = |stmt: &Stmt| matches!(stmt, Stmt::For(it) if self.shares(it.counter));
            if self.shares(range.counter) || !contains(&range.body, is_shared) {
                continue;
            }
            for stmt in &range.body {
                let Stmt::If(branch) = stmt else { continue };
                for stmt in &branch.then {
                    if let Stmt::For(refill) = stmt
                        && refill.independent
                        && refill.counter.index() >= self.values
                    {
                        let region = Region {
                            kind: Kind::Doall { reach: 0 },
                            private: Vec::new(),
                            summed: Vec::new(),
                        };
                        self.loops.insert(refill.counter, region);
                    }
                }
            }
        }
    }

    /// Whether threads may be in several iterations of this loop at once.
    pub fn shares(&self, counter: Value) -> bool {
        self.loops.contains_key(&counter)
    }

    /// Whether even one thread goes back and forth between the iterations of this loop.
    pub fn interleaves(&self, counter: Value) -> bool {
        self.loops.get(&counter).is_some_and(|region| matches!(region.kind, Kind::Doacross { .. }))
    }
}

struct Chooser<'a> {
    function: &'a Function,
    accesses: &'a Accesses<'a>,
    estimator: &'a Estimator,
    folds: &'a Folds,
    filled: &'a FxHashSet<Table>,
    zeros: &'a FxHashSet<Value>,
    /// The additions that must go to different copies of a table, where tables may be split.
    meetings: Option<&'a mut BTreeMap<Table, Vec<Meeting>>>,
    regions: &'a mut Regions,
}

/// A loop that may yet turn out not to be shared.
struct Trial<'a> {
    range: &'a For,
    solver: Solver<'a>,
    private: Vec<Table>,
    summed: Vec<Table>,
    meetings: Vec<(Table, Vec<Meeting>)>,
}

impl<'a> Chooser<'a> {
    /// Says whether any loop of the block is shared.
    fn block(&mut self, block: &'a [Stmt], around: usize) -> bool {
        let mut shares = false;
        for stmt in block {
            match stmt {
                Stmt::For(range) => shares |= self.for_loop(range, around),
                Stmt::If(branch) if branch.merges.is_empty() => {
                    shares |= self.block(&branch.then, around);
                    shares |= self.block(&branch.otherwise, around);
                }
                _ => {}
            }
        }
        shares
    }

    fn for_loop(&mut self, range: &'a For, around: usize) -> bool {
        if self.estimator.of_loop(range).is_below(LEAST_LOOP) {
            return false;
        }
        let inside = |this: &mut Self| {
            !range.lanes && around < MAX_AROUND && this.block(&range.body, around + 1)
        };
        let is_short = self.estimator.trips(range).is_at_most(FEW - 1);
        (is_short && inside(self))
            || self.attempt(range, Self::doall)
            || self.attempt(range, Self::doacross)
            || (!is_short && inside(self))
    }

    fn attempt(
        &mut self,
        range: &'a For,
        find: impl FnOnce(&Self, &mut Trial<'a>) -> Option<Kind>,
    ) -> bool {
        // Two rows of a folded table may be one, unless the loop stays within one window.
        let moves_window = |table: Table| {
            self.folds.contains_key(&table) && !self.accesses.keeps_to_rows(table, range.counter)
        };
        if written(&range.body).into_iter().any(moves_window) {
            return false;
        }
        let solver = Solver::new(&self.accesses.forms.symbols);
        let (private, summed, meetings) = Default::default();
        let mut trial = Trial { range, solver, private, summed, meetings };
        let Some(kind) = find(self, &mut trial) else { return false };
        let Trial { private, summed, meetings, .. } = trial;
        self.meetings.iter_mut().for_each(|all| all.extend(meetings.iter().cloned()));
        self.regions.loops.insert(range.counter, Region { kind, private, summed });
        true
    }

    fn doall(&self, trial: &mut Trial<'a>) -> Option<Kind> {
        let range = trial.range;
        (!reads_own_totals(&range.body)).then_some(())?;
        let mut reach = 0;
        for table in written(&range.body) {
            let touches = self.accesses.within(table, range.counter);
            // The loop's independence was proved of every table but those that expansion and backward made.
            let is_proved = range.independent
                && !matches!(
                    self.function[table].kind,
                    TableKind::Buffer { .. } | TableKind::Accumulator | TableKind::Window
                )
                && !touches.iter().any(|touch| touch.adds);
            if is_proved || self.privatise(trial, table, range.counter) {
                continue;
            }
            let mut meets =
                |pair: &Pair, reach| self.accesses.may_meet(&mut trial.solver, *pair, reach);
            let mut pairs = self.accesses.pairs(table, range.counter);
            pairs.iter_mut().for_each(|pairs| pairs.retain(|pair| meets(pair, 0)));
            let additions = pairs.as_ref().filter(|pairs| pairs.iter().all(|it| it.only_adds()));
            let least = additions.and_then(|pairs| {
                REACHES.into_iter().find(|&reach| !pairs.iter().any(|pair| meets(pair, reach)))
            });
            match least {
                Some(least) => reach = reach.max(least),
                None => self.separate(trial, table, pairs)?,
            }
        }
        Some(Kind::Doall { reach })
    }

    fn doacross(&self, trial: &mut Trial<'a>) -> Option<Kind> {
        let range = trial.range;
        let nest = Nest::of(range).filter(|nest| self.can_tile(nest))?;
        let mut lag = 0;
        for table in written(&range.body) {
            if self.privatise(trial, table, nest.inner.counter) {
                continue;
            }
            let mut pairs = self.accesses.pairs(table, range.counter);
            let mut needed = lag;
            pairs.iter_mut().for_each(|pairs| {
                pairs.retain(|&pair| match self.least_lag(trial, &nest, pair, needed) {
                    Some(least) => {
                        needed = least;
                        false
                    }
                    None => true,
                })
            });
            if pairs.as_ref().is_none_or(|pairs| !pairs.is_empty()) {
                self.separate(trial, table, pairs)?;
            }
            if !trial.summed.contains(&table) {
                lag = needed;
            }
        }
        Some(Kind::Doacross { inner: nest.inner.counter, lag })
    }

    /// Whether its heads, its tiles and its tails can run apart, as far as anything but tables goes.
    fn can_tile(&self, nest: &Nest) -> bool {
        let forms = self.accesses.forms;
        let is_narrow = |range: &For| {
            forms.symbols.range(forms.integer(range.counter)).is_within(Interval::NARROW)
        };
        let Some(rows) = nest.distribute(self.function) else { return false };
        // The head's values are worked out again for each tile, and for the tail.
        let rest = [&[Stmt::For(nest.inner.clone())], nest.tail].concat();
        let may_change = |stmt: &Stmt| matches!(stmt, Stmt::Let(_, Op::Load(it, _)) if !self.function[*it].kind.is_stable());
        !nest.outer.lanes
            && !nest.inner.lanes
            && !is_parallel(nest.inner)
            && is_narrow(nest.outer)
            && is_narrow(nest.inner)
            && rows.initial.iter().all(|initial| self.zeros.contains(initial))
            && !reads_own_totals(&nest.outer.body)
            && !contains(&values_for(nest.head, &rest), may_change)
    }

    /// The least lag from `known` on that keeps the pair in order.
    fn least_lag(&self, trial: &mut Trial, nest: &Nest, pair: Pair, known: i64) -> Option<i64> {
        let solver = &mut trial.solver;
        let part = |touch: Touch| match touch.depth_of(nest.inner.counter) {
            Some(_) => Part::Inner,
            None if self.accesses.precedes(touch, nest.inner.counter) => Part::Head,
            None => Part::Tail,
        };
        match (part(pair.first), part(pair.second)) {
            (Part::Inner, Part::Inner) => {}
            (first, second) => {
                return (first <= second || !self.accesses.may_meet(solver, pair, 0))
                    .then_some(known);
            }
        }
        let mut suffices = |lag| !self.accesses.may_overtake(solver, pair, lag);
        if suffices(known) {
            return Some(known);
        }
        let mut too_little = known;
        let mut enough = suffices(MAX_LAG).then_some(MAX_LAG)?;
        while too_little + 1 < enough {
            let middle = too_little.midpoint(enough);
            *(if suffices(middle) { &mut enough } else { &mut too_little }) = middle;
        }
        Some(enough)
    }

    /// Gives each thread a copy, if the table is a buffer that only this loop uses.
    fn privatise(&self, trial: &mut Trial, table: Table, counter: Value) -> bool {
        let is_private = matches!(self.function[table].kind, TableKind::Buffer { .. })
            && !self.filled.contains(&table)
            && self.accesses.is_only_within(table, counter);
        trial.private.extend(is_private.then_some(table));
        is_private
    }

    /// Keeps these pairs apart by copies or by partial sums. Without a list, any pair may collide.
    fn separate(&self, trial: &mut Trial, table: Table, pairs: Option<Vec<Pair>>) -> Option<()> {
        if let Some(meetings) = pairs.and_then(|pairs| self.split(trial.range, table, &pairs)) {
            trial.meetings.push((table, meetings));
            return Some(());
        }
        let touches = self.accesses.within(table, trial.range.counter);
        let fixed = sums::fixed_axes(self.function, trial.range, table);
        let shape = sums::free_shape(self.function, table, &fixed);
        // Each run of the loop clears and adds up the partial sums, so they must not grow with it.
        let along = sizes_in([&self.estimator.trips(trial.range)]);
        let is_small =
            shape.is_empty() || (!along.is_empty() && sizes_in(&shape).is_disjoint(&along));
        let can_sum = touches.iter().all(|touch| touch.adds) && is_small && shape.len() < MAX_RANK;
        can_sum.then(|| trial.summed.push(table))
    }

    /// All the table's meetings so far and these, if a few copies keep them apart.
    fn split(&self, range: &For, table: Table, pairs: &[Pair]) -> Option<Vec<Meeting>> {
        let mut meetings = self.meetings.as_ref()?.get(&table).cloned().unwrap_or_default();
        meetings.extend(pairs.iter().map(|Pair { first, second, .. }| Meeting {
            first: first.number.min(second.number),
            second: first.number.max(second.number),
            along: range.counter,
        }));
        let can_split = self.function[table].kind == TableKind::Accumulator
            && pairs.iter().all(|pair| pair.only_adds())
            && colour(&meetings).is_some();
        can_split.then_some(meetings)
    }
}

fn sizes_in<'e>(extents: impl IntoIterator<Item = &'e Extent>) -> BTreeSet<usize> {
    let of_one = |extent: &Extent| match extent {
        Extent::Size(size) => BTreeSet::from([*size]),
        Extent::Binary(_, a, b) => sizes_in([&**a, &**b]),
        Extent::Const(_) | Extent::Scalar(_) => BTreeSet::new(),
    };
    extents.into_iter().flat_map(of_one).collect()
}
