//! How many instructions a block runs, roughly, as a function of the sizes.

use ltlc_runtime::abi::MAX_SIZE;
use rustc_hash::FxHashMap;

use crate::analysis::Bounds;
use crate::ir::{Binary, Extent, Float, For, Function, Op, Stmt, Table, Type, Value};

/// The length of a loop that data decide.
const UNKNOWN_TRIPS: i64 = 16;
/// Starting a loop, and the masked round that ends one with lanes.
const LOOP_SETUP: f64 = 10.0;

/// An item's sizes and `int` scalars.
pub struct Sizes<'a> {
    pub size: &'a dyn Fn(usize) -> i64,
    pub scalar: &'a dyn Fn(Table) -> i64,
}

#[derive(Debug, Default)]
pub struct Work {
    statements: f64,
    loops: Vec<Repeated>,
}

#[derive(Debug)]
struct Repeated {
    trips: Extent,
    /// How many times the body runs for each trip.
    share: f64,
    body: Work,
}

pub struct Estimator {
    bounds: Bounds,
    width: usize,
    types: Vec<Type>,
    /// The trips of loops that were written later, by their counters.
    pub added: FxHashMap<Value, Extent>,
}

impl Estimator {
    pub fn new(function: &Function, width: usize) -> Estimator {
        Estimator {
            bounds: Bounds::of(function),
            width,
            types: function.values.clone(),
            added: FxHashMap::default(),
        }
    }

    pub fn of(&self, block: &[Stmt]) -> Work {
        let mut work = Work::default();
        self.add(&mut work, block, 1.0);
        work
    }

    pub fn of_loop(&self, range: &For) -> Work {
        Work { statements: LOOP_SETUP, loops: vec![self.repeated(range, 1.0)] }
    }

    pub fn trips(&self, range: &For) -> Extent {
        let added = || self.added.get(&range.counter).cloned();
        self.bounds.trips(range.counter).or_else(added).unwrap_or(Extent::Const(UNKNOWN_TRIPS))
    }

    fn repeated(&self, range: &For, share: f64) -> Repeated {
        let share = if range.lanes { share / self.width as f64 } else { share };
        Repeated { trips: self.trips(range), share, body: self.of(&range.body) }
    }

    /// That of the statement itself, for a whole vector.
    fn cost(&self, stmt: &Stmt) -> f64 {
        let Stmt::Let(value, op) = stmt else { return 1.0 };
        match (self.types.get(value.index()), op) {
            // It is likely to lead to a gather.
            (Some(Type::Int), Op::Load(..)) => self.width as f64,
            // These become part of an address, or of a multiply-add.
            (Some(Type::Int), _) | (_, Op::Binary(Binary::Times, ..)) => 0.1,
            (Some(Type::Real(Float::F64)), _) => 2.0,
            _ => 1.0,
        }
    }

    fn add(&self, work: &mut Work, block: &[Stmt], share: f64) {
        for stmt in block {
            work.statements += share * self.cost(stmt);
            match stmt {
                Stmt::For(range) => {
                    work.statements += share * LOOP_SETUP;
                    work.loops.push(self.repeated(range, share));
                }
                _ => {
                    let blocks = stmt.blocks();
                    let share = share / blocks.len().max(1) as f64;
                    blocks.into_iter().for_each(|inner| self.add(work, inner, share));
                }
            }
        }
    }
}

impl Repeated {
    fn trips(&self, sizes: &Sizes) -> f64 {
        self.trips.evaluate(&sizes.size, &sizes.scalar).max(0) as f64
    }
}

impl Work {
    pub fn at(&self, sizes: &Sizes) -> f64 {
        let of_loop = |each: &Repeated| each.trips(sizes) * each.share * each.body.at(sizes);
        self.statements + self.loops.iter().map(of_loop).sum::<f64>()
    }

    /// Whether no loop inside its outermost ones ever runs.
    pub fn is_idle(&self, sizes: &Sizes) -> bool {
        self.loops.iter().flat_map(|outer| &outer.body.loops).all(|inner| inner.trips(sizes) == 0.0)
    }

    /// Whether it is less than this even where every size is as large as it can be.
    pub fn is_below(&self, work: f64) -> bool {
        self.at(&Sizes { size: &|_| MAX_SIZE, scalar: &|_| MAX_SIZE }) < work
    }
}
