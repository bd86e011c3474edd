//! `ltlc example`: the cookbook.

use ltlc::Error;
use ltlc::cookbook::{self, Example};
use serde_json::json;

use super::terminal::{BOLD, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The program to print
    name: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<(), Error> {
    let described = |example: &Example| json!({ "name": example.name(), "summary": example.summary(), "source": example.source() });
    let all = cookbook::all();
    match args.name.as_deref().map(cookbook::find).transpose()? {
        Some(example) if args.json => print_json(&described(&example)),
        Some(example) => print(example.source()),
        None if args.json => {
            print_json(&json!({ "examples": Vec::from_iter(all.iter().map(described)) }))
        }
        None => {
            let width = all.iter().map(|example| example.name().len()).max().unwrap_or(0);
            let line = |example: &Example| {
                format!("{BOLD}{:width$}{BOLD:#}  {}\n", example.name(), example.summary())
            };
            print(String::from_iter(all.iter().map(line)))
        }
    }
}
