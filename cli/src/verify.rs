//! `ltlc verify`: which rules some labels or logits break, and where.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use ltlc::{Error, Program, View, Violation, internals};
use serde::Serialize;

use super::data::{Array, ArrayFile, TableFlags};
use super::source::{SourceArgs, hiding};
use super::terminal::{BOLD, DIM, counted, misuse, print};
use super::traces::TraceFlags;
use super::{inputs, logits, traces};

/// How many rules, and how many violations, the table shows without `--all`.
const SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(mut_args = hiding(&["no_opt", "semantics", "smoothing", "temperature"]))]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Folders or files of labels, tables of `video start end label`, or logits
    #[arg(required = true)]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    flags: TraceFlags,
    /// Logits are [L, N] or [B, L, N]
    #[arg(long)]
    time_major: bool,
    /// The length of each item of a padded batch: an integer .npy, or a list such as L=120,87
    #[arg(long, value_name = "L=INPUT")]
    len: Option<String>,
    /// List every violation, and not just the first few
    #[arg(long)]
    all: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tables: TableFlags,
}

/// A trace's name, and the rules that it breaks.
type Verdict = (String, Vec<Violation>);

/// Whether every trace keeps every rule.
pub fn main(args: Args) -> Result<bool, Error> {
    let program = args.source.load_rules("verify")?;
    let atoms = internals::atoms(&program)?;
    let lengths = inputs::frame_counts(args.len.as_deref(), &args.tables)?;
    let labels = (!internals::takes_signals(&program)).then_some(atoms);
    let mut traces = args.flags.read(&args.traces, labels, lengths.as_deref())?;
    traces::tell_apart(&mut traces);
    let mut verdicts = Vec::new();
    for trace in traces {
        if let Some(labels) = &trace.labels {
            verdicts.push((trace.name, program.verify_labels(labels)?));
            continue;
        }
        let file = ArrayFile::open(&trace.path, &args.tables)?;
        let (logits, _) =
            logits::read::<f64>(file, &trace.path, &program.signatures()[0], args.time_major)?;
        let batch = Batch { name: &trace.name, path: &trace.path, logits };
        verdicts.extend(batch.verify(&program, lengths.as_deref())?);
    }
    let report = Report { rules: &program.rule_names(), verdicts };
    print(if args.json { report.json() } else { report.table(args.all) })?;
    Ok(report.violating_traces() == 0)
}

/// One file's `[N, L]` or `[B, N, L]` logits.
struct Batch<'a> {
    name: &'a str,
    path: &'a Path,
    logits: Array<f64>,
}

impl Batch<'_> {
    fn verify(&self, program: &Program, lengths: Option<&[usize]>) -> Result<Vec<Verdict>, Error> {
        let (batch, item) = self.logits.shape.split_at(self.logits.shape.len() - 2);
        let items = batch.first().copied().unwrap_or(1);
        let atoms = item[0];
        let padded = item[1];
        let path = self.path.display();
        if let Some(lengths) = lengths.filter(|lengths| lengths.len() != items) {
            let given = counted(lengths.len(), "length");
            let items = counted(items, "item");
            return Err(misuse(format!("`--len` gives {given}, but {path} has {items}")));
        }
        if self.logits.values.is_empty() {
            return Err(misuse(format!("{path} has no frames")));
        }
        let verdict = |item: usize| {
            let index = if batch.is_empty() { String::new() } else { format!("[{item}]") };
            let frames = lengths.map_or(padded, |lengths| lengths[item]);
            if frames > padded {
                return Err(misuse(format!("{path}{index} has {padded} frames, not {frames}")));
            }
            let first = item * atoms * padded;
            let strides = [padded as isize, 1];
            let logits = View::strided(&self.logits.values, first, &[atoms, frames], &strides)?;
            let placed = |error: Error| misuse(format!("{path}{index}: {}", error.message()));
            let violations = program.verify_logits(logits).map_err(placed)?;
            Ok((format!("{}{index}", self.name), violations))
        };
        (0..items).map(verdict).collect()
    }
}

struct Report<'a> {
    rules: &'a [&'a str],
    verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
struct Fault<'a> {
    trace: &'a str,
    rule: &'a str,
    frame: Option<usize>,
}

#[derive(Serialize)]
struct BrokenRule<'a> {
    rule: &'a str,
    traces: usize,
}

impl Report<'_> {
    fn violating_traces(&self) -> usize {
        self.verdicts.iter().filter(|(_, violations)| !violations.is_empty()).count()
    }

    fn faults(&self) -> impl Iterator<Item = Fault<'_>> {
        self.verdicts.iter().flat_map(|(trace, violations)| {
            let fault =
                |one: &Violation| Fault { trace, rule: self.rules[one.rule], frame: one.frame };
            violations.iter().map(fault)
        })
    }

    /// The rules that are broken, most often first.
    fn ranking(&self) -> Vec<BrokenRule<'_>> {
        let mut ranking =
            Vec::from_iter(self.rules.iter().map(|rule| BrokenRule { rule, traces: 0 }));
        for violation in self.verdicts.iter().flat_map(|(_, violations)| violations) {
            ranking[violation.rule].traces += 1;
        }
        ranking.retain(|broken| broken.traces > 0);
        ranking.sort_by_key(|broken| Reverse(broken.traces));
        ranking
    }

    fn json(&self) -> String {
        // Not a `serde_json::Value`, which would take a kilobyte for each of a million violations.
        #[derive(Serialize)]
        struct Object<'a> {
            traces: usize,
            violating_traces: usize,
            broken_rules: Vec<BrokenRule<'a>>,
            violations: Vec<Fault<'a>>,
        }
        let object = Object {
            traces: self.verdicts.len(),
            violating_traces: self.violating_traces(),
            broken_rules: self.ranking(),
            violations: self.faults().collect(),
        };
        serde_json::to_string(&object).expect("strings and counts always serialise") + "\n"
    }

    fn table(&self, all: bool) -> String {
        let traces = counted(self.verdicts.len(), "trace");
        let rules = counted(self.rules.len(), "rule");
        let ranking = self.ranking();
        let faults = self.faults().count();
        if faults == 0 {
            return format!("no violations of {rules} in {traces}\n");
        }
        let limit = if all { usize::MAX } else { SHOWN };
        let width =
            self.faults().take(limit).map(|fault| fault.trace.chars().count()).fold(5, usize::max);
        let fault = |Fault { trace, rule, frame }| {
            let frame = frame.map_or("-".to_owned(), |frame| frame.to_string());
            format!("{trace:width$}  {frame:>6}  {rule}\n")
        };
        let broken = |broken: &BrokenRule| format!("{:>6}  {}\n", broken.traces, broken.rule);
        let header = format!("{:width$}  {:>6}  rule", "trace", "frame");
        format!(
            "{}\n{}\n{}: {} of {traces} and {} of {rules}\n",
            section(&header, self.faults().map(fault), faults, limit),
            section("traces  rule", ranking.iter().map(broken), ranking.len(), limit),
            counted(faults, "violation"),
            self.violating_traces(),
            ranking.len(),
        )
    }
}

/// A header, and up to `limit` of `count` rows.
fn section(header: &str, rows: impl Iterator<Item = String>, count: usize, limit: usize) -> String {
    let more = (count > limit)
        .then(|| format!("{DIM}and {} more; `--all` lists them{DIM:#}\n", count - limit));
    format!("{BOLD}{header}{BOLD:#}\n{}", String::from_iter(rows.take(limit).chain(more)))
}
