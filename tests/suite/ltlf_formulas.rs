//! The benchmark formulas of other LTLf tools check and run unchanged.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use ltlc::internals::{TextFile, format, syntax_tree};
use ltlc::{Options, Program};

use crate::support::dp::Tensor;
use crate::support::{Folder, Run, error_of, shared};

fn formula_files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return Vec::from_iter(
            path.extension().is_some_and(|end| end == "ltlf").then(|| path.into()),
        );
    }
    let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    BTreeSet::from_iter(entries).iter().flat_map(|entry| formula_files(entry)).collect()
}

/// The file, with its own names as the atoms. A constant formula gets one that it does not use.
fn load(path: &Path) -> Program {
    let text = fs::read_to_string(path).unwrap();
    let mut names = BTreeSet::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    names.retain(|name| !["", "X", "F", "G", "U", "true", "false"].contains(name));
    names.insert("unused");
    Options::default().atoms(names).load(path).unwrap_or_else(|error| panic!("{error}"))
}

fn unpack(folder: &Folder) -> Option<Vec<PathBuf>> {
    let archive = shared("data/ltlf_formulas/formulas.tar.xz")?;
    Run::of(Command::new("tar").arg("xf").arg(archive).current_dir(folder.path(""))).ok();
    let files = formula_files(&folder.path(""));
    assert_eq!(files.len(), 1520);
    Some(files)
}

#[test]
fn formatting_leaves_each_parse_unchanged() {
    let folder = Folder::new();
    for path in unpack(&folder).into_iter().flatten() {
        let before = fs::read_to_string(&path).unwrap();
        let after = format(TextFile::new("", before.as_str())).unwrap();
        assert!(syntax_tree(&before) == syntax_tree(&after), "{path:?}");
    }
}

/// Interprets every formula, and holds the JIT against that for one in `every`.
fn run_all(every: usize) {
    let folder = Folder::new();
    let Some(files) = unpack(&folder) else { return };
    let mut rng = Rng::with_seed(1);
    for (at, path) in files.iter().enumerate() {
        let program = load(path);
        let logits = Tensor::random(&[program.signatures()[0].atoms.len(), 5], &mut rng);
        let view = || ltlc::View::new(&logits.data, &logits.shape).unwrap();
        let call = program.interpret::<f64>("rules").unwrap().call().input("logits", view());
        assert!(call.value().unwrap().get("loss").unwrap()[0] >= 0.0, "{path:?}");
        if at % every == 0 {
            let expected = call.gradient_of("loss").unwrap();
            let call = program.jit::<f64>("rules").unwrap().call().input("logits", view());
            let got = call.gradient_of("loss").unwrap();
            let [scores, exact] = [&got, &expected].map(|run| run.outputs.get("rules").unwrap());
            assert!(error_of(scores, exact, 1.0) <= 1e-9, "{path:?}");
            let [slopes, exact] = [&got, &expected].map(|run| run.gradients.get("logits").unwrap());
            assert!(error_of(slopes, exact, 1e-3) <= 1e-9, "{path:?}");
        }
    }
}

#[test]
fn all_run_in_the_interpreter_and_a_sample_as_native_code() {
    run_all(100);
}

#[test]
#[ignore = "needs a release build"]
fn all_run_as_native_code() {
    run_all(1);
}
