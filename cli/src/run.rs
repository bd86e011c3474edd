//! `ltlc run`: evaluates a kernel, and prints its results or writes them as `.npy` files.

use std::path::PathBuf;
use std::sync::Arc;

use ltlc::{Arrays, Error};
use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

use super::data::Array;
use super::engine::Code;
use super::job::{Float, Job, JobArgs, Results, Values};
use super::out_folder;
use super::progress::Progress;
use super::requests::Requests;
use super::source::{Dtype, only_kernel};
use super::summary::summary;
use super::terminal::{json_number, misuse, print};

/// An array with no entries takes no memory, however many empty lists it would print as.
const MAX_EMPTY_LISTS: usize = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Write OUTPUT.npy, grad_INPUT.npy and hvp_INPUT.npy into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object, with a key for each of those files
    #[arg(long)]
    json: bool,
    /// Print the compiler's IR after this stage, and run nothing
    #[arg(long, value_name = "STAGE", conflicts_with_all = ["library", "out", "json"])]
    emit: Option<String>,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    requests: Requests,
}

pub fn main(args: Args) -> Result<(), Error> {
    if let Some(stage) = &args.emit {
        return emit(&args, stage);
    }
    let opened = args.job.open(&args.requests)?;
    args.job.warn_of_idle_output(&args.requests);
    let inputs = opened.files();
    match opened.dtype() {
        Dtype::F32 => run(&args, &inputs, opened.read::<f32>()?),
        Dtype::F64 => run(&args, &inputs, opened.read::<f64>()?),
    }
}

/// Shows the kernel of `--best` or `--samples` in place of the main one.
fn emit(Args { job, requests, .. }: &Args, stage: &str) -> Result<(), Error> {
    let program = job.source.load()?;
    let signature = only_kernel(job.source.chosen(program.signatures())?)?;
    let codes = requests.derive(&Code::Program(program), &signature)?;
    let Code::Program(program) = codes.best.or(codes.samples).unwrap_or(codes.main.0) else {
        unreachable!("what is derived from a program is one")
    };
    let kernel = signature.name;
    print(match job.dtype.unwrap_or(Dtype::F32) {
        Dtype::F32 => program.emit::<f32>(&kernel, stage)?,
        Dtype::F64 => program.emit::<f64>(&kernel, stage)?,
    })
}

fn run<T: Float>(args: &Args, inputs: &[PathBuf], job: Job<T>) -> Result<(), Error> {
    let done = Arc::default();
    let progress = Progress::of_call(&job.kernel.signature().name, Arc::clone(&done));
    let named = named(&job, job.evaluate(Some(&done))?)?;
    drop(progress);
    if let Some(folder) = &args.out {
        out_folder::write(folder, job.kernel.signature(), &named, inputs)?;
    }
    if args.json {
        print(json(&named)?)
    } else if args.out.is_none() {
        print(summary(job.kernel.signature(), &named))
    } else {
        Ok(())
    }
}

/// Each result under the name of its file: the outputs in the signature's order, then the others.
fn named<T: Float>(job: &Job<T>, results: Results<T>) -> Result<Vec<(String, Values<T>)>, Error> {
    let owned =
        |array: ltlc::Array<T>| Array { shape: array.shape().to_vec(), values: array.into_vec() };
    let each = |prefix: &str, mut arrays: Arrays<T>| {
        let names = Vec::from_iter(arrays.iter().map(|(name, _)| name.to_owned()));
        let entry = |name: String| {
            let array = owned(arrays.take(&name)?);
            let array = match &job.layout {
                Some(layout) if name == "logits" => layout.restore(array),
                _ => array,
            };
            Ok((format!("{prefix}{name}"), Values::Real(array)))
        };
        names.into_iter().map(entry).collect::<Result<Vec<_>, Error>>()
    };
    let mut named = each("", results.outputs)?;
    for (prefix, arrays) in [("grad_", results.gradients), ("hvp_", results.hvps)] {
        named.extend(arrays.map(|arrays| each(prefix, arrays)).transpose()?.into_iter().flatten());
    }
    if let Some(best) = results.best {
        let shape =
            best.scores.shape().split_last().map_or(Vec::new(), |(_, batch)| batch.to_vec());
        let values = best.found.iter().map(|&found| found as i64).collect();
        named.push(("found".to_owned(), Values::Int(Array { shape, values })));
        named.push(("best".to_owned(), Values::Real(owned(best.scores))));
        named.extend(each("best_", best.indicators)?);
    }
    if let Some(samples) = results.samples {
        named.push(("log_probability".to_owned(), Values::Real(owned(samples.scores))));
        named.extend(each("sample_", samples.indicators)?);
    }
    let mut seen = FxHashSet::default();
    match named.iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => {
            Err(misuse(format!("two results are named `{name}`; rename the output")))
        }
        None => Ok(named),
    }
}

fn json<T: Float>(named: &[(String, Values<T>)]) -> Result<String, Error> {
    for (name, values) in named {
        let shape = values.shape();
        let lists: usize = shape.iter().take_while(|&&extent| extent > 0).product();
        if shape.contains(&0) && lists > MAX_EMPTY_LISTS {
            return Err(misuse(format!(
                "`{name}` would print as {lists} empty lists; use `--out`"
            )));
        }
    }
    let entries = named
        .iter()
        .map(|(name, values)| (name, Nested { values, shape: values.shape(), start: 0 }));
    let mut text = Vec::new();
    let written = serde_json::Serializer::new(&mut text).collect_map(entries);
    written.expect("strings and numbers always serialise");
    Ok(String::from_utf8(text).expect("JSON is UTF-8") + "\n")
}

/// Part of an array as lists of lists. A `serde_json::Value` would take many times its memory.
struct Nested<'a, T> {
    values: &'a Values<T>,
    shape: &'a [usize],
    start: usize,
}

impl<T: Float> Serialize for Nested<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Nested { values, shape, start } = *self;
        let Some((&length, shape)) = shape.split_first() else {
            return match values {
                Values::Real(array) => json_number(array.values[start]).serialize(serializer),
                Values::Int(array) => array.values[start].serialize(serializer),
            };
        };
        let width = shape.iter().fold(1, |width, &extent| extent.saturating_mul(width));
        let row = |index| Nested { values, shape, start: start + index * width };
        serializer.collect_seq((0..length).map(row))
    }
}
