//! `--library`: a compiled kernel in place of the file's, if no flag contradicts it.

use std::fmt::Debug;
use std::path::Path;

use ltlc_runtime::Library;
use rustc_hash::FxHashSet;

use super::source::{Source, only_kernel, setting, settings};
use super::terminal::misuse;
use crate::{Error, KernelKind, Signature, Smoothing};

/// The library, and the signature of the kernel to run.
pub fn open(path: &Path, source: &Source) -> Result<(Library, Signature), Error> {
    // SAFETY: the user asks to run this file's code.
    let library = unsafe { Library::open(path) }?;
    let kernel = only_kernel(source.chosen(&library.manifest().kernels)?)?;
    match contradiction(source, &kernel)? {
        None => Ok((library, kernel)),
        Some(flag) => Err(misuse(format!(
            "`--{flag}` contradicts {}, whose `{}` was compiled with {}\n = hint: leave the flag \
             out, or compile the library with it",
            path.display(),
            kernel.name,
            settings(&kernel).join(", "),
        ))),
    }
}

/// The first flag that asks for other code. A finite gamma and a temperature need none.
fn contradiction(source: &Source, kernel: &Signature) -> Result<Option<String>, Error> {
    let is_rules = kernel.kind == KernelKind::Rules;
    let is_hard = kernel.smoothing == Smoothing::Hard;
    let atoms = source.atoms.as_ref().map(crate::read_atoms).transpose()?;
    let same_rules = FxHashSet::from_iter(&source.rules) == FxHashSet::from_iter(&kernel.rules);
    let gamma = source.gamma.filter(|&gamma| is_rules && (gamma == f64::INFINITY) != is_hard);
    let flags = [
        atoms.filter(|atoms| *atoms != kernel.atoms).map(|_| "atoms".to_owned()),
        (!source.rules.is_empty() && !same_rules).then(|| "rule".to_owned()),
        gamma.map(|gamma| format!("gamma {gamma}")),
        differing("scores", source.scores, is_rules.then_some(kernel.scores)),
        differing("compat", source.compat, is_rules.then_some(kernel.compat)),
        differing("smoothing", source.smoothing, (!is_rules).then_some(kernel.smoothing)),
    ];
    Ok(flags.into_iter().flatten().next())
}

fn differing<T: PartialEq + Debug>(
    name: &str,
    flag: Option<T>,
    compiled: Option<T>,
) -> Option<String> {
    flag.filter(|flag| Some(flag) != compiled.as_ref()).map(|flag| setting(name, flag))
}
