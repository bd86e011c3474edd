//! `--library`: a compiled kernel in place of the file's, if neither a flag nor the file's
//! signature contradicts it.

use std::path::Path;

use ltlc::{Error, KernelKind, Signature, Smoothing};
use ltlc_runtime::{Choice, Library};
use rustc_hash::FxHashSet;

use super::inputs::declarations;
use super::source::{SourceArgs, only_kernel, setting, settings};
use super::terminal::misuse;

/// The library, and the signature of the kernel to run.
pub fn open(path: &Path, source: &SourceArgs) -> Result<(Library, Signature), Error> {
    // SAFETY: the user asks to run this file's code.
    let library = unsafe { Library::open(path) }?;
    let kernel = only_kernel(source.chosen(&library.manifest().kernels)?)?;
    let name = &kernel.name;
    let path = path.display();
    if let Some(flag) = contradiction(source, &kernel)? {
        return Err(misuse(format!(
            "`--{flag}` contradicts {path}, whose `{name}` was compiled with {}\n = hint: leave \
             the flag out, or compile the library with it",
            settings(&kernel).join(", "),
        )));
    }
    if let Some(difference) = difference(source.load()?.signatures(), &kernel) {
        return Err(misuse(format!(
            "`{name}` in {path} does not match {}: {difference}\n = hint: compile the library again",
            source.file.display(),
        )));
    }
    Ok((library, kernel))
}

/// How the file would take other arguments than the library. Its body and its rules may differ.
fn difference(file: &[Signature], compiled: &Signature) -> Option<String> {
    let Some(written) = file.iter().find(|written| written.name == compiled.name) else {
        return Some("the file has no such kernel".to_owned());
    };
    let arguments = |signature: &Signature| match signature.kind {
        KernelKind::Rules => format!("the atoms {}", signature.atoms.join(", ")),
        _ => format!("({})", declarations(&signature.inputs, signature)),
    };
    let lacks_atoms = written.kind == KernelKind::Rules && written.atoms.is_empty();
    let written = arguments(written);
    let compiled = arguments(compiled);
    (written != compiled && !lacks_atoms)
        .then(|| format!("it takes {compiled}, and the file's takes {written}"))
}

/// The first flag that asks for other code. A finite gamma and a temperature need none.
fn contradiction(source: &SourceArgs, kernel: &Signature) -> Result<Option<String>, Error> {
    let is_rules = kernel.kind == KernelKind::Rules;
    let is_hard = kernel.smoothing == Smoothing::Hard;
    let atoms = source.atoms.as_ref().map(ltlc::read_atoms).transpose()?;
    let same_rules = FxHashSet::from_iter(&source.rules) == FxHashSet::from_iter(&kernel.rules);
    let gamma = source.gamma.filter(|&gamma| is_rules && (gamma == f64::INFINITY) != is_hard);
    let flags = [
        atoms.filter(|atoms| *atoms != kernel.atoms).map(|_| "atoms".to_owned()),
        (!source.rules.is_empty() && !same_rules).then(|| "rule".to_owned()),
        gamma.map(|gamma| format!("gamma {gamma}")),
        differing("scores", source.scores, is_rules.then_some(kernel.scores)),
        differing("compat", source.compat, is_rules.then_some(kernel.compat)),
        differing("semantics", source.semantics, is_rules.then_some(kernel.semantics)),
        differing("smoothing", source.smoothing, (!is_rules).then_some(kernel.smoothing)),
    ];
    Ok(flags.into_iter().flatten().next())
}

fn differing<T: Choice + PartialEq>(
    name: &str,
    flag: Option<T>,
    compiled: Option<T>,
) -> Option<String> {
    flag.filter(|flag| Some(flag) != compiled.as_ref()).map(|flag| setting(name, flag))
}
