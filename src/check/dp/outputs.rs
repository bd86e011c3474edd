//! The outputs of a `dp`: its value, and what `output` names.
//!
//! A table is copied out once it is complete. Each axis of the copy that is not a constant gets a
//! size of its own in the signature, which is the same for every item. The kernel so knows how far
//! the caller's array is padded, and writes the table's fill there.

use ltlc_runtime::{Axis, Formula, Operator, Port, Signature, SizeFormula};

use super::scope::{Binding, Indexable};
use super::trap::Problem;
use super::{Checked, Lowering};
use crate::diag::{Diagnostic, code};
use crate::ir::{
    Access, Binary, Builder, Comparison, Extent, Function, Role, Stmt, TableKind, Type, Unary,
    Value,
};
use crate::syntax::{Expr, Name};

pub enum Output {
    Real(Value),
    Table { table: Indexable, fill: f64 },
}

/// Adds an output of one real.
pub fn write_real(b: &mut Builder, signature: &mut Signature, name: &str, value: Value) {
    let table = b.function.new_output(signature, Port::new(name, Vec::new()));
    let value = b.unary(Unary::Output, value);
    b.store(table, &[], value);
}

impl<'s> Lowering<'_, 's> {
    /// `output name = value` also declares the name, unless something has it.
    pub(super) fn output(&mut self, name: Name<'s>, value: Option<Expr<'s>>) -> Checked<()> {
        let output = match value {
            Some(value) => {
                let value = self.real(value);
                if self.scope.get(name.text).is_none() {
                    self.declare(name, value.map_or(Binding::Broken, Binding::Local));
                }
                Output::Real(value?)
            }
            None => self.named_output(name)?,
        };
        if name.text == "value" {
            let error = Diagnostic::error(name.span, "`value` is the output that `return` gives");
            return self.fail(error.hint("choose another name"));
        }
        if let Some((earlier, _)) = self.outputs.iter().find(|(other, _)| other.text == name.text) {
            return self.fail(crate::check::declared_twice("the output", name, earlier.span));
        }
        self.outputs.push((name, output));
        Ok(())
    }

    fn named_output(&mut self, name: Name<'s>) -> Checked<Output> {
        let what = match self.resolve(name)? {
            Binding::Indexable(table @ Indexable { fill: Some(fill), .. }) => {
                return Ok(Output::Table { table, fill });
            }
            Binding::Local(value) if self.b.ty(value) != Type::Bool => {
                return Ok(Output::Real(self.promote(value)));
            }
            Binding::Local(_) => "a condition",
            Binding::Size(..) => "a size",
            _ => "an input",
        };
        let message = format!("{} is {what}, and cannot be an output", code(name.text));
        let hint = "`output` takes a table, or a real as in `output gap = a - b`";
        self.fail(Diagnostic::error(name.span, message).hint(hint))
    }

    pub(super) fn write_outputs(&mut self, value: Value) {
        write_real(&mut self.b, &mut self.signature, "value", value);
        for (name, output) in std::mem::take(&mut self.outputs) {
            match output {
                Output::Real(real) => write_real(&mut self.b, &mut self.signature, name.text, real),
                Output::Table { table, fill } => self.write_table(name, &table, fill),
            }
        }
    }

    fn write_table(&mut self, name: Name, table: &Indexable, fill: f64) {
        let extents = self.b.function[table.table].shape.clone();
        let axes = extents.iter().map(|extent| self.padded_axis(extent)).collect();
        let port = self.b.function.new_output(&mut self.signature, Port::new(name.text, axes));
        let padded = self.b.function[port].shape.clone();
        // Only a caller of the C ABI, who gives every size, can get this wrong.
        for (&own, padded) in table.shape.iter().zip(&padded) {
            let padded = self.b.extent(padded);
            let fits = self.b.compare(Comparison::Le, own, padded);
            let message = format!("a size of the output `{}` is less than its table's", name.text);
            self.require(fits, name.span, Problem::Unmet(message), &[]);
        }
        self.b.each_cell(&padded, false, &mut |b, index| {
            let mut is_inside = b.bool(true);
            for (&at, &length) in index.iter().zip(&table.shape) {
                let is_below = b.compare(Comparison::Lt, at, length);
                is_inside = b.binary(Binary::And, is_inside, is_below);
            }
            let cell = b.block(|b| {
                let access = Access::Read;
                b.push(Stmt::WriteOnce { table: table.table, index: index.to_vec(), access });
                let cell = b.load(table.table, index);
                b.convert(Type::REAL, cell)
            });
            let padding = b.block(|b| b.real(fill));
            let cell = b.merge(is_inside, cell, padding);
            let cell = b.unary(Unary::Output, cell);
            b.store(port, index, cell);
        });
    }

    fn padded_axis(&mut self, extent: &Extent) -> Axis {
        if let Extent::Const(length) = *extent {
            return Axis::new(None, length.max(0));
        }
        let formula = formula(self.b.function, extent);
        let signature = &mut self.signature;
        if let Some(known) = signature.formulas.iter().find(|known| known.formula == formula) {
            return Axis::new(Some(known.size), 0);
        }
        let size = signature.sizes.len();
        signature.sizes.push(formula.text(signature));
        signature.formulas.push(SizeFormula::new(size, formula));
        Axis::new(Some(size), 0)
    }
}

fn formula(function: &Function, extent: &Extent) -> Formula {
    match *extent {
        Extent::Const(n) => Formula::Number(n),
        Extent::Size(size) => Formula::Size(size),
        Extent::Scalar(table) => match function[table].kind {
            TableKind::Port { role: Role::Input, index, .. } => Formula::Input(index),
            _ => unreachable!("a scalar is an input"),
        },
        Extent::Binary(op, ref a, ref b) => {
            let operator = match op {
                Binary::Add => Operator::Add,
                Binary::Sub => Operator::Sub,
                Binary::Mul => Operator::Mul,
                Binary::FloorDiv => Operator::Div,
                Binary::Mod => Operator::Mod,
                Binary::Min => Operator::Min,
                Binary::Max => Operator::Max,
                _ => unreachable!("{op:?} does not take integers"),
            };
            Formula::Apply(operator, Box::new([a, b].map(|side| formula(function, side))))
        }
    }
}
