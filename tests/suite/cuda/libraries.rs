//! The engine `cuda` with a stand-in for NVIDIA's driver, and with the real NVRTC.

use std::fs;

use crate::support::{Folder, Run, checkout, has_nvrtc, tool};

fn with_driver() -> Option<Folder> {
    tool("cc")?;
    let folder = Folder::new();
    folder.write("dtw.ltl", ltlc::cookbook::find("dtw").unwrap().source());
    folder.write("cost.csv", "0,1,2\n1,0,1\n");
    let source = checkout("tests/suite/cuda/driver.c");
    folder.in_shell(&format!("cc -shared -fPIC '{}' -o libcuda.so.1", source.display())).ok();
    Some(folder)
}

fn run(folder: &Folder, settings: &str) -> Run {
    let command = "ltlc run dtw.ltl cost.csv --grad --engine cuda";
    folder.in_shell(&format!("LD_LIBRARY_PATH=$PWD LTLC_CACHE_DIR=cache {settings} {command}"))
}

#[test]
fn what_is_missing_or_too_old_is_named() {
    let Some(folder) = with_driver() else { return };
    for (settings, cause) in [
        ("VERSION=11080", "driver is for CUDA 11.8, and must be for 12.0 or later"),
        ("FAIL=cuInit", "driver failed to start: as asked (error 2)"),
        ("FAIL=cuDeviceGet", "failed to open GPU 0"),
        ("MAJOR=6", "GPU 0 has compute capability 6.0"),
        ("LTLC_NVRTC=/absent/libnvrtc.so", "LTLC_NVRTC names no usable NVRTC: /absent"),
        ("LTLC_NVRTC=$PWD/libcuda.so.1", "it has no `nvrtcVersion`"),
    ] {
        let error = run(&folder, settings).error();
        assert!(error.contains("the engine `cuda` cannot run") && error.contains(cause), "{error}");
    }
    folder.write("libcuda.so.1", "");
    assert!(run(&folder, "").error().contains("cannot load NVIDIA's driver"));
}

#[test]
fn cubins_are_cached_for_each_gpu_and_launched_in_its_context() {
    let Some(folder) = with_driver().filter(|_| has_nvrtc()) else { return };
    let cubins = || fs::read_dir(folder.path("cache")).unwrap().count();
    for (settings, count) in [("", 3), ("", 3), ("MAJOR=8", 6)] {
        // Two stages and a header for each; the forward pass runs again before the backward one.
        assert_eq!(run(&folder, settings).exits(0).stderr, "launch\n".repeat(6));
        assert_eq!(cubins(), count);
    }
    assert!(
        run(&folder, "FAIL=cuMemAlloc").error().contains("out of memory: cannot allocate 1 MiB")
    );
    assert!(run(&folder, "FAIL=cuLaunchKernel").error().contains("failed to launch a kernel"));
    assert!(run(&folder, "MAJOR=99").error().contains("failed for sm_990"));
}
