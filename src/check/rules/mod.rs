//! The items of a file in; its rules out, as one formula DAG.

mod expand;
mod header;
mod next;
mod resolve;
mod split;

use ltlc_runtime::Compat;
use rustc_hash::{FxHashMap, FxHashSet};

use self::expand::DefExpander;
use self::resolve::{AtomRows, Resolver};
use self::split::{Conjunct, Splitter};
use super::{Context, declared_twice};
use crate::diag::{Diagnostic, Diagnostics, closest, code};
use crate::logic::{Rule, RuleSet};
use crate::options::Options;
use crate::syntax::{Atoms, Item, one_line};

/// Checks everything among `items` that concerns rules. The result is `None` where there are none,
/// and has no atoms where none are declared.
pub fn check(
    items: &[Item],
    options: &Options,
    context: &Context,
    diagnostics: &mut Diagnostics,
) -> Option<RuleSet> {
    let (gamma, scores, compat) = header::settings(items, options, diagnostics);
    let rows = header::rows(items, options, context, diagnostics);
    let mut resolver = Resolver::new(rows, items, diagnostics);
    check_names(items, &resolver, diagnostics);
    // A pickled module must open, and keeps the meaning that it was trained with.
    if !context.folder.is_stored() {
        diagnostics.ok(next::check(items, context.source));
    }

    let mut expander = DefExpander::new(compat, context.source.text().len());
    let mut conjuncts = Vec::new();
    let mut names = FxHashMap::default();
    for item in items {
        let (Item::Rule { formula, .. } | Item::Bare(formula)) = item else { continue };
        let Some(term) = resolver.rule(formula, diagnostics) else { continue };
        if let Item::Rule { name: Some(name), .. } = item {
            names.insert(conjuncts.len(), name.text);
        }
        let source = context.source;
        let bodies = &resolver.bodies[..];
        let mut splitter = Splitter { source, bodies, rules: &mut conjuncts };
        let added = match item {
            Item::Bare(_) => splitter.bare(&term, &mut expander),
            _ => splitter.whole(&term, &mut expander),
        };
        if let Err(refusal) = added {
            diagnostics.push(refusal.explain());
            if refusal.is_final() {
                break;
            }
        }
    }
    if conjuncts.is_empty() || diagnostics.error_count() > 0 {
        return None;
    }
    warn(&conjuncts, compat, diagnostics);

    let rules = conjuncts.into_iter().enumerate().map(|(index, Conjunct { value, text, .. })| {
        let name = names.get(&index).copied().unwrap_or(&text).to_owned();
        Rule { name, text, formula: value.formula }
    });
    let rules = choose(rules.collect(), &options.rules, diagnostics);
    let atoms = match resolver.rows {
        AtomRows::Declared(atoms) => atoms.into_names(),
        AtomRows::Guessed(_) | AtomRows::Unknown => Vec::new(),
    };
    Some(RuleSet {
        formulas: expander.formulas,
        rules,
        atoms,
        gamma,
        scores: scores.unwrap_or_default(),
        scores_chosen: scores.is_some(),
        compat,
    })
}

/// No two rules share a name, and neither do an atom and a `def` of the file.
fn check_names(items: &[Item], resolver: &Resolver, diagnostics: &mut Diagnostics) {
    let mut rules = FxHashMap::default();
    for item in items {
        match item {
            &Item::Rule { name: Some(name), .. } => {
                if let Some(earlier) = rules.insert(name.text, name.span) {
                    diagnostics.push(declared_twice("the rule", name, earlier));
                }
            }
            Item::Atoms { atoms: Atoms::Listed(atoms), .. } => {
                for atom in atoms {
                    let Some(def) = resolver.def_named(atom.text) else { continue };
                    let message = format!("{} is both a `def` and an atom", code(atom.text));
                    let error = Diagnostic::error(def, message).also(atom.span, "the atom");
                    diagnostics.push(error.hint("give the `def` another name"));
                }
            }
            _ => {}
        }
    }
}

fn warn(rules: &[Conjunct], compat: Compat, diagnostics: &mut Diagnostics) {
    let mut seen = FxHashMap::default();
    for &Conjunct { value, span, ref text } in rules {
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

/// The `chosen` rules in source order, or all of them where none is chosen.
fn choose(mut rules: Vec<Rule>, chosen: &[String], diagnostics: &mut Diagnostics) -> Vec<Rule> {
    if chosen.is_empty() {
        return rules;
    }
    // An unnamed rule is called by its formula, which may be typed with other spacing.
    let key = |name: &str| match name.contains('"') {
        true => one_line(name),
        false => name.replace(char::is_whitespace, ""),
    };
    let names: FxHashSet<&str> = rules.iter().map(|rule| rule.name.as_str()).collect();
    let keys: FxHashSet<String> = names.iter().map(|name| key(name)).collect();
    let (exact, loose): (FxHashSet<&str>, FxHashSet<&str>) =
        chosen.iter().map(String::as_str).partition(|name| names.contains(name));
    for name in chosen.iter().filter(|name| !keys.contains(&key(name))).take(10) {
        let hint = match closest(name, names.iter().copied()) {
            Some(guess) => format!("did you mean {}?", code(guess)),
            None => format!("a rule goes by its name or formula, such as {}", code(&rules[0].name)),
        };
        diagnostics
            .push(Diagnostic::unplaced(format!("there is no rule {}", code(name))).hint(hint));
    }
    let loose: FxHashSet<String> = loose.into_iter().map(key).collect();
    rules.retain(|rule| exact.contains(rule.name.as_str()) || loose.contains(&key(&rule.name)));
    rules
}
