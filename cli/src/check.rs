//! `ltlc check`: a file's errors and warnings, and the signature of each kernel.

use std::time::Duration;

use ltlc::{Error, KernelKind, Program, Signature, internals};
use serde_json::json;

use super::inputs::declarations;
use super::progress::Progress;
use super::source::{SourceArgs, hiding, settings};
use super::terminal::{BOLD, print, print_json, warn};

/// How long to look for rules that conflict.
const CONFLICT_TIME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(mut_args = hiding(&["no_opt"]))]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn main(args: Args) -> Result<(), Error> {
    let program = args.source.load_even_library()?;
    let kernels = args.source.chosen(program.signatures())?;
    let has_rules = kernels.iter().any(|kernel| kernel.kind == KernelKind::Rules);
    let conflict = if has_rules { check_rules(&program)? } else { None };
    if args.json {
        let mut object = json!({ "kernels": kernels });
        conflict.into_iter().for_each(|rules| object["conflict"] = rules.into());
        print_json(&object)
    } else if kernels.is_empty() {
        print("no kernel: the file has only definitions, for others to import\n")
    } else {
        print(String::from_iter(kernels.iter().map(described)))
    }
}

/// Makes the automata that the kernel needs, and warns of the rules that conflict, which it gives.
fn check_rules(program: &Program) -> Result<Option<Vec<&str>>, Error> {
    let progress = Progress::start("making the rules' automata");
    internals::check_automata(program)?;
    drop(progress);
    let names = program.rule_names();
    let conflict = program.conflict(CONFLICT_TIME);
    let conflict = conflict.map(|rules| Vec::from_iter(rules.into_iter().map(|rule| names[rule])));
    match conflict.as_deref() {
        Some([rule]) => warn(format!("no trace can satisfy this rule\n  {rule}")),
        Some(rules) => warn(format!(
            "no trace can satisfy these rules together\n  {}\n  = hint: they no longer conflict \
             if any one is left out",
            rules.join("\n  ")
        )),
        None => {}
    }
    Ok(conflict)
}

fn described(signature: &Signature) -> String {
    format!(
        "{BOLD}{}{BOLD:#}({}) -> ({})\n  {}\n",
        signature.name,
        declarations(&signature.inputs, signature),
        declarations(&signature.outputs, signature),
        settings(signature).join(", "),
    )
}
