//! What `compile` and `run --library` write, and what they refuse.

use std::fs;

use super::{TINY, run};
use crate::support::{Folder, Run, command, tool};

fn tiny() -> Folder {
    let folder = Folder::new();
    folder.write("f.ltl", TINY);
    folder.write_npy("x.npy", &[3], &[2.0f32, 7.0, -1.0]);
    folder
}

#[test]
fn the_same_source_and_flags_give_the_same_bytes() {
    let Some(_) = tool("cc") else { return };
    let outputs = ["1", "3"].map(|threads| {
        let folder = Folder::new();
        let source = folder.write("a.ltl", "atoms a, b\nrule Ip(a, b)\nrule Ip(b, a)");
        let mut ltlc = command();
        ltlc.env("RAYON_NUM_THREADS", threads).arg("compile").arg(source);
        Run::of(ltlc.arg("-o").arg(folder.path("liba.so"))).ok();
        ["liba.so", "liba.h"].map(|name| fs::read(folder.path(name)).unwrap())
    });
    assert!(outputs[0] == outputs[1]);
}

#[test]
fn a_library_keeps_its_numbers_and_refuses_what_contradicts_it() {
    let Some(_) = tool("cc") else { return };
    let folder = tiny();
    let manifest = &folder.ltlc("compile f.ltl -o libf.so --json").json()["manifest"];
    assert_eq!(manifest["kernels"], folder.ltlc("check f.ltl --json").json()["kernels"]);

    folder.write("f.ltl", TINY.replace("max", "min"));
    assert_eq!(folder.ltlc("run f.ltl x.npy --json").json()["value"], -1.0);
    assert_eq!(folder.ltlc("run f.ltl x.npy --json --library libf.so").json()["value"], 7.0);

    let refusal = |flags: &str| folder.ltlc(&format!("run f.ltl x.npy --library {flags}")).error();
    let mut refusals = vec![refusal("libf.so --smoothing sparse")];
    for edit in [TINY.replace("[N]", "[N + 1]"), TINY.replace("dp f", "dp g")] {
        folder.write("f.ltl", edit);
        refusals.push(refusal("libf.so"));
    }
    folder.write("f.ltl", "atoms a, b; gamma inf; rule a");
    folder.ltlc("compile f.ltl -o libr.so").ok();
    folder.write("f.ltl", "atoms b, a; gamma inf; rule a");
    refusals.push(refusal("libr.so"));
    insta::assert_snapshot!("contradictions", refusals.concat());
}

#[test]
fn a_foreign_newer_or_half_copied_library_is_refused() {
    let Some(cc) = tool("cc") else { return };
    let folder = tiny();
    let refusal = |source: &str| {
        folder.write("other.c", source);
        run(&folder, &cc, "-shared other.c -o other.so").ok();
        folder.ltlc("run f.ltl x.npy --library other.so").error()
    };
    assert!(refusal("int other;").contains("is not a library from `ltlc compile`"));
    let newer = r#"const char ltlc_manifest[] = "{\"abi_version\": 2}";"#;
    assert!(refusal(newer).contains("has ABI version 2"));
    assert!(folder.ltlc("run f.ltl x.npy --library x.npy").error().contains("cannot load `x.npy`"));
    let whole = fs::read(folder.path("other.so")).unwrap();
    folder.write("half.so", &whole[..whole.len() / 2]);
    assert!(folder.ltlc("run f.ltl x.npy --library half.so").error().contains("is cut short"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_object_file_or_another_machines_code_is_refused_as_such() {
    let folder = tiny();
    for architecture in ["x86_64", "aarch64"] {
        folder.ltlc(&format!("compile f.ltl -o f.o --target {architecture}-linux-gnu")).ok();
        let error = folder.ltlc("run f.ltl x.npy --library f.o").error();
        let is_own = architecture == std::env::consts::ARCH;
        let cause = if is_own { "is an object file" } else { "another architecture" };
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_compile_says_why_and_leaves_earlier_output() {
    let folder = tiny();
    folder.write("bad.ltl", "dp f() { return y }");
    folder.write("libf.so", "earlier");
    let header = "/* Written by ltlc earlier. */";
    folder.write("libf.h", header);
    folder.write("taken.o", "earlier");
    folder.write("taken.h/file", "");
    let without_cc = |args: &str| {
        Run::of(command().current_dir(folder.path("")).env("PATH", "").args(args.split(' ')))
    };
    let errors = [
        without_cc("compile f.ltl -o libf.so"),
        folder.ltlc("compile bad.ltl -o libf.so"),
        folder.ltlc("compile f.ltl -o libf.h"),
        folder.ltlc("compile f.ltl -o absent/f.o"),
        folder.ltlc("compile f.ltl -o taken.o"),
        folder.ltlc("compile f.ltl -o f.o --target riscv64gc-unknown-linux-gnu"),
        folder.ltlc("compile f.ltl -o f.o --target x86_64-pc-windows-msvc"),
        folder.ltlc("compile f.ltl -o f.o --target aarch64-apple-darwin --cpu x86-64-v3"),
    ];
    insta::assert_snapshot!("refusals", errors.map(Run::error).concat());
    let foreign = folder.ltlc("compile f.ltl -o libf.so --target aarch64-apple-darwin").error();
    assert!(foreign.contains("cannot link a library for aarch64-apple-darwin"));
    assert!(folder.ltlc("compile f.ltl -o libf.dylib").error().contains("end it in .so"));
    assert_eq!(
        ["libf.so", "libf.h", "taken.o"].map(|name| folder.read(name)),
        ["earlier", header, "earlier"]
    );
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 7);

    without_cc("compile f.ltl -o f.o").ok();
}

#[test]
fn objects_for_apple_machines_are_mach_o() {
    let folder = tiny();
    for (architecture, cpu_type) in [("x86_64", 7), ("aarch64", 12)] {
        folder.ltlc(&format!("compile f.ltl -o f.o --target {architecture}-apple-darwin")).ok();
        let object = fs::read(folder.path("f.o")).unwrap();
        assert_eq!(object[..8], [0xcf, 0xfa, 0xed, 0xfe, cpu_type, 0, 0, 1]);
        for symbol in ["\0_f_f_f32_value\0", "\0_ltlc_manifest\0"] {
            assert!(object.windows(symbol.len()).any(|bytes| bytes == symbol.as_bytes()));
        }
    }
}
