//! The examples, and the callers and the library of the first release.

use std::process::Command;

use ltlc_runtime::{Library, View};

use super::{STRICT, copy, run};
use crate::support::{Folder, Run, checkout, tool};

const VALGRIND: &str = "--quiet --error-exitcode=9 --leak-check=full";

#[test]
fn the_examples_in_c_python_and_rust_agree_with_the_interpreter() {
    let tools = ["cc", "nm", "valgrind", "python3"].map(tool);
    let [Some(cc), Some(nm), Some(valgrind), Some(python)] = tools else { return };
    let folder = Folder::new();
    for file in ["cookbook/dtw.ltl", "library/align.c", "library/align.py"] {
        copy(&folder, &format!("examples/{file}"));
    }
    folder.ltlc("compile dtw.ltl --cpu baseline -o libalign.so").ok();
    assert_eq!(run(&folder, nm, "-D --undefined-only libalign.so").ok(), "");

    let program = ltlc::Program::from_file(folder.path("dtw.ltl")).unwrap();
    let dtw = program.interpret::<f64>("dtw").unwrap();
    let printed = |cost: &[f64]| {
        let cost = View::new(cost, &[cost.len() / 3, 3]).unwrap();
        let result = dtw.call().input("cost", cost).temperature(0.5).gradient_of("value").unwrap();
        let row = |row: &[f64]| format!("  {:.2} {:.2} {:.2}\n", row[0], row[1], row[2]);
        let rows = String::from_iter(result.gradients.get("cost").unwrap().chunks(3).map(row));
        (format!("value {:.3}\n", result.outputs.get("value").unwrap()[0]), rows)
    };
    let (value, rows) = printed(&[0.0, 1.0, 4.0, 1.0, 0.0, 1.0, 4.0, 1.0, 0.0]);
    let (short_value, short_rows) = printed(&[0.0, 0.0, 4.0, 4.0, 4.0, 0.0]);

    run(&folder, cc, &format!("-std=c99 {STRICT} align.c -L. -lalign -o align")).ok();
    let from_c = run(&folder, valgrind, &format!("{VALGRIND} ./align")).ok();
    assert_eq!(from_c, format!("{value}{rows}{short_value}{short_rows}"));

    let from_python = run(&folder, python, "align.py ./libalign.so").ok();
    assert_eq!(from_python, format!("kernel dtw\n{value}"));

    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(checkout("")).args(["run", "--quiet", "--offline", "--example", "align"]);
    assert_eq!(Run::of(cargo.arg(folder.path("libalign.so"))).ok(), format!("{value}{rows}"));
}

#[test]
fn a_caller_of_the_first_abi_takes_a_new_library_with_either_header() {
    let [Some(cc), Some(valgrind)] = ["cc", "valgrind"].map(tool) else { return };
    let folder = Folder::new();
    copy(&folder, "tests/fixtures/abi1/pick.ltl");
    copy(&folder, "tests/fixtures/abi1/caller.c");
    folder.ltlc("compile pick.ltl --cpu baseline -o libold.so").ok();
    let build_and_run = || {
        run(&folder, &cc, &format!("-std=c99 {STRICT} caller.c -L. -lold -o caller")).ok();
        run(&folder, &valgrind, &format!("{VALGRIND} ./caller")).ok();
    };
    build_and_run();
    let header = folder.read("libold.h");
    copy(&folder, "tests/fixtures/abi1/libold.h");
    build_and_run();

    // The header is public surface, so a change to it must be meant.
    let machine = |line: &&str| line.contains("OLD_TARGET") || line.contains("Written by");
    let header = Vec::from_iter(header.lines().filter(|line| !machine(line)));
    insta::assert_snapshot!("header", header.join("\n"));
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn a_library_of_the_first_abi_still_loads() {
    // SAFETY: the project's own fixture.
    let library = unsafe { Library::open(checkout("tests/fixtures/abi1/libold.so")) }.unwrap();
    let pick = library.kernel::<f32>("pick").unwrap();
    let call = |count: &[i64]| {
        let score = View::new(&[1.0, 3.0, 2.0, 6.0, 5.0, 9.0], &[2, 3]).unwrap();
        let call = pick.call().input("score", score).input("weight", View::scalar(&2.0));
        call.int_input("count", count).gradient_of("value")
    };
    let result = call(&[3, 2]).unwrap();
    assert_eq!(**result.outputs.get("value").unwrap(), [6.0, 12.0]);
    assert_eq!(**result.gradients.get("score").unwrap(), [0.0, 2.0, 0.0, 2.0, 0.0, 0.0]);
    assert_eq!(**result.gradients.get("weight").unwrap(), [9.0]);
    assert!(call(&[3, 4]).unwrap_err().to_string().contains("score[i]"));
    // It has no lean code.
    let score = View::new(&[1.0], &[1]).unwrap();
    let tight = pick.call().input("score", score).input("weight", View::scalar(&2.0)).max_memory(8);
    let refusal = tight.int_input("count", View::scalar(&1)).value().unwrap_err();
    assert_eq!(refusal.kind(), ltlc::ErrorKind::Memory, "{refusal}");
}

#[test]
fn a_path_that_was_compiled_again_opens_as_the_new_code() {
    let Some(_) = tool("cc") else { return };
    let folder = Folder::new();
    let kernels = ["max", "min"].map(|reduction| {
        folder.write("f.ltl", super::TINY.replace("max", reduction));
        folder.ltlc("compile f.ltl -o libf.so").ok();
        // SAFETY: the library has just been compiled, and is replaced, not changed in place.
        unsafe { Library::open(folder.path("libf.so")) }.unwrap().kernel::<f32>("f").unwrap()
    });
    let values = kernels.map(|kernel| {
        let call = kernel.call().input("x", View::new(&[2.0, 7.0], &[2]).unwrap());
        call.value().unwrap().get("value").unwrap()[0]
    });
    assert_eq!(values, [7.0, 2.0]);
}
