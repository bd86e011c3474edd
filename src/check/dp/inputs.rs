//! The inputs of a `dp`, and the sizes that their shapes declare.
//!
//! A sum such as `N + M` is one more size of the signature, so that every axis has at most one. A
//! call's shapes must agree with it, and an item reads only as far as its own N + M.

use ltlc_runtime::abi::{MAX_RANK, MAX_SIZE};
use ltlc_runtime::{Axis, Port, SizeSum};

use super::scope::{Binding, Indexable};
use super::trap::Problem;
use super::{Checked, Lowering};
use crate::diag::{Diagnostic, Span, code};
use crate::ir::{Binary, Comparison, Constant, Extent, Op, TableInfo, Type, Value};
use crate::syntax::{Input, List, Name, Size, SizeTerm};

const MAX_SUMMED_SIZES: usize = 256;

impl<'t> Lowering<'_, 't> {
    pub(super) fn inputs(&mut self, inputs: List<'t, Input<'t>>) {
        let errors = self.diagnostics.error_count();
        for input in inputs {
            let binding = self.input(&input).unwrap_or(Binding::Broken);
            self.declare(input.name, binding);
        }
        if self.diagnostics.error_count() > errors {
            return;
        }
        let axes = self.signature.inputs.iter().flat_map(|input| &input.shape);
        let mut is_given = vec![false; self.signature.sizes.len()];
        axes.filter_map(|axis| axis.size).for_each(|size| is_given[size] = true);
        for (size, is_given) in is_given.into_iter().enumerate() {
            let name = &self.signature.sizes[size];
            if !is_given {
                let message = format!("no input gives the size {}", code(name));
                let hint = "each size in a sum needs an axis where it is the only name";
                self.report(Diagnostic::error(self.scope.declared_at(name), message).hint(hint));
            }
        }
    }

    fn input(&mut self, input: &Input<'t>) -> Checked<Binding> {
        let axes = input.shape.clone().map(|size| self.axis(size)).collect::<Checked<Vec<_>>>()?;
        self.check_rank(input.name, axes.len())?;
        let mut port = Port::new(input.name.text, axes.clone());
        (port.int, port.shared) = (input.int, input.shared);
        let table = self.b.function.new_input(&mut self.signature, port);
        let TableInfo { ty, shape: extents, .. } = self.b.function[table].clone();
        let lengths = axes.iter().zip(&extents).zip(input.shape.clone());
        let shape = lengths.map(|((axis, extent), size)| self.length(axis, extent, size.span));
        let shape = Vec::from_iter(shape);
        Ok(match shape.is_empty() {
            true => Binding::Scalar(self.known_op(ty, Op::Load(table, Vec::new()))),
            false => Binding::Indexable(Indexable { table, shape, fill: None }),
        })
    }

    /// How far an item may index `axis`, whose array has the length `extent`.
    fn length(&mut self, axis: &Axis, extent: &Extent, span: Span) -> Value {
        let stored = self.b.extent(extent);
        let Some(sum) = self.signature.sums.iter().find(|sum| Some(sum.size) == axis.size) else {
            return stored;
        };
        let name = self.signature.sizes[sum.size].clone();
        let terms = sum.terms.iter().map(|&term| Extent::Size(term));
        let own = terms.fold(Extent::Const(0), |sum, term| sum.apply(Binary::Add, term));
        let own = self.b.extent(&own.plus(axis.offset));
        // Only a caller of the C ABI, who gives every size, can get this wrong.
        let fits = self.b.compare(Comparison::Le, own, stored);
        self.require(
            fits,
            span,
            Problem::Unmet(format!("the size `{name}` is less than its terms")),
            &[],
        );
        own
    }

    fn axis(&mut self, size: Size<'t>) -> Checked<Axis> {
        let mut sizes = Vec::new();
        let mut offset = 0_i128;
        for SizeTerm { is_subtracted, name, number } in size.terms {
            match number
                .map(i128::from)
                .map_or_else(|| self.constant_size(name), |n| Ok(Some(n)))?
            {
                Some(n) => offset += if is_subtracted { -n } else { n },
                None if is_subtracted => {
                    let error = Diagnostic::error(name.span, "a size cannot be subtracted");
                    return self.fail(
                        error.hint("name the difference, and write the other axis as a sum"),
                    );
                }
                None => sizes.push(self.size_named(name)),
            }
        }
        let hint = match offset {
            _ if sizes.len() > MAX_SUMMED_SIZES => {
                Some(format!("a sum has at most {MAX_SUMMED_SIZES} sizes"))
            }
            ..0 if sizes.is_empty() => Some("a size is at least 0".to_owned()),
            _ => (offset.abs() > MAX_SIZE.into()).then(|| format!("a size is at most {MAX_SIZE}")),
        };
        if let Some(hint) = hint {
            let message = format!("{} is past the limit for an axis", self.quote(size.span));
            return self.fail(Diagnostic::error(size.span, message).hint(hint));
        }
        let size = if sizes.len() > 1 { Some(self.sum_of(sizes)) } else { sizes.pop() };
        Ok(Axis::new(size, offset as i64))
    }

    /// The value of `name`, if it is a `const`.
    fn constant_size(&mut self, name: Name<'t>) -> Checked<Option<i128>> {
        let Some(id) = self.number_named(name.text) else { return Ok(None) };
        let value = self.expand(id, name, None)?;
        if let Some(Constant::Int(n)) = self.constant(value) {
            return Ok(Some(n.into()));
        }
        let message = format!("a size must be an integer, and {} is a real", code(name.text));
        self.fail(Diagnostic::error(name.span, message).hint("`//` divides integers"))
    }

    /// The first use of a size's name declares it.
    fn size_named(&mut self, name: Name<'t>) -> usize {
        if let Some(&Binding::Size(index, _)) = self.scope.get(name.text) {
            return index;
        }
        let index = self.signature.sizes.len();
        self.signature.sizes.push(name.text.to_owned());
        let value = self.known_op(Type::Int, Op::Size(index));
        self.declare(name, Binding::Size(index, value));
        index
    }

    fn sum_of(&mut self, mut terms: Vec<usize>) -> usize {
        terms.sort_unstable();
        let signature = &mut self.signature;
        if let Some(sum) = signature.sums.iter().find(|sum| sum.terms == terms) {
            return sum.size;
        }
        let size = signature.sizes.len();
        let names = Vec::from_iter(terms.iter().map(|&term| signature.sizes[term].as_str()));
        signature.sizes.push(names.join(" + "));
        signature.sums.push(SizeSum::new(size, terms));
        size
    }

    pub(super) fn check_rank(&mut self, name: Name, rank: usize) -> Checked<()> {
        if rank <= MAX_RANK {
            return Ok(());
        }
        let message = format!("{} has {rank} axes, and the limit is {MAX_RANK}", code(name.text));
        let hint = "join two axes into one, and index it with `i * M + j`";
        self.fail(Diagnostic::error(name.span, message).hint(hint))
    }
}
