//! Kernels on real threads, under ThreadSanitizer.

use fastrand::Rng;
use ltlc::{Program, cookbook};

use crate::support::dp::inputs;
use crate::support::{Folder, Run, tool};

/// A compiler that edits the text first.
const COMPILER: &str = r#"
for argument; do case $argument in *.cpp) sed -i "$EDIT" "$argument" ;; esac; done
exec g++ -fsanitize=thread "$@"
"#;
/// The command is not built with the sanitiser, so the sanitiser's runtime is preloaded.
const RUN: &str = r#"
export LTLC_CACHE_DIR=cache CXX="env -u LD_PRELOAD sh compiler.sh"
export TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1"
setarch "$(uname -m)" -R env LD_PRELOAD="$(g++ -print-file-name=libtsan.so)" \
  ltlc run f.ltl --engine cuda-host --threads 1 --grad --out out"#;

fn sanitised(name: &str, flags: &str, sizes: &[usize], edit: &str) -> Run {
    let folder = Folder::new();
    let source = cookbook::find(name).unwrap().source();
    folder.write("f.ltl", source);
    folder.write("compiler.sh", COMPILER);
    let signature = Program::from_source(source).unwrap().signatures()[0].clone();
    let mut command = format!("export EDIT='{edit}'{RUN} {flags}");
    for (port, input) in
        signature.inputs.iter().zip(inputs(&signature, sizes, &mut Rng::with_seed(0)))
    {
        let file = format!("{}.npy", port.name);
        let shape = Vec::from_iter(input.shape.iter().map(|&extent| extent as u64));
        match port.int {
            true => folder.write_npy(
                &file,
                &shape,
                &Vec::from_iter(input.data.iter().map(|&x| x as i64)),
            ),
            false => folder.write_npy(&file, &shape, &input.data),
        }
        command += &format!(" {}={file}", port.name);
    }
    folder.in_shell(&command)
}

#[test]
fn no_kernel_of_a_sample_has_a_race() {
    let Some(_) = tool("g++") else { return };
    for (name, flags, sizes) in [
        ("dtw", "", &[6, 5][..]),
        ("ctc", "--dtype f32", &[6, 3, 2]),
        ("crf", "--smoothing sparse", &[3, 9]),
        ("cky", "--dtype f32", &[5, 6]),
        ("nested", "--dtype f32", &[70]),
    ] {
        assert_eq!(sanitised(name, flags, sizes, "").exits(0).stderr, "", "{name}");
    }
}

#[test]
fn a_barrier_that_is_removed_is_caught() {
    let Some(_) = tool("g++") else { return };
    // The first that a stage calls.
    let run = sanitised("dtw", "", &[6, 5], "0,/^ *barrier(v[0-9]*);$/{//d}");
    assert!(run.exits(66).stderr.contains("ThreadSanitizer: data race"));
}
