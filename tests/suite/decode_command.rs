//! `ltlc decode`, and the conflicts that `ltlc check` finds.

use serde_json::json;

use crate::support::{Folder, shared};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write(
        "r.ltl",
        "atoms cup, pour, \"stir it\"\nscores softmax\nrule first: BD(pour, cup)\nF \"stir it\"",
    );
    folder.write("x.csv", "pour,cup,stir it\n1.5,0.5,-4\n-4,3,-4\n3,-4,-4\n1.5,-4,0.5\n");
    folder
}

#[test]
fn the_segments_go_to_standard_output_and_verify_reads_them() {
    let folder = folder();
    let run = folder.ltlc("decode r.ltl x.csv").exits(0);
    let segments = "video\tstart\tend\tlabel\nx\t0\t2\tcup\nx\t2\t3\tpour\nx\t3\t4\tstir it\n";
    assert_eq!(run.stdout, segments);
    assert!(run.stderr.starts_with("x: optimal, total -2.6"), "{}", run.stderr);
    folder.write("decoded.tsv", segments);
    folder.ltlc("verify r.ltl x.csv").exits(1);
    folder.ltlc("verify r.ltl decoded.tsv").ok();

    let run = folder.ltlc("decode r.ltl x.csv --rule-cost 0.25").exits(0);
    assert!(run.stderr.contains("it breaks `first` and `F \"stir it\"`"), "{}", run.stderr);
}

#[test]
fn frames_with_no_atom_at_the_end_are_read_back_too() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b; G(a -> X[!] !a); F a");
    folder.write_npy("x.npy", &[2, 3], &[3.0, 1.0, -2.0, -1.0, -1.0, -1.0]);
    folder.write("decoded.tsv", folder.ltlc("decode r.ltl x.npy").ok());
    assert!(folder.read("decoded.tsv").ends_with("x\t0\t1\ta\nx\t3\t3\ta\n"));
    folder.ltlc("verify r.ltl decoded.tsv").ok();
}

#[test]
fn a_batch_is_padded_and_an_item_with_no_answer_fails_the_command() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b; rule free: G(a | !a); rule early: a; rule late: F(!a & b)");
    folder.write_npy("x.npy", &[2, 3, 2], &[-1.0, 2.0, -1.0, 2.0, 5.0, 5.0].repeat(2));
    let run = folder.ltlc("decode r.ltl x.npy --time-major --len L=2,1 --out out --json").exits(1);
    let labels = [vec![1, 1, 0, 1], vec![-1; 8]].concat();
    assert_eq!(folder.read_npy::<i64>("out/labels.npy"), (vec![2, 3, 2], labels));
    assert_eq!(folder.read_npy::<f64>("out/total.npy").1[1], f64::NEG_INFINITY);
    let item = &run.json()["items"][1];
    assert_eq!(
        [&item["status"], &item["conflict"]],
        [&json!("impossible"), &json!(["early", "late"])]
    );
}

#[test]
fn transitions_are_read_by_their_names() {
    let folder = folder();
    let total = |text: &str| {
        folder.write("t.csv", text);
        folder.ltlc("decode r.ltl x.csv --transitions t.csv --json").exits(0).json()["items"][0]
            .take()
    };
    let plain = total("0.5,-inf,1.5\n0.25,0.75,2.5\n-1.5,3.5,0.5\n");
    assert_eq!(plain["segments"][1]["label"], "stir it");
    let both = ",pour,cup,stir it\ncup,-inf,0.5,1.5\nstir it,3.5,-1.5,0.5\npour,0.75,0.25,2.5\n";
    assert_eq!(total(both), plain);
}

#[test]
fn what_cannot_be_decoded_says_why() {
    let folder = folder();
    folder.write("small.csv", "0.5,1.5\n2.5,0.25\n");
    folder.write("named.csv", "u,v,w\n0.5,0,0\n0,0.5,0\n0,0,0.5\n");
    folder.write("half.csv", "pour,cup,stir it\n0.5,0,0\n0,0.5,0\n0,0,0.5\n");
    folder.write("nan.csv", "0.5,0,0\n0,0.5,nan\n0,0,0.5\n");
    folder.write("p.csv", "0.5,0.5,0,1\n0.25,0.5,0.5,0\n0.25,0,0.5,0\n");
    folder.write("signals.ltl", "atoms cup, pour, \"stir it\"; G(cup > 1)");
    for (arguments, expected) in [
        ("r.ltl x.csv --transitions small.csv", "the transitions are [3, 3]"),
        ("r.ltl x.csv --transitions named.csv", "names such as `u`, but no atom's"),
        ("r.ltl x.csv --transitions half.csv", "names only its rows or only its columns"),
        ("r.ltl x.csv --transitions nan.csv", "the transition [1, 2] is NaN"),
        ("r.ltl x.csv --transitions nan.csv --scores logits", "need `scores softmax`"),
        ("r.ltl x.csv --switch-penalty -1", "not negative"),
        ("r.ltl x.csv --time-limit 0", "seconds above 0"),
        ("r.ltl x.csv --len L=5", "not from 1 to 4"),
        ("r.ltl p.csv", "pass their logarithms"),
        ("signals.ltl x.csv", "has a comparison"),
    ] {
        let error = folder.ltlc(&format!("decode {arguments}")).error();
        assert!(error.contains(expected), "{arguments}: {error}");
    }
}

#[test]
fn check_warns_of_rules_that_conflict() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b, c; G !c; rule both: F(a & b); rule F a; Ip(a, c)");
    let run = folder.ltlc("check r.ltl --json").exits(0);
    assert!(run.stderr.starts_with("warning: no trace can satisfy these rules together"));
    assert_eq!(run.json()["conflict"], json!(["G !c", "both", "Ip(a, c)"]));
    let run = folder.ltlc("check r.ltl --scores softmax --json").exits(0);
    assert_eq!(run.json()["conflict"], json!(["both"]));
    assert_eq!(folder.ltlc("check r.ltl --rule both").exits(0).stderr, "");
}

#[test]
fn verify_accepts_what_is_decoded_from_a_real_network() {
    let Some(cases) = shared("conformance") else { return };
    let folder = Folder::new();
    let rules = std::fs::read_to_string(cases.join("programs/salads18.ltl")).unwrap();
    let durations = "forall x in atoms: MinDuration(x, 3) & MaxDuration(x, 40)";
    folder.write("r.ltl", format!("scores softmax\n{rules}\nrule {durations}"));
    folder.write(
        "x.npy",
        std::fs::read(cases.join("more/arrays/real-salads18-10-logits.npy")).unwrap(),
    );
    folder.ltlc("verify r.ltl x.npy").exits(1);
    let run = folder.ltlc("decode r.ltl x.npy --out out").exits(0);
    assert!(run.stderr.contains("optimal"));
    folder.ltlc("verify r.ltl out/labels.npy").ok();
}
