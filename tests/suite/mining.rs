//! `ltlc mine`, on made-up and on real annotations.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use ltlc::{Labels, Mining, Program, RuleKind};
use serde_json::json;

use crate::support::{Folder, Run, ltlc, seeds, shared, tool};

/// A folder with `atoms.txt`, and in `labels` one file for each video, whose frames are letters.
fn annotated(videos: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write("atoms.txt", "a\nb\nc\nunused\n");
    for (index, video) in videos.iter().enumerate() {
        let lines = video.chars().flat_map(|label| [label, '\n']);
        folder.write(&format!("labels/v{index}.txt"), String::from_iter(lines));
    }
    folder
}

fn mine(videos: &[&str], options: &str) -> Vec<String> {
    let run = annotated(videos).ltlc(&format!("mine labels --atoms atoms.txt --json {options}"));
    let found = run.exits(0).json();
    let rules = found["rules"].as_array().unwrap().iter();
    rules.map(|rule| rule["rule"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_output_may_replace_no_input() {
    let folder = annotated(&["ab"]);
    for input in ["./atoms.txt", "labels/v0.txt"] {
        let before = folder.read(input);
        let error = folder.ltlc(&format!("mine labels --atoms atoms.txt -o {input}")).error();
        assert!(error.contains("it is one of the inputs"), "{error}");
        assert_eq!(folder.read(input), before);
    }
}

#[test]
fn an_unknown_label_shows_how_the_atoms_were_read() {
    let folder = annotated(&["ab"]);
    folder.write("atoms.txt", "first 0\nsecond 1\n");
    let error = folder.ltlc("mine labels --atoms atoms.txt").error();
    assert!(error.contains("such as `first 0` or `second 1`"), "{error}");
}

#[test]
fn the_file_has_its_atoms_and_each_rule_its_support() {
    let folder = annotated(&["aabb", "ab", "ac"]);
    let text = folder.ltlc("mine labels --atoms atoms.txt").ok();
    insta::assert_snapshot!(text);
    let summary = folder.ltlc("mine labels --atoms atoms.txt -o mined.ltl").ok();
    assert_eq!(summary, "mined.ltl: 8 rules from 3 videos (2 BD, 2 FC, 2 Ip, 2 Ex)\n");
    assert_eq!(folder.read("mined.ltl"), text);
    assert_eq!(folder.ltlc("check mined.ltl").exits(0).stderr, "");
    assert_eq!(annotated(&["ac", "ab", "aabb"]).ltlc("mine labels --atoms atoms.txt").ok(), text);
}

#[test]
fn classes_compete_only_where_every_frame_has_one_label() {
    let folder = annotated(&[]);
    for (second, competes) in [("4,6,b", true), ("6,8,b", false), ("2,6,b", false)] {
        folder.write("v.csv", format!("v,0,4,a\nv,{second}\n"));
        let text = folder.ltlc("mine v.csv --atoms atoms.txt").ok();
        assert_eq!(text.contains("\nscores softmax"), competes, "{second}");
    }
}

#[test]
fn finding_no_rule_replaces_no_file() {
    let folder = annotated(&["ab"]);
    folder.write("r.ltl", "F a");
    let error = folder.ltlc("mine labels --atoms atoms.txt --min-support 5 -o r.ltl").error();
    assert!(error.contains("the labels keep no rule"), "{error}");
    assert_eq!(folder.read("r.ltl"), "F a");
}

#[test]
fn no_video_counts_twice() {
    let folder = annotated(&["ab"]);
    folder.write("all.csv", "v0,0,1,a\nv0,1,2,b\n");
    let error = folder.ltlc("mine labels all.csv --atoms atoms.txt").error();
    assert!(error.contains("have the same video `v0`"), "{error}");
}

#[test]
fn kinds_are_chosen() {
    assert_eq!(mine(&["aba", "c"], "--kinds once"), ["Once(b)", "Once(c)"]);
    assert_eq!(mine(&["ab"], "--kinds FC,BD,FC"), ["BD(b, a)", "FC(b, a)"]);
}

#[test]
fn support_counts_videos_with_both_labels_or_the_first() {
    let videos = ["ab", "ab", "ac"];
    assert_eq!(mine(&videos, "--min-support 2"), ["BD(b, a)", "FC(b, a)", "Ip(b, a)", "Ex(b, c)"]);
}

#[test]
fn the_tolerance_is_a_share_of_the_support() {
    let videos = ["ab", "ab", "ab", "ba"];
    assert_eq!(mine(&videos, "--kinds BD --tolerance 0.24"), [""; 0]);
    assert_eq!(mine(&videos, "--kinds BD --tolerance 0.25"), ["BD(b, a)"]);
    assert_eq!(mine(&["ab", "a", "a", "a"], "--kinds Ex --tolerance 0.25"), ["Ex(a, b)"]);
    assert_eq!(
        mine(&["ab", "ab", "ab", "a"], "--kinds Ip --tolerance 0.25"),
        ["Ip(a, b)", "Ip(b, a)"]
    );
}

#[test]
fn order_and_succession_are_mined() {
    let videos = ["abc", "aab", "cab"];
    assert_eq!(mine(&videos, "--kinds OnlyAfter"), ["OnlyAfter(b, a)"]);
    assert_eq!(
        mine(&videos, "--kinds NotNext"),
        ["NotNext(a, c)", "NotNext(b, a)", "NotNext(c, b)"]
    );
}

#[test]
fn a_duration_is_the_strictest_that_the_tolerance_allows() {
    let videos = ["aab", "aaabaaaaa", "aaaab", "aaaaaab"];
    let durations = |tolerance| {
        mine(&videos, &format!("--kinds MinDuration,MaxDuration --tolerance {tolerance}"))
    };
    assert_eq!(durations(0.24), ["MinDuration(a, 2)", "MaxDuration(a, 6)", "MaxDuration(b, 1)"]);
    assert_eq!(durations(0.25), ["MinDuration(a, 3)", "MaxDuration(a, 5)", "MaxDuration(b, 1)"]);
    assert_eq!(durations(1.0), ["MinDuration(a, 6)", "MaxDuration(a, 2)", "MaxDuration(b, 1)"]);
}

#[test]
fn a_bad_request_says_why_and_writes_nothing() {
    let folder = annotated(&["ab"]);
    folder.write("logits.csv", "0.5,1\n2,3\n");
    for (arguments, cause) in [
        ("labels --tolerance 5", "a share from 0 to 1, not 5"),
        ("labels --tolerance nan", "a share from 0 to 1, not NaN"),
        ("labels --kinds BD,Before", "`Before` is not one of the kinds BD, FC, Ip, Ex, Once"),
        ("logits.csv", "logits.csv holds numbers, but `mine` needs labels"),
        ("missing", "cannot read missing"),
    ] {
        let error = folder.ltlc(&format!("mine {arguments} --atoms atoms.txt -o out.ltl")).error();
        assert!(error.contains(cause), "{error}");
        assert!(!folder.path("out.ltl").exists());
    }
}

#[test]
fn any_name_of_an_atom_survives_the_file() {
    let atoms = ["F", "rule", "clean-up", "two words", "# x", "</script><b>", "café", "A", "a"];
    let video = Labels::from_iter(0..atoms.len());
    let mined = Mining::default().mine(&atoms, std::slice::from_ref(&video)).unwrap();
    let program = Program::from_source(&mined.to_string()).unwrap();
    assert_eq!(program.signatures()[0].atoms, atoms);
    assert_eq!(program.verify_labels(&video).unwrap(), []);
}

#[test]
fn the_functions_refuse_labels_and_atoms_that_make_no_sense() {
    let error =
        |atoms: &[&str], labels: Labels| Mining::default().mine(atoms, &[labels]).unwrap_err();
    assert!(
        error(&["a"], Labels::from_iter([0, 3])).to_string().contains("frame 1 has the label 3")
    );
    assert!(error(&["a", "a"], Labels::default()).to_string().contains("`a` is given twice"));
    assert!(error(&["a\"b"], Labels::default()).to_string().contains("cannot be written"));
    let mut endless = Labels::default();
    endless.push(0, usize::MAX);
    assert!(error(&["a"], endless).to_string().contains("longer than the limit"));
}

/// `BD` is left out: it is mined for the pairs of `FC`, which is the stricter of the two.
#[test]
fn the_videos_against_a_rule_are_those_that_break_it() {
    use RuleKind::*;
    let kinds = [ForwardCancellation, Implication, Exclusivity, Once, OnlyAfter, NotNext];
    let mining = Mining::default().kinds(kinds.into_iter().chain([MinDuration, MaxDuration]));
    for seed in seeds(20) {
        let rng = &mut Rng::with_seed(seed);
        let video = |_| Labels::from_iter((0..rng.usize(2..7)).map(|_| rng.usize(..5)));
        let mut videos = Vec::from_iter((0..9).map(video));
        let mut segment = |_| (rng.usize(..5), rng.usize(..6)..rng.usize(6..9) - rng.usize(..3));
        videos.extend(
            (0..9).map(|_| Labels::from_segments((0..4).map(&mut segment).chain([(0, 7..8)]))),
        );
        let mined = mining
            .clone()
            .tolerance([1.0, 0.5][seed as usize % 2])
            .mine(&["a", "b", "c", "d", "e"], &videos)
            .unwrap();
        let program = Program::from_source(&mined.to_string()).unwrap();
        let mut broken = vec![0; mined.rules().len()];
        for violation in videos.iter().flat_map(|video| program.verify_labels(video).unwrap()) {
            broken[violation.rule] += 1;
        }
        assert_eq!(Vec::from_iter(mined.rules().iter().map(|rule| rule.against)), broken);
    }
}

/// Mines a data set from its table of segments and from its folder of labels.
fn mine_real(name: &str, counts: [usize; 4]) {
    let (Some(data), Some(paper)) = (shared(&format!("data/{name}")), shared("data/dtl_paper"))
    else {
        return;
    };
    let (Some(_), folder) = (tool("xz"), Folder::new()) else { return };
    let archive = data.join("groundTruth.tar.xz");
    Run::of(Command::new("tar").arg("-xf").arg(archive).current_dir(folder.path(""))).ok();
    let mine = |labels: &Path, output: &str| {
        let (atoms, output) = (data.join("mapping.txt"), folder.path(output));
        let options = ["mine", "--json", "--atoms"].map(Path::new);
        ltlc(options.into_iter().chain([&*atoms, labels, Path::new("-o"), &output])).exits(0).json()
    };
    let [bd, fc, ip, ex] = counts;
    let found = mine(&folder.path("groundTruth"), "frames.ltl");
    assert_eq!(found["counts"], json!({ "BD": bd, "FC": fc, "Ip": ip, "Ex": ex }));
    mine(&data.join("segments.tsv"), "segments.ltl");
    let text = folder.read("frames.ltl");
    assert_eq!(folder.read("segments.ltl"), text);

    let printed = std::fs::read_to_string(paper.join("printed_constraints.tsv")).unwrap();
    for line in printed.lines().filter(|line| line.starts_with(name)) {
        let [_, kind, a, b] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        assert!(text.contains(&format!("rule {kind}({a}, {b}) ")), "{line}");
    }
    let verdicts = folder.ltlc("verify frames.ltl groundTruth --json").exits(0).json();
    assert_eq!((&verdicts["traces"], &verdicts["violations"]), (&found["videos"], &json!([])));
}

#[test]
fn breakfast() {
    mine_real("breakfast", [154, 154, 114, 1722]);
}

#[test]
fn fifty_salads() {
    mine_real("50salads", [66, 66, 172, 0]);
}

#[test]
fn gtea() {
    mine_real("gtea", [12, 12, 64, 12]);
}

/// A trained network's log-probabilities, against the rules of its own labels.
#[test]
fn mined_rules_judge_a_real_network_with_no_flags() {
    let Some(data) = shared("data/tcn_scores") else { return };
    let folder = Folder::new();
    for name in ["mapping.txt", "ed_tcn/labels.npy", "ed_tcn/probs.npy", "ed_tcn/videos.tsv"] {
        folder.write(name, std::fs::read(data.join(name)).unwrap());
    }
    let (_, labels) = folder.read_npy::<i32>("ed_tcn/labels.npy");
    let (shape, probabilities) = folder.read_npy::<f32>("ed_tcn/probs.npy");
    let classes = shape[1] as usize;
    for row in folder.read("ed_tcn/videos.tsv").lines().skip(1) {
        let [name, start, end, _] = Vec::from_iter(row.split('\t'))[..] else { panic!("{row}") };
        let frames = start.parse().unwrap()..end.parse::<usize>().unwrap();
        let of_class = |class| frames.clone().map(move |frame| frame * classes + class);
        let logs = Vec::from_iter((0..classes).flat_map(of_class).map(|at| probabilities[at].ln()));
        let length = frames.len() as u64;
        folder.write_npy(&format!("labels/{name}.npy"), &[length], &labels[frames]);
        folder.write_npy(&format!("logp/{name}.npy"), &[shape[1], length], &logs);
    }
    folder.ltlc("mine labels --atoms mapping.txt -o mined.ltl").ok();
    folder.ltlc("verify mined.ltl labels").ok();
    let verdicts = folder.ltlc("verify mined.ltl logp --json").exits(1).json();
    assert_eq!(verdicts["violations"].as_array().unwrap().len(), 352);
    for command in ["verify mined.ltl logp", "run mined.ltl logp/rgb-06-1.npy --grad"] {
        let json = |flags| folder.ltlc(&format!("{command} --json {flags}")).json();
        assert_eq!(json(""), json("--scores softmax"));
    }
}
