//! What scripts and stored files rely on. A snapshot here may gain lines, but never change or lose
//! one, and no fixture may be edited.

use std::collections::BTreeSet;
use std::fs;

use ltlc::{Port, Program, View};
use serde_json::{Value, json};

use crate::support::{Folder, checkout, error_of, ltlc};

const COMMANDS: [&str; 12] = [
    "check",
    "run",
    "compile",
    "mine",
    "verify",
    "decode",
    "explain",
    "bench",
    "example",
    "fmt",
    "lsp",
    "completions",
];

#[test]
fn the_flags() {
    let listed = ltlc(["--help"]).ok();
    let listed = listed.lines().skip_while(|&line| line != "Commands:").skip(1);
    let listed = listed.map_while(|line| line.split_whitespace().next());
    assert_eq!(Vec::from_iter(listed), [&COMMANDS[..], &["help"]].concat());

    let flags = |name: &str| {
        let help = ltlc([name, "-h"]).ok();
        // A flag's own line is indented less than any of its description.
        let own =
            help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let spellings = own.filter_map(|line| line.trim().split("  ").next());
        BTreeSet::from_iter(spellings.map(|flag| format!("{name} {flag}\n")))
    };
    insta::assert_snapshot!(String::from_iter(COMMANDS.into_iter().flat_map(flags)));
}

/// Each key's path, and the type of what it holds.
fn keys(path: String, value: &Value, found: &mut BTreeSet<String>) {
    let holds = match value {
        Value::Object(object) => {
            return object.iter().for_each(|(key, one)| keys(format!("{path}.{key}"), one, found));
        }
        Value::Array(all) => {
            return all.iter().for_each(|one| keys(format!("{path}[]"), one, found));
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    found.insert(format!("{path}: {holds}\n"));
}

#[test]
fn the_json_keys() {
    let folder = Folder::new();
    folder.write("k.ltl", "atoms a, b; BD(a, b); F G a; dp f(x: [N]) { return x[0] }");
    folder.write("atoms.txt", "a\nb\n");
    folder.write("video.txt", "a\nb\n");
    folder.write("x.csv", "-1,2\n3,-4\n");
    let mut found = BTreeSet::new();
    for line in [
        "check k.ltl",
        "run k.ltl --kernel rules x.csv --hvp x.csv",
        "run k.ltl --kernel f x.csv --grad",
        "bench k.ltl --kernel f x.csv",
        "compile k.ltl --kernel f -o k.o --target x86_64-linux-gnu --cpu x86-64-v3",
        "mine video.txt --atoms atoms.txt --kinds BD,FC,Ip,Ex,Once",
        "verify k.ltl video.txt",
        "decode k.ltl x.csv",
        "example",
        "example dtw",
    ] {
        let command = line.split(' ').next().unwrap();
        keys(command.to_owned(), &folder.ltlc(&format!("{line} --json")).json(), &mut found);
    }
    insta::assert_snapshot!(String::from_iter(found));
}

/// A kernel's outputs and their summed gradients, on inputs that follow from its signature.
fn results(program: &Program, name: &str) -> Value {
    const EVERY_SIZE: i64 = 5;
    let kernel = program.jit::<f64>(name).unwrap();
    let signature = kernel.signature();
    let arrays = |port: &Port| {
        let lengths =
            port.shape.iter().map(|axis| axis.size.map_or(0, |_| EVERY_SIZE) + axis.offset);
        let shape = Vec::from_iter(lengths.map(|length| length as usize));
        let places = 1..=shape.iter().product::<usize>() as i64;
        let reals =
            Vec::from_iter(places.clone().map(|at| (at * 37 % 53 - 26) as f64 / 8.0 + 0.01));
        (shape, reals, Vec::from_iter(places))
    };
    let arrays = Vec::from_iter(signature.inputs.iter().map(arrays));
    let mut call = kernel.call();
    for (port, (shape, reals, ints)) in signature.inputs.iter().zip(&arrays) {
        call = match port.int {
            true => call.int_input(&port.name, View::new(ints, shape).unwrap()),
            false => call.input(&port.name, View::new(reals, shape).unwrap()),
        };
    }
    let first = call.gradient_of(&signature.outputs[0].name).unwrap();
    let arrays = first.outputs.iter().chain(first.gradients.iter());
    arrays.map(|(name, array)| (name.to_owned(), json!(**array))).collect()
}

#[test]
fn sources_of_version_0_1_keep_their_results() {
    let folder = checkout("tests/fixtures/sources-0.1");
    let stored: Value =
        serde_json::from_slice(&fs::read(folder.join("results.json")).unwrap()).unwrap();
    let numbers = |array: &Value| serde_json::from_value::<Vec<f64>>(array.clone()).unwrap();
    for (file, kernels) in stored.as_object().unwrap() {
        let program = Program::from_file(folder.join(file)).unwrap();
        for (kernel, arrays) in kernels.as_object().unwrap() {
            let got = results(&program, kernel);
            for (name, expected) in arrays.as_object().unwrap() {
                let error = error_of(&numbers(&got[name]), &numbers(expected), 1.0);
                assert!(error <= 1e-9, "`{name}` of `{kernel}` in {file} is off by {error:e}");
            }
        }
    }
}

#[test]
fn a_pickled_source_opens_with_both_spellings_of_next() {
    let source = "atoms a, b; rule X a & WX b".to_owned();
    assert!(Program::from_source(&source).is_err());
    let snapshot = ltlc::Snapshot { source, files: Default::default() };
    let program = ltlc::Options::default().restore(snapshot).unwrap();
    assert_eq!(program.signatures()[0].rules, ["X a & WX b"]);
}
