//! `ltlc bench`: times the compiler, and a warm call of what `run` would compute.

use std::time::{Duration, Instant};

use ltlc::Error;
use serde_json::json;

use super::job::{Float, Job, JobArgs};
use super::progress::Progress;
use super::requests::Requests;
use super::source::Dtype;
use super::terminal::{counted, print, print_json};

/// Long enough for threads to start and for the kernel to fill its pool of buffers.
const WARMING: Duration = Duration::from_millis(150);
const TIMING: Duration = Duration::from_millis(850);
const MIN_CALLS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    requests: Requests,
}

pub fn main(mut args: Args) -> Result<(), Error> {
    args.job.engine.prefer_speed();
    let opened = args.job.open(&args.requests)?;
    args.job.warn_of_idle_output(&args.requests);
    let (compiling, calls) = match opened.dtype() {
        Dtype::F32 => measure(&opened.read::<f32>()?)?,
        Dtype::F64 => measure(&opened.read::<f64>()?)?,
    };
    let median = calls[calls.len() / 2];
    if args.json {
        return print_json(&json!({
            "compile_seconds": compiling.as_secs_f64(),
            "seconds": median.as_secs_f64(),
            "calls": calls.len(),
        }));
    }
    let fastest = calls[0];
    let count = counted(calls.len(), "call");
    print(format_args!(
        "compile {compiling:>11.3?}\ncall    {median:>11.3?}  (the median of {count}; fastest {fastest:.3?})\n"
    ))
}

/// The time to compile, and those of the warm calls from the fastest.
fn measure<T: Float>(job: &Job<T>) -> Result<(Duration, Vec<Duration>), Error> {
    let _progress = Progress::start("timing");
    let first = repeat(job, Duration::ZERO, 1)?[0];
    repeat(job, WARMING, 1)?;
    let mut calls = repeat(job, TIMING, MIN_CALLS)?;
    calls.sort_unstable();
    // The first call makes the code that it needs, so all that it takes beyond a warm one counts.
    Ok((job.loading + first.saturating_sub(calls[calls.len() / 2]), calls))
}

fn repeat<T: Float>(job: &Job<T>, span: Duration, least: usize) -> Result<Vec<Duration>, Error> {
    let start = Instant::now();
    let mut calls = Vec::new();
    while calls.len() < least || start.elapsed() < span {
        let call = Instant::now();
        job.evaluate(None)?;
        calls.push(call.elapsed());
    }
    Ok(calls)
}
