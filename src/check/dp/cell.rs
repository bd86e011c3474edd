//! Tables and their cells: declarations, reads and assignments, with the language's three checks.

use super::scope::{Binding, Indexable};
use super::trap::{ArrayName, Problem};
use super::{Checked, Lowering};
use crate::diag::{Diagnostic, Span, code};
use crate::ir::{
    Access, Binary, Comparison, Constant, Extent, Op, Site, Stmt, TableKind, Type, Value,
};
use crate::syntax::{Expr, List, Name};

/// The most numbers and names in the length of one axis, once `let` names are written out.
const MAX_SHAPE_TERMS: usize = 256;

/// A terabyte of `f32`.
const MAX_CELLS: i64 = 1 << 38;

const NOT_CONSTANT: &str = "a table's fill is a constant";

impl<'s> Lowering<'_, 's> {
    pub(super) fn table(
        &mut self,
        name: Name,
        axes: List<'s, Expr<'s>>,
        int: bool,
        fill: Expr<'s>,
    ) -> Checked<Indexable> {
        self.check_rank(name, axes.clone().count())?;
        let axes = axes.map(|axis| self.table_axis(axis)).collect::<Checked<Vec<_>>>()?;
        let (shape, extents): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let fill = if int { self.int_fill(fill) } else { self.real_fill(fill) }?;
        let size_check = self.require_room(name, &shape);
        let ty = if int { Type::Int } else { Type::REAL };
        let table = self.b.function.new_table(name.text, TableKind::Assigned, ty, extents);
        self.b.function[table].size_check = size_check;
        self.b.push(Stmt::Fill(table, fill));
        Ok(Indexable { table, shape, fill: Some(fill) })
    }

    fn real_fill(&mut self, fill: Expr<'s>) -> Checked<f64> {
        let value = self.real(fill)?;
        let Some(x) = self.real_constant(value).filter(|x| !x.is_nan()) else {
            let hint = "write a number, `inf` or `-inf`, and assign other values in a loop";
            return self.fail(Diagnostic::error(fill.span(), NOT_CONSTANT).hint(hint));
        };
        Ok(x)
    }

    /// Core keeps every fill as an `f64`.
    fn int_fill(&mut self, fill: Expr<'s>) -> Checked<f64> {
        let value = self.integer(fill, "the fill of an `int` table")?;
        match self.constant(value) {
            Some(Constant::Int(n)) if n.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Ok(n as f64),
            constant => {
                let message =
                    constant.map_or(NOT_CONSTANT, |_| "this fill is over the limit of 2^53");
                let hint =
                    "write a whole number from -2^53 to 2^53, and assign other values in a loop";
                self.fail(Diagnostic::error(fill.span(), message).hint(hint))
            }
        }
    }

    /// A call's limit on memory sees only the tables that the passes leave. This refuses an absurd
    /// one whatever they do, short of cutting it down to a band.
    fn require_room(&mut self, name: Name, shape: &[Value]) -> Option<Site> {
        let b = &mut self.b;
        let lengths = Vec::from_iter(shape.iter().map(|&it| b.with_int(Binary::Max, it, 0)));
        let times = |cells, length| {
            let fits = b.op(Type::Bool, Op::Fits(Binary::Mul, cells, length));
            let product = b.binary(Binary::Mul, cells, length);
            let saturated = b.int(i64::MAX);
            b.select(fits, product, saturated)
        };
        let cells = lengths.into_iter().reduce(times)?;
        let most = self.b.int(MAX_CELLS);
        let holds = self.b.compare(Comparison::Le, cells, most);
        let problem =
            Problem::TooLarge(ArrayName { name: name.text.to_owned(), rank: shape.len() });
        let site = self.site(name.span, problem);
        self.b.push(Stmt::Check { holds, site, shown: shape.to_vec() });
        Some(site)
    }

    fn table_axis(&mut self, axis: Expr<'s>) -> Checked<(Value, Extent)> {
        let length = self.integer(axis, "the length of an axis")?;
        let mut terms = 1;
        if let Some(extent) = self.extent(length, &mut terms) {
            return Ok((length, extent));
        }
        let message = match terms > MAX_SHAPE_TERMS {
            true => format!("this length has more than the limit of {MAX_SHAPE_TERMS} terms"),
            false => "this length is not known before the kernel starts".into(),
        };
        let hint = "a shape is arithmetic on numbers, sizes and `int` scalars, such as `2 * N + 1`";
        self.fail(Diagnostic::error(axis.span(), message).hint(hint))
    }

    /// `value` as a formula that can be evaluated without running the kernel.
    fn extent(&self, value: Value, terms: &mut usize) -> Option<Extent> {
        match *self.known.get(&value).filter(|_| *terms <= MAX_SHAPE_TERMS)? {
            Op::Const(Constant::Int(n)) => Some(Extent::Const(n)),
            Op::Size(index) => Some(Extent::Size(index)),
            Op::Load(table, _) => Some(Extent::Scalar(table)),
            Op::Binary(op, a, b) => {
                *terms += 1;
                Some(self.extent(a, terms)?.apply(op, self.extent(b, terms)?))
            }
            _ => None,
        }
    }

    pub(super) fn read(&mut self, cell: Span, name: Name, indices: List<'s, Expr<'s>>) -> Checked {
        let Binding::Indexable(array) = self.resolve(name)? else {
            let error =
                Diagnostic::error(cell, format!("{} has no axes to index", code(name.text)))
                    .also(self.scope.declared_at(name.text), "declared here");
            return self.fail(error.hint(format!("write {} alone", code(name.text))));
        };
        let table = array.table;
        let index = self.index(cell, name, &array, indices)?;
        if self.b.function[table].kind == TableKind::Assigned {
            self.b.push(Stmt::WriteOnce { table, index: index.clone(), access: Access::Read });
        }
        Ok(self.b.load(table, &index))
    }

    pub(super) fn assign(
        &mut self,
        cell: Span,
        name: Name,
        indices: List<'s, Expr<'s>>,
        value: Expr<'s>,
    ) -> Checked<()> {
        let array = self.assignable(cell, name)?;
        let table = array.table;
        let index = self.index(cell, name, &array, indices)?;
        let value = match self.b.function[table].ty {
            Type::Int => self.integer(value, "a cell of an `int` table")?,
            _ => self.real(value)?,
        };
        let cells = ArrayName { name: name.text.to_owned(), rank: index.len() };
        let twice = self.site(cell, Problem::AssignedTwice(cells.clone()));
        let after_read = self.site(cell, Problem::AssignedAfterRead(cells));
        let access = Access::Write { twice, after_read };
        self.b.push(Stmt::WriteOnce { table, index: index.clone(), access });
        self.b.store(table, &index, value);
        Ok(())
    }

    fn assignable(&mut self, cell: Span, name: Name) -> Checked<Indexable> {
        let quoted = code(name.text);
        if self.scope.get(name.text).is_none() && cell == name.span {
            let error = Diagnostic::error(cell, format!("unknown name {quoted}"));
            return self.fail(error.hint("a new name is declared with `let`"));
        }
        let (what, hint) = match self.resolve(name)? {
            Binding::Indexable(array)
                if self.b.function[array.table].kind == TableKind::Assigned =>
            {
                return Ok(array);
            }
            Binding::Indexable(_) | Binding::Scalar(_) => {
                ("an input", "keep new values in a `table`")
            }
            _ => (
                "not a table",
                "a name keeps its value; for a running total use `sum(…)` or a table",
            ),
        };
        let error = Diagnostic::error(cell, format!("{quoted} is {what}, and cannot be assigned"));
        self.fail(error.also(self.scope.declared_at(name.text), "declared here").hint(hint))
    }

    /// The indices of a cell, checked to be in range.
    fn index(
        &mut self,
        cell: Span,
        name: Name,
        array: &Indexable,
        indices: List<'s, Expr<'s>>,
    ) -> Checked<Vec<Value>> {
        let rank = array.shape.len();
        let given = indices.clone().count();
        if given != rank {
            return self.fail(self.wrong_rank(cell, name, rank, given));
        }
        let index = indices.map(|index| self.integer(index, "an index"));
        let index = index.collect::<Checked<Vec<_>>>()?;
        let site =
            self.site(cell, Problem::OutOfRange(ArrayName { name: name.text.to_owned(), rank }));
        let shown = [&index[..], &array.shape].concat();
        let zero = self.int(0);
        // One check an axis, since one may be proved, or hoisted, where another is not.
        for (&at, &length) in index.iter().zip(&array.shape) {
            let above = self.b.compare(Comparison::Le, zero, at);
            let below = self.b.compare(Comparison::Lt, at, length);
            let holds = self.b.binary(Binary::And, above, below);
            self.b.push(Stmt::Check { holds, site, shown: shown.clone() });
        }
        Ok(index)
    }

    pub(super) fn wrong_rank(
        &self,
        cell: Span,
        name: Name,
        rank: usize,
        given: usize,
    ) -> Diagnostic {
        let indices = if rank == 1 { "index" } else { "indices" };
        let message = format!("{} takes {rank} {indices}, not {given}", code(name.text));
        let example = ["i", "j", "k", "l", "m", "n", "o", "p"][..rank].join(", ");
        let example = code(&format!("{}[{example}]", name.text));
        Diagnostic::error(cell, message)
            .also(self.scope.declared_at(name.text), "declared here")
            .hint(format!("write {example}; a `dp` sees one item, without the batch axis"))
    }
}
