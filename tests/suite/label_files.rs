//! Labels, segments and bundles as people save them give the clean file's result, or an error that
//! names the cause.

use serde_json::{Value, json};

use crate::support::{Folder, Run};

/// Each rule fails at one edge of a segment, so the violations spell out what was read.
const RULES: &str = r#"
atoms cup, pour, "stir well"
rule cup: G !cup
rule pour: G !pour
rule stir: G !"stir well"
rule end: G X[!] true
"#;

fn verify(files: &[(&str, &str)], arguments: &str) -> Run {
    let folder = Folder::new();
    folder.write("rules.ltl", RULES);
    files.iter().for_each(|(name, text)| _ = folder.write(name, text));
    folder.ltlc(&format!("verify rules.ltl {arguments} --json"))
}

/// The key of each violation in turn.
#[track_caller]
fn each(run: Run, key: &str) -> Value {
    let found = run.exits(1).json();
    found["violations"].as_array().unwrap().iter().map(|one| one[key].clone()).collect()
}

#[track_caller]
fn assert_all_read(name: &str, texts: &[&str]) {
    for text in texts {
        let run = verify(&[(name, text)], name);
        assert_eq!(run.stderr, "", "{text:?}");
        assert_eq!(each(run, "frame"), json!([0, 2, 3, 4]), "{text:?}");
    }
}

#[track_caller]
fn assert_all_refused(name: &str, cases: &[(&str, &str)]) {
    for (text, cause) in cases {
        let error = verify(&[(name, text)], name).error();
        assert!(error.contains(name) && error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn labels_as_people_save_them() {
    let texts = [
        "cup\ncup\npour\nstir well\nstir well\n",
        "\u{feff}cup\r\ncup\r\npour\r\nstir well\r\nstir well",
        "cup\rcup\rpour\rstir well\rstir well\r",
        "\n cup \ncup\t\n\npour\nstir well  \nstir well\n\n\n",
        "Cup\nCUP\nPour\nStir Well\nstir well\n",
        "0\n0\n1\n2\n2\n",
        "Label\r\n0\r\n0\r\n1\r\n2\r\n2\r\n",
        "0.0e+00\n0.0e+00\n1.0e+00\n2.0e+00\n2.0e+00\n",
        "0,0,1,2,2\n",
        "label\ncup\ncup\npour\nstir well\nstir well\n",
        "cup;\ncup;\npour;\nstir well;\nstir well;\n",
        "\"cup\"\n\"cup\"\n\"pour\"\n\"stir well\"\n\"stir well\"\n",
    ];
    assert_all_read("video.txt", &texts);
}

#[test]
fn the_output_of_recognition_has_its_labels_on_one_line() {
    let run = verify(&[("out/video", "### Frame level recognition: ###\r\ncup cup pour")], "out");
    assert_eq!(each(run, "frame"), json!([0, 2, 2]));
}

#[test]
fn bad_labels_say_why() {
    let cases = [
        ("cup\n\ncup\npuor\ncup\n", "line 4 has the unknown label `puor`"),
        ("cup\npuor\n", "did you mean `pour`?"),
        ("0\ncup\n", "line 1 has the unknown label `0`"),
        ("1\n2\n3\n", "class numbers go from 0 to 2"),
        ("1\n0.5\n", "line 2 has the unknown label `0.5`"),
        (",0\n0,cup\n1,pour\n", "one label a line, with no index"),
        ("\n \n", "it has no labels"),
    ];
    assert_all_refused("video.txt", &cases);
}

#[test]
fn segments_as_people_save_them() {
    let texts = [
        "video\tstart\tend\tlabel\nv\t0\t2\tcup\nv\t2\t3\tpour\nv\t3\t5\tstir well\n",
        "v,0,2,cup\nv,2,3,pour\nv,3,5,stir well\n",
        "video,start,end,label\nv,0,2,0\nv,2,3,1\nv,3,5,2\n",
        "v,0,2e+00,cup\nv,2e+00,3,pour\nv,3,5.000E+00,stir well\n",
        "\u{feff}Video;Start;End;Label\r\nv;0;2;CUP \r\n\r\n;;;\r\nv;2;3;pour\r\nv;3;5;stir well",
        "Kitchen, day 2\n\nlabel,video,end,start\nstir well,v,5,3\ncup,v,2,0\npour,v,3,2\n",
        ",video,start,end,label\n0,v,0.0,2.0,cup\n1,v,2.0,3.0,pour\n2,v,3.0,5.0,stir well\n",
        "video start end label\nv  0 2 cup\nv 2  3 pour\nv 3 5 \"stir well\"\n",
        "video start end label\n1 v 0 2 cup\n2 v 2 3 pour\n3 v 3 5 \"stir well\"\n",
        "video,start,end,label,note\nv,0,2,cup,\"a, b\"\nv,2,3,pour,\nv,3,5,stir well,late\n",
    ];
    assert_all_read("segments.csv", &texts);
}

#[test]
fn bad_segments_say_why() {
    let cases = [
        ("video,start,end,label\n", "a header, but no segments"),
        ("v,0,2,cup\nv,2,3,puor\n", "line 2 has the unknown label `puor`"),
        ("v,0,2,cup\nV,2,3,pour\n", "line 2: `V` starts where `v` ends"),
        ("v,0,2,cup\nv.,2,3,pour\nv,3,4,cup\n", "line 2: `v.` starts where `v` ends"),
        ("video,start,end\nv,0,2\n", "line 1 has no column `label`"),
        ("v,0,2,cup\nv,2,1,pour\n", "line 2: the segment ends at 1, before its start"),
        ("v,0,2.5,cup\n", "line 1: the end `2.5` is not a frame number"),
        ("v;0;1.200;cup\n", "the end `1.200` is not a frame number"),
        ("v,0,99999999999,cup\n", "is not a frame number from 0 to"),
        ("video,start,end,label\nv,0,,cup\n", "line 2 has no `end`"),
    ];
    assert_all_refused("segments.csv", &cases);
}

#[test]
fn no_atom_holds_in_a_gap_and_several_where_segments_overlap() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b\nG(a | b)\nG !(a & b)\nOnce(a)\nG X[!] true");
    folder.write("v.csv", "v,0,4,a\nv,9,12,b\nv,3,7,a\nv,5,6,b\nv,1,2,a\n");
    assert_eq!(each(folder.ltlc("verify r.ltl v.csv --json"), "frame"), json!([7, 5, 11]));
}

#[test]
fn segments_that_could_include_their_ends_need_a_flag() {
    let files = [("v.csv", "v,0,1,cup\nv,2,2,pour\nv,3,4,stir well\n")];
    assert!(verify(&files, "v.csv").error().contains("`--ends inclusive`"));
    assert_eq!(each(verify(&files, "v.csv --ends inclusive"), "frame"), json!([0, 2, 3, 4]));
    assert_eq!(each(verify(&files, "v.csv --ends exclusive"), "frame"), json!([0, 3, 3]));
}

#[test]
fn an_npy_of_integers_holds_labels() {
    let folder = Folder::new();
    folder.write("r.ltl", RULES);
    let frames = |shape: &[u64], classes: &[i32], flags: &str| {
        folder.write_npy("v.npy", shape, classes);
        each(folder.ltlc(&format!("verify r.ltl v.npy --json {flags}")), "frame")
    };
    for shape in [&[5][..], &[1, 5], &[5, 1]] {
        assert_eq!(frames(shape, &[0, 0, 1, 2, 2], ""), json!([0, 2, 3, 4]));
    }
    // As many videos as atoms, which is the shape of logits.
    assert_eq!(frames(&[3, 2], &[1, -1, 2, 2, 0, -100], ""), json!([0, 0, 0, 1, 0, 0]));
    assert_eq!(frames(&[3, 2], &[1, 0, 2, 2, 0, 0], "--len L=1,2,1"), json!([0, 0, 0, 1, 0, 0]));
    let truths = [1, 0, 0, 1, 0, 1];
    assert_eq!(frames(&[3, 2], &truths, ""), json!([0, 1, 1, 1]));
    folder.write_npy("v.npy", &[3], &[0, 3, 1]);
    assert!(folder.ltlc("verify r.ltl v.npy").error().contains("frame 1 has the class 3"));
}

#[test]
fn class_numbers_gain_no_frame_and_never_pass_for_logits() {
    assert_all_refused("v.csv", &[("0\n1\n1\n1\n2\n", "could be pandas' header")]);
    assert_all_read("v.csv", &["0\n0\n1\n2\n2\n", "label\n0\n0\n1\n2\n2\n"]);
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b\nG a");
    folder.write_npy("padded.npy", &[2, 3], &[0i64, 0, -1, 0, 1, 1]);
    let run = folder.ltlc("verify r.ltl padded.npy --json");
    assert_eq!(each(run, "trace"), json!(["padded[1]"]));
}

#[test]
fn atoms_that_are_named_by_numbers_are_never_indices() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms \"1\", \"2\"\nG \"1\"");
    folder.write("names.txt", "1\n1\n");
    folder.write("classes.txt", "1\n0\n");
    folder.ltlc("verify r.ltl names.txt").ok();
    assert!(folder.ltlc("verify r.ltl classes.txt").error().contains("unknown label `0`"));
}

const VIDEOS: [(&str, &str); 4] = [
    ("labels/one.txt", "cup"),
    ("labels/two.TXT", "cup"),
    ("labels/v1.2.txt", "cup"),
    ("all.tsv", "one\t0\t1\tcup\ntwo\t0\t1\tcup\nv1.2\t0\t1\tcup\n"),
];

#[test]
fn stray_files_in_a_folder_are_left_out() {
    let strays = [".DS_Store", "._one.txt", "Thumbs.db", "one.txt~", "README.md", "old/one.txt"];
    let strays = strays.map(|name| format!("labels/{name}"));
    let strays = Vec::from_iter(strays.iter().map(|name| (name.as_str(), "\0junk")));
    let run = verify(&[&VIDEOS[..], &strays].concat(), "labels --rule cup");
    assert!(run.stderr.contains("left out labels/README.md and 3 more"), "{}", run.stderr);
    assert_eq!(each(run, "trace"), json!(["one", "two", "v1.2"]));
    assert!(verify(&strays, "labels").error().contains("it has no .txt, .csv, .tsv or .npy files"));
}

#[test]
fn traces_of_one_name_are_told_apart() {
    let run = verify(&[("x/v.txt", "cup"), ("y/v.txt", "cup")], "x y --rule cup");
    assert_eq!(each(run, "trace"), json!(["x/v.txt:v", "y/v.txt:v"]));
}

fn split(bundle: &str, traces: &str) -> Run {
    let files = [&VIDEOS[..], &[("test.bundle", bundle)]].concat();
    verify(&files, &format!("{traces} --split test.bundle --rule cup"))
}

#[test]
fn bundles_as_people_save_them() {
    for bundle in [
        "two.txt\nv1.2.txt\n",
        "\u{feff}v1.2.txt \r\n\r\nTWO.txt",
        "# test videos\ntwo\nv1.2\ntwo\n",
        "./data/groundTruth/two.txt\nC:\\data\\v1.2.txt\n",
        "\"two.txt\";\n\"v1.2.txt\";\n;\n",
    ] {
        for traces in ["labels", "all.tsv"] {
            assert_eq!(each(split(bundle, traces), "trace"), json!(["two", "v1.2"]), "{bundle:?}");
        }
    }
}

#[test]
fn bad_bundles_say_why() {
    for (bundle, cause) in [
        (
            "one.txt\n\nsix.txt\n",
            "line 3 of test.bundle lists `six.txt`, but no trace has that name",
        ),
        ("Test videos\none.txt\n", "line 1 of test.bundle lists `Test videos`"),
        ("\n", "it lists no videos"),
    ] {
        let error = split(bundle, "labels").error();
        assert!(error.contains(cause), "{error}");
    }
}
