//! The command's flags, outputs and exit statuses.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Run, command, ltlc};

const KERNELS: &str = "
atoms a, b
rule seen: F a
rule G b
dp scaled(x: [N], shared w: [N], k: real, skip: int) {
  return k * sum(w[i] * x[i] ^ 2 for i in skip..N)
}
dp best(x: [N]) { return max(x[i] for i in 0..N) }
";

pub fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("k.ltl", KERNELS);
    folder.write_npy(
        "logits.npy",
        &[2, 2, 3],
        &[-1f32, 2., 0., 3., 4., 5., -3., -2., 9., 1., 2., -9.],
    );
    folder.write_npy("x.npy", &[2, 2], &[1f32, 2., 3., 4.]);
    folder.write_npy("w.npy", &[2], &[10f32, 100.]);
    folder
}

pub const SCALED: &str = "run k.ltl --kernel scaled x=x.npy w=w.npy k=0.5 skip=0";
pub const RULES: &str = "run k.ltl --kernel rules logits.npy";

#[track_caller]
fn results(folder: &Folder, args: &str) -> Value {
    folder.ltlc(&format!("{args} --json")).exits(0).json()
}

pub fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn check_prints_signatures() {
    let folder = folder();
    insta::assert_snapshot!(folder.ltlc("check k.ltl").ok());
    let kernels = results(&folder, "check k.ltl --kernel rules --rule seen")["kernels"].take();
    assert_eq!(kernels.as_array().unwrap().len(), 1);
    assert_eq!(
        (&kernels[0]["atoms"], &kernels[0]["rules"]),
        (&json!(["a", "b"]), &json!(["seen"]))
    );
}

#[test]
fn run_prints_tables_for_people() {
    let folder = folder();
    let tables = [
        format!("{RULES} --dtype f64"),
        format!("{SCALED} --grad"),
        "run k.ltl --kernel best w.npy --smoothing hard".to_owned(),
    ];
    insta::assert_snapshot!(
        tables.map(|args| format!("$ {args}\n{}", folder.ltlc(&args).ok())).join("\n")
    );
}

#[test]
fn derivatives_are_shaped_as_their_inputs() {
    let expected = json!({
        "value": [205.0, 845.0],
        "grad_x": [[10.0, 200.0], [30.0, 400.0]], "grad_w": [5.0, 10.0], "grad_k": 2100.0,
        "hvp_x": [[20.0, 400.0], [60.0, 800.0]], "hvp_w": [10.0, 20.0], "hvp_k": 0.0,
    });
    for engine in ["jit", "interp"] {
        assert_eq!(results(&folder(), &format!("{SCALED} --hvp k=1 --engine {engine}")), expected);
    }
}

#[test]
fn out_writes_a_file_for_each_key_in_the_precision_of_the_inputs() {
    let folder = folder();
    assert_eq!(folder.ltlc(&format!("{SCALED} --grad --out a/b")).ok(), "");
    assert_eq!(names_in(&folder, "a/b"), ["grad_k.npy", "grad_w.npy", "grad_x.npy", "value.npy"]);
    assert_eq!(folder.read_npy::<f32>("a/b/grad_k.npy"), (vec![], vec![2100.0]));
    folder.write_npy("w.npy", &[2], &[10f64, 100.]);
    folder.ltlc(&format!("{SCALED} --out a/b")).ok();
    assert_eq!(folder.read_npy::<f64>("a/b/value.npy"), (vec![2], vec![205.0, 845.0]));
}

#[test]
fn the_precision_is_f64_unless_an_npy_of_reals_is_narrower() {
    let folder = folder();
    folder.write("text.csv", "1.5,2");
    folder.write_npy("integers.npy", &[2], &[1i32, 2]);
    for (x, w, bytes) in [("text.csv", "integers.npy", "f8"), ("text.csv", "w.npy", "f4")] {
        folder.ltlc(&format!("run k.ltl --kernel scaled x={x} w={w} k=1 skip=0 --out out")).ok();
        let file = fs::read(folder.path("out/value.npy")).unwrap();
        assert!(String::from_utf8_lossy(&file).contains(bytes), "{x} and {w}");
    }
}

#[test]
fn too_little_memory_is_an_error() {
    let folder = folder();
    for mib in [100, 150, 200, 300] {
        let run = folder.in_shell(&format!("ulimit -v {}; exec ltlc {SCALED} --grad", mib << 10));
        let is_refused = run.status == Some(2) && run.stderr.starts_with("error: out of memory");
        assert!(is_refused || run.status == Some(0), "{mib} MiB: {run:?}");
    }
    let error =
        folder.in_shell("ulimit -v 400000; exec ltlc run k.ltl --kernel best /dev/zero").error();
    assert!(error.contains("out of memory"), "{error}");
}

#[test]
fn out_may_replace_no_input() {
    let folder = folder();
    folder.write_npy("value.npy", &[2], &[1f32, 2.]);
    let error = folder.ltlc("run k.ltl --kernel best value.npy --out .").error();
    assert!(error.contains("it is one of the inputs"), "{error}");
    assert_eq!(folder.read_npy::<f32>("value.npy").1, [1.0, 2.0]);
    let error = folder.ltlc("run k.ltl --kernel best value.npy --out k.ltl").error();
    assert!(error.contains("it is not a folder"), "{error}");

    folder.write("edges.h", "a b");
    folder.write("g.ltl", "graph g from \"edges.h\"");
    let error = folder.ltlc("compile g.ltl -o edges.o").error();
    assert!(error.contains("it is one of the inputs"), "{error}");
}

#[test]
fn choosing_an_output_with_no_derivative_gets_a_warning() {
    let stderr = |flags| folder().ltlc(&format!("{RULES} --of score {flags}")).exits(0).stderr;
    assert!(stderr("").contains("`--of` does nothing"));
    assert_eq!(stderr("--grad"), "");
}

#[test]
fn lengths_come_from_a_list_or_a_file() {
    let folder = folder();
    folder.write_npy("lengths.npy", &[2], &[1u8, 2]);
    for lengths in ["1,2", "lengths.npy"] {
        let results = results(&folder, &format!("{RULES} --gamma inf --len L={lengths}"));
        assert_eq!(results["rules"], json!([[-1.0, 3.0], [-2.0, 1.0]]));
    }
}

#[test]
fn time_major_transposes_inputs_directions_and_derivatives() {
    let folder = folder();
    folder.write_npy("t.npy", &[2, 3, 2], &[-1f32, 3., 2., 4., 0., 5., -3., 1., -2., 2., 9., -9.]);
    let plain = results(&folder, &format!("{RULES} --hvp logits=logits.npy"));
    let swapped =
        results(&folder, "run k.ltl --kernel rules t.npy --hvp logits=t.npy --time-major");
    assert_eq!(plain["loss"], swapped["loss"]);
    for key in ["grad_logits", "hvp_logits"] {
        for (item, atom, frame) in (0..12).map(|at| (at / 6, at / 3 % 2, at % 3)) {
            assert_eq!(plain[key][item][atom][frame], swapped[key][item][frame][atom]);
        }
    }
}

#[test]
fn a_direction_without_names_follows_the_table_of_logits() {
    let folder = folder();
    folder.write("named.csv", "b,a\n3,-1\n4,2\n");
    folder.write("bare.csv", "3,-1\n4,2\n");
    let along =
        |file| results(&folder, &format!("run k.ltl --kernel rules named.csv --hvp {file}"));
    assert_eq!(along("bare.csv"), along("named.csv"));
}

#[test]
fn json_has_strings_where_it_has_no_number() {
    let folder = folder();
    folder.write("odd.csv", "inf,0\n-Inf,-inf\nNaN,0\n");
    assert_eq!(
        results(&folder, "run k.ltl --kernel best odd.csv")["value"],
        json!(["inf", "-inf", "nan"])
    );
}

#[test]
fn wrong_arguments_are_named() {
    let folder = folder();
    let shown = |args: &str| format!("$ {args}\n{}", folder.ltlc(args).error());
    let errors = [
        "run absent.ltl x.npy",
        "run k.ltl x.npy",
        "run k.ltl --kernel bets x.npy",
        "run k.ltl --kernel best",
        "run k.ltl --kernel best absent.npy",
        "run k.ltl --kernel best y=x.npy",
        "run k.ltl --kernel best x.npy w.npy",
        "run k.ltl --kernel best 3",
        "run k.ltl --kernel best logits.npy",
        "run k.ltl --kernel best x.npy --of loss",
        "run k.ltl --kernel best x.npy --time-major",
        "run k.ltl --kernel best x.npy --gamma 2",
        "run k.ltl --kernel best x.npy --scores softmax",
        "run k.ltl --kernel rules logits.npy --smoothing hard",
        "run k.ltl --kernel best x.npy --len 1,2",
        "run k.ltl --kernel best x.npy --len N=1,-2",
        "run k.ltl --kernel best x.npy --len N=1.5,2",
        "run k.ltl --kernel best x.npy --len M=1,2",
        "run k.ltl --kernel best x.npy --hvp x=w.npy",
        "run k.ltl --kernel best x.npy --out x.npy",
        "run k.ltl --kernel best x.npy --max-memory lots",
        "run k.ltl --kernel scaled x.npy",
        "run k.ltl --kernel scaled x=x.npy w=w.npy k=1 skip=0.5",
        "example dwt",
    ];
    insta::assert_snapshot!(errors.map(shown).join("\n"));
}

#[test]
fn max_memory_limits_tables() {
    let folder = Folder::new();
    folder.write("dtw.ltl", folder.ltlc("example dtw").ok());
    folder.write_npy("cost.npy", &[100, 100], &[1f32; 10_000]);
    assert!(folder.ltlc("run dtw.ltl cost.npy --grad --max-memory 1K").error().contains("memory"));
    folder.ltlc("run dtw.ltl cost.npy --grad --max-memory 64MiB --threads 1").ok();
}

#[test]
fn bench_reports_both_times() {
    let report = results(&folder(), "bench k.ltl --kernel rules logits.npy --grad");
    for key in ["compile_seconds", "seconds", "calls"] {
        assert!(report[key].as_f64().unwrap() > 0.0, "{key} in {report}");
    }
}

#[test]
fn version_and_completions() {
    assert_eq!(ltlc(["--version"]).ok(), format!("ltlc {}\n", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "fish", "zsh"] {
        assert!(ltlc(["completions", shell]).ok().contains("time-major"));
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_one_is() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Run::of(command().arg("example").stdout(writer)).exits(0).stderr, "");
    let full = fs::File::create("/dev/full").unwrap();
    assert!(Run::of(command().arg("example").stdout(full)).error().contains("No space left"));
}
