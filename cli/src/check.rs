//! `ltlc check`: a file's errors and warnings, and the signature of each kernel.

use ltlc::{Error, Signature};
use serde_json::json;

use super::inputs::declarations;
use super::source::{SourceArgs, hiding, settings};
use super::terminal::{BOLD, print, print_json};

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
    if args.json {
        print_json(&json!({ "kernels": kernels }))
    } else if kernels.is_empty() {
        print("no kernel: the file has only definitions, for others to import\n")
    } else {
        print(String::from_iter(kernels.iter().map(described)))
    }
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
