//! Threads within one item. `random_dp` and `rules::random` have the random programs.

use std::process::Command;
use std::sync::atomic::AtomicBool;

use fastrand::Rng;
use ltlc::{ErrorKind, Kernel, KernelKind, Program, Smoothing, View, cookbook};

use crate::support::dp::{SMOOTHINGS, Tensor, call, example, inputs};
use crate::support::{Folder, Run, has_native, seeds, tool};

/// Each takes a path that no recurrence of the cookbook does.
const OTHERS: &str = "
# Fronts whose additions collide at any distance, but only between two statements.
dp by_width(span: [N, N]) {
  table c[N, N] = -inf
  for i in 0..N { c[i, i] = span[i, i] }
  for w in 1..N, i in 0..N - w {
    c[i, i + w] = span[i, i + w] + max(c[i, m] + c[m + 1, i + w] for m in i..i + w)
  }
  return c[0, N - 1]
}

# Rows with a head and a tail.
dp with_ends(span: [N, N], root: [N]) {
  table c[N, N] = -inf
  table best[N] = 0
  for i in rev(0..N) {
    c[i, i] = span[i, i]
    for j in i + 1..N { c[i, j] = span[i, j] + max(c[i, m] + c[m + 1, j] for m in i..j) }
    best[i] = root[i] + c[i, N - 1]
  }
  return max(best[i] for i in 0..N)
}

# Every cell adds to the gradients of a small matrix and of a scalar.
dp substitutions(a: int[N], b: int[M], score: [K, K], gap: real) {
  table v[N + 1, M + 1] = 0
  for i in 1..=N, j in 1..=M {
    v[i, j] = max(v[i - 1, j - 1] + score[a[i - 1], b[j - 1]], v[i - 1, j] + gap, v[i, j - 1] + gap)
  }
  return v[N, M]
}

# A dependence that points backwards along the row before.
dp slanted(x: [N, M]) {
  table v[N + 1, M + 8] = 0
  for i in 1..=N, j in 1..=M { v[i, j] = x[i - 1, j - 1] + max(v[i, j - 1], v[i - 1, j + 7]) }
  return v[N, M]
}
";

fn others(smoothing: Smoothing) -> Program {
    ltlc::Options::default().smoothing(smoothing).parse(OTHERS).unwrap()
}

/// Each recurrence, with sizes at which its loops are cut into many tasks.
fn recurrences() -> Vec<(String, Vec<usize>)> {
    let programs = cookbook::all().iter().map(|it| it.source()).chain([OTHERS]);
    let signatures =
        programs.flat_map(|it| Program::from_source(it).unwrap().signatures().to_vec());
    let sized = |name: String| {
        let sizes = match name.as_str() {
            "dag" => vec![35],
            // A wavefront's strips are 256 rows high.
            "dtw" | "smith_waterman" | "substitutions" | "series_dtw" | "rnnt" => vec![530, 41, 3],
            "ctc" | "ctc_any_blank" | "mas" => vec![90, 40, 40],
            _ => vec![37, 19, 5],
        };
        (name, sizes)
    };
    signatures.filter(|it| it.kind != KernelKind::Rules).map(|it| sized(it.name)).collect()
}

/// A seed picks a recurrence, a smoothing and the size of the team.
fn try_recurrences(count: u64, compile: fn(&Program, &str) -> Kernel<f32>) {
    let all = recurrences();
    for seed in seeds(count) {
        let (name, sizes) = &all[(all.len() - 1) - seed as usize % all.len()];
        let smoothing = SMOOTHINGS[seed as usize / all.len() % 3];
        let is_example = cookbook::find(name).is_ok();
        let program = if is_example { example(name, smoothing) } else { others(smoothing) };
        let reference = program.interpret::<f64>(name).unwrap();
        let inputs = inputs(reference.signature(), sizes, &mut Rng::with_seed(seed));
        let kernel = compile(&program, name).with_eager_team(2 + seed as usize % 4);
        let [first, second] = [(); 2].map(|()| call(&kernel, &inputs, 0.5).unwrap());
        let context = format!("{name}, seed {seed}");
        first.assert_near::<f32>(&call(&reference, &inputs, 0.5).unwrap(), smoothing, &context);
        assert_eq!(
            format!("{first:?}"),
            format!("{second:?}"),
            "{context} differs from run to run"
        );
    }
}

#[test]
fn recurrences_give_what_the_interpreter_does_and_the_same_bits_each_time() {
    try_recurrences(recurrences().len() as u64, |program, name| program.jit(name).unwrap());
}

#[test]
fn a_team_of_threads_runs_recurrences_in_native_code() {
    try_recurrences(if has_native() { 3 } else { 0 }, |program, name| {
        program.native(name).unwrap()
    });
}

#[test]
fn the_schedules_of_the_usual_recurrences() {
    let examples =
        ["dtw", "cky", "ctc", "smith_waterman"].map(|name| (example(name, Smoothing::Soft), name));
    let others = ["by_width", "with_ends", "substitutions", "slanted"]
        .map(|name| (others(Smoothing::Soft), name));
    let steps = examples.into_iter().chain(others).map(|(program, name)| {
        let text = program.emit::<f32>(name, "parallel").unwrap();
        let start = text.find("\nforward\n").unwrap_or_else(|| panic!("{name} has no steps"));
        format!("# {name}{}", &text[start..])
    });
    insta::assert_snapshot!(steps.collect::<String>());
}

/// Long enough for an ordinary call to share it.
fn long_alignment() -> Tensor {
    Tensor::random(&[800, 1100], &mut Rng::with_seed(0))
}

#[test]
fn the_number_of_threads_changes_only_roundings() {
    let kernel = example("dtw", Smoothing::Soft).jit::<f64>("dtw").unwrap();
    let mut cost = long_alignment();
    // The second fails the guards of the fast formats, in a tile that others wait for.
    for spoiler in [0.0, 1e12] {
        cost.data[300 * 1100 + 500] = spoiler;
        let call = kernel.call().input("cost", View::new(&cost.data, &cost.shape).unwrap());
        let [one, others @ ..] = [1, 2, 7].map(|threads| {
            let results = call.clone().threads(threads).gradient_of("value").unwrap();
            [results.outputs.get("value"), results.gradients.get("cost")]
                .map(|it| it.unwrap().to_vec())
        });
        for other in others {
            assert!(crate::support::error_of(&other.concat(), &one.concat(), 1.0) < 1e-12);
        }
    }
}

#[test]
fn a_check_that_fails_in_one_tile_ends_the_call() {
    let kernel = others(Smoothing::Soft).jit::<f32>("substitutions").unwrap().with_eager_team(4);
    let mut inputs = inputs(kernel.signature(), &[900, 60, 3], &mut Rng::with_seed(0));
    inputs[0].data[300] = 17.0;
    let error = call(&kernel, &inputs, 1.0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Check);
    assert!(error.to_string().contains("[17, "), "{error}");
}

#[test]
fn a_stopped_call_gives_an_error() {
    let kernel = example("dtw", Smoothing::Soft).jit::<f64>("dtw").unwrap();
    let cost = long_alignment();
    let stop = AtomicBool::new(true);
    let call = kernel.call().input("cost", View::new(&cost.data, &cost.shape).unwrap());
    assert!(call.threads(2).stop_on(&stop).value().unwrap_err().to_string().contains("stopped"));
}

#[test]
fn a_call_says_how_far_it_has_come() {
    let kernel = example("dtw", Smoothing::Soft).jit::<f64>("dtw").unwrap().with_eager_team(2);
    let cost = long_alignment();
    let done = ltlc_runtime::Progress::default();
    let call = kernel.call().input("cost", View::new(&cost.data, &cost.shape).unwrap());
    call.report_to(&done).gradient_of("value").unwrap();
    assert!((done.fraction() - 1.0).abs() < 1e-9, "{done:?}");

    // This call ends within its item.
    let kernel = others(Smoothing::Soft).jit::<f64>("substitutions").unwrap().with_eager_team(2);
    let mut a = vec![0; 2000];
    a[1500] = 17;
    let done = ltlc_runtime::Progress::default();
    let call = kernel.call().int_input("a", &a[..]).int_input("b", &a[..500]);
    let call = call.input("score", View::new(&[0.5], &[1, 1]).unwrap());
    call.input("gap", View::scalar(&-1.0)).report_to(&done).value().unwrap_err();
    assert!((0.5..0.9).contains(&done.fraction()), "{}", done.fraction());
}

/// A compiler that edits the text first.
const COMPILER: &str = r#"
for argument; do case $argument in *.c) sed -i "$EDIT" "$argument" ;; esac; done
exec gcc -fsanitize=thread "$@"
"#;
/// The tests are not built with the sanitiser, so its runtime is preloaded.
const SANITISED: &str = r#"
export LTLC_CACHE_DIR=$PWD/cache CC="env -u LD_PRELOAD sh $PWD/compiler.sh"
export TSAN_OPTIONS="halt_on_error=1 ignore_interceptors_accesses=1"
exec setarch "$(uname -m)" -R env LD_PRELOAD="$(gcc -print-file-name=libtsan.so)" "$0" "$@"
"#;

/// Runs the tests of teams in native code again.
fn sanitised(edit: &str, filter: &str) -> Run {
    let folder = Folder::new();
    folder.write("compiler.sh", COMPILER);
    let mut command = Command::new("sh");
    command.current_dir(folder.path("")).env("EDIT", edit).args(["-c", SANITISED]);
    command.arg(std::env::current_exe().unwrap()).args([filter, "--test-threads=1"]);
    // A run that asks for more programs has time for lean code too.
    Run::of(command.args(std::env::var_os("LTLC_PROGRAMS").map(|_| "--include-ignored")))
}

#[cfg(target_os = "linux")]
#[test]
fn no_team_has_a_race() {
    if has_native() && tool("gcc").is_some() {
        assert!(sanitised("", "_in_native_code").ok().contains("running 4 tests"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_race_that_is_planted_is_caught() {
    if has_native() && tool("gcc").is_some() {
        let edit = "s/^INLINE flag load_flag/static int last;\\n#define store_f32(at, a) (last++, store_f32(at, a))\\n&/";
        let run = sanitised(edit, "runs_recurrences_in_native_code");
        assert!(run.exits(66).stderr.contains("ThreadSanitizer: data race"));
    }
}
