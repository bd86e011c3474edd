//! The prelude on its own, so that NEON's is run too.

use std::fs;
use std::process::Command;

use super::Isa;
use crate::skip::skip;

/// `runner` is empty for this machine's own code.
fn passes(isa: Isa, width: usize, compiler: &str, runner: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.c"), isa.prelude(width) + include_str!("prelude/test.c"))
        .unwrap();
    let mut build = Command::new(compiler);
    build
        .args(["-O1", "-static", "-ffp-contract=off", "test.c", "-o", "test", "-lm"])
        .args(isa.flags());
    let words = [runner, &["./test"]].concat();
    for command in [&mut build, Command::new(words[0]).args(&words[1..])] {
        match command.current_dir(folder.path()).status() {
            Ok(status) => assert!(status.success(), "{command:?} at width {width}: {status}"),
            Err(why) => return skip(format_args!("{command:?}: {why}")),
        }
    }
}

#[test]
fn each_instruction_set_computes_what_plain_c_does() {
    for isa in Isa::available() {
        for width in [4, 8, 16].into_iter().filter(|&width| width <= isa.machine().width) {
            passes(isa, width, "cc", &[]);
        }
    }
    passes(Isa::Neon, 4, "aarch64-linux-gnu-gcc", &["qemu-aarch64"]);
}
