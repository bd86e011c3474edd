//! A syntax tree in; checked kernels out.

mod atoms;
mod atoms_file;
mod definitions;
pub mod dp;
mod folder;
pub mod graph;
mod imports;
mod rules;
mod settings;

pub use atoms_file::read_atoms;
pub use folder::{Files, Folder};
use ltlc_runtime::{Axis, Signature, Smoothing};
use rustc_hash::FxHashMap;
pub use {atoms::Atoms, atoms_file::is_header_of_names};

pub use self::definitions::Definitions;
pub use self::imports::Imports;
pub use self::rules::declared_atoms;
use crate::diag::{Diagnostic, Diagnostics, Span, code};
use crate::ir::{Function, Site};
use crate::logic::RuleSet;
use crate::options::Options;
use crate::syntax::{Item, Name, Tree};

/// What a kernel needs from outside its own text.
pub struct Context<'a, 't> {
    pub definitions: &'a Definitions<'t>,
    pub folder: &'a Folder<'a>,
    pub smoothing: Option<Smoothing>,
    pub temperature: Option<f64>,
    pub refuted: Refuter,
}

/// Finds the checks that fail at all large sizes.
pub type Refuter = fn(&Function) -> Vec<Site>;

/// A checked kernel.
#[derive(Debug)]
pub enum CheckedKernel {
    /// It has no atoms where none are declared, and then cannot be lowered.
    Rules(RuleSet),
    /// A `dp` or a `graph`.
    Core(Function, dp::Origins),
    /// What `Program::derive` has made of any kernel.
    Derived(Function),
}

/// The kernels of a file: its rules first, and then the others in source order.
pub fn kernels(
    tree: &Tree,
    folder: &Folder,
    options: &Options,
    refuted: Refuter,
    diagnostics: &mut Diagnostics,
) -> Vec<(Signature, CheckedKernel)> {
    let Some(imports) = Imports::read(tree, folder, diagnostics) else { return Vec::new() };
    let definitions = &Definitions::new(tree, &imports, diagnostics);
    let items = &Vec::from_iter(tree.items());
    if let Some(error) = dp::too_long(items, definitions) {
        diagnostics.push(error);
        return Vec::new();
    }
    let Options { smoothing, temperature, .. } = *options;
    let context = Context { definitions, folder, smoothing, temperature, refuted };
    let rules = rules::check(items, options, &context, diagnostics);
    let mut kernels = Vec::from_iter(rules.map(|set| (signature(&set), CheckedKernel::Rules(set))));
    let mut names = FxHashMap::default();
    for item in items {
        let name = match item {
            Item::Dp(dp) => dp.name,
            Item::Graph(graph) => graph.name(),
            _ => continue,
        };
        if name.text == "rules" {
            let error =
                Diagnostic::error(name.span, "`rules` is the name of the rules' own kernel");
            diagnostics.push(error.hint("choose another name"));
        } else if let Some(earlier) = names.insert(name.text, name.span) {
            diagnostics.push(declared_twice("the kernel", name, earlier));
        }
        let lowered = match item {
            Item::Dp(dp) => dp::lower(dp, &context, diagnostics),
            Item::Graph(graph) => graph::lower(*graph, &context, diagnostics),
            _ => None,
        };
        kernels.extend(
            lowered
                .map(|(signature, core, origins)| (signature, CheckedKernel::Core(core, origins))),
        );
    }
    let defines = |item: &Item| matches!(item, Item::Def(_) | Item::Import(_));
    let is_library = options.allows_library && kernels.is_empty() && items.iter().any(defines);
    if diagnostics.error_count() == 0 && !is_library {
        misplaced_settings(items, &kernels, diagnostics);
    }
    kernels
}

/// Without atoms, the number of rows is not known.
fn signature(rules: &RuleSet) -> Signature {
    let mut signature = rules.signature();
    if rules.atoms.is_empty() {
        signature.inputs[0].shape[0] = Axis::new(Some(signature.sizes.len()), 0);
        signature.sizes.push("N".to_owned());
    }
    signature
}

/// A file must have a kernel, and one with no rules must not seem to set their `gamma` for a `dp`.
fn misplaced_settings(
    items: &[Item],
    kernels: &[(Signature, CheckedKernel)],
    found: &mut Diagnostics,
) {
    match kernels.first() {
        None => {
            let is_rule = |item: &Item| matches!(item, Item::Rule { .. } | Item::Bare(_));
            let hint = match items.iter().any(is_rule) {
                true => "a `forall` makes a rule for each instance, and none here has any",
                false => "a rule looks like `rule G(pour -> F stir)`",
            };
            found.push(Diagnostic::unplaced("the file has no rule, `dp` or `graph`").hint(hint));
        }
        Some((_, CheckedKernel::Rules(_))) => {}
        Some(_) => items.iter().for_each(|item| {
            if let Item::Setting(setting) = item {
                found.push(settings::misplaced(setting));
            }
        }),
    }
}

fn declared_twice(what: &str, name: Name, earlier: Span) -> Diagnostic {
    Diagnostic::error(name.span, format!("{what} {} is declared twice", code(name.text)))
        .also(earlier, "first declared here")
        .hint("rename or remove one of the two")
}
