//! The command with a terminal for its standard error.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::ptr::{null, null_mut};

use crate::support::{Folder, command};

/// The side that shows what is written, and the side that a program writes to.
fn terminal() -> [File; 2] {
    let mut sides = [0; 2];
    let [screen, device] = &mut sides;
    // SAFETY: `openpty` gives two new descriptors, and the arguments that it may skip are null.
    unsafe {
        assert_eq!(libc::openpty(screen, device, null_mut(), null(), null()), 0);
        sides.map(|side| File::from_raw_fd(side))
    }
}

#[test]
fn a_long_call_shows_progress_and_ctrl_c_stops_it() {
    let folder = Folder::new();
    folder.write("f.ltl", "dp slow(x: real, n: int) { return max(sin(x * i) for i in 0..n) }");
    let [mut screen, device] = terminal();
    let mut run = command();
    run.current_dir(folder.path("")).env("TERM", "xterm").stderr(device);
    run.args(["run", "f.ltl", "x=1", "n=1000000000000", "--threads", "1", "--out", "out"]);
    let heed_ctrl_c = || {
        // SAFETY: `signal` may be called after a fork. A job in the background inherits SIG_IGN.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: the closure only calls `signal`.
    let mut child = unsafe { run.pre_exec(heed_ctrl_c) }.spawn().unwrap();
    // Reading now fails if the command ends.
    drop(run);

    let mut shown = String::new();
    while !shown.contains(" s: running `slow`") {
        let mut bytes = [0; 256];
        let count = screen.read(&mut bytes).unwrap_or_else(|_| panic!("it ended with {shown:?}"));
        shown += &String::from_utf8_lossy(&bytes[..count]);
    }
    // SAFETY: the process is our child, and has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert!(!folder.path("out").exists());
}
