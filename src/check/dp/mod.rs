//! A `dp` block in; its signature and its Core out.
//!
//! One walk resolves names, works out types and writes Core. Every check that the language asks
//! for is written as it stands, and removing those that cannot fail is left to the prover.

mod arithmetic;
mod cell;
mod definitions;
mod expr;
mod inputs;
mod length;
mod origins;
mod outputs;
mod reduce;
mod scope;
mod statement;
mod trap;

use ltlc_runtime::{KernelKind, Signature};
use rustc_hash::FxHashMap;

use self::definitions::Expansion;
pub use self::length::too_long;
pub use self::origins::Origins;
use self::outputs::Output;
pub use self::outputs::write_real;
pub use self::reduce::REDUCTIONS;
use self::scope::Scope;
use self::trap::Trap;
use super::definitions::{DefId, Definitions};
use super::{Context, settings};
use crate::diag::{Diagnostic, Diagnostics, Span, code};
use crate::ir::{Block, Builder, Constant, Function, Max, Op, Type, Value};
use crate::syntax::{Dp, Name, StatementKind};

/// Checks and lowers `dp`, or reports why not.
pub fn lower<'t>(
    dp: &Dp<'t>,
    context: &Context<'_, 't>,
    diagnostics: &mut Diagnostics,
) -> Option<(Signature, Function, Origins)> {
    let definitions = context.definitions;
    let errors_before = diagnostics.error_count();
    let settings: Vec<_> = (dp.body.statements())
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
        definitions,
        expansion: None,
        constants: FxHashMap::default(),
        diagnostics,
        scope: Scope::default(),
        known: FxHashMap::default(),
        traps: Vec::new(),
        nesting: reduce::Nesting::default(),
        outputs: Vec::new(),
        origins: Origins::default(),
    };
    lowering.inputs(dp.inputs.clone());
    let statements = Vec::from_iter(dp.body.statements().skip(settings.len()));
    if let Ok(value) = lowering.body(statements, dp.body.close()) {
        lowering.write_outputs(value);
    }
    let Lowering { b, mut signature, traps, origins, .. } = lowering;
    function.stages = vec![b.finish()];
    function.sizes.clone_from(&signature.sizes);
    let source = definitions.source(definitions.main());
    signature.checks = traps.iter().map(|trap| trap.check(source)).collect();
    if diagnostics.error_count() > errors_before {
        return None;
    }
    let refuted = (context.refuted)(&function);
    // No large size gets past a `require` that refuses them all, so what follows it is not judged.
    diagnostics.extend(refuted.iter().map_while(|site| traps[site.0 as usize].refusal()));
    Some((signature, function, origins))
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
    definitions: &'a Definitions<'s>,
    expansion: Option<Expansion>,
    constants: FxHashMap<DefId, Checked<Constant>>,
    diagnostics: &'a mut Diagnostics,
    scope: Scope<'s>,
    /// The definitions of constants, and of the integers that a table's shape may be made of.
    known: FxHashMap<Value, Op>,
    traps: Vec<Trap>,
    /// The deepest so far in the candidate that is being lowered.
    nesting: reduce::Nesting,
    /// Those besides `value`.
    outputs: Vec<(Name<'s>, Output)>,
    origins: Origins,
}

impl Lowering<'_, '_> {
    fn report(&mut self, mut error: Diagnostic) {
        let file = self.file();
        if let Some(expansion) = self.expansion.filter(|_| file == self.definitions.main()) {
            error = error.also(expansion.call, "used here");
        }
        self.diagnostics.push(self.definitions.place(error, file));
    }

    fn fail<T>(&mut self, error: Diagnostic) -> Checked<T> {
        self.report(error);
        Err(Reported)
    }

    /// The source of `span`, as a message shows it.
    fn quote(&self, span: Span) -> String {
        code(self.definitions.source(self.file()).slice(span))
    }

    /// What a message about the kernel points at: `span`, or the call of the imported `def` that has it.
    fn in_main_file(&self, span: Span) -> Span {
        let is_imported = self.file() != self.definitions.main();
        self.expansion.filter(|_| is_imported).map_or(span, |expansion| expansion.call)
    }

    /// Records that the values which no inner expression has made come from `span`.
    fn mark_origin(&mut self, span: Span) {
        self.origins.mark(self.b.function, self.in_main_file(span));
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
}
