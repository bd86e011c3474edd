//! The public Rust API, as rustdoc sees it. A line of a snapshot may be added, but never changed or
//! removed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

/// Every type has these, or lacks them, by accident of its fields. Nothing promises them.
const INCIDENTAL: [&str; 3] = ["Freeze for", "Unpin for", "UnwindSafe for"];

#[test]
fn the_rust_api_is_as_released() {
    let temporary = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // JSON output is unstable. Unlocking it for cargo too would rebuild every dependency.
    let rustdoc = temporary.join("unstable-rustdoc");
    fs::write(&rustdoc, "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n").unwrap();
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755)).unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["doc", "--lib", "--no-deps", "--all-features"]).env("RUSTDOC", rustdoc);
    cargo.env("RUSTDOCFLAGS", "--deny warnings -Z unstable-options --output-format json");
    assert!(cargo.status().unwrap().success());

    for name in ["ltlc", "ltlc_runtime"] {
        let json = temporary.with_file_name(format!("doc/{name}.json"));
        let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build();
        let lines = Vec::from_iter(api.unwrap().items().map(|item| format!("{item}\n")));
        let is_promised = |line: &String| !INCIDENTAL.iter().any(|word| line.contains(word));
        insta::assert_snapshot!(name, String::from_iter(lines.into_iter().filter(is_promised)));
    }
}
