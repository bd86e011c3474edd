//! What a file says of all its rules, unless the caller overrides it: atoms and settings.

use std::sync::Arc;

use ltlc_runtime::{Compat, Scores, Semantics};

use super::resolve::AtomRows;
use crate::check::atoms::Atoms;
use crate::check::settings::set;
use crate::check::{Folder, atoms_file, declared_twice};
use crate::diag::{Diagnostic, Diagnostics, Source, code};
use crate::limits;
use crate::options::{GAMMA_RANGE, NO_TEMPERATURE, Options, is_gamma};
use crate::syntax::{self, Item, List, Name, Setting, SettingValue, Tree};

pub struct Header {
    pub gamma: f64,
    /// `None` where neither the file nor the caller chose.
    pub scores: Option<Scores>,
    pub compat: Compat,
    pub semantics: Semantics,
}

pub fn settings(items: &[Item], options: &Options, diagnostics: &mut Diagnostics) -> Header {
    let mut gamma = None;
    let mut scores = None;
    let mut compat = None;
    let mut semantics = None;
    for item in items {
        let &Item::Setting(Setting { span, value }) = item else { continue };
        diagnostics.ok(match value {
            SettingValue::Gamma(value) if is_gamma(value) => set(&mut gamma, "gamma", value, span),
            SettingValue::Gamma(_) => {
                Err(Diagnostic::error(span, "`gamma` must be above 0").hint(GAMMA_RANGE))
            }
            SettingValue::Scores(value) => set(&mut scores, "scores", value, span),
            SettingValue::Compat(value) => set(&mut compat, "compat", value, span),
            SettingValue::Semantics(value) => set(&mut semantics, "semantics", value, span),
            SettingValue::Temperature(_) => {
                Err(Diagnostic::error(span, "rules have a `gamma`, not a `temperature`")
                    .hint(NO_TEMPERATURE))
            }
            SettingValue::Smoothing(_) => {
                Err(Diagnostic::error(span, "`smoothing` belongs inside a `dp` or `graph`")
                    .hint("for the exact min and max in rules, write `gamma inf`"))
            }
        });
    }
    Header {
        gamma: options.gamma.or(gamma.unzip().0).unwrap_or(1.0),
        scores: options.scores.or(scores.unzip().0),
        compat: options.compat.or(compat.unzip().0).unwrap_or_default(),
        semantics: options.semantics.or(semantics.unzip().0).unwrap_or_default(),
    }
}

pub fn rows(
    items: &[Item],
    options: &Options,
    folder: &Folder,
    diagnostics: &mut Diagnostics,
) -> AtomRows {
    let mut first = None;
    let mut rows = AtomRows::Guessed(Atoms::default());
    for item in items {
        match (item, first) {
            (Item::Broken { keyword: "atoms", .. }, _) => rows = AtomRows::Unknown,
            (&Item::Atoms { keyword, .. }, Some(earlier)) => {
                let error = Diagnostic::error(keyword, "the atoms are declared twice")
                    .also(earlier, "first declared here")
                    .hint("list them all in one `atoms`; after a comma, it goes on over lines");
                diagnostics.push(error);
                rows = AtomRows::Unknown;
            }
            (Item::Atoms { keyword, atoms }, None) => {
                first = Some(*keyword);
                let atoms = match atoms {
                    syntax::Atoms::Listed(names) => Some(listed(names.clone(), diagnostics)),
                    syntax::Atoms::From(_) if options.atoms.is_some() => None,
                    syntax::Atoms::From(path) => diagnostics.ok(read(*path, folder)),
                };
                rows = atoms.map_or(AtomRows::Unknown, AtomRows::Declared);
            }
            _ => {}
        }
    }
    let Some(names) = &options.atoms else { return rows };
    diagnostics.ok(given(names)).map_or(AtomRows::Unknown, AtomRows::Declared)
}

/// The atoms that a file declares, if it does so without an error, and the file that they are from.
pub fn declared_atoms(tree: &Tree, folder: &Folder) -> (Atoms, Option<Arc<Source>>) {
    let items = Vec::from_iter(tree.items());
    let AtomRows::Declared(atoms) =
        rows(&items, &Options::default(), folder, &mut Diagnostics::default())
    else {
        return Default::default();
    };
    let file = items.iter().find_map(|item| match item {
        Item::Atoms { atoms: syntax::Atoms::From(path), .. } => {
            folder.read(path.text, limits::SOURCE_MIB).ok()
        }
        _ => None,
    });
    (atoms, file)
}

fn listed(names: List<Name>, diagnostics: &mut Diagnostics) -> Atoms {
    let mut atoms = Atoms::default();
    let mut spans = Vec::new();
    for name in names {
        match atoms.add(name.text) {
            Ok(_) => spans.push(name.span),
            Err(row) => diagnostics.push(declared_twice("the atom", name, spans[row as usize])),
        }
    }
    atoms
}

fn read(path: Name, folder: &Folder) -> Result<Atoms, Diagnostic> {
    let file = folder.read(path.text, limits::SOURCE_MIB).map_err(|error| {
        Diagnostic::error(path.span, error.message())
            .hint("the path is relative to the source file")
    })?;
    atoms_file::parse(&file, folder.is_stored())
}

fn given(names: &[String]) -> Result<Atoms, Diagnostic> {
    let error = |message: String| {
        Diagnostic::unplaced(message).hint("each row of the logits needs a name of its own")
    };
    if names.is_empty() {
        return Err(error("the list of atoms is empty".to_owned()));
    }
    let mut atoms = Atoms::default();
    for name in names {
        atoms.add(name).map_err(|_| error(format!("the atom {} is given twice", code(name))))?;
    }
    Ok(atoms)
}
