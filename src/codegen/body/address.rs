//! From a table and an index to the cells that the lanes mean.
//!
//! An address is summed from its outermost terms inwards, with its constant part as a
//! displacement. Cranelift then hoists the start of each row out of the loop along it.

use std::collections::BTreeMap;

use cranelift_codegen::ir::InstBuilder;
use rustc_hash::FxHashMap;

use super::Translator;
use super::emit::{Address, Cells, Ints, Reg};
use crate::ir::{Binary, Extent, Table, Value};
use crate::loops::{Home, Plan, Shape, element_bytes};

/// Leaves room for the offsets of lanes in a 32-bit displacement.
const LARGEST_DISPLACEMENT: u64 = 1 << 30;

#[derive(Clone, Copy)]
enum Stride {
    Known(i64),
    /// The frame has it, as that of an axis of a table.
    Like(Table, usize),
}

/// Axes whose strides are sure to be equal name the same slot, so that they share a register.
pub struct Strides(Vec<Vec<Stride>>);

impl Strides {
    pub fn of(plan: &Plan) -> Strides {
        let mut first_alike = FxHashMap::<_, Stride>::default();
        let mut stride = |table: Table, axis: usize| {
            let info = &plan.function[table];
            let cell_bytes = match plan.home(table) {
                Home::Tape { cell_bytes } | Home::Scratch { cell_bytes, .. } => cell_bytes,
                Home::Constant => element_bytes(info.ty),
                Home::Port | Home::Unused => return Stride::Like(table, axis),
            };
            let inner = &info.shape[axis + 1..];
            let known =
                inner.iter().try_fold(i64::from(cell_bytes), |bytes, extent| match extent {
                    &Extent::Const(length) => bytes.checked_mul(length.max(0)),
                    _ => None,
                });
            let like =
                || *first_alike.entry((inner, cell_bytes)).or_insert(Stride::Like(table, axis));
            known.map_or_else(like, Stride::Known)
        };
        let axes = |table: Table| {
            (0..plan.function[table].shape.len()).map(|a| stride(table, a)).collect()
        };
        Strides(plan.function.all_tables().map(axes).collect())
    }
}

/// A number of bytes, in two parts.
#[derive(Clone, Copy, Default)]
struct Bytes {
    known: i64,
    computed: Option<Reg>,
}

/// How far an index leads from the first cell of its table.
#[derive(Default)]
struct Offset {
    constant: Bytes,
    /// From each lane to the next.
    step: Bytes,
    /// For each unit of a value.
    terms: BTreeMap<(Layer, Value), Bytes>,
}

/// Terms that change equally often.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Layer {
    /// How many loops lie around their values.
    depth: u32,
    /// Whether each lane has its own. If not, lane 0 and the step say it all.
    varies: bool,
}

impl Translator<'_> {
    /// Dead lanes may be scattered anywhere, unless the index is uniform. Packed cells stray by
    /// at most three elements, and only from the tape and the scratch, which allow for that.
    pub(super) fn locate(&mut self, table: Table, index: &[Value]) -> Cells {
        let (home, element) = (self.plan.home(table), element_bytes(self.function[table].ty));
        let is_private = self.wide && self.variance.is_private(table);
        let Offset { mut constant, mut step, terms } = self.offset(table, index);
        if is_private && home != Home::Port {
            step.known = step.known.wrapping_add(element.into());
        }

        let mut bases = match home {
            Home::Port if is_private => {
                Ints::Each([0, 1, 2, 3].map(|lane| self.word(self.frame.base(table, lane))))
            }
            _ => Ints::uniform(self.word(self.frame.base(table, 0))),
        };
        let is_near = constant.known.unsigned_abs() <= LARGEST_DISPLACEMENT;
        let offset = if is_near { std::mem::take(&mut constant.known) as i32 } else { 0 };
        if let Some(constant) = self.total(constant) {
            bases = self.lanewise(Binary::Add, bases, Ints::uniform(constant));
        }
        let bases = self.add_terms(bases, terms);

        let may_stray = matches!(home, Home::Tape { .. } | Home::Scratch { .. });
        match (bases, step.computed, step.known) {
            (Ints::Stepped { first: base, .. }, None, 0) => Cells::One(Address { base, offset }),
            (Ints::Stepped { first: base, .. }, None, known)
                if known == i64::from(element) && (may_stray || self.live.is_none()) =>
            {
                Cells::Packed(Address { base, offset })
            }
            _ => Cells::Scattered(self.spread(bases, offset, step)),
        }
    }

    fn offset(&mut self, table: Table, index: &[Value]) -> Offset {
        let mut offset = Offset::default();
        for (axis, &position) in index.iter().enumerate() {
            let (stride, sum) = (self.stride(table, axis), self.sums.get(position));
            let shape = self.variance.shape(position);
            self.add_strides(&mut offset.constant, sum.constant, stride);
            if let Shape::Step(count) = shape {
                self.add_strides(&mut offset.step, count, stride);
            }
            for (value, factor) in sum.terms {
                let varies = shape == Shape::Varying && !self.is_uniform(value);
                let layer = Layer { depth: self.sums.depth(value), varies };
                self.add_strides(offset.terms.entry((layer, value)).or_default(), factor, stride);
            }
        }
        offset
    }

    /// Sums the terms of each layer, and adds those sums from the outermost on.
    fn add_terms(&mut self, bases: Ints, terms: BTreeMap<(Layer, Value), Bytes>) -> Ints {
        let mut layers = BTreeMap::<Layer, Ints>::new();
        for ((layer, value), bytes) in terms {
            let Some(bytes) = self.total(bytes) else { continue };
            let units = self.ints(value);
            let units = if layer.varies { units } else { Ints::uniform(units.first()) };
            let term = self.lanewise(Binary::Mul, units, Ints::uniform(bytes));
            let sum = layers.get(&layer).map_or(term, |&sum| self.lanewise(Binary::Add, sum, term));
            layers.insert(layer, sum);
        }
        layers.into_values().fold(bases, |a, b| self.lanewise(Binary::Add, a, b))
    }

    /// Whether neighbouring lanes take neighbouring cells of the last axis.
    pub(super) fn walks_along(&self, index: &[Value]) -> bool {
        index.split_last().is_some_and(|(&last, others)| {
            self.variance.shape(last) == Shape::Step(1)
                && others.iter().all(|&other| self.is_uniform(other))
        })
    }

    /// Each lane's base, with one more step for each lane.
    fn spread(&mut self, bases: Ints, offset: i32, step: Bytes) -> [Address; 4] {
        let bases = self.emit.each(bases);
        let step = self.total(step);
        [0, 1, 2, 3].map(|lane| {
            let mut base = bases[lane];
            if let Some(step) = step.filter(|_| lane > 0) {
                let steps = self.emit.times(step, lane as i64);
                base = self.emit.ins().iadd(base, steps);
            }
            Address { base, offset }
        })
    }

    fn stride(&self, table: Table, axis: usize) -> Stride {
        let info = &self.function[table];
        if axis + 1 == info.shape.len() && self.dense.contains(&table) {
            return Stride::Known(element_bytes(info.ty).into());
        }
        self.strides.0[table.index()][axis]
    }

    fn add_strides(&mut self, bytes: &mut Bytes, count: i64, stride: Stride) {
        match stride {
            _ if count == 0 => {}
            Stride::Known(n) => bytes.known = bytes.known.wrapping_add(count.wrapping_mul(n)),
            Stride::Like(table, axis) => {
                let stride = self.word(self.frame.stride(table, axis));
                let more = self.emit.times(stride, count);
                bytes.computed =
                    Some(bytes.computed.map_or(more, |n| self.emit.ins().iadd(n, more)));
            }
        }
    }

    /// Nothing if it is known to be 0.
    fn total(&mut self, bytes: Bytes) -> Option<Reg> {
        match bytes.computed {
            Some(computed) => Some(self.emit.plus(computed, bytes.known)),
            None => (bytes.known != 0).then(|| self.emit.int(bytes.known)),
        }
    }

    fn lanewise(&mut self, op: Binary, a: Ints, b: Ints) -> Ints {
        let shape = match (a, b) {
            (Ints::Stepped { step: 0, .. }, Ints::Stepped { step: 0, .. }) => Shape::UNIFORM,
            _ => Shape::Varying,
        };
        self.emit.ints_binary(shape, op, a, b)
    }
}
