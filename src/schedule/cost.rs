//! A rough count of the instructions that a block runs, by which schedules are compared.

use super::{Divergence, LaneStride, Lanes};
use crate::analysis::Bounds;
use crate::ir::{Binary, Extent, For, Function, Op, Stmt, Table, TableKind, Type, Value, slice};
use crate::low::Machine;

/// Sizes are not known yet, so each input is taken to have about this many cells.
const TYPICAL_CELLS: f64 = 65536.0;
const LONGEST_AXIS: f64 = 2048.0;
/// A size that an input has twice is that of a set of states, or the like.
const TYPICAL_STATES: i64 = 16;
/// For an `int` scalar, and for a loop whose length data decide.
const TYPICAL_COUNT: i64 = 16;

// Each cost takes in the statement's share of later sweeps and of the backward pass.
const ACCESS: f64 = 3.0;
/// For each lane.
const GATHER: f64 = 6.0;
/// Lanes that gather from one item add to one gradient, and each must wait for the one before.
const COLLISION: f64 = 1.5;
const EXPONENTIAL: f64 = 30.0;
/// Starting a vector loop, and combining its lanes afterwards.
const LANE_SETUP: f64 = 20.0;
const SWEEPS: f64 = 3.0;
/// Lanes whose loops differ in length all wait for the longest, under masks.
const RAGGED: f64 = 2.0;

pub struct Estimator {
    machine: Machine,
    bounds: Bounds,
    sizes: Vec<i64>,
    has_dense_adjoints: bool,
}

/// A function, and how its values vary under the lanes that are marked in it.
pub struct Scheduled<'a> {
    pub estimator: &'a Estimator,
    pub function: &'a Function,
    pub lanes: Lanes,
    pub divergence: Divergence,
}

impl Estimator {
    pub fn of(function: &Function, machine: Machine) -> Estimator {
        let mut sizes = vec![LONGEST_AXIS as i64; function.sizes.len()];
        for port in function.tables.iter().filter(|it| matches!(it.kind, TableKind::Port { .. })) {
            let axes = Vec::from_iter(port.shape.iter().filter_map(size_of_axis));
            let length = TYPICAL_CELLS.powf((axes.len() as f64).recip()) as i64;
            for (axis, &size) in axes.iter().enumerate() {
                let typical = if axes[..axis].contains(&size) { TYPICAL_STATES } else { length };
                sizes[size] = sizes[size].min(typical);
            }
        }
        Estimator {
            machine,
            bounds: Bounds::of(function),
            sizes,
            has_dense_adjoints: !function.has_sparse_adjoints(),
        }
    }

    pub fn with_size(mut self, size: usize, length: i64) -> Estimator {
        self.sizes[size] = length;
        self
    }

    pub fn trips(&self, range: &For) -> f64 {
        let typical = |trips: Extent| trips.evaluate(&|size| self.sizes[size], &|_| TYPICAL_COUNT);
        self.bounds.trips(range.counter).map_or(TYPICAL_COUNT.into(), typical).max(1) as f64
    }

    pub fn under<'a>(&'a self, function: &'a Function, lanes: Lanes) -> Scheduled<'a> {
        Scheduled { estimator: self, function, lanes, divergence: Divergence::of(function, lanes) }
    }
}

fn size_of_axis(extent: &Extent) -> Option<usize> {
    match extent {
        Extent::Size(size) => Some(*size),
        Extent::Binary(_, size, _) => size_of_axis(size),
        _ => None,
    }
}

impl Scheduled<'_> {
    /// The cost of the whole function, for each item. What only serves checks seldom runs in full.
    pub fn total(&self) -> f64 {
        let items = if self.lanes == Lanes::Loops { 1.0 } else { self.width() };
        let is_work = |stmt: &Stmt| matches!(stmt, Stmt::Store { .. } | Stmt::WriteOnce { .. });
        self.function.stages.iter().map(|stage| self.block(&slice(stage, is_work))).sum::<f64>()
            / items
    }

    fn width(&self) -> f64 {
        self.estimator.machine.width as f64
    }

    fn block(&self, block: &[Stmt]) -> f64 {
        block.iter().map(|stmt| self.stmt(stmt)).sum()
    }

    pub fn stmt(&self, stmt: &Stmt) -> f64 {
        let inner: f64 = stmt.blocks().into_iter().map(|block| self.block(block)).sum();
        let stride = |value| self.divergence.stride(value);
        match *stmt {
            Stmt::For(ref range) => {
                let trips = self.estimator.trips(range);
                let iteration =
                    inner + 2.0 + if stmt.offers() { self.regathering(range) } else { 0.0 };
                if range.lanes && self.lanes == Lanes::Loops {
                    let setups = if stmt.offers() { SWEEPS } else { 1.0 };
                    let rounds =
                        (trips / self.width()).floor() + self.estimator.machine.masked_round;
                    rounds * iteration + setups * LANE_SETUP
                } else if stride(range.start).is_parallel_to(stride(range.end)) {
                    trips * iteration
                } else {
                    trips * iteration * RAGGED
                }
            }
            Stmt::Let(_, Op::Load(table, ref index)) | Stmt::Store { table, ref index, .. } => {
                if self.is_gather(table, index) {
                    GATHER
                        * self.width()
                        * if self.collides(table, index) { COLLISION } else { 1.0 }
                } else {
                    ACCESS
                }
            }
            Stmt::Let(value, _)
                if self.function[value] == Type::Int && stride(value) == LaneStride::Varying =>
            {
                self.width()
            }
            Stmt::Let(_, Op::Unary(op, _)) if op.is_transcendental() => EXPONENTIAL,
            Stmt::Let(_, Op::Binary(Binary::Pow, ..)) => EXPONENTIAL + EXPONENTIAL,
            Stmt::Reduce(ref reduce) if !reduce.max.properties().selects => {
                inner + 2.0 * EXPONENTIAL
            }
            Stmt::Offer(_) => EXPONENTIAL,
            _ => inner + 1.0,
        }
    }

    /// What a candidate adds by gathering from the items again in each sweep. An input that the loop
    /// reads along its rows comes in tiles instead.
    fn regathering(&self, range: &For) -> f64 {
        let forms = &self.estimator.bounds.forms;
        let follows = |at: &Value| {
            forms.counter(range.counter).is_some_and(|it| forms.integer(*at).coefficient(it) == 1)
        };
        let is_repeated = |stmt: &&Stmt| match stmt {
            Stmt::Let(_, Op::Load(table, index)) => {
                self.lanes != Lanes::Loops
                    && matches!(self.function[*table].kind, TableKind::Port { shared: false, .. })
                    && !index.last().is_some_and(follows)
            }
            _ => false,
        };
        range.body.iter().filter(is_repeated).count() as f64 * SWEEPS * GATHER * self.width()
    }

    fn collides(&self, table: Table, index: &[Value]) -> bool {
        self.lanes == Lanes::Loops
            && self.estimator.has_dense_adjoints
            && matches!(self.function[table].kind, TableKind::Port { shared: false, .. })
            && self.function[table].ty.is_real()
            && index.iter().any(|&at| self.divergence.stride(at) == LaneStride::Varying)
    }

    fn is_gather(&self, table: Table, index: &[Value]) -> bool {
        let mut strides = Vec::from_iter(index.iter().map(|&value| self.divergence.stride(value)));
        if self.lanes == Lanes::Loops {
            strides.pop_if(|last| *last == LaneStride::Step(1));
        } else if matches!(self.function[table].kind, TableKind::Port { shared: false, .. }) {
            return true;
        }
        !strides.into_iter().all(LaneStride::is_uniform)
    }
}
