//! `cargo bench`: warm calls, compile times, and what each optimisation is worth.

mod automata;
mod inputs;
mod workloads;

use divan::Bencher;

use self::workloads::{NAMES, VARIATIONS, Workload};

fn main() {
    divan::main();
}

fn time_calls(bencher: Bencher, workload: Workload) {
    let kernel = workload.compile();
    workload.run(&kernel);
    bencher.bench_local(|| workload.run(&kernel));
}

#[divan::bench(args = NAMES, min_time = 0.3)]
fn call(bencher: Bencher, name: &str) {
    time_calls(bencher, Workload::named(name));
}

/// One rule over 16 frames: what a call costs before any work.
#[divan::bench(min_time = 0.3)]
fn tiny_call(bencher: Bencher) {
    time_calls(bencher, Workload::named("tiny"));
}

#[divan::bench(args = VARIATIONS, min_time = 0.3)]
fn variation(bencher: Bencher, name: &str) {
    time_calls(bencher, Workload::named(name));
}

#[divan::bench(args = ["breakfast_16", "nested_16", "dtw_32", "crf_32", "viterbi_sparse", "ctc_32"], min_time = 0.3)]
fn ragged(bencher: Bencher, name: &str) {
    let full = Workload::named(name);
    let workload = match name {
        "breakfast_16" | "nested_16" => full.ragged("L", 2),
        "dtw_32" => full.ragged("N", 1).ragged("M", 2),
        _ => full.ragged("T", 1),
    };
    time_calls(bencher, workload);
}

/// From source text to the end of the first call, which generates the code that it needs.
#[divan::bench(args = NAMES.iter().copied().chain(["breakfast_tenfold"]), sample_count = 5)]
fn compile(bencher: Bencher, name: &str) {
    let workload = Workload::named(name);
    bencher.bench_local(|| workload.run(&workload.compile()));
}

/// Warm calls with one optimisation left out.
#[divan::bench_group(sample_count = 9)]
mod without {
    use super::*;

    const TRIED: &[&str] =
        &["breakfast_1", "nested_16", "dtw_32", "dtw_in_steps", "crf_32", "ctc_32"];

    macro_rules! passes {
        ($($pass:ident)*) => {$(
            #[divan::bench(args = TRIED, min_time = 0.3)]
            fn $pass(bencher: Bencher, name: &str) {
                let mut workload = Workload::named(name);
                workload.options = workload.options.without_pass(stringify!($pass));
                time_calls(bencher, workload);
            }
        )*};
    }

    passes!(sharing cse fuse lanes formats products unroll prove);
}
