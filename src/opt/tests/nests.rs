//! Random nests whose bounds, guards and indices are nearly linear and often wrong: the ground on
//! which the solver decides.

use std::path::Path;

use fastrand::Rng;
use ltlc_runtime::Signature;

use crate::check::{self, CheckedKernel};
use crate::diag::{Diagnostics, Source};
use crate::interp::samples::{ROUNDING, Sample, agree, optimised, reverse_independent_loops};
use crate::ir::Function;
use crate::opt::refuted;
use crate::{Options, Program, loops, syntax};

const PROGRAMS: u64 = 150;

fn source(rng: &mut Rng) -> String {
    // The first choice is the usual one.
    let mut pick = |choices: &[&'static str]| match rng.u8(..3) {
        0 => choices[rng.usize(..choices.len())],
        _ => choices[0],
    };
    let rows = pick(&["1..=N", "0..N", "rev(1..=N)", "rev(0..N)", "1..n", "2..=N + 1"]);
    let columns = pick(&[
        "1..=M",
        "0..M",
        "rev(1..=M)",
        "i..=M",
        "1..i",
        "1..=M - i",
        "1..=min(M, i + n)",
        "max(1, i - 2)..=M",
        "1..=M // 2",
    ]);
    let head = pick(&["", "v[i, 0] = x[0, 0]", "v[i, 0] = v[i - 1, M]", "let h = y[i]"]);
    let tail = pick(&["", "v[i, M + 1] = v[i, M]", "v[i + 1, 0] = v[i, 1]"]);
    let cell = pick(&["i, j", "i + 1, j", "i, M + 1 - j", "i, 2 * j", "i, j + at[0]", "j, i"]);
    let mut candidates = Vec::new();
    for usual in ["v[i - 1, j]", "v[i, j - 1]", "x[i - 1, j - 1]", "-y[j - 1]"] {
        let value = pick(&[
            usual,
            "v[i - 1, j + 1]",
            "v[i + 1, j]",
            "v[i, j + 1]",
            "v[i - 2, j - 1]",
            "v[i - 1, j - n]",
            "v[i - 1, j // 2]",
            "v[i - 1, at[j - 1]]",
            "y[(i + j) % M]",
            "y[if j % 2 == 0 then 0 else at[j - 1]]",
            "j * 4611686018427387904",
            "N // (j - n)",
        ]);
        let guard = pick(&[
            "",
            "if i > 1",
            "if j >= 2",
            "if j < M",
            "if i != j",
            "if i > 0 and j > 0",
            "if j > n or i == N",
            "if j > 0 and at[j - 1] == 1",
        ]);
        candidates.push(format!("{value} {guard}"));
    }
    format!(
        "dp f(x: [N, M], y: [M], at: int[M], n: int) {{
  table v[N + 2, M + 2] = 0.5
  for i in {rows} {{
    {head}
    for j in {columns} {{ v[{cell}] = max({}) }}
    {tail}
  }}
  return {}
}}",
        candidates.join(", "),
        pick(&["sum(v[i, j] for i in 0..N + 2 for j in 0..M + 2)", "v[N, M]"]),
    )
}

/// Refuses nothing that fails only as it runs.
fn lower(text: &str) -> (Signature, Function) {
    let source = Source::new("", text).into();
    let mut found = Diagnostics::default();
    let tree = syntax::parse(&source, &mut found).unwrap();
    let options = Options::default();
    let folder = check::Folder::on_disk(Path::new(""));
    match check::kernels(&tree, &folder, &options, |_| vec![], &mut found).pop() {
        Some((signature, CheckedKernel::Core(function, _))) => (signature, function),
        _ => panic!("{text}"),
    }
}

fn sample(signature: &Signature, sizes: [i64; 2], rng: &mut Rng) -> Sample {
    let mut sample = Sample::of_sizes(signature, &sizes, rng, Rng::f64);
    sample.inputs[3].ints[0] = rng.i64(-1..4);
    sample
}

#[test]
fn a_nest_gives_the_same_value_or_failure_after_every_proof() {
    let mut finished = 0;
    let mut swept = 0;
    for seed in 0..PROGRAMS {
        let rng = &mut Rng::with_seed(seed);
        let text = source(rng);
        let (signature, function) = lower(&text);
        let samples = [(); 8].map(|()| sample(&signature, [rng.i64(0..6), rng.i64(0..6)], rng));
        let run = |function: &Function| {
            let kernel = Program::interpret_core((signature.clone(), function.clone())).unwrap();
            samples.each_ref().map(|sample| sample.outputs(&kernel))
        };
        let expected = run(&function);
        let require_same = |function: &Function, same_message: bool| {
            for (found, expected) in run(function).iter().zip(&expected) {
                let is_same = match (found, expected) {
                    (Ok(found), Ok(expected)) => agree(found, expected, ROUNDING),
                    (Err(found), Err(expected)) => found == expected || !same_message,
                    _ => false,
                };
                assert!(is_same, "seed {seed}: {found:?}, not {expected:?}\n{text}\n{function}");
            }
        };
        let mut function = optimised(function);
        require_same(&function, true);

        swept +=
            usize::from(loops::skew(&mut function, &mut Default::default(), Default::default()));
        reverse_independent_loops(&mut function);
        require_same(&function, false);
        finished += expected.iter().flatten().count();
    }
    assert!(finished > 300 && swept > 3, "{finished} runs finished, and {swept} nests were swept");
}

#[test]
fn a_refuted_nest_fails_at_large_sizes() {
    let mut count = 0;
    for seed in 0..PROGRAMS {
        let rng = &mut Rng::with_seed(seed);
        let text = source(rng);
        let (signature, function) = lower(&text);
        if refuted(&function).is_empty() {
            continue;
        }
        count += 1;
        let kernel = Program::interpret_core((signature.clone(), function)).unwrap();
        for sizes in [[64, 67], [67, 64]] {
            assert!(sample(&signature, sizes, rng).outputs(&kernel).is_err(), "{sizes:?}\n{text}");
        }
    }
    assert!(count > 20, "only {count} were refuted");
}
