//! Runs what the README and the manual show.
//!
//! Each page has a folder of its own, with a copy of `examples`. Its fenced blocks are taken in
//! order. One opened as `LANGUAGE FILE` is written to that file, or must equal it if it is bundled.
//! An `ltl` block must pass `ltlc check`, and an `ltl error` block must fail it. In a `console` block
//! each `$` line is run, and the lines under it, if any, are what it must print. `rust` blocks are
//! doctests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Folder, Run, checkout, command};

/// How the README runs the command without installing it.
const THROUGH_CARGO: &str = "cargo run --release --";

/// Each page's path from the root of the checkout, and its text.
fn pages() -> Vec<(String, String)> {
    let names = fs::read_dir(checkout("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| format!("docs/{}", name.display()));
    let paths = paths.filter(|path| path.ends_with(".md")).chain(["README.md".to_owned()]);
    paths.map(|path| (path.clone(), fs::read_to_string(checkout(&path)).unwrap())).collect()
}

#[test]
fn every_command_and_program_works() {
    let (mut steps, mut failures) = (0, Vec::new());
    for (path, text) in pages() {
        let folder = Folder::new();
        Run::of(Command::new("cp").arg("-R").arg(checkout("examples")).arg(folder.path(""))).ok();
        for block in text.split("\n```").skip(1).step_by(2) {
            let results = run_block(&folder, block);
            steps += results.len();
            let errors = results.into_iter().filter_map(Result::err);
            failures.extend(errors.map(|error| format!("{path}: {error}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(steps >= 10, "only {steps} commands and programs were found");
}

#[test]
fn every_page_with_rust_is_a_doctest() {
    let library = fs::read_to_string(checkout("src/lib.rs")).unwrap();
    for (path, text) in pages() {
        let is_included = library.contains(&format!("include_str!(\"../{path}\")"));
        assert_eq!(text.contains("\n```rust"), is_included, "{path} in src/lib.rs");
    }
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_to_every_page() {
    let readme = fs::read_to_string(checkout("README.md")).unwrap();
    for (path, text) in pages() {
        assert!(path == "README.md" || readme.contains(&format!("]({path})")), "{path}");
        let prose = String::from_iter(text.split('`').step_by(2));
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            let folder = Path::new(&path).parent().unwrap();
            assert!(checkout("").join(folder).join(target).exists(), "{target} in {path}");
        }
    }
}

fn run_block(folder: &Folder, block: &str) -> Vec<Result<(), String>> {
    let (opening, body) = block.split_once('\n').unwrap_or((block, ""));
    let (language, file) = opening.split_once(' ').unwrap_or((opening, "snippet"));
    if file.starts_with("examples/") && folder.read(file).trim_end() != body {
        return vec![Err(format!("{file} is not as it is shown"))];
    }
    folder.write(file, format!("{body}\n"));
    match (language, file) {
        ("ltl", "error") => vec![run(folder, "test $(ltlc check error >&2; echo $?) = 2")],
        ("ltl", _) => vec![run(folder, &format!("ltlc check {file}"))],
        ("console", _) => {
            format!("\n{body}").split("\n$ ").skip(1).map(|shown| run(folder, shown)).collect()
        }
        ("", _) => vec![Err(format!("this block names no language:\n{body}"))],
        _ => Vec::new(),
    }
}

/// `shown` is a command, which a backslash may continue, and then its output.
fn run(folder: &Folder, shown: &str) -> Result<(), String> {
    let shown = shown.replace("\\\n", "").replace(THROUGH_CARGO, "ltlc");
    let (line, expected) = shown.split_once('\n').unwrap_or((&shown, ""));
    let binary = PathBuf::from(command().get_program());
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.current_dir(folder.path("")).env("PATH", path);
    let run = Run::of(shell.args(["-eo", "pipefail", "-c", &format!("exec 2>&1; {line}")]));
    if run.status == Some(0) && (expected.trim().is_empty() || agree(expected, &run.stdout)) {
        return Ok(());
    }
    Err(format!("`{line}` exited with {:?}, and printed:\n{}", run.status, run.stdout))
}

/// Word by word, up to a line `...`. Numbers may differ in their last digits.
fn agree(expected: &str, printed: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| c.is_whitespace() || ",:[]{}".contains(c));
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let start = expected.lines().take_while(|&line| line != "...");
    let (start, mut printed) = (Vec::from_iter(start.flat_map(words)), words(printed));
    if expected.lines().any(|line| line == "...") {
        printed.truncate(start.len());
    }
    let same = |(a, b): (&String, &String)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) if a != b => (x - y).abs() <= 1e-3 * x.abs(),
        _ => a == b,
    };
    start.len() == printed.len() && start.iter().zip(&printed).all(same)
}
