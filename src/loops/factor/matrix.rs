//! Gathers into one matrix all that a candidate takes from both its term and its column.
//!
//! That may be a sum of inputs, a formula such as `abs(p - s)`, or a condition such as `allowed[p, s] > 0`.
//! It is the same at every step, so it is worked out once, with −∞ where no candidate is offered.
//!
//! ```text
//! max(v[t, p] - w * abs(p - s) for p in 0..S if p != s)   →   max(row[t, p] + matrix[p, s] for p in 0..S)
//! ```
//!
//! Where most cells turn out to be holes, the maximum runs as it was written: it is then cheap, and
//! a product's sums often underflow. A term that no column takes is not loaded, as it may not exist.

use rustc_hash::FxHashSet;

use super::distribute::either;
use super::site::{Levels, Mover, Site, bit};
use super::sum::Addend;
use crate::ir::{
    Binary, Builder, Comparison, Extent, For, Function, Op, Renamer, Stmt, Table, TableKind, Type,
    Value,
};

/// A larger matrix would leave the cache, and take far more memory than its inputs may.
const MAX_SIDE: i64 = 1024;
/// The most cells for each that has a candidate.
const MAX_SPARSITY: i64 = 3;

struct Matrix<'s, 'f> {
    site: &'s Site<'f>,
    column: usize,
    columns: &'f For,
    terms: &'f For,
    /// The maximum's own levels.
    own: Vec<usize>,
    /// Whether some cells have no candidate.
    has_holes: bool,
    cell: Vec<Addend>,
    row: Vec<Addend>,
    rest: Vec<Addend>,
}

/// The tables of one matrix, and how many terms they have.
struct Formed {
    cells: Table,
    /// For each term, how many columns take it.
    taken: Table,
    count: Value,
    /// Whether they are whole, and full enough to use.
    serves: Value,
}

/// `settled` gains the results of both the new maximum and the one that it falls back on.
pub fn form(site: &Site, settled: &mut FxHashSet<Value>) -> Option<Function> {
    let matrix = Matrix::of(site)?;
    let room = |range: &For| site.bounds.room(range.counter);
    let sides = [room(matrix.terms)?, room(matrix.columns)?].map(|side| side.max(0));
    // Both are 0 if either is too long.
    let excess = sides[0].clone().max(sides[1].clone()).over(MAX_SIDE + 1).min(1);
    let sides = sides.map(|side| side.min(MAX_SIDE).min((-excess.clone() + 1) * MAX_SIDE));
    let steps = (0..matrix.column).filter_map(|level| site.range(level));
    let steps = steps.map(|range| Some((range, room(range)?))).collect::<Option<Vec<_>>>()?;

    let mut preamble = Vec::new();
    let mut function = site.rewritten(matrix.column, |b| {
        let formed;
        (preamble, formed) = b.block(|b| matrix.write_cells(b, &sides));
        let shape = steps.iter().map(|step| step.1.clone()).chain([sides[0].clone()]).collect();
        let rows = b.function.new_table("row", TableKind::Assigned, Type::REAL, shape);
        let (mut before, step) = b.block(|b| {
            Vec::from_iter(steps.iter().map(|(it, _)| b.binary(Binary::Sub, it.counter, it.start)))
        });
        before.extend(b.block(|b| matrix.write_row(b, &formed, rows, &step)).0);
        let product = b.block(|b| matrix.write_product(b, &formed, rows, &step));
        let original = b.block(|b| {
            let mut names = Renamer::default();
            names.paste(b, &[Stmt::Reduce(site.reduce.clone())]);
            names.get(site.reduce.result)
        });
        settled.extend([product.1, original.1]);
        [vec![either(formed.serves, site.reduce.result, product, original)], before]
    });
    site.prepend(&mut function, preamble);
    Some(function)
}

/// Whether the addends are one load from a table with an axis for the terms, which is a matrix as it is.
fn is_loaded(site: &Site, addends: &[Addend], terms: usize) -> bool {
    let [only] = addends else { return false };
    let Some((Stmt::Let(_, Op::Load(_, index)), _)) = site.recipe(only.value) else { return false };
    let moving = index.iter().copied().filter(|&at| site.loops_of(at) & bit(terms) != 0);
    moving.eq(site.range(terms).map(|range| range.counter))
}

impl<'s, 'f> Matrix<'s, 'f> {
    fn of(site: &'s Site<'f>) -> Option<Self> {
        let column = site.column().filter(|&column| column + 1 == site.depth)?;
        let own = Vec::from_iter(site.depth + 1..site.levels.len());
        let (columns, terms) = (site.range(column)?, site.range(own[0])?);
        let both = bit(column) | bit(own[0]);
        let (moving, rest): (Vec<_>, Vec<_>) =
            site.addends()?.into_iter().partition(|addend| addend.loops & bit(own[0]) != 0);
        let (cell, row): (Vec<_>, Vec<_>) =
            moving.into_iter().partition(|addend| addend.loops & bit(column) != 0);

        let is_outside = |value: &Value| site.depth_of(*value) == 0;
        let has_holes = own.len() > 1;
        let conditions = Vec::from_iter(own[1..].iter().flat_map(|&level| site.header(level)));
        let is_steady =
            |value: Value| site.loops_of(value) & !both == 0 && site.least_depth(value) == 0;
        let applies = (has_holes || !is_loaded(site, &cell, own[0]))
            && site.header(own[0]).iter().all(is_outside)
            && (0..=column).all(|level| site.header(level).iter().all(is_outside))
            && site.may_store_at(column)
            && site.checked_depth == 0
            && site.stored_depth <= column
            && cell.iter().map(|addend| addend.value).chain(conditions).all(is_steady)
            && row.iter().all(|addend| site.least_depth(addend.value) <= column)
            // A column may have no candidate, and so never have loaded them.
            && rest.iter().all(|addend| !has_holes || site.depth_of(addend.value) <= site.depth);
        applies.then_some(Matrix { site, column, columns, terms, own, has_holes, cell, row, rest })
    }

    /// Writes what precedes the outermost statement.
    fn write_cells(&self, b: &mut Builder, sides: &[Extent; 2]) -> Formed {
        let offers = [&[self.column], &self.own[1..]].concat();
        let [height, width] = [self.terms, self.columns].map(|range| {
            let end = b.binary(Binary::Max, range.end, range.start);
            b.binary(Binary::Sub, end, range.start)
        });
        let room = b.extent(&sides[0]);
        let none = b.int(0);
        let fits = b.compare(Comparison::Lt, none, room);
        let count = b.binary(Binary::Min, height, room);
        let cells = b.function.new_table("matrix", TableKind::Assigned, Type::REAL, sides.to_vec());
        let taken =
            b.function.new_table("taken", TableKind::Assigned, Type::Int, sides[..1].into());
        b.extend([Stmt::Fill(cells, f64::NEG_INFINITY), Stmt::Fill(taken, 0.0)]);
        let filled = b.declare(Binary::Add, none);
        let outer = Vec::from_iter(0..self.column);
        b.when(fits, |b| {
            self.site.mover(0).nest(b, &outer, 0, &mut |b, mover| {
                self.each_term(b, count, mover, &mut |b, mover, term| {
                    let takers = b.declare(Binary::Add, none);
                    mover.nest(b, &offers, Levels::MAX, &mut |b, mover| {
                        let value = mover.sum(b, None, &self.cell);
                        let column = mover.value(b, self.columns.counter);
                        let column = b.binary(Binary::Sub, column, self.columns.start);
                        b.store(cells, &[term, column], value);
                        let one = b.int(1);
                        b.update(takers, one);
                    });
                    let takers = b.read(takers);
                    b.store(taken, &[term], takers);
                    b.update(filled, takers);
                })
            })
        });
        let filled = b.read(filled);
        let allowed = b.with_int(Binary::Mul, filled, MAX_SPARSITY);
        let area = b.binary(Binary::Mul, count, width);
        let is_full = b.compare(Comparison::Le, area, allowed);
        let serves = if self.has_holes { b.binary(Binary::And, fits, is_full) } else { fits };
        Formed { cells, taken, count, serves }
    }

    /// `body` gets the position of the term too.
    fn each_term(
        &self,
        b: &mut Builder,
        count: Value,
        mover: &Mover<'s, 'f>,
        body: &mut dyn FnMut(&mut Builder, &mut Mover<'s, 'f>, Value),
    ) {
        let zero = b.int(0);
        let positions = For { independent: true, ..b.range(zero, count) };
        b.for_each(positions, |b, position| {
            let mut mover = mover.clone();
            mover.names.bind(self.terms.counter, b.binary(Binary::Add, self.terms.start, position));
            body(b, &mut mover, position)
        });
    }

    /// Writes what precedes the loop over columns.
    fn write_row(&self, b: &mut Builder, formed: &Formed, rows: Table, step: &[Value]) {
        let mut mover = self.site.mover(self.column);
        let has_columns = mover.is_entered(b, self.column);
        let is_wanted = b.binary(Binary::And, formed.serves, has_columns);
        b.when(is_wanted, |b| {
            self.each_term(b, formed.count, &mover, &mut |b, mover, term| {
                let value = if self.has_holes {
                    let [taken, none] = [b.load(formed.taken, &[term]), b.int(0)];
                    let is_taken = b.compare(Comparison::Ne, taken, none);
                    let then = b.block(|b| mover.sum(b, None, &self.row));
                    let otherwise = b.block(|b| b.real(f64::NEG_INFINITY));
                    b.merge(is_taken, then, otherwise)
                } else {
                    mover.sum(b, None, &self.row)
                };
                b.store(rows, &[step, &[term]].concat(), value);
            })
        });
    }

    fn write_product(
        &self,
        b: &mut Builder,
        formed: &Formed,
        rows: Table,
        step: &[Value],
    ) -> Value {
        let column = b.binary(Binary::Sub, self.columns.counter, self.columns.start);
        let mover = self.site.mover(self.site.depth);
        let (offers, ()) = b.block(|b| {
            self.each_term(b, formed.count, &mover, &mut |b, mover, term| {
                let row = b.load(rows, &[step, &[term]].concat());
                let cell = b.load(formed.cells, &[term, column]);
                let sum = b.binary(Binary::Add, row, cell);
                let candidate = mover.sum(b, Some(sum), &self.rest);
                b.push(Stmt::Offer(candidate));
            })
        });
        b.reduce(self.site.reduce.max, offers)
    }
}
