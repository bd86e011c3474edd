//! Where the backward stage keeps the adjoint of each real table.

use std::collections::BTreeMap;

use super::tape::Tape;
use super::{long_sums, shadows};
use crate::ir::{Builder, Function, Stmt, Table, TableKind, Type};

#[derive(Default)]
pub struct AdjointTables {
    adjoints: BTreeMap<Table, Table>,
    /// Accumulators in `f64`, each with the narrower gradient that it stands in for.
    stand_ins: Vec<(Table, Table)>,
}

impl AdjointTables {
    pub fn new(function: &mut Function, tape: &Tape) -> AdjointTables {
        let long_sums = long_sums::find(function);
        let mut all = AdjointTables::default();
        let mut tables = function.used_tables();
        tables.retain(|&table| function[table].ty.is_real() && !tape.owns(table));
        for table in tables {
            let mut adjoint = shadows::adjoint(function, table);
            if long_sums.contains(&table) && function[adjoint].ty != Type::REAL {
                let wide =
                    shadows::shadow(function, table, "sum", TableKind::Accumulator, Type::REAL);
                if function[adjoint].kind != TableKind::Accumulator {
                    all.stand_ins.push((wide, adjoint));
                }
                adjoint = wide;
            }
            all.adjoints.insert(table, adjoint);
        }
        all
    }

    pub fn of(&self, table: Table) -> Option<Table> {
        self.adjoints.get(&table).copied()
    }

    /// Writes what comes first in the backward stage.
    pub fn start(&self, b: &mut Builder) {
        for &adjoint in self.adjoints.values() {
            if b.function[adjoint].kind == TableKind::Accumulator {
                b.push(Stmt::Fill(adjoint, 0.0));
            }
        }
    }

    /// Writes what comes last.
    pub fn finish(&self, b: &mut Builder) {
        self.stand_ins.iter().for_each(|&(sums, gradient)| flush(b, sums, gradient));
    }
}

/// Adds the finished sums to the caller's gradient.
fn flush(b: &mut Builder, sums: Table, gradient: Table) {
    b.each_cell(&b.function[sums].shape.clone(), true, &mut |b, index| {
        let sum = b.load(sums, index);
        let value = b.convert(b.function[gradient].ty, sum);
        b.push(Stmt::Accumulate { table: gradient, index: index.to_vec(), value });
    });
}
