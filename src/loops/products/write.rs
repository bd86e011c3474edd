//! Writes a product: the scaled matrix, the scaled row, their sums, and what stands for the maximum.

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::find::Product;
use crate::ir::{
    Binary, Block, Builder, Comparison, Extent, Float, For, If, Merge, Op, Renamer, Stmt, Table,
    TableKind, Type, Unary, Value, walk_mut,
};

/// A loop, as the axis of a table with a cell for each of its iterations.
#[derive(Clone)]
pub struct Axis {
    pub counter: Value,
    pub start: Value,
    pub trips: Extent,
}

/// A matrix over the largest exponent of each column, and those exponents.
#[derive(Clone, Copy)]
struct ScaledMatrix {
    cells: Table,
    scales: Table,
}

pub struct Writer {
    marks_lanes: bool,
    /// By the matrix and the axis of its columns.
    matrices: FxHashMap<(Table, usize), ScaledMatrix>,
    /// The counters of the maxima that are left for tiny sums.
    written: FxHashSet<Value>,
    /// What must precede the current outermost statement.
    preamble: Block,
}

/// The least sum to trust. What has underflowed is far too small to show in it, and an adjoint can
/// be divided by it.
fn least_sum(float: Float) -> f64 {
    if float == Float::F32 { 2f64.powi(-48) } else { 2f64.powi(-500) }
}

impl Writer {
    pub fn new(marks_lanes: bool) -> Writer {
        Writer {
            marks_lanes,
            matrices: FxHashMap::default(),
            written: FxHashSet::default(),
            preamble: Block::new(),
        }
    }

    pub fn has_written(&self, terms: &For) -> bool {
        self.written.contains(&terms.counter)
    }

    pub fn take_preamble(&mut self) -> Block {
        take(&mut self.preamble)
    }

    /// Writes what precedes the loop over columns, and changes the maximum inside it.
    pub fn product(
        &mut self,
        b: &mut Builder,
        columns: &mut For,
        product: &Product,
        outer: &[Axis],
        [column_axis, term_axis]: [Axis; 2],
    ) {
        let ty = Type::Real(product.domain.float);
        let matrix = self.matrix(b, product);
        let mut table = |name: &str, own: Option<&Axis>| {
            let shape = outer.iter().chain(own).map(|axis| axis.trips.clone()).collect();
            b.function.new_table(name, TableKind::Assigned, ty, shape)
        };
        let scale = table("row_scale", None);
        let row = table("row_scaled", Some(&term_axis));
        let sums = table("sums", Some(&column_axis));
        let step =
            Vec::from_iter(outer.iter().map(|it| b.binary(Binary::Sub, it.counter, it.start)));
        let site = Site { product, matrix, scale, row, sums, step, marks_lanes: self.marks_lanes };

        // The row is read only if some column wants it.
        let has_columns = b.compare(Comparison::Lt, columns.start, columns.end);
        b.when(has_columns, |b| site.where_reached(b, &|b, names| site.scale_row(b, names)));
        site.where_reached(b, &|b, names| site.sum(b, names, columns));
        let body = take(&mut columns.body);
        columns.body = b.block(|b| site.replace(b, body, columns)).0;
        self.written.insert(product.terms.counter);
    }

    fn matrix(&mut self, b: &mut Builder, product: &Product) -> ScaledMatrix {
        let &Product { matrix, axis, .. } = product;
        if let Some(&known) = self.matrices.get(&(matrix, axis)) {
            return known;
        }
        let info = b.function[matrix].clone();
        let ty = Type::Real(product.domain.float);
        let others = without(&info.shape, axis);
        let mut table = |suffix: &str, shape| {
            b.function.new_table(format!("{}_{suffix}", info.name), TableKind::Assigned, ty, shape)
        };
        let scales = table("scale", others.clone());
        let cells = table("scaled", info.shape.clone());
        let is_last = axis == others.len();
        let (nests, ()) = b.block(|b| {
            self.each_cell(b, &others, !is_last, &mut |b, column| {
                let start = b.int(0);
                let end = b.extent(&info.shape[axis]);
                let lanes = self.marks_lanes && is_last;
                let range = For { independent: true, lanes, ..b.range(start, end) };
                let top = largest_exponent(b, ty, range, |b, term| {
                    b.load(matrix, &[&column[..axis], &[term], &column[axis..]].concat())
                });
                b.store(scales, column, top);
            });
            self.each_cell(b, &info.shape, true, &mut |b, index| {
                let cell = b.load(matrix, index);
                let top = b.load(scales, &without(index, axis));
                let scaled = b.op(ty, Op::Scaled(cell, top));
                b.store(cells, index, scaled);
            });
        });
        self.preamble.extend(nests);
        *self.matrices.entry((matrix, axis)).or_insert(ScaledMatrix { cells, scales })
    }

    /// With lanes along the last axis, if they are `wanted`.
    fn each_cell(
        &self,
        b: &mut Builder,
        shape: &[Extent],
        wanted: bool,
        body: &mut dyn FnMut(&mut Builder, &[Value]),
    ) {
        let mut last = None;
        let (mut nest, ()) = b.block(|b| {
            b.each_cell(shape, true, &mut |b, index| {
                last = index.last().copied();
                body(b, index)
            })
        });
        walk_mut(&mut nest, &mut |stmt| match stmt {
            Stmt::For(range) if Some(range.counter) == last => {
                range.lanes = self.marks_lanes && wanted
            }
            _ => {}
        });
        b.extend(nest);
    }
}

fn without<T: Clone>(each: &[T], axis: usize) -> Vec<T> {
    [&each[..axis], &each[axis + 1..]].concat()
}

fn largest_exponent(
    b: &mut Builder,
    ty: Type,
    range: For,
    pair: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let lowest = b.real_as(ty, f64::NEG_INFINITY);
    let top = b.declare(Binary::Max, lowest);
    b.for_each(range, |b, counter| {
        let pair = pair(b, counter);
        let exponent = b.op(ty, Op::Octaves(pair));
        b.update(top, exponent);
    });
    b.read(top)
}

/// One product, and its tables.
struct Site<'p> {
    product: &'p Product,
    matrix: ScaledMatrix,
    scale: Table,
    row: Table,
    sums: Table,
    /// The first axes of those three.
    step: Vec<Value>,
    marks_lanes: bool,
}

impl Site<'_> {
    fn ty(&self) -> Type {
        Type::Real(self.product.domain.float)
    }

    fn cell(&self, b: &mut Builder, counter: Value, start: Value) -> Vec<Value> {
        [&self.step[..], &[b.binary(Binary::Sub, counter, start)]].concat()
    }

    /// Under the conditions of the maximum.
    fn where_reached(&self, b: &mut Builder, write: &dyn Fn(&mut Builder, &mut Renamer)) {
        let mut names = Renamer::default();
        let open = |&(condition, outcome): &(Value, bool)| {
            let condition = self.product.emit(b, &mut names, condition);
            let holds = if outcome { condition } else { b.unary(Unary::Not, condition) };
            b.open();
            holds
        };
        let conditions = Vec::from_iter(self.product.conditions.iter().map(open));
        write(b, &mut names);
        for holds in conditions.into_iter().rev() {
            let then = b.close();
            b.when(holds, |b| b.extend(then));
        }
    }

    /// A new loop over the candidates, and the names inside it.
    fn terms(&self, b: &mut Builder, names: &mut Renamer, lanes: bool) -> (For, Renamer) {
        let terms = &self.product.terms;
        let [start, end] = [terms.start, terms.end].map(|it| self.product.emit(b, names, it));
        let range =
            For { independent: true, lanes: lanes && self.marks_lanes, ..b.range(start, end) };
        let mut inside = names.clone();
        inside.bind(terms.counter, range.counter);
        (range, inside)
    }

    /// The sum of the addends, and of `first`.
    fn total(
        &self,
        b: &mut Builder,
        names: &mut Renamer,
        addends: &[Value],
        first: Option<Value>,
    ) -> Value {
        let ty = Type::Exp(self.product.domain);
        let add = |total: Option<Value>, &addend: &Value| {
            let addend = self.product.emit(b, names, addend);
            let addend = if b.ty(addend) == ty { addend } else { b.unary(Unary::Neg, addend) };
            Some(total.map_or(addend, |total| b.binary(Binary::Add, total, addend)))
        };
        addends.iter().fold(first, add).expect("a row has an addend")
    }

    fn guard(&self, b: &mut Builder, names: &mut Renamer, guards: &[Value]) {
        for &holds in guards {
            let holds = self.product.emit(b, names, holds);
            b.push(Stmt::Guard(holds));
        }
    }

    fn scale_row(&self, b: &mut Builder, names: &mut Renamer) {
        let row = &self.product.row;
        let (range, mut inside) = self.terms(b, names, true);
        let top = largest_exponent(b, self.ty(), range, |b, _| {
            self.guard(b, &mut inside, &row.guards);
            self.total(b, &mut inside, &row.addends, None)
        });
        b.store(self.scale, &self.step, top);
        let (range, mut inside) = self.terms(b, names, true);
        let start = range.start;
        b.for_each(range, |b, term| {
            let pair = self.total(b, &mut inside, &row.addends, None);
            let scaled = b.op(self.ty(), Op::Scaled(pair, top));
            let cell = self.cell(b, term, start);
            b.store(self.row, &cell, scaled);
        });
    }

    fn index(&self, b: &mut Builder, names: &mut Renamer, index: &[Value]) -> Vec<Value> {
        index.iter().map(|&at| self.product.emit(b, names, at)).collect()
    }

    /// The lanes run along whichever loop follows the matrix's last axis.
    fn sum(&self, b: &mut Builder, names: &mut Renamer, columns: &For) {
        let along_terms = self.product.axis + 1 == self.product.index.len();
        let lanes = self.marks_lanes && !along_terms;
        let range = For { independent: true, lanes, ..b.range(columns.start, columns.end) };
        b.for_each(range, |b, column| {
            names.bind(columns.counter, column);
            let zero = b.real_as(self.ty(), 0.0);
            let sum = b.declare(Binary::Add, zero);
            let (range, mut inside) = self.terms(b, names, along_terms);
            let start = range.start;
            b.for_each(range, |b, term| {
                let cell = self.cell(b, term, start);
                let x = b.load(self.row, &cell);
                let index = self.index(b, &mut inside, &self.product.index);
                let y = b.load(self.matrix.cells, &index);
                let product = b.binary(Binary::Times, x, y);
                b.update(sum, product);
            });
            let sum = b.read(sum);
            let cell = self.cell(b, column, columns.start);
            b.store(self.sums, &cell, sum);
        });
    }

    /// Writes a block of the loop over columns, with its sum in place of the maximum.
    fn replace(&self, b: &mut Builder, block: Block, columns: &For) {
        for mut stmt in block {
            match &mut stmt {
                Stmt::Reduce(reduce) if reduce.result == self.product.result => {
                    let cell = self.cell(b, columns.counter, columns.start);
                    let sum = b.load(self.sums, &cell);
                    let least = b.real_as(self.ty(), least_sum(self.product.domain.float));
                    let condition = b.compare(Comparison::Le, least, sum);
                    let (then, unscaled) = b.block(|b| self.unscale(b, sum));
                    reduce.result = b.function.new_value(b.ty(unscaled));
                    let result = self.product.result;
                    let merges = vec![Merge { result, then: unscaled, otherwise: reduce.result }];
                    b.push(Stmt::If(If { condition, then, otherwise: vec![stmt], merges }));
                    continue;
                }
                Stmt::If(_) => b.rewrite_blocks(&mut stmt, |b, arm| self.replace(b, arm, columns)),
                _ => {}
            }
            b.push(stmt);
        }
    }

    /// For a sum above 0, which had a candidate: so the loads of one are in range.
    fn unscale(&self, b: &mut Builder, sum: Value) -> Value {
        let Product { column, index, axis, domain, .. } = self.product;
        let names = &mut Renamer::default();
        let index = self.index(b, names, &without(index, *axis));
        let of_column = b.load(self.matrix.scales, &index);
        let of_row = b.load(self.scale, &self.step);
        let scale = b.binary(Binary::Add, of_row, of_column);
        let pair = b.op(Type::Exp(*domain), Op::Unscaled(sum, scale));
        self.guard(b, names, &column.guards);
        self.total(b, names, &column.addends, Some(pair))
    }
}
