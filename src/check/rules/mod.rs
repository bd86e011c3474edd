//! The items of a file in; its rules out, as one formula DAG.

mod arithmetic;
mod coerce;
mod expand;
mod header;
mod next;
mod quantifier;
mod refusal;
mod resolve;
mod scalar;
mod split;
mod term;
mod value;

use ltlc_runtime::Compat;
use rustc_hash::{FxHashMap, FxHashSet};

use self::expand::{Expander, Settings};
use self::header::Header;
pub use self::header::declared_atoms;
use self::resolve::{AtomRows, Resolver};
use self::split::{Conjunct, Splitter};
use super::definitions::Definitions;
use super::{Context, declared_twice};
use crate::diag::{Diagnostic, Diagnostics, closest, code};
use crate::logic::{Rule, RuleSet};
use crate::options::Options;
use crate::syntax::{Atoms, Item, one_line};

/// Checks everything among `items` that concerns rules. The result is `None` where there are none,
/// and has no atoms where none are declared.
pub fn check<'t>(
    items: &[Item<'t>],
    options: &Options,
    context: &Context<'_, 't>,
    diagnostics: &mut Diagnostics,
) -> Option<RuleSet> {
    let definitions = context.definitions;
    let Header { gamma, scores, compat, semantics } = header::settings(items, options, diagnostics);
    let rows = header::rows(items, options, context.folder, diagnostics);
    let atoms = match &rows {
        AtomRows::Declared(atoms) => atoms.names().to_vec(),
        AtomRows::Guessed(_) | AtomRows::Unknown => Vec::new(),
    };
    let (mut resolver, bodies) = Resolver::new(rows, definitions, diagnostics);
    check_names(items, &atoms, definitions, diagnostics);
    // A pickled module must open, and keeps the meaning that it was trained with.
    let source = definitions.source(definitions.main());
    if !context.folder.is_stored() && source.text().contains("WX") {
        diagnostics.ok(next::check(items));
    }

    let atom_count = (!atoms.is_empty()).then_some(atoms.len() as u32);
    let settings = Settings { compat, semantics, scores: scores.unwrap_or_default(), atom_count };
    let mut expander = Expander::new(definitions, &bodies, settings);
    for (id, definition) in definitions.iter() {
        if definition.is_const()
            && definition.file == definitions.main()
            && bodies[id.0].is_some()
            && let Err(refusal) = expander.definition(id, Vec::new())
        {
            diagnostics.push(refusal.explain());
            resolver.mark_reported(id);
        }
    }
    let mut splitter = Splitter::new(&atoms);
    add_rules(items, &mut resolver, &mut expander, &mut splitter, diagnostics);
    let conjuncts = splitter.rules;
    check_instance_names(items, &conjuncts, diagnostics);
    if conjuncts.is_empty() || diagnostics.error_count() > 0 {
        return None;
    }
    if !expander.has_guessed {
        warn(&conjuncts, compat, diagnostics);
    }
    Some(RuleSet {
        formulas: expander.formulas,
        rules: choose(conjuncts, &options.rules, diagnostics),
        atoms,
        gamma,
        scores: settings.scores,
        scores_chosen: scores.is_some(),
        compat,
        semantics,
    })
}

fn add_rules<'t>(
    items: &[Item<'t>],
    resolver: &mut Resolver<'_, 't>,
    expander: &mut Expander<'_, 't>,
    splitter: &mut Splitter<'_, 't>,
    diagnostics: &mut Diagnostics,
) {
    for item in items {
        let (&Item::Rule { formula, .. } | &Item::Bare(formula)) = item else { continue };
        let Some(term) = resolver.rule(formula, diagnostics) else { continue };
        let before = splitter.rules.len();
        let added = match item {
            Item::Rule { name, .. } => splitter.rule(name.map(|name| name.text), &term, expander),
            _ => splitter.bare(&term, expander),
        };
        if let Err(refusal) = added {
            let is_final = refusal.is_final();
            diagnostics.push(refusal.explain());
            if is_final {
                break;
            }
        } else if splitter.rules.len() == before {
            let warning = Diagnostic::warning(formula.span(), "this makes no rule");
            diagnostics.push(warning.hint("its `forall` has no instance"));
        }
    }
}

/// No two rules share a name, and neither do an atom and a definition. A `def` with parentheses
/// cannot be mistaken for an atom, so only those that the file lists beside it count.
fn check_names(
    items: &[Item],
    atoms: &[String],
    definitions: &Definitions,
    diagnostics: &mut Diagnostics,
) {
    let mut rules = FxHashMap::default();
    let mut listed = FxHashMap::default();
    for item in items {
        match item {
            &Item::Rule { name: Some(name), .. } => {
                if let Some(earlier) = rules.insert(name.text, name.span) {
                    diagnostics.push(declared_twice("the rule", name, earlier));
                }
            }
            Item::Atoms { atoms: Atoms::Listed(atoms), .. } => {
                listed.extend(atoms.clone().map(|atom| (atom.text, atom.span)));
            }
            _ => {}
        }
    }
    for atom in atoms {
        let Some(id) = definitions.find(definitions.main(), atom) else { continue };
        let definition = &definitions[id];
        let beside = listed.get(atom.as_str()).filter(|_| definition.file == definitions.main());
        if beside.is_none() && !definition.is_bare() {
            continue;
        }
        let keyword = definition.keyword();
        let message = format!("{} is both a {keyword} and an atom", code(atom));
        let mut error = Diagnostic::error(definition.name.span, message);
        if let Some(&span) = beside {
            error = error.also(span, "the atom");
        }
        let error = error.hint(format!("give the {keyword} another name"));
        diagnostics.push(definitions.place(error, definition.file));
    }
}

/// A quoted name such as `"r[a]"` is not also that of an instance of the `forall` called `r`.
fn check_instance_names(items: &[Item], rules: &[Conjunct], diagnostics: &mut Diagnostics) {
    let has_bracket = |item: &Item| matches!(item, Item::Rule { name: Some(name), .. } if name.text.contains('['));
    // A name that is written twice has its error already.
    if diagnostics.error_count() > 0 || !items.iter().any(has_bracket) {
        return;
    }
    let mut seen = FxHashMap::default();
    for rule in rules.iter().filter(|rule| rule.name.is_some()) {
        let name = rule.full_name();
        if let Some(earlier) = seen.insert(name.clone(), rule.span) {
            let error =
                Diagnostic::error(rule.span, format!("two rules are named {}", code(&name)));
            let hint = "rename one; a `forall` names each instance by its atoms, in brackets";
            diagnostics.push(error.also(earlier, "the other rule").hint(hint));
        }
    }
}

fn warn(rules: &[Conjunct], compat: Compat, diagnostics: &mut Diagnostics) {
    let mut seen = FxHashMap::default();
    for &Conjunct { value, span, ref text, .. } in rules {
        if let Some(&earlier) = seen.get(&value.formula) {
            let mut warning =
                Diagnostic::warning(span, format!("the rule {} is repeated", code(text)));
            if earlier != span {
                warning = warning.also(earlier, "the same formula");
            }
            diagnostics.push(warning.hint("it counts twice in the score and in the losses"));
            continue;
        }
        seen.insert(value.formula, span);
        if value.has_self_since && compat != Compat::Dtl {
            diagnostics.push(Diagnostic::warning(span, "`!a S a` fails wherever `a` occurs").hint(
                "for \"at most one segment\", write `Once(a)`; or use `compat dtl`, where it means that",
            ));
        }
    }
}

/// The `chosen` rules in source order, or all of them where none is chosen. The name of a `forall`
/// chooses all its instances.
fn choose(conjuncts: Vec<Conjunct>, chosen: &[String], diagnostics: &mut Diagnostics) -> Vec<Rule> {
    let rules = conjuncts.into_iter().map(|rule| {
        let family = rule.name.as_ref().map(|&(name, _)| name);
        (Rule { name: rule.full_name(), text: rule.text, formula: rule.value.formula }, family)
    });
    if chosen.is_empty() {
        return rules.map(|(rule, _)| rule).collect();
    }
    let rules = Vec::from_iter(rules);
    // An unnamed rule is called by its formula, which may be typed with other spacing.
    let key = |name: &str| match name.contains('"') {
        true => one_line(name),
        false => name.replace(char::is_whitespace, ""),
    };
    let names = rules.iter().flat_map(|(rule, family)| family.iter().copied().chain([&*rule.name]));
    let names = FxHashSet::from_iter(names);
    let keys: FxHashSet<String> = names.iter().map(|name| key(name)).collect();
    let (exact, loose): (FxHashSet<&str>, FxHashSet<&str>) =
        chosen.iter().map(String::as_str).partition(|name| names.contains(name));
    for name in chosen.iter().filter(|name| !keys.contains(&key(name))).take(10) {
        let hint = match closest(name, names.iter().copied()) {
            Some(guess) => format!("did you mean {}?", code(guess)),
            None => {
                format!("a rule goes by its name or formula, such as {}", code(&rules[0].0.name))
            }
        };
        diagnostics
            .push(Diagnostic::unplaced(format!("there is no rule {}", code(name))).hint(hint));
    }
    let loose: FxHashSet<String> = loose.into_iter().map(key).collect();
    let is_chosen = |name: &str| exact.contains(name) || loose.contains(&key(name));
    let rules = rules.into_iter();
    let kept =
        rules.filter(|(rule, family)| is_chosen(&rule.name) || family.is_some_and(is_chosen));
    kept.map(|(rule, _)| rule).collect()
}
