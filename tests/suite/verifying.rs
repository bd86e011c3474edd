//! `ltlc verify`: the faults that it finds, the frames that it names, and what it prints.

use std::collections::BTreeSet;
use std::fs;

use ltlc::{Labels, Program, View};
use serde_json::json;

use crate::support::{Folder, shared};

/// The frame of the violation, if there is one. The trace has a letter for each frame.
fn fault(rule: &str, trace: &str) -> Option<Option<usize>> {
    let program = Program::from_source(&format!("atoms a, b, c; rule {rule}")).unwrap();
    let labels = Labels::from_iter(trace.bytes().map(|label| usize::from(label - b'a')));
    program.verify_labels(&labels).unwrap().first().map(|violation| violation.frame)
}

#[test]
fn a_violation_names_a_frame_that_shows_it() {
    for (rule, trace, frame) in [
        ("BD(a, b)", "ccaabb", 2),
        ("FC(a, b)", "baacbb", 4),
        ("Ex(a, b)", "caacbb", 4),
        ("Once(a)", "caacaa", 4),
        ("G !c", "aabcc", 3),
        ("G(a -> F b)", "abcac", 3),
        ("G(a -> F[0, 2] b)", "abcacccb", 3),
        ("G(a -> X b)", "abac", 3),
        ("a U b", "aacb", 2),
        ("b", "ab", 0),
        ("a xor !b", "ab", 0),
        ("a U[1, 3] b", "aacb", 2),
        ("G(a -> a U[0, 2] b)", "cabaaab", 3),
        ("c R[1, 3] a", "baab", 3),
        ("G(a -> prev b)", "baca", 2),
        ("G(a -> historically[1, 2] b)", "bbacba", 3),
        ("G(a -> !c since b)", "bacaa", 2),
        ("G(a -> !c since[0, 2] b)", "cbaaa", 4),
        ("OnlyAfter(a, b)", "ccaab", 2),
        ("NotNext(a, b)", "bacab", 4),
        ("MinDuration(a, 3)", "aaabaac", 6),
        ("MinDuration(a, 3)", "aaabaa", 4),
        ("MaxDuration(a, 2)", "aabaaaa", 5),
    ] {
        assert_eq!(fault(rule, trace), Some(Some(frame)), "{rule} on {trace}");
    }
}

#[test]
fn no_frame_shows_that_something_never_happens() {
    for rule in ["F b", "Ip(a, b)", "a U b", "F[1, 9] b", "a U[0, 1] b", "prev a", "false"] {
        assert_eq!(fault(rule, "aaa"), Some(None), "{rule}");
    }
    assert_eq!(fault("a W b", "aaa"), None);
}

#[test]
fn a_trace_costs_its_segments_and_not_its_frames() {
    let program = Program::from_source("atoms a, b; G(a -> F[0, 999999999] b)").unwrap();
    let mut labels = Labels::default();
    labels.push(0, 999_999_999);
    labels.push(1, 1);
    labels.push(0, 1_000_000_000);
    assert_eq!(program.verify_labels(&labels).unwrap()[0].frame, Some(1_000_000_000));
}

/// The frame of each violation of some rules over one signal.
fn faults_of_signal(rules: &str, x: &[f64]) -> Result<Vec<Option<usize>>, ltlc::Error> {
    let program = Program::from_source(&format!("atoms x; {rules}")).unwrap();
    let violations = program.verify_logits(View::new(x, &[1, x.len()]).unwrap())?;
    Ok(violations.iter().map(|violation| violation.frame).collect())
}

#[test]
fn a_comparison_is_strict_only_where_it_is_written_so() {
    let faults = |rules, x: &[f64]| faults_of_signal(rules, x).unwrap();
    assert_eq!(faults("G x >= 1; G x <= 3; G !(x < 1)", &[2.0, 1.0, 3.0]), []);
    assert_eq!(faults("G x > 1; G x < 3", &[2.0, 1.0, 3.0]), [Some(1), Some(2)]);
    assert_eq!(faults("G x >= x; G x > x", &[f64::INFINITY]), [Some(0)]);
}

#[test]
fn arithmetic_that_has_no_value_gives_no_verdict() {
    let error = faults_of_signal("G 2 * sqrt(-(x - 1)) < 3", &[0.0, 5.0]).unwrap_err();
    assert_eq!(error.message(), "a side of `2 * sqrt(-(x - 1)) < 3` is NaN at frame 1");
}

#[test]
fn real_signals_are_taken_neither_for_probabilities_nor_for_labels() {
    let folder = Folder::new();
    folder.write("tank.ltl", "atoms full, free; rule spare: G free > 0.05");
    folder.write_npy("shares.npy", &[2, 60], &[[0.25; 60], [0.75; 60]].concat());
    folder.write_npy("logs.npy", &[2, 60], &[0.5f64.ln(); 120]);
    folder.write_npy("counts.npy", &[2, 3], &[0i32, 1, 2, 3, 2, 0]);
    for (file, status) in [("shares.npy", 0), ("logs.npy", 1), ("counts.npy", 1)] {
        folder.ltlc(&format!("run tank.ltl {file}")).ok();
        folder.ltlc(&format!("verify tank.ltl {file}")).exits(status);
    }
    let program = Program::from_file(folder.path("tank.ltl")).unwrap();
    let error = program.verify_labels(&Labels::from_iter([0, 1])).unwrap_err();
    assert!(error.message().starts_with("the rule `spare` compares numbers"), "{error}");
}

fn kitchen() -> Folder {
    let folder = Folder::new();
    folder
        .write("rules.ltl", "atoms cup, pour\nrule Ip(cup, pour)\nrule cup_first: BD(pour, cup)\n");
    folder.write("labels/good.txt", "cup\npour\n");
    folder.write("labels/hasty.txt", "pour\ncup\n");
    folder.write("labels/idle.txt", "cup\n");
    folder.write("labels/late.txt", "pour\npour\ncup\n");
    folder
}

#[test]
fn the_summary_ranks_the_rules_most_often_broken() {
    let folder = kitchen();
    insta::assert_snapshot!(folder.ltlc("verify rules.ltl labels").exits(1).stdout);
    let expected = json!({
        "traces": 4,
        "violating_traces": 3,
        "broken_rules": [{ "rule": "cup_first", "traces": 2 }, { "rule": "Ip(cup, pour)", "traces": 1 }],
        "violations": [
            { "trace": "hasty", "rule": "cup_first", "frame": 0 },
            { "trace": "idle", "rule": "Ip(cup, pour)", "frame": null },
            { "trace": "late", "rule": "cup_first", "frame": 0 },
        ],
    });
    assert_eq!(folder.ltlc("verify rules.ltl labels --json").exits(1).json(), expected);
    let chosen = folder.ltlc("verify rules.ltl labels/good.txt labels/idle.txt --rule cup_first");
    assert_eq!(chosen.ok(), "no violations of 1 rule in 2 traces\n");
}

#[test]
fn logits_are_read_as_run_reads_them() {
    let folder = kitchen();
    folder.write_npy("rows.npy", &[2, 3], &[-1f32, -1.0, 2.0, -1.0, 3.0, -1.0]);
    folder.write_npy("columns.npy", &[3, 2], &[-1f32, -1.0, -1.0, 3.0, 2.0, -1.0]);
    folder.write("named.csv", "pour,cup\n-1,-1\n3,-1\n-1,2\n");
    folder.write("noted.csv", "frame,pour,cup,note\n0,-1,-1,x\n1,3,-1,y\n2,-1,2,z\n");
    folder.write("likeliest.csv", "cup,pour\n-1,-2\n-2,-1\n-1,-2\n");
    for arguments in ["rows.npy", "columns.npy --time-major", "named.csv", "noted.csv"] {
        let found = folder.ltlc(&format!("verify rules.ltl {arguments} --json")).exits(1).json();
        assert_eq!(found["violations"][0]["frame"], 1, "{arguments}");
    }
    folder.write("once.ltl", "atoms cup, pour; Once(cup)");
    folder.ltlc("verify once.ltl likeliest.csv").exits(0);
    folder.ltlc("verify once.ltl likeliest.csv --scores softmax").exits(1);
}

#[test]
fn probabilities_are_not_taken_for_logits() {
    let folder = kitchen();
    let shares = [0.01, 0.02, 0.99, 0.99, 0.98, 0.01f64];
    folder.write_npy("shares.npy", &[2, 3], &shares);
    folder.write_npy("logs.npy", &[2, 3], &shares.map(f64::ln));
    folder.write("background.csv", "cup,pour,rest\n0.1,0.7,0.2\n0.6,0.1,0.3\n");
    for file in ["shares.npy", "logs.npy", "background.csv"] {
        let [verified, run] = ["verify", "run"]
            .map(|command| folder.ltlc(&format!("{command} rules.ltl {file}")).error());
        assert!(run.contains("`scores softmax`"), "{run}");
        assert_eq!(verified.lines().last(), run.lines().last());
        folder.ltlc(&format!("verify rules.ltl {file} --scores logits")).exits(0);
    }
    folder.write_npy("sigmoids.npy", &[2, 51], &[[0.2; 50].as_slice(), &[-9.0]].concat().repeat(2));
    for command in ["run", "verify"] {
        let error = folder.ltlc(&format!("{command} rules.ltl sigmoids.npy --len L=50")).error();
        assert!(error.contains("all lie in [0, 1]"), "{error}");
    }
    folder.ltlc("run rules.ltl sigmoids.npy --len L=50 --scores logits").ok();
    folder.ltlc("run rules.ltl sigmoids.npy").ok();
    folder.write_npy("truths.npy", &[2, 50], &[1.0, 0.0].repeat(50));
    assert!(folder.ltlc("run rules.ltl truths.npy").error().contains("all lie in [0, 1]"));
    assert_eq!(folder.ltlc("verify rules.ltl truths.npy").stderr, "");
    folder.write_npy("zeros.npy", &[2, 50], &[0.0; 100]);
    folder.ltlc("run rules.ltl zeros.npy").ok();
    folder.write("truths.csv", "cup,pour\n0,1\n1,0\n");
    assert_eq!(folder.ltlc("verify rules.ltl truths.csv").exits(1).stderr, "");
}

#[test]
fn what_cannot_be_verified_says_why() {
    let folder = kitchen();
    folder.write_npy("columns.npy", &[3, 2], &[2f32; 6]);
    folder.write_npy("nan.npy", &[1, 2, 2], &[2.0, 2.0, 2.0, f64::NAN]);
    folder.write("bare.ltl", "F cup");
    folder.write("dp.ltl", "dp f(x: real) { return x }");
    for (arguments, cause) in [
        ("rules.ltl columns.npy", "pass `--time-major`"),
        ("rules.ltl nan.npy", "nan.npy[0]: the logit of `pour` at frame 1 is NaN"),
        ("rules.ltl nan.npy --len L=3", "nan.npy[0] has 2 frames, not 3"),
        ("rules.ltl nan.npy --len L=0", "nan.npy[0]: a trace needs from 1 to"),
        ("rules.ltl nan.npy --len L=1,1", "gives 2 lengths, but nan.npy has 1 item"),
        ("rules.ltl labels --len L=1", "labels have their own length"),
        ("bare.ltl labels", "--atoms"),
        ("dp.ltl labels", "`verify` is for rules"),
    ] {
        let error = folder.ltlc(&format!("verify {arguments}")).error();
        assert!(error.contains(cause), "{arguments}: {error}");
    }
    folder.ltlc("verify rules.ltl nan.npy --len L=1").exits(0);
}

/// In every tenth video of Breakfast, two neighbouring segments change their labels.
#[test]
fn exactly_the_planted_violations_are_found() {
    let Some(data) = shared("data/breakfast") else { return };
    let folder = Folder::new();
    let table = fs::read_to_string(data.join("segments.tsv")).unwrap();
    folder.write("clean.tsv", &table);
    folder.write("atoms.txt", fs::read(data.join("mapping.txt")).unwrap());
    folder.ltlc("mine clean.tsv --atoms atoms.txt -o mined.ltl").ok();
    let mined = folder.read("mined.ltl");

    let mut rows =
        Vec::from_iter(table.lines().skip(1).map(|line| Vec::from_iter(line.split('\t'))));
    let mut planted = BTreeSet::new();
    for video in rows.chunk_by_mut(|a, b| a[0] == b[0]).step_by(10).filter(|video| video.len() > 3)
    {
        (video[1][3], video[2][3]) = (video[2][3], video[1][3]);
        let first = |label: &str| video.iter().find(|row| row[3] == label).unwrap()[1];
        for (index, earlier) in video.iter().enumerate() {
            for later in &video[index + 1..] {
                let (name, a, b) = (earlier[0], earlier[3], later[3]);
                let start = |label| first(label).parse::<u64>().unwrap();
                if !mined.contains(&format!("rule FC({a}, {b}) ")) {
                    continue;
                }
                planted.insert((name.to_owned(), format!("FC({a}, {b})")));
                if start(a) < start(b) {
                    planted.insert((name.to_owned(), format!("BD({a}, {b})")));
                }
            }
        }
    }
    folder.write("swapped.tsv", String::from_iter(rows.iter().map(|row| row.join("\t") + "\n")));
    let found = folder.ltlc("verify mined.ltl swapped.tsv --json").exits(1).json();
    let found = found["violations"].as_array().unwrap().iter();
    let found = found.map(|one| ["trace", "rule"].map(|key| one[key].as_str().unwrap().to_owned()));
    assert!(planted.len() > 100);
    assert_eq!(BTreeSet::from_iter(found.map(<(String, String)>::from)), planted);
}

#[test]
fn only_rules_can_be_verified() {
    let folder = Folder::new();
    folder.write("both.ltl", "atoms a\ndp f(x: real) { return x }\nrule a");
    folder.write("dp.ltl", "dp f(x: real) { return x }");
    folder.write("v.txt", "a");
    folder.ltlc("verify both.ltl v.txt").ok();
    for source in ["both.ltl --kernel f", "dp.ltl"] {
        let error = folder.ltlc(&format!("verify {source} v.txt")).error();
        assert!(error.contains("`verify` is for rules, and `f` is"), "{error}");
    }
}
