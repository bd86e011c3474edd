//! The tables of the groups, and the order in which their rows are computed.

use std::collections::BTreeMap;

use super::arithmetic;
use super::loops::upwards;
use super::recurrences::{BLOCK, Trace};
use super::rows::{Column, Holder, Operand, Rows, Sheet};
use crate::ir::{Binary, Builder, Extent, Table, TableKind, Type, Value};
use crate::logic::group::{Groups, Origin, Reading};
use crate::logic::kind::{Kind, Resolution};
use crate::logic::step::Edge;

/// The table of each source.
pub struct Sheets(BTreeMap<Origin, Sheet>);

impl Sheets {
    pub fn new(b: &mut Builder, groups: &Groups, atoms: Table) -> Sheets {
        let own = groups.groups.iter().enumerate().map(|(index, group)| {
            (Origin::Group(index), group.kind.name(), group.kind.resolution(), group.len())
        });
        let pools = groups.pools.iter().map(|(&resolution, &rows)| {
            (Origin::Pool(resolution), "pool".to_owned(), resolution, rows)
        });
        let sheets = own.chain(pools).map(|(origin, name, resolution, rows)| {
            let places = match resolution {
                Resolution::Blocks => {
                    Extent::Size(0).plus(BLOCK - 1).apply(Binary::FloorDiv, Extent::Const(BLOCK))
                }
                _ => Extent::Size(0),
            };
            // The spare place is where a scan starts.
            let shape = Sheet::axes(resolution, Extent::Const(rows as i64), places.plus(1));
            let ty = if resolution == Resolution::Position { Type::Int } else { Type::REAL };
            let table = b.function.new_table(name, TableKind::Assigned, ty, shape);
            (origin, Sheet { table, resolution })
        });
        let atoms = (Origin::Atoms, Sheet { table: atoms, resolution: Resolution::Frames });
        Sheets(sheets.chain([atoms]).collect())
    }

    fn operand(
        &self,
        b: &mut Builder,
        groups: &Groups,
        reading: Reading,
        rows: &[i64],
    ) -> Operand<Column> {
        let holder = match reading.origin {
            Origin::Never => Holder::Constant(f64::NEG_INFINITY),
            Origin::Numbers => return numbers(b, groups, rows),
            origin => Holder::Sheet(self.0[&origin]),
        };
        Operand { holder, negated: reading.negated, row: Column::new(b, "operands", rows) }
    }

    pub fn compute(&self, b: &mut Builder, trace: Trace, groups: &Groups) {
        if groups.pools.is_empty() {
            return self.compute_level(b, trace, groups, None);
        }
        let levels = b.int(groups.levels as i64);
        upwards(b, trace.zero, levels, |b, level| {
            self.compute_level(b, trace, groups, Some(level))
        });
    }

    /// The rows of every group that are at one level, or else all of them.
    fn compute_level(&self, b: &mut Builder, trace: Trace, groups: &Groups, level: Option<Value>) {
        for (index, group) in groups.groups.iter().enumerate() {
            let (start, end) = match level {
                Some(level) => {
                    let starts = Column::new(b, "levels", &group.level_starts(groups.levels));
                    let next = b.with_int(Binary::Add, level, 1);
                    (starts.at(b, level), starts.at(b, next))
                }
                None => (trace.zero, b.int(group.len() as i64)),
            };
            let pool = self.0.get(&Origin::Pool(group.kind.resolution()));
            let operands = group.operands.iter();
            let rows = Rows {
                start,
                end,
                sheet: self.0[&Origin::Group(index)],
                pool: pool.map(|&pool| (pool, Column::new(b, "places", &group.pool_rows))),
                operands: operands
                    .map(|(reading, rows)| self.operand(b, groups, *reading, rows))
                    .collect(),
                parameters: group.parameters.each_ref().map(|all| Column::new(b, "frames", all)),
            };
            match group.kind {
                Kind::Arithmetic(index) => {
                    arithmetic::compute(b, trace, &groups.expressions[index as usize], &rows);
                }
                kind => trace.compute(b, kind, &rows),
            }
        }
    }

    pub fn runs(&self, b: &mut Builder, groups: &Groups, roots: &[Edge]) -> Vec<Run> {
        let mut runs = BTreeMap::<Reading, (Vec<i64>, Vec<i64>)>::new();
        for (index, &root) in (0..).zip(roots) {
            let (reading, row) = groups.locate(root);
            let (indices, rows) = runs.entry(reading).or_default();
            indices.push(index);
            rows.push(row);
        }
        let run = |(reading, (indices, rows)): (Reading, (Vec<i64>, Vec<i64>))| Run {
            count: rows.len() as i64,
            indices: Column::new(b, "roots", &indices),
            scores: self.operand(b, groups, reading, &rows),
        };
        runs.into_iter().map(run).collect()
    }
}

/// These rows of the plan's numbers, as a table of their own unless they are all one.
fn numbers(b: &mut Builder, groups: &Groups, rows: &[i64]) -> Operand<Column> {
    let number = |&row: &i64| groups.numbers[row as usize];
    let holder = if rows.iter().all(|&row| row == rows[0]) {
        Holder::Constant(number(&rows[0]))
    } else {
        let bits =
            TableKind::Constant(rows.iter().map(|row| number(row).to_bits() as i64).collect());
        let shape = vec![Extent::Const(rows.len() as i64)];
        let table = b.function.new_table("numbers", bits, Type::REAL, shape);
        Holder::Sheet(Sheet { table, resolution: Resolution::Start })
    };
    Operand { holder, negated: false, row: Column::Affine { first: 0, step: 1 } }
}

/// Roots that are read from one table, with one sign.
pub struct Run {
    pub count: i64,
    /// Where each stands among all the roots.
    pub indices: Column,
    pub scores: Operand<Column>,
}
