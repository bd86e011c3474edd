//! What the tests share: outside data, the command, and files in a temporary folder.

mod command;
pub mod dp;
#[cfg(unix)]
pub mod fenced;
mod folder;
pub mod numbers;
pub mod random_dp;
mod seeds;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use command::{Run, command, ltlc};
pub use folder::Folder;
pub use numbers::error_of;
pub use seeds::seeds;

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A path under `../shared`, where real data and the conformance cases lie, or `None` if the test
/// must skip.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = checkout("../shared").join(path);
    if path.exists() { Some(path) } else { skip(&format!("{} is absent", path.display())) }
}

/// A program on `PATH`, or `None` if the test must skip.
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(name));
    paths.find(|path| path.is_file()).or_else(|| skip(&format!("{name} is not installed")))
}

/// Says that this test skips. Nothing may skip in CI.
fn skip<T>(why: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "{why}, and no test may skip in CI");
    let thread = std::thread::current();
    // The harness would swallow `eprintln!` from a test that passes.
    let note = format!("SKIPPED {}: {why}\n", thread.name().unwrap_or("a test"));
    std::io::stderr().write_all(note.as_bytes()).unwrap();
    None
}

/// Whether the engine `native` has a compiler and a CPU that it knows. If not, the test must skip.
pub fn has_native() -> bool {
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("avx2") {
        return skip::<()>("the CPU has no AVX2").is_some();
    }
    tool("cc").is_some()
}

/// Whether the engine `cuda-host` has a compiler. If not, the test must skip.
pub fn has_cuda_host() -> bool {
    tool("c++").is_some()
}

/// Whether `LTLC_NVRTC` names NVIDIA's compiler. If not, the test must skip.
pub fn has_nvrtc() -> bool {
    std::env::var_os("LTLC_NVRTC").or_else(|| skip("LTLC_NVRTC is not set")).is_some()
}
