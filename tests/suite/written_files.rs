//! What the command writes appears whole, and takes nothing of the user's with it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::command::{RULES, SCALED, folder, names_in};
use crate::support::{Folder, Run, command};

const MINE: &str = "mine video.txt --atoms atoms.txt";

fn annotated() -> Folder {
    let folder = Folder::new();
    folder.write("video.txt", "a\nb\n");
    folder.write("atoms.txt", "a\nb\n");
    folder
}

#[test]
fn a_stream_keeps_what_it_had() {
    let folder = annotated();
    let rules = folder.ltlc(MINE).ok();
    symlink("/dev/stdout", folder.path("link")).unwrap();
    for output in ["/dev/stdout >>log", "link >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log"] {
        folder.write("log", "earlier\n");
        folder.in_shell(&format!("ltlc {MINE} -o {output}")).ok();
        assert_eq!(folder.read("log"), format!("earlier\n{rules}"), "{output}");
    }
    folder.in_shell(&format!("(echo one; ltlc {MINE} -o /dev/stdout; echo two) >log")).ok();
    assert_eq!(folder.read("log"), format!("one\n{rules}two\n"));
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    let folder = annotated();
    symlink("rules.ltl", folder.path("link")).unwrap();
    for mode in [0o600, 0o775] {
        folder.ltlc(&format!("{MINE} -o link")).ok();
        fs::set_permissions(folder.path("rules.ltl"), Permissions::from_mode(mode)).unwrap();
        folder.ltlc(&format!("{MINE} -o link")).ok();
        assert_eq!(
            fs::metadata(folder.path("rules.ltl")).unwrap().permissions().mode() & 0o777,
            mode
        );
        assert!(folder.path("link").is_symlink());
    }
}

#[test]
fn a_protected_file_is_replaced_only_by_who_may_write_it() {
    let folder = annotated();
    let path = folder.write("rules.ltl", "F a");
    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    let may_write = fs::File::options().write(true).open(&path).is_ok();
    folder.ltlc(&format!("{MINE} -o rules.ltl")).exits(if may_write { 0 } else { 2 });
    assert_eq!(folder.read("rules.ltl") == "F a", !may_write);
}

#[test]
fn compile_replaces_only_its_own_header() {
    let folder = folder();
    let compile = || folder.ltlc("compile k.ltl --kernel best -o best.o");
    folder.write("best.h", "int mine(void);\n");
    assert!(compile().error().contains("best.h, which ltlc did not write"));
    assert_eq!(folder.read("best.h"), "int mine(void);\n");
    assert!(!folder.path("best.o").exists());
    folder.write("best.h", include_str!("../fixtures/abi1/libold.h"));
    compile().ok();
    compile().ok();
}

#[test]
fn out_removes_earlier_derivatives_and_nothing_else() {
    let folder = folder();
    folder.ltlc(&format!("{RULES} --grad --out out")).ok();
    folder.ltlc(&format!("{SCALED} --hvp k=1 --out out")).ok();
    assert!(!folder.path("out/grad_logits.npy").exists());
    fs::copy(folder.path("out/grad_x.npy"), folder.path("out/grad_copy.npy")).unwrap();
    fs::rename(folder.path("out/hvp_x.npy"), folder.path("out/hvp_renamed.npy")).unwrap();
    folder.write("out/hvp_x.npy", "the user's");
    folder.ltlc(&format!("{} --out out", SCALED.replace("w.npy", "out/grad_w.npy"))).ok();
    let mut left = names_in(&folder, "out");
    left.retain(|name| name.starts_with("grad_") || name.starts_with("hvp_"));
    assert_eq!(left, ["grad_copy.npy", "grad_w.npy", "hvp_renamed.npy", "hvp_x.npy"]);
    assert!(folder.path("out/loss.npy").exists());
}

/// A folder where `LARGE` writes a small file and then one of 400 kB, over an earlier result.
fn folder_with_an_earlier_result() -> Folder {
    let folder = folder();
    folder.write_npy("long.npy", &[100_000], &vec![2f32; 100_000]);
    folder.write("out/value.npy", "earlier");
    folder
}

const LARGE: &str = "run k.ltl --kernel best long.npy --grad --out out";

#[test]
fn a_failed_write_leaves_earlier_files_alone() {
    let folder = folder_with_an_earlier_result();
    // A limit on the size of files stands for a full disk.
    let error = folder.in_shell(&format!("trap '' XFSZ; ulimit -f 16; exec ltlc {LARGE}")).error();
    assert!(error.contains("cannot write out/grad_x.npy"), "{error}");
    assert_ne!(folder.in_shell(&format!("ulimit -f 16; exec ltlc {LARGE}")).status, Some(0));
    assert_eq!(names_in(&folder, "out"), ["value.npy"]);
    assert_eq!(folder.read("out/value.npy"), "earlier");
}

/// `signal` starts with this action, whatever the tests inherited.
fn stuck_in_writing(signal: i32, action: libc::sighandler_t) -> (Folder, Child) {
    let folder = folder_with_an_earlier_result();
    // A named pipe holds the command in the middle of its writing, until it is read.
    Run::of(Command::new("mkfifo").arg(folder.path("out/grad_x.npy"))).ok();
    let mut command = command();
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(move || Ok(_ = libc::signal(signal, action))) };
    let mut child = command
        .current_dir(folder.path(""))
        .args(LARGE.split(' '))
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    while names_in(&folder, "out").len() < 3 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    (folder, child)
}

fn interrupt(child: &Child, signal: i32) {
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[test]
fn an_interrupt_leaves_no_temporary_file() {
    for (signal, action, status) in [
        (libc::SIGINT, libc::SIG_DFL, None),
        (libc::SIGHUP, libc::SIG_DFL, None),
        (libc::SIGHUP, libc::SIG_IGN, Some(0)),
    ] {
        let (folder, mut child) = stuck_in_writing(signal, action);
        interrupt(&child, signal);
        assert!(fs::read(folder.path("out/grad_x.npy")).unwrap().len() > 400_000);
        assert_eq!(child.wait().unwrap().code(), status);
        assert_eq!(names_in(&folder, "out"), ["grad_x.npy", "value.npy"]);
        assert_eq!(folder.read_npy::<f32>("out/value.npy").1.len(), 1);
    }
}

#[test]
fn a_second_interrupt_ends_a_write_that_is_stuck() {
    let (_folder, mut child) = stuck_in_writing(libc::SIGINT, libc::SIG_DFL);
    while child.try_wait().unwrap().is_none() {
        interrupt(&child, libc::SIGINT);
        std::thread::yield_now();
    }
    assert_eq!(child.wait().unwrap().code(), None);
}
