//! `ltlc run`: evaluates a kernel, and prints its results or writes them as `.npy` files.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files::{Files, unwritable};
use super::formats::{Array, write_npy};
use super::job::{Directions, Float, Job, JobArgs};
use super::source::{Dtype, only_kernel};
use super::summary::summary;
use super::terminal::{json_number, print, print_json};
use crate::Error;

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
    match opened.dtype() {
        Dtype::F32 => run(&args, opened.read::<f32>()?),
        Dtype::F64 => run(&args, opened.read::<f64>()?),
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

fn run<T: Float>(args: &Args, job: Job<T>) -> Result<(), Error> {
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
        write(folder, &named)?;
    }
    if args.json {
        let entries =
            named.into_iter().map(|(name, array)| (name, nested(&array.shape, &array.values)));
        print_json(&Value::Object(entries.collect()))
    } else if args.out.is_none() {
        print(summary(job.kernel.signature(), &named))
    } else {
        Ok(())
    }
}

fn write<T: Float>(folder: &Path, named: &[(String, Array<T>)]) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(|why| unwritable(folder, why))?;
    let mut files = Files::new();
    for (name, array) in named {
        files.add(&folder.join(format!("{name}.npy")), |file| write_npy(array, file))?;
    }
    files.commit()
}

fn nested<T: Float>(shape: &[usize], values: &[T]) -> Value {
    let Some((&length, inner)) = shape.split_first() else { return json_number(values[0]) };
    let width = values.len() / length.max(1);
    (0..length).map(|index| nested(inner, &values[index * width..][..width])).collect()
}
