//! The source file on the command line, and the flags that override it.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ltlc::internals::{self, code, list};
use ltlc::{Compat, Error, KernelKind, Options, Program, Scores, Semantics, Signature, Smoothing};
use ltlc_runtime::Choice;

use super::terminal::{counted, misuse, report};

const OVERRIDES: &str = "Overrides of the file";

#[derive(clap::Args)]
#[group(skip)]
pub struct SourceArgs {
    /// A .ltl file of rules, dynamic programs and graphs
    pub file: PathBuf,
    /// The kernel, where the file has several; that of its rules is `rules`
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The atoms, in the order of the logits' rows: one `INDEX NAME` or `NAME` a line
    #[arg(long, value_name = "MAP", help_heading = OVERRIDES)]
    pub atoms: Option<PathBuf>,
    /// The sharpness of rules; `inf` for the exact min and max
    #[arg(long, value_name = "G", allow_negative_numbers = true, help_heading = OVERRIDES)]
    pub gamma: Option<f64>,
    /// What the logits stand for
    #[arg(long, value_name = "S", help_heading = OVERRIDES, value_parser = choice::<Scores>())]
    pub scores: Option<Scores>,
    /// Give the numbers of the DTL paper's evaluator
    #[arg(long, help_heading = OVERRIDES, value_parser = choice::<Compat>())]
    pub compat: Option<Compat>,
    /// What a rule's score is: its smooth truth, its exact log-odds, or those of all the rules
    #[arg(long, value_name = "S", help_heading = OVERRIDES, value_parser = choice::<Semantics>())]
    pub semantics: Option<Semantics>,
    /// Only this rule; repeatable
    #[arg(long = "rule", value_name = "NAME", help_heading = OVERRIDES)]
    pub rules: Vec<String>,
    /// How a dp or graph smooths its maxima
    #[arg(long, value_name = "S", help_heading = OVERRIDES, value_parser = choice::<Smoothing>())]
    pub smoothing: Option<Smoothing>,
    /// The temperature of a dp or graph
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = OVERRIDES)]
    pub temperature: Option<f64>,
    /// Skip the optimisation passes
    #[arg(long)]
    no_opt: bool,
}

/// A parser of a few words, for an enum that knows nothing of clap.
fn choice<T: Choice>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::ALL.iter().map(|value| value.word()))
        .try_map(|word| T::from_word(&word))
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Dtype {
    F32,
    F64,
}

impl SourceArgs {
    /// Checks the file, and prints its warnings.
    pub fn load(&self) -> Result<Program, Error> {
        self.load_with(self.options()?)
    }

    /// `load`, for a command that is only for rules.
    pub fn load_rules(&self, command: &str) -> Result<Program, Error> {
        let program = self.load()?;
        let chosen = self.chosen(program.signatures())?;
        if chosen.iter().all(|kernel| kernel.kind != KernelKind::Rules) {
            let name = &chosen[0].name;
            return Err(misuse(format!(
                "`{command}` is for rules, and `{name}` is a `dp` or `graph`"
            )));
        }
        Ok(program)
    }

    /// `load`, which also takes a file of definitions alone.
    pub fn load_even_library(&self) -> Result<Program, Error> {
        self.load_with(internals::allowing_library(self.options()?))
    }

    fn load_with(&self, options: Options) -> Result<Program, Error> {
        let program = options.load(&self.file)?;
        program.warnings().iter().for_each(report);
        internals::check_options(&program, &self.chosen(program.signatures())?)?;
        Ok(program)
    }

    fn options(&self) -> Result<Options, Error> {
        let atoms = self.atoms.as_ref().map(ltlc::read_atoms).transpose()?;
        let options = self.rules.iter().fold(Options::default(), Options::rule);
        let options = atoms.into_iter().fold(options, Options::atoms);
        let options = self.gamma.into_iter().fold(options, Options::gamma);
        let options = self.scores.into_iter().fold(options, Options::scores);
        let options = self.compat.into_iter().fold(options, Options::compat);
        let options = self.semantics.into_iter().fold(options, Options::semantics);
        let options = self.smoothing.into_iter().fold(options, Options::smoothing);
        let options = self.temperature.into_iter().fold(options, Options::temperature);
        Ok(if self.no_opt { options.without_passes() } else { options })
    }

    /// The source, its `--atoms`, and what `program` read after `from`.
    pub fn files(&self, program: Option<&Program>) -> Vec<PathBuf> {
        let folder = self.file.parent().unwrap_or(&self.file);
        let named = program.into_iter().flat_map(internals::named_files);
        let named = named.map(|path| folder.join(path));
        named.chain([self.file.clone()]).chain(self.atoms.clone()).collect()
    }

    /// The kernel that `--kernel` names, or else all.
    pub fn chosen(&self, kernels: &[Signature]) -> Result<Vec<Signature>, Error> {
        let Some(name) = &self.kernel else { return Ok(kernels.to_vec()) };
        let unknown = || misuse(format!("no kernel is named `{name}`; choose {}", names(kernels)));
        Ok(vec![kernels.iter().find(|kernel| kernel.name == *name).ok_or_else(unknown)?.clone()])
    }
}

/// Keeps out of a command's help the shared flags that it has no use for.
pub fn hiding(flags: &'static [&str]) -> impl Fn(clap::Arg) -> clap::Arg {
    |flag| if flags.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }
}

/// The kernel of a command that takes just one.
pub fn only_kernel(kernels: Vec<Signature>) -> Result<Signature, Error> {
    match <[Signature; 1]>::try_from(kernels) {
        Ok([kernel]) => Ok(kernel),
        Err(kernels) => Err(misuse(format!(
            "there are several kernels; choose {} with `--kernel`",
            names(&kernels)
        ))),
    }
}

fn names(kernels: &[Signature]) -> String {
    list(&Vec::from_iter(kernels.iter().map(|kernel| code(&kernel.name))), "or")
}

/// A kernel's choices, as a source file would make them.
pub fn settings(signature: &Signature) -> Vec<String> {
    let parameter = signature.parameter;
    let is_hard = signature.smoothing == Smoothing::Hard;
    let settings = if signature.kind == KernelKind::Rules {
        vec![
            Some(counted(signature.rules.len(), "rule")),
            Some(counted(signature.atoms.len(), "atom")),
            Some(format!("gamma {}", if is_hard { f64::INFINITY } else { parameter })),
            (signature.scores != Scores::Logits).then(|| setting("scores", signature.scores)),
            (signature.compat != Compat::None).then(|| setting("compat", signature.compat)),
            (signature.semantics != Semantics::Smooth)
                .then(|| setting("semantics", signature.semantics)),
        ]
    } else {
        let temperature = (!is_hard).then(|| format!("temperature {parameter}"));
        vec![Some(setting("smoothing", signature.smoothing)), temperature]
    };
    settings.into_iter().flatten().collect()
}

pub fn setting(name: &str, choice: impl Choice) -> String {
    format!("{name} {}", choice.word())
}
