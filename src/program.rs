//! Source text in; a checked program out, whose kernels are ready to be compiled.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ltlc_runtime::{Error, ErrorKind, Signature};

use crate::check::dp::Origins;
use crate::check::{self, CheckedKernel, Files, Folder};
use crate::derive::{self, Derived, Paths, Shortcut};
use crate::diag::{Diagnostic, Diagnostics, Source, code, list};
use crate::ir::Function;
use crate::logic::RuleSet;
use crate::options::Options;
use crate::stack::with_deep_stack;
use crate::{limits, opt, syntax};

/// A source file that has passed its checks. Cloning it is cheap.
///
/// ```
/// let program = ltlc::Program::from_source("atoms pour, stir; rule G(pour -> F stir)")?;
/// assert_eq!(program.signatures()[0].rules, ["G(pour -> F stir)"]);
/// # Ok::<(), ltlc::Error>(())
/// ```
#[derive(Clone)]
pub struct Program(Arc<Contents>);

struct Contents {
    signatures: Vec<Signature>,
    /// In the order of the signatures.
    kernels: Vec<CheckedKernel>,
    warnings: Vec<String>,
    options: Options,
    source: Arc<Source>,
    files: Files,
    /// The program as it was written, if this one is derived.
    written: Option<Program>,
    shortcut: Option<Shortcut>,
}

/// All the text that a program was made from. The Python package pickles it.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub source: String,
    /// Those that the source imports, or names after `from`.
    pub files: BTreeMap<String, String>,
}

impl Options {
    /// Reads and checks a `.ltl` file, with these overrides.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        let path = path.as_ref();
        let source = Source::read(path, limits::SOURCE_MIB)?;
        Program::new(source, Folder::on_disk(path.parent().unwrap_or(path)), self)
    }

    /// Checks source text, with these overrides. A path in it is relative to the working directory.
    pub fn parse(&self, text: &str) -> Result<Program, Error> {
        if text.len() > limits::SOURCE_MIB << 20 {
            let message =
                format!("the source is larger than the limit of {} MiB", limits::SOURCE_MIB);
            return Err(Error::new(ErrorKind::Compile, message));
        }
        Program::new(Source::new("<source>", text), Folder::on_disk(Path::new("")), self)
    }

    /// Checks a [`Program::snapshot`] again, with these overrides. It reads no file.
    #[doc(hidden)]
    pub fn restore(&self, snapshot: Snapshot) -> Result<Program, Error> {
        let file = |(path, text): (String, _)| (path.clone(), Arc::new(Source::new(path, text)));
        let folder = Folder::of_files(snapshot.files.into_iter().map(file).collect());
        Program::new(Source::new("<source>", snapshot.source), folder, self)
    }
}

impl Program {
    /// Reads and checks a `.ltl` file. The error holds all the problems that were found.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Program, Error> {
        Options::default().load(path)
    }

    /// Checks source text. A path in it is relative to the working directory.
    pub fn from_source(text: &str) -> Result<Program, Error> {
        Options::default().parse(text)
    }

    fn new(source: Source, folder: Folder, options: &Options) -> Result<Program, Error> {
        let source = Arc::new(source);
        let mut diagnostics = Diagnostics::default();
        let checked = with_deep_stack(|| {
            let tree = syntax::parse(&source, &mut diagnostics)?;
            Some(check::kernels(&tree, &folder, options, opt::refuted, &mut diagnostics))
        });
        let (signatures, kernels): (Vec<Signature>, _) = checked.into_iter().flatten().unzip();
        if diagnostics.error_count() == 0 {
            let kinds = Vec::from_iter(signatures.iter().map(|signature| signature.kind));
            diagnostics.extend(options.unused(&kinds));
        }
        diagnostics.extend(options.out_of_range());
        diagnostics.extend(options.unknown_pass(
            opt::optimisations_with_unrolling().chain(opt::SPLIT_LOADS).map(|pass| pass.name),
        ));
        let warnings = diagnostics.finish(&source)?;
        let options = options.clone();
        let files = folder.into_files();
        Ok(Program(Arc::new(Contents {
            signatures,
            kernels,
            warnings,
            options,
            source,
            files,
            written: None,
            shortcut: None,
        })))
    }

    /// What is allowed but probably not meant, each as the command prints it.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// What each kernel takes and gives: `rules` first, and then the others in source order.
    pub fn signatures(&self) -> &[Signature] {
        &self.0.signatures
    }

    /// A program whose only kernel is derived from the one of this name, and keeps the name.
    ///
    /// ```
    /// let program = ltlc::Program::from_source("dp f(x: [N]) { return max(x[i] for i in 0..N) }")?;
    /// let kernel = program.derive("f", ltlc::Derived::Entropy)?.jit::<f64>("f")?;
    /// let outputs = kernel.call().input("x", &[3.0, 3.0]).value()?;
    /// assert!((outputs.get("entropy")?[0] - 2f64.ln()).abs() < 1e-12);
    /// # Ok::<(), ltlc::Error>(())
    /// ```
    pub fn derive(&self, kernel: &str, derived: Derived) -> Result<Program, Error> {
        let (mut signature, mut function) = self.lower(kernel)?;
        let origins = self.origins(kernel)?;
        let shortcut =
            with_deep_stack(|| derive::apply(derived, &mut signature, &mut function, origins))
                .map_err(|error| error.in_file(&self.0.source))?;
        Ok(Program(Arc::new(Contents {
            signatures: vec![signature],
            kernels: vec![CheckedKernel::Derived(function)],
            warnings: Vec::new(),
            options: self.0.options.clone(),
            source: self.0.source.clone(),
            files: self.0.files.clone(),
            written: Some(self.written().clone()),
            shortcut,
        })))
    }

    /// How the value of the kernel of this name follows from its choices, if it is a path program.
    pub(crate) fn paths(&self, kernel: &str) -> Result<Paths<'_>, Error> {
        let (signature, function) = self.lower(kernel)?;
        let origins = self.origins(kernel)?;
        let paths = with_deep_stack(|| derive::paths(&signature, &function, origins));
        paths.map_err(|diagnostic| self.error(diagnostic))
    }

    pub(crate) fn error(&self, diagnostic: Diagnostic) -> Error {
        diagnostic.in_file(&self.0.source).into()
    }

    /// This program, or the one that it is derived from.
    pub(crate) fn written(&self) -> &Program {
        self.0.written.as_ref().unwrap_or(self)
    }

    /// A faster way to the outputs of a derived program's kernel.
    pub(crate) fn shortcut(&self) -> Option<&Shortcut> {
        self.0.shortcut.as_ref()
    }

    fn origins(&self, kernel: &str) -> Result<Option<&Origins>, Error> {
        Ok(match &self.0.kernels[self.position(kernel)?] {
            CheckedKernel::Core(_, origins) => Some(origins),
            _ => None,
        })
    }

    /// The names of the chosen rules, in source order. They are [`Signature::rules`], except that
    /// under [`Semantics::Joint`](crate::Semantics::Joint) the kernel has one rule for them all.
    pub fn rule_names(&self) -> Vec<&str> {
        match self.0.kernels.first() {
            Some(CheckedKernel::Rules(set)) => set.rules.iter().map(|rule| &*rule.name).collect(),
            _ => Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn snapshot(&self) -> Snapshot {
        let files = self.0.files.iter().map(|(path, file)| (path.clone(), file.text().to_owned()));
        Snapshot { source: self.0.source.text().to_owned(), files: files.collect() }
    }

    /// The files that the source imports or names after `from`, by their paths from its folder.
    pub(crate) fn named_files(&self) -> impl Iterator<Item = &String> {
        self.0.files.keys()
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    /// Fails if an override serves none of these kernels, as `gamma` does not serve a `dp`.
    pub(crate) fn check_options(&self, kernels: &[Signature]) -> Result<(), Error> {
        let kinds = Vec::from_iter(kernels.iter().map(|signature| signature.kind));
        self.options().unused(&kinds).next().map_or(Ok(()), |error| Err(error.into()))
    }

    /// The checked rules, if the program has rules and knows their atoms.
    pub(crate) fn rule_set(&self) -> Result<&RuleSet, Error> {
        match self.0.kernels.first() {
            Some(CheckedKernel::Rules(rules)) if !rules.atoms.is_empty() => Ok(rules),
            Some(CheckedKernel::Rules(_)) => Err(Diagnostic::unplaced(
                "the rules cannot run without their atoms, which say what each row of the logits is",
            )
            .hint("write `atoms a, b, …` or `atoms from \"mapping.txt\"` in the file, or pass `--atoms`")
            .into()),
            _ => Err(self.no_kernel("rules")),
        }
    }

    /// The nodes and edges of the kernel of this name, if it is a graph.
    pub(crate) fn network(&self, kernel: &str) -> Option<check::graph::Network> {
        let folder = Folder::of_files(self.0.files.clone());
        with_deep_stack(|| check::graph::Network::read(&self.0.source, &folder, kernel))
    }

    /// The kernel of this name, in Core.
    pub(crate) fn lower(&self, kernel: &str) -> Result<(Signature, Function), Error> {
        let index = self.position(kernel)?;
        let function = with_deep_stack(|| match &self.0.kernels[index] {
            CheckedKernel::Rules(_) => {
                Ok::<_, Error>(self.rule_set()?.lower(self.options().runs("sharing"))?)
            }
            CheckedKernel::Core(function, _) | CheckedKernel::Derived(function) => {
                Ok(function.clone())
            }
        })?;
        Ok((self.signatures()[index].clone(), function))
    }

    fn position(&self, kernel: &str) -> Result<usize, Error> {
        let index = self.signatures().iter().position(|signature| signature.name == kernel);
        index.ok_or_else(|| self.no_kernel(kernel))
    }

    fn no_kernel(&self, name: &str) -> Error {
        let names = Vec::from_iter(self.signatures().iter().map(|signature| code(&signature.name)));
        let error = Diagnostic::unplaced(format!("there is no kernel {}", code(name)));
        error.hint(format!("the program has {}", list(&names, "and"))).into()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("signatures", &self.signatures()).finish_non_exhaustive()
    }
}
