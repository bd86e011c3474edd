//! Tiling in registers: where each lane walks along an array of its own, a loop moves a tile
//! of W × W elements at a time.
//!
//! With an item in each lane, `x[i, j]` is a gather from W arrays, and adding to a gradient is a
//! gather and a scatter. But each array is read in order. So the loop is cut into strips of W
//! iterations. Before a strip, W vectors are loaded, one from each array, and transposed into a
//! tile on the stack, from which each iteration takes one row. Terms go the other way after it.
//!
//! Only accesses that every iteration makes are moved, and only in a loop with no check, so a tile
//! holds nothing that the loop would not have touched. Caller's buffers that are read are never
//! written, and those that are added to are never read, so no order changes a result.

use super::affine::{IndexForms, materialise, symbol, terms};
use super::frame::{LIVE_LANES, SLOT, has_check};
use crate::analysis::Linear;
use crate::low::{
    Access, Binary, Buffer, BufferInfo, Builder, Comparison, For, Function, If, Indices, Machine,
    Op, Place, Rewrite, Sharing, Space, Stmt, Stride, Type, Value,
};

/// In one loop. Each takes a good deal of code.
const MAX_TILES: usize = 4;
/// A strip of up to this many iterations is not worth a transposition.
const SHORT_STRIP: i64 = 2;

pub fn run(function: Function, machine: Machine) -> Function {
    // The last strip needs a mask, and four lanes gather as fast as they transpose.
    if !machine.has_masked_memory {
        return function;
    }
    let affine = IndexForms::of(&function);
    let (b, body) = Builder::reopen(function);
    let mut pass = Tiling { b, affine };
    pass.rewrite_all(body);
    pass.b.finish()
}

struct Tiling {
    b: Builder,
    affine: IndexForms,
}

struct Tile {
    /// Where its access stands in the loop's body.
    position: usize,
    is_load: bool,
    buffer: Buffer,
    index: Vec<Linear>,
    ty: Type,
    address: Value,
}

/// The iterations `lowest..lowest + count` of the loop that has this counter.
#[derive(Clone, Copy)]
struct Iterations {
    counter: Value,
    lowest: Value,
    count: Value,
}

impl Rewrite for Tiling {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn rewrite(&mut self, stmt: Stmt) {
        let tiles = match &stmt {
            Stmt::For(range) if range.step.abs() == 1 => self.tiles(range),
            _ => Vec::new(),
        };
        match stmt {
            Stmt::For(range) if !tiles.is_empty() => self.strips(range, &tiles),
            _ => self.keep(stmt),
        }
    }
}

impl Tiling {
    /// Finds the accesses to move, and makes room for their tiles.
    fn tiles(&mut self, range: &For) -> Vec<Tile> {
        let mut tiles = Vec::new();
        for (position, stmt) in range.body.iter().enumerate() {
            if let Stmt::Load(value, ref access) | Stmt::Add(ref access, value) = *stmt
                && let Place::Element { buffer, ref index, .. } = access.place
                && let ty = self.b.ty(value)
                && self.b.function[buffer].sharing == Sharing::Separate
                && ty.element.is_real()
                && index.iter().all(|&at| !self.b.ty(at).is_vector)
                && let index = self.affine.all(index)
                && self.follows_counter(&index, range)
                && tiles.len() < MAX_TILES
            {
                let is_load = matches!(stmt, Stmt::Load(..));
                tiles.push(Tile {
                    position,
                    is_load,
                    buffer,
                    index,
                    ty,
                    address: self.b.fresh(Type::INT),
                });
            }
        }
        if !tiles.is_empty() && has_check(&self.b.function, &range.body) {
            return Vec::new();
        }
        for tile in &tiles {
            self.b.push(Stmt::Alloca(tile.address, (self.b.width() * self.row_bytes(tile)) as u32));
        }
        tiles
    }

    /// Whether the last axis advances with the counter, and nothing else changes in the loop.
    fn follows_counter(&self, index: &[Linear], range: &For) -> bool {
        let counter = symbol(range.counter);
        let is_fixed =
            |sum: &Linear| terms(sum).all(|(value, _)| self.affine.is_invariant(value, range));
        index.split_last().is_some_and(|(last, others)| {
            last.coefficient(counter) == 1
                && is_fixed(&last.without(counter))
                && others.iter().all(is_fixed)
        })
    }

    fn row_bytes(&self, tile: &Tile) -> i64 {
        self.b.width() * i64::from(tile.ty.element.bytes())
    }

    fn strips(&mut self, For { counter, start, stop, step, body }: For, tiles: &[Tile]) {
        let position = self.b.declare(start);
        self.repeat(|this| {
            let from = this.b.read(position);
            let [low, high] = if step > 0 { [from, stop] } else { [stop, from] };
            let left = this.b.binary(Binary::Sub, high, low);
            let count = this.b.with_int(Binary::Min, left, this.b.width());
            let to = this.b.binary(if step > 0 { Binary::Add } else { Binary::Sub }, from, count);
            let lowest = if step > 0 { from } else { this.b.with_int(Binary::Add, to, 1) };
            let span = Iterations { counter, lowest, count };

            tiles.iter().filter(|tile| tile.is_load).for_each(|tile| this.transfer(tile, span));
            let body = this.nested(|this| this.body(body, tiles, span));
            this.b.push(Stmt::For(For { counter, start: from, stop: to, step, body }));
            tiles.iter().filter(|tile| !tile.is_load).for_each(|tile| this.transfer(tile, span));
            this.b.assign(position, to);
            this.b.compare(Comparison::Ne, to, stop)
        });
    }

    fn body(&mut self, body: Vec<Stmt>, tiles: &[Tile], span: Iterations) {
        for (position, stmt) in body.into_iter().enumerate() {
            let Some(tile) = tiles.iter().find(|tile| tile.position == position) else {
                self.rewrite(stmt);
                continue;
            };
            let row = self.row_at(tile, span, span.counter);
            match stmt {
                Stmt::Load(value, _) => self.b.push(Stmt::Load(value, row)),
                Stmt::Add(access, term) => {
                    let term = access.mask.map_or(term, |live| self.or_zero(live, term));
                    self.b.push(Stmt::Store(row, term));
                }
                _ => unreachable!("only loads and additions have tiles"),
            }
        }
    }

    fn or_zero(&mut self, mask: Value, terms: Value) -> Value {
        let zero = self.b.number(self.b.ty(terms), 0.0);
        self.b.select(mask, terms, zero)
    }

    /// The row of the tile that serves one iteration.
    fn row_at(&mut self, tile: &Tile, span: Iterations, iteration: Value) -> Access {
        let bytes = self.row_bytes(tile);
        let skipped = self.b.with_int(Binary::Mul, span.lowest, bytes);
        let origin = self.b.binary(Binary::Sub, tile.address, skipped);
        let offset = self.b.with_int(Binary::Mul, iteration, bytes);
        Access::new(Place::At {
            space: Space::Stack,
            base: self.b.binary(Binary::Add, origin, offset),
            offset: 0,
        })
    }

    fn index_at(&mut self, tile: &Tile, span: Iterations, iteration: Value) -> Indices {
        let replace = |value| if value == span.counter { iteration } else { value };
        tile.index.iter().map(|sum| materialise(&mut self.b, sum, replace)).collect()
    }

    /// Fills the tile, or adds it to its buffer.
    fn transfer(&mut self, tile: &Tile, span: Iterations) {
        let Some(&Stride::InSlot(slot)) = self.b.function[tile.buffer].strides.last() else {
            unreachable!("the strides of a caller's buffer are in the frame")
        };
        let stride = self.b.slot(slot);
        let element = self.b.int(tile.ty.element.bytes().into());
        let is_dense = self.b.compare(Comparison::Eq, stride, element);
        let short = self.b.int(SHORT_STRIP);
        let is_long = self.b.compare(Comparison::Lt, short, span.count);
        let condition = self.b.binary(Binary::And, is_dense, is_long);
        let then = self.nested(|this| this.by_vectors(tile, span));
        let otherwise = self.nested(|this| this.by_rows(tile, span));
        self.b.push(Stmt::If(If { condition, then, otherwise, is_rare: false }));
    }

    fn by_vectors(&mut self, tile: &Tile, span: Iterations) {
        let mut index = self.index_at(tile, span, span.lowest);
        if let Some(last) = index.last_mut() {
            *last = self.b.ramp(*last, 1);
        }
        let mask = Some(self.b.first_lanes(span.count));
        let lanes = 0..self.b.width() as i32;
        let arrays = Vec::from_iter(lanes.clone().map(|lane| {
            let whole = &self.b.function[tile.buffer];
            let own = BufferInfo {
                sharing: Sharing::Shared,
                base_slot: whole.base_slot + lane * SLOT,
                ..whole.clone()
            };
            let buffer = self.b.function.buffers.push(own);
            Access { place: Place::Element { buffer, index: index.clone(), is_dense: true }, mask }
        }));
        let bytes = self.row_bytes(tile) as i32;
        let rows = Vec::from_iter(lanes.map(|row| {
            Access::new(Place::At { space: Space::Stack, base: tile.address, offset: row * bytes })
        }));

        let [sources, targets] = if tile.is_load { [arrays, rows] } else { [rows, arrays] };
        let mut vectors =
            Vec::from_iter(sources.into_iter().map(|source| self.b.load(tile.ty, source)));
        if !tile.is_load {
            // The lanes add in turn, so one that only repeats an item must add nothing.
            let items = self.b.slot(LIVE_LANES);
            let distinct = self.b.first_lanes(items);
            vectors.iter_mut().for_each(|terms| *terms = self.or_zero(distinct, *terms));
        }
        let moves = Vec::from_iter(targets.into_iter().zip(self.transposed(vectors)));
        if tile.is_load {
            return moves
                .into_iter()
                .for_each(|(row, vector)| self.b.push(Stmt::Store(row, vector)));
        }
        // AMD's AVX2 takes many times as long over a store under a mask, even a full one.
        let [then, otherwise] = [None, mask].map(|mask| {
            let add = |(array, terms): &(Access, Value)| {
                Stmt::Add(Access { mask, ..array.clone() }, *terms)
            };
            moves.iter().map(add).collect()
        });
        let width = self.b.int(self.b.width());
        let condition = self.b.compare(Comparison::Eq, span.count, width);
        self.b.push(Stmt::If(If { condition, then, otherwise, is_rare: false }));
    }

    /// What the loop did, for a short strip or arrays with gaps.
    fn by_rows(&mut self, tile: &Tile, span: Iterations) {
        let end = self.b.binary(Binary::Add, span.lowest, span.count);
        self.count(span.lowest, end, 1, |this, iteration| {
            let index = this.index_at(tile, span, iteration);
            let element = Place::Element { buffer: tile.buffer, index, is_dense: false };
            let row = this.row_at(tile, span, iteration);
            if tile.is_load {
                let vector = this.b.load(tile.ty, Access::new(element));
                return this.b.push(Stmt::Store(row, vector));
            }
            let terms = this.b.load(tile.ty, row);
            this.b.push(Stmt::Add(Access::new(element), terms));
        });
    }

    /// Zipping the first half of the vectors with the second, log₂ W times, transposes them.
    fn transposed(&mut self, mut vectors: Vec<Value>) -> Vec<Value> {
        for _ in 0..vectors.len().ilog2() {
            let (first, second) = vectors.split_at(vectors.len() / 2);
            let zips =
                first.iter().zip(second).flat_map(|(&a, &b)| [Op::ZipLow(a, b), Op::ZipHigh(a, b)]);
            vectors = zips.map(|zip| self.b.op(self.b.ty(first[0]), zip)).collect();
        }
        vectors
    }
}
