//! What the `ltlc` command needs beyond the public API. Any version may change it.

use ltlc_runtime::{Error, Manifest, Semantics, Signature};

pub use crate::backend::cranelift::{Cpu, Target};
pub use crate::check::graph::Network;
pub use crate::check::{Atoms, is_header_of_names};
use crate::diag::Diagnostics;
pub use crate::diag::{Report, Source as TextFile, Span, closest, code, list, unreadable};
pub use crate::editor::{Completion, CompletionKind, Document, Symbol};
pub use crate::format::format;
pub use crate::limits::SOURCE_MIB;
pub use crate::logic::refuse_distributions;
use crate::stack::with_deep_stack;
pub use crate::tools::Progress;
pub use crate::tools::subformulas::{RuleTree, Subformula, rule_trees, smooth_scores};
pub use crate::tools::verify::refuse_sigmoids;
use crate::{MinedRule, MinedRules, Options, Program, syntax};

/// The options, under which a file of definitions alone is a program with no kernel.
pub fn allowing_library(options: Options) -> Options {
    Options { allows_library: true, ..options }
}

/// Fails if an override serves none of these kernels.
pub fn check_options(program: &Program, kernels: &[Signature]) -> Result<(), Error> {
    program.check_options(kernels)
}

/// The atoms of the rules, or the error for a program that has no rules or does not know them.
pub fn atoms(program: &Program) -> Result<&[String], Error> {
    Ok(&program.rule_set()?.atoms)
}

/// Whether some chosen rule has a comparison, so that its input is real signals and never labels.
pub fn takes_signals(program: &Program) -> bool {
    program.rule_set().is_ok_and(|set| crate::tools::comparisons::first_rule(set).is_some())
}

/// Fails if the rules need automata that are over the limits.
pub fn check_automata(program: &Program) -> Result<(), Error> {
    match program.rule_set() {
        Ok(set) if set.semantics != Semantics::Smooth => program.lower("rules").map(drop),
        _ => Ok(()),
    }
}

/// The files that the source imports or names after `from`, by their paths from its folder.
pub fn named_files(program: &Program) -> impl Iterator<Item = &String> {
    program.named_files()
}

/// The nodes and edges of the kernel of this name, if it is a graph.
pub fn network(program: &Program, kernel: &str) -> Option<Network> {
    program.network(kernel)
}

/// The nodes of a text's syntax tree and its leaves' tokens, but no positions or comments.
pub fn syntax_tree(text: &str) -> Option<String> {
    with_deep_stack(|| {
        let tree = syntax::parse(&TextFile::new("", text).into(), &mut Diagnostics::default())?;
        Some(format!("{:?}", tree.root()))
    })
}

/// A mined rule as source text.
pub fn formula(mined: &MinedRules, rule: &MinedRule) -> String {
    mined.formula(rule)
}

/// An object file of these kernels, whose symbols start with `prefix`, and its manifest.
pub fn object(
    program: &Program,
    kernels: &[Signature],
    prefix: &str,
    target: &Target,
    is_wide: bool,
) -> Result<(Vec<u8>, Manifest), Error> {
    program.object(kernels, prefix, target, is_wide)
}
