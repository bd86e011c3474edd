//! A group's table, the loop over its rows, and the reading of each row's operands.

use super::loops::parallel;
use crate::ir::{Binary, Builder, Comparison, Extent, Stmt, Table, TableKind, Type, Unary, Value};
use crate::logic::kind::Resolution;

/// One integer for each row.
#[derive(Clone, Copy)]
pub enum Column {
    /// `first + step · row`, which spares a gather.
    Affine {
        first: i64,
        step: i64,
    },
    Listed(Table),
}

impl Column {
    pub fn new(b: &mut Builder, name: &str, entries: &[i64]) -> Column {
        let first = entries.first().copied().unwrap_or(0);
        let step = entries.get(1).map_or(0, |second| second - first);
        if entries.windows(2).all(|pair| pair[1] - pair[0] == step) {
            return Column::Affine { first, step };
        }
        let kind = TableKind::Constant(entries.into());
        let rows = entries.len() as i64;
        Column::Listed(b.function.new_table(name, kind, Type::Int, vec![Extent::Const(rows)]))
    }

    pub fn at(self, b: &mut Builder, row: Value) -> Value {
        match self {
            Column::Listed(table) => b.load(table, &[row]),
            Column::Affine { first, step: 0 } => b.int(first),
            Column::Affine { first, step } => {
                let scaled = if step == 1 { row } else { b.with_int(Binary::Mul, row, step) };
                if first == 0 { scaled } else { b.with_int(Binary::Add, scaled, first) }
            }
        }
    }
}

/// A table with one row for each of some steps.
#[derive(Clone, Copy)]
pub struct Sheet {
    pub table: Table,
    pub resolution: Resolution,
}

impl Sheet {
    /// The last axis is the one for vector lanes: scans over blocks take several rows at once.
    /// A resolution with one value a row ignores `place`.
    pub fn axes<T>(resolution: Resolution, row: T, place: T) -> Vec<T> {
        match resolution {
            Resolution::Frames => vec![row, place],
            Resolution::Blocks => vec![place, row],
            Resolution::Start | Resolution::Position => vec![row],
        }
    }

    fn load(self, b: &mut Builder, row: Value, place: Value) -> Value {
        b.load(self.table, &Sheet::axes(self.resolution, row, place))
    }

    fn store(self, b: &mut Builder, row: Value, place: Value, value: Value) {
        b.store(self.table, &Sheet::axes(self.resolution, row, place), value);
    }
}

/// Where the rows of a group find one operand.
#[derive(Clone, Copy)]
pub enum Holder {
    Sheet(Sheet),
    /// They all have this number.
    Constant(f64),
}

/// A row of a holder. `R` is the row, or a `Column` that gives it.
#[derive(Clone, Copy)]
pub struct Operand<R = Value> {
    pub holder: Holder,
    pub negated: bool,
    pub row: R,
}

impl Operand<Column> {
    pub fn of_row(self, b: &mut Builder, row: Value) -> Operand {
        Operand { holder: self.holder, negated: self.negated, row: self.row.at(b, row) }
    }
}

impl Operand {
    /// The value at a frame or block.
    pub fn at(self, b: &mut Builder, place: Value) -> Value {
        let stored = match self.holder {
            Holder::Sheet(sheet) => sheet.load(b, self.row, place),
            Holder::Constant(x) => b.real(x),
        };
        if self.negated { b.unary(Unary::Neg, stored) } else { stored }
    }

    /// The value in a domain that has only one.
    pub fn only(self, b: &mut Builder) -> Value {
        self.at(b, self.row)
    }

    /// Gives the value at a frame or block to the reduction around it.
    pub fn offer(self, b: &mut Builder, place: Value) {
        let candidate = self.at(b, place);
        b.push(Stmt::Offer(candidate));
    }

    pub fn negate(self) -> Operand {
        Operand { negated: !self.negated, ..self }
    }

    /// Whether the score is above 0 at a frame.
    pub fn holds(self, b: &mut Builder, frame: Value) -> Value {
        let stored = Operand { negated: false, ..self }.at(b, frame);
        let zero = b.real(0.0);
        let (low, high) = if self.negated { (stored, zero) } else { (zero, stored) };
        b.compare(Comparison::Lt, low, high)
    }

    /// Whether the score is above 0 at any of the frames `start..end`. The loop has no branch.
    pub fn holds_within(self, b: &mut Builder, start: Value, end: Value) -> Value {
        let zero = b.real(0.0);
        let peak = b.declare(Binary::Max, zero);
        parallel(b, start, end, |b, t| {
            let score = self.at(b, t);
            b.update(peak, score);
        });
        let peak = b.read(peak);
        b.compare(Comparison::Lt, zero, peak)
    }
}

/// The rows `start..end` of a group.
pub struct Rows {
    pub start: Value,
    pub end: Value,
    pub sheet: Sheet,
    pub pool: Option<(Sheet, Column)>,
    pub operands: Vec<Operand<Column>>,
    pub parameters: [Column; 2],
}

impl Rows {
    pub fn each(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, &Row)) {
        parallel(b, self.start, self.end, |b, index| {
            let row = Row {
                index,
                sheet: self.sheet,
                pool: self.pool.map(|(sheet, rows)| (sheet, rows.at(b, index))),
                operands: self.operands.iter().map(|operand| operand.of_row(b, index)).collect(),
                parameters: self.parameters,
            };
            body(b, &row);
        });
    }
}

/// One step, inside the loop over its group.
pub struct Row {
    index: Value,
    sheet: Sheet,
    pool: Option<(Sheet, Value)>,
    pub operands: Vec<Operand>,
    parameters: [Column; 2],
}

impl Row {
    pub fn parameter(&self, b: &mut Builder, which: usize) -> Value {
        self.parameters[which].at(b, self.index)
    }

    /// The step's own value, `offset` frames or blocks from `place`.
    pub fn own(&self, b: &mut Builder, place: Value, offset: i64) -> Value {
        let place = if offset == 0 { place } else { b.with_int(Binary::Add, place, offset) };
        self.sheet.load(b, self.index, place)
    }

    pub fn put(&self, b: &mut Builder, place: Value, value: Value) {
        self.sheet.store(b, self.index, place, value);
        if let Some((pool, row)) = self.pool {
            pool.store(b, row, place, value);
        }
    }

    /// Stores −∞, the max of nothing.
    pub fn put_nothing(&self, b: &mut Builder, place: Value) {
        let nothing = b.real(f64::NEG_INFINITY);
        self.put(b, place, nothing);
    }

    /// `put`, in a domain that has only one value.
    pub fn put_only(&self, b: &mut Builder, value: Value) {
        self.put(b, self.index, value);
    }
}
