//! `ltlc run`: evaluates a kernel, and prints its results or writes them as `.npy` files.

use std::path::PathBuf;

use ltlc::Error;
use serde::{Serialize, Serializer};

use super::data::Array;
use super::job::{Directions, Float, Job, JobArgs};
use super::out_folder;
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
    directions: Directions,
}

pub fn main(args: Args) -> Result<(), Error> {
    if let Some(stage) = &args.emit {
        return emit(&args.job, stage);
    }
    let opened = args.job.open(&args.directions.hvp)?;
    args.job.warn_of_idle_output(&args.directions);
    let inputs = opened.files();
    match opened.dtype() {
        Dtype::F32 => run(&args, &inputs, opened.read::<f32>()?),
        Dtype::F64 => run(&args, &inputs, opened.read::<f64>()?),
    }
}

fn emit(job: &JobArgs, stage: &str) -> Result<(), Error> {
    let program = job.source.load()?;
    let kernel = only_kernel(job.source.chosen(program.signatures())?)?.name;
    print(match job.dtype.unwrap_or(Dtype::F32) {
        Dtype::F32 => program.emit::<f32>(&kernel, stage)?,
        Dtype::F64 => program.emit::<f64>(&kernel, stage)?,
    })
}

fn run<T: Float>(args: &Args, inputs: &[PathBuf], job: Job<T>) -> Result<(), Error> {
    let results = job.evaluate()?;
    let mut named = Vec::new();
    let groups =
        [("", Some(results.outputs)), ("grad_", results.gradients), ("hvp_", results.hvps)];
    for (prefix, arrays) in groups {
        for (name, array) in arrays.iter().flat_map(|arrays| arrays.iter()) {
            let array = Array { shape: array.shape().to_vec(), values: array.to_vec() };
            let array = match &job.layout {
                Some(layout) if !prefix.is_empty() => layout.restore(array),
                _ => array,
            };
            named.push((format!("{prefix}{name}"), array));
        }
    }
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

fn json<T: Float>(named: &[(String, Array<T>)]) -> Result<String, Error> {
    for (name, Array { shape, values }) in named {
        let lists: usize = shape.iter().take_while(|&&extent| extent > 0).product();
        if values.is_empty() && lists > MAX_EMPTY_LISTS {
            return Err(misuse(format!(
                "`{name}` would print as {lists} empty lists; use `--out`"
            )));
        }
    }
    let entries =
        named.iter().map(|(name, Array { shape, values })| (name, Nested { shape, values }));
    let mut text = Vec::new();
    let written = serde_json::Serializer::new(&mut text).collect_map(entries);
    written.expect("strings and numbers always serialise");
    Ok(String::from_utf8(text).expect("JSON is UTF-8") + "\n")
}

/// An array as lists of lists. A `serde_json::Value` would take many times its memory.
struct Nested<'a, T> {
    shape: &'a [usize],
    values: &'a [T],
}

impl<T: Float> Serialize for Nested<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some((&length, shape)) = self.shape.split_first() else {
            return json_number(self.values[0]).serialize(serializer);
        };
        let width = self.values.len() / length.max(1);
        let row = |index| Nested { shape, values: &self.values[index * width..][..width] };
        serializer.collect_seq((0..length).map(row))
    }
}
