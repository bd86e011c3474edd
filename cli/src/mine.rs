//! `ltlc mine`: rules from annotations.

use std::path::PathBuf;

use ltlc::{Error, Labels, MinedRule, Mining, RuleKind, internals};
use serde_json::{Map, json};

use super::files::{is_standard_output, spare_inputs, write_file};
use super::terminal::{counted, misuse, print, print_json};
use super::traces::{self, Trace, TraceFlags};

#[derive(clap::Args)]
pub struct Args {
    /// Folders or files with one label a frame, or tables of `video start end label`
    #[arg(required = true)]
    labels: Vec<PathBuf>,
    /// The labels, in the order of the logits' rows: one `INDEX NAME` or `NAME` a line
    #[arg(long, value_name = "MAP")]
    atoms: PathBuf,
    /// Write the rules here, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    traces: TraceFlags,
    /// Which of BD, FC, Ip, Ex, Once, OnlyAfter, NotNext, MinDuration and MaxDuration to look for
    #[arg(long, value_delimiter = ',', default_value = "BD,FC,Ip,Ex", value_parser = kind)]
    kinds: Vec<RuleKind>,
    /// The fewest videos that a rule must apply to
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_support: usize,
    /// The share of those videos that may go against it, from 0 to 1
    #[arg(long, value_name = "F", default_value_t = 0.0, allow_negative_numbers = true)]
    tolerance: f64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Clap says "error" itself.
fn kind(name: &str) -> Result<RuleKind, String> {
    name.trim().parse().map_err(|error: Error| error.message().to_owned())
}

pub fn main(mut args: Args) -> Result<(), Error> {
    let atoms = ltlc::read_atoms(&args.atoms)?;
    let traces = args.traces.read(&args.labels, Some(&atoms), None)?;
    traces::refuse_repeats(&traces)?;
    if let Some(path) = &args.output {
        let labels = traces.iter().map(|trace| &trace.path);
        spare_inputs(path, labels.chain(&args.traces.split).chain([&args.atoms]))?;
    }
    let videos: Vec<Labels> = traces.into_iter().map(labels_of).collect::<Result<_, _>>()?;
    args.kinds.sort();
    args.kinds.dedup();
    let mining = Mining::default().kinds(args.kinds.iter().copied());
    let mined =
        mining.min_support(args.min_support).tolerance(args.tolerance).mine(&atoms, &videos)?;
    let rules = mined.rules();
    // A file with no rule is no program, but an empty list is an answer.
    if rules.is_empty() && (args.output.is_some() || !args.json) {
        return Err(misuse(
            "the labels keep no rule; try more `--kinds`, less `--min-support` or a `--tolerance`",
        ));
    }
    if let Some(path) = &args.output {
        write_file(path, mined.to_string().as_bytes())?;
    }

    let count = |kind: &RuleKind| rules.iter().filter(|rule| rule.kind == *kind).count();
    let counts = args.kinds.iter().map(|kind| (kind.name(), count(kind)));
    if args.json {
        let described = |rule: &MinedRule| json!({ "rule": internals::formula(&mined, rule), "support": rule.support, "against": rule.against });
        print_json(&json!({
            "videos": videos.len(),
            "counts": Map::from_iter(counts.map(|(kind, count)| (kind.to_owned(), count.into()))),
            "rules": Vec::from_iter(rules.iter().map(described)),
        }))
    } else if let Some(path) = &args.output {
        if is_standard_output(path) {
            return Ok(());
        }
        let counts = Vec::from_iter(counts.map(|(kind, count)| format!("{count} {kind}")));
        let rules = counted(rules.len(), "rule");
        let videos = counted(videos.len(), "video");
        print(format_args!("{}: {rules} from {videos} ({})\n", path.display(), counts.join(", ")))
    } else {
        print(mined)
    }
}

fn labels_of(Trace { path, labels, .. }: Trace) -> Result<Labels, Error> {
    labels.ok_or_else(|| {
        misuse(format!(
            "{} holds numbers, but `mine` needs labels: a name or a class number for each frame, or a table with the \
             header `video start end label`",
            path.display()
        ))
    })
}
