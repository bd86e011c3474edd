//! Any bytes as a file that the command reads: `.npy`, a table, labels, segments or a bundle.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;

/// The files that the commands need beside the fuzzed one.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        ("rules.ltl", "atoms a, b; rule a"),
        ("sum.ltl", "dp f(x: [N], k: int[M]) { return sum(x[i] for i in 0..N) }"),
        ("atoms.txt", "a\nb\n"),
        ("video.txt", "a\na\nb\n"),
        ("x.csv", "1.5\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
});

/// A word that starts with `@` is in the folder.
const COMMANDS: [&str; 6] = [
    "verify @rules.ltl @data.txt",
    "verify @rules.ltl @data.npy --time-major",
    "run @rules.ltl @data.txt --hvp @data.txt --json --engine interp --max-memory 1M",
    "run @sum.ltl x=@x.csv k=@data.txt --len M=@data.txt --engine interp --max-memory 1M",
    "mine @data.txt --atoms @atoms.txt",
    "mine @video.txt --atoms @atoms.txt --split @data.txt",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for name in ["data.txt", "data.npy"] {
        fs::write(FOLDER.path().join(name), bytes).unwrap();
    }
    // By a sum and not by a first byte, so that a plain file is a seed.
    let sum: usize = bytes.iter().map(|&byte| usize::from(byte)).sum();
    let folder = format!("{}/", FOLDER.path().display());
    let words = COMMANDS[sum % COMMANDS.len()].split(' ').map(|word| word.replace('@', &folder));
    let status = ltlc_cli::main(["ltlc".to_owned()].into_iter().chain(words).map(Into::into));
    assert!(status <= 2);
});
