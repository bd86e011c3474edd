//! What the engines share, and the compiler and the cache of `native` and `auto`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use ltlc::{Program, View};

use crate::support::{Folder, Run, has_native, tool};

const RESULT: &str = r#"{"value":1.0,"grad_cost":[[1.0,0.0,0.0],[0.0,1.0,1.0]]}"#;
const RUN: &str = "ltlc run dtw.ltl cost.csv --smoothing hard --grad --json --engine";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("dtw.ltl", ltlc::cookbook::find("dtw").unwrap().source());
    folder.write("cost.csv", "0,1,2\n1,0,1\n");
    folder
}

fn run(folder: &Folder, settings: &str, engine: &str) -> Run {
    folder.in_shell(&format!("LTLC_CACHE_DIR=cache {settings} {RUN} {engine}"))
}

fn entries(folder: &Folder) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(fs::read_dir(folder.path("cache")).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths
}

#[test]
fn the_cache_is_private_shared_by_processes_and_mended() {
    if !has_native() {
        return;
    }
    let folder = folder();
    let together = folder.in_shell(&format!(
        "export LTLC_CACHE_DIR=cache; for i in 1 2 3; do {RUN} native & done; wait"
    ));
    assert_eq!(together.ok(), format!("{RESULT}\n").repeat(3));
    assert_eq!(fs::metadata(folder.path("cache")).unwrap().mode() & 0o777, 0o700);
    let built = entries(&folder);
    assert_eq!(built.len(), 3, "a trial, forward and backward: {built:?}");

    let inodes = || Vec::from_iter(built.iter().map(|path| fs::metadata(path).unwrap().ino()));
    let before = inodes();
    assert_eq!(run(&folder, "", "native").ok().trim(), RESULT);
    assert_eq!(inodes(), before);

    // One is cut short, one is another entry, and one has a bit changed.
    let mut bytes = Vec::from_iter(built.iter().map(|path| fs::read(path).unwrap()));
    bytes[0].truncate(1000);
    bytes[1] = bytes[2].clone();
    bytes[2][4200] ^= 1;
    built.iter().zip(&bytes).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    assert_eq!(run(&folder, "", "native").ok().trim(), RESULT);
    assert!(built.iter().zip(&bytes).all(|(path, damaged)| fs::read(path).unwrap() != *damaged));
    assert_eq!(entries(&folder), built);
}

#[test]
fn a_full_cache_loses_its_oldest_entries_and_no_other_file() {
    if !has_native() {
        return;
    }
    let folder = folder();
    folder.in_shell("mkdir -m 700 cache; cd cache; truncate -s 300M notes ltlc-kernel-old.so; touch -t 200001010000 *").ok();
    assert_eq!(run(&folder, "", "native").ok().trim(), RESULT);
    assert!(
        folder.path("cache/notes").exists() && !folder.path("cache/ltlc-kernel-old.so").exists()
    );
}

#[test]
fn where_native_cannot_run_it_says_why_and_auto_runs() {
    if !has_native() {
        return;
    }
    let folder = folder();
    folder
        .write("broken", "[ $1 = --version ] || { echo 'fatal error: no assembler' >&2; exit 1; }");
    folder.write("idle", "");
    folder.in_shell("mkdir -m 777 open").ok();
    for (settings, cause) in [
        ("CC=./absent", "cannot start the C compiler `./absent`"),
        ("CC='sh broken'", "fatal error: no assembler"),
        ("CC='sh idle'", "`sh idle` wrote no library"),
        ("LTLC_CACHE_DIR=open", "others can write to it"),
        ("LTLC_CACHE_DIR=cost.csv/cache", "cannot use cost.csv/cache as its cache"),
    ] {
        let error = run(&folder, settings, "native").error();
        assert!(
            error.contains("the engine `native` cannot run") && error.contains(cause),
            "{error}"
        );
        assert_eq!(run(&folder, settings, "auto").ok().trim(), RESULT);
    }
}

#[test]
fn auto_falls_back_on_a_kernel_that_is_too_long_or_fails_to_build() {
    if !has_native() {
        return;
    }
    let folder = folder();
    folder.write("picky",
        r#"for word; do case $word in *.c) grep -q 'while ((v' "$word" && exit 1;; esac; done; exec cc "$@""#,
    );
    assert!(run(&folder, "CC='sh picky'", "native").error().contains("`sh picky` failed"));
    assert_eq!(run(&folder, "CC='sh picky'", "auto").ok().trim(), RESULT);

    let nested = (0..6)
        .fold("x[0]".to_owned(), |inner, k| format!("max(x[i{k}] + {inner} for i{k} in 0..N)"));
    folder.write("long.ltl", format!("dp f(x: [N]) {{ smoothing sparse; return {nested} }}"));
    folder.write_npy("x.npy", &[2], &[1.0, 3.0]);
    let before = entries(&folder);
    folder
        .in_shell("LTLC_CACHE_DIR=cache ltlc run long.ltl x.npy --hvp x=x.npy --engine auto")
        .ok();
    assert_eq!(entries(&folder).len(), before.len() + 1, "only the trial of this compiler");
}

#[test]
fn no_text_of_the_user_reaches_the_compiler() {
    if !has_native() {
        return;
    }
    let folder = Folder::new();
    folder.write("spy",
        r#"for word; do echo "$word"; case $word in *.c) cat "$word";; esac; done >>seen; exec cc "$@""#,
    );
    folder.write(
        "secret.ltl",
        "dp secret(secret_x: [Secret]) { return max(secret_x[i] for i in 0..Secret) } # secret",
    );
    folder.write_npy("x.npy", &[2], &[1.0, 3.0]);
    let run = "LTLC_CACHE_DIR=cache CC='sh spy' ltlc run secret.ltl x.npy --smoothing hard --json --engine native";
    assert_eq!(folder.in_shell(run).ok().trim(), r#"{"value":3.0}"#);
    let seen = folder.read("seen").to_lowercase();
    assert!(seen.contains("max_f64") && !seen.contains("secret"));
}

#[test]
fn clang_builds_the_same_kernels() {
    if has_native() && tool("clang").is_some() {
        assert_eq!(run(&folder(), "CC=clang", "native").ok().trim(), RESULT);
    }
}

#[test]
fn every_engine_refuses_a_length_in_the_same_words() {
    let program = Program::from_source("atoms a; rule F a").unwrap();
    for kernel in [program.jit("rules"), program.interpret("rules"), program.auto("rules")] {
        let logits = View::new(&[0.0; 6], &[2, 1, 3]).unwrap();
        let error = |lengths: &[usize]| {
            kernel
                .as_ref()
                .unwrap()
                .call()
                .input("logits", logits)
                .lengths("L", lengths)
                .value()
                .unwrap_err()
                .to_string()
        };
        assert!(
            error(&[1, 4])
                .contains("`L` for item 1 is 4, but must be from 1 to the padded extent, 3")
        );
        assert!(error(&[0, 3]).contains("`L` for item 0 is 0, but must be from 1 to"));
        assert!(error(&[usize::MAX, 3]).contains(&format!("is {}, but", usize::MAX)));
    }
}
