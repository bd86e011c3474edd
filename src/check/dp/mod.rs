//! A `dp` block in; its signature and its Core out.
//!
//! One walk resolves names, works out types and writes Core. Every check that the language asks
//! for is written as it stands, and removing those that cannot fail is left to the prover.

mod arithmetic;
mod cell;
mod expr;
mod length;
mod reduce;
mod scope;
mod statement;
mod trap;

use ltlc_runtime::abi::{MAX_RANK, MAX_SIZE};
use ltlc_runtime::{Axis, KernelKind, Port, Signature};
use rustc_hash::FxHashMap;

pub use self::length::too_long;
use self::scope::{Binding, Indexable, Scope};
use self::trap::Trap;
use super::{Context, settings};
use crate::diag::{Diagnostic, Diagnostics, Source, Span, code};
use crate::ir::{Block, Builder, Extent, Function, Max, Op, Role, TableKind};
use crate::ir::{Type, Unary, Value};
use crate::syntax::Name;
use crate::syntax::dp::{Dp, Input, Size, StatementKind};

/// Checks and lowers `dp`, or reports why not.
pub fn lower(
    dp: &Dp,
    context: &Context,
    diagnostics: &mut Diagnostics,
) -> Option<(Signature, Function)> {
    let source = context.source;
    let errors_before = diagnostics.error_count();
    let settings: Vec<_> = (dp.body.statements.iter())
        .map_while(|statement| match statement.kind {
            StatementKind::Setting(setting) => Some(setting),
            _ => None,
        })
        .collect();
    let mut signature = Signature::new(dp.name.text, KernelKind::Dp);
    settings::apply(&settings, context, &mut signature, diagnostics);

    let mut function = Function::default();
    let mut lowering = Lowering {
        b: Builder::new(&mut function),
        max: Max::of_call(signature.smoothing),
        signature,
        source,
        diagnostics,
        scope: Scope::default(),
        known: FxHashMap::default(),
        traps: Vec::new(),
        nesting: reduce::Nesting::default(),
    };
    dp.inputs.iter().for_each(|input| lowering.input(input));
    if let Ok(value) = lowering.body(&dp.body.statements[settings.len()..], dp.body.close) {
        output(&mut lowering.b, &mut lowering.signature, value);
    }
    let Lowering { b, mut signature, traps, .. } = lowering;
    function.stages = vec![b.finish()];
    function.sizes.clone_from(&signature.sizes);
    signature.checks = traps.iter().map(|trap| trap.check(source)).collect();
    if diagnostics.error_count() > errors_before {
        return None;
    }
    let refuted = (context.refuted)(&function);
    // No large size gets past a `require` that refuses them all, so what follows it is not judged.
    diagnostics.extend(refuted.iter().map_while(|site| traps[site.0 as usize].refusal()));
    Some((signature, function))
}

/// Makes `value` the kernel's one output.
pub(super) fn output(b: &mut Builder, signature: &mut Signature, value: Value) {
    signature.outputs.push(Port::new("value", Vec::new()));
    let kind = TableKind::Port { role: Role::Output, index: 0, shared: false };
    let table = b.function.new_table("value", kind, Type::REAL, Vec::new());
    let value = b.unary(Unary::Output, value);
    b.store(table, &[], value);
}

/// Stands for an error that is already among the diagnostics.
#[derive(Clone, Copy)]
struct Reported;

type Checked<T = Value> = Result<T, Reported>;

struct Lowering<'a, 's> {
    b: Builder<'a>,
    /// What `max` means on reals.
    max: Max,
    signature: Signature,
    source: &'a Source,
    diagnostics: &'a mut Diagnostics,
    scope: Scope<'s>,
    /// The definitions of constants, and of the integers that a table's shape may be made of.
    known: FxHashMap<Value, Op>,
    traps: Vec<Trap>,
    /// The deepest so far in the candidate that is being lowered.
    nesting: reduce::Nesting,
}

impl<'s> Lowering<'_, 's> {
    fn fail<T>(&mut self, diagnostic: Diagnostic) -> Checked<T> {
        self.diagnostics.push(diagnostic);
        Err(Reported)
    }

    /// The source of `span`, as a message shows it.
    fn quote(&self, span: Span) -> String {
        code(self.source.slice(span))
    }

    fn known_op(&mut self, ty: Type, op: Op) -> Value {
        let value = self.b.op(ty, op.clone());
        self.known.insert(value, op);
        value
    }

    /// Lowers into a block of its own, at whose end the names declared in it are forgotten.
    fn block<T>(&mut self, body: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Block, T)> {
        let names = self.scope.len();
        self.b.open();
        let result = body(self);
        let block = self.b.close();
        self.scope.truncate(names);
        Ok((block, result?))
    }

    fn append(&mut self, block: Block) {
        block.into_iter().for_each(|stmt| self.b.push(stmt));
    }

    fn input(&mut self, input: &Input<'s>) {
        let symbol = self.input_symbol(input).unwrap_or(Binding::Broken);
        self.declare(input.name, symbol);
    }

    fn input_symbol(&mut self, input: &Input<'s>) -> Checked<Binding> {
        let axes = input.shape.iter().map(|size| self.axis(size)).collect::<Checked<Vec<_>>>()?;
        self.check_rank(input.name, axes.len())?;
        let extent =
            |axis: &Axis| axis.size.map_or(Extent::Const(0), Extent::Size).plus(axis.offset);
        let extents: Vec<_> = axes.iter().map(extent).collect();
        let shape: Vec<_> = extents.iter().map(|extent| self.b.extent(extent)).collect();

        let index = self.signature.inputs.len();
        let mut port = Port::new(input.name.text, axes);
        (port.int, port.shared) = (input.int, input.shared);
        self.signature.inputs.push(port);
        let kind = TableKind::Port { role: Role::Input, index, shared: input.shared };
        let ty = if input.int { Type::Int } else { Type::REAL };
        let table = self.b.function.new_table(input.name.text, kind, ty, extents);
        Ok(match shape.is_empty() {
            true => Binding::Scalar(self.known_op(ty, Op::Load(table, Vec::new()))),
            false => Binding::Indexable(Indexable { table, shape }),
        })
    }

    /// The first use of a size's name declares it.
    fn axis(&mut self, size: &Size<'s>) -> Checked<Axis> {
        let index = size.name.map(|name| match self.scope.get(name.text) {
            Some(&Binding::Size(index, _)) => index,
            _ => {
                let index = self.signature.sizes.len();
                self.signature.sizes.push(name.text.to_owned());
                let value = self.known_op(Type::Int, Op::Size(index));
                self.declare(name, Binding::Size(index, value));
                index
            }
        });
        if size.offset.unsigned_abs() > MAX_SIZE as u64 {
            let message = format!("{} is past the limit for an axis", self.quote(size.span));
            let hint = format!("a size is at most {}", MAX_SIZE);
            return self.fail(Diagnostic::error(size.span, message).hint(hint));
        }
        Ok(Axis::new(index, size.offset))
    }

    fn check_rank(&mut self, name: Name, rank: usize) -> Checked<()> {
        if rank <= MAX_RANK {
            return Ok(());
        }
        let message = format!("{} has {rank} axes, and the limit is {MAX_RANK}", code(name.text));
        let hint = "join two axes into one, and index it with `i * M + j`";
        self.fail(Diagnostic::error(name.span, message).hint(hint))
    }
}
