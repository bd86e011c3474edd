//! Compiled kernels against the interpreter: for other machines under QEMU, and under valgrind.

use ltlc::{Arrays, Kernel, KernelKind, Program, Signature, Smoothing, View};

use super::{TINY, copy, run};
use crate::support::{Folder, Run, command, tool};

const RULES: &str = "atoms a, b, c
    rule BD(a, b); rule FC(b, c); rule Ip(c, a); rule Ex(a, c); rule BD(c, b)
    rule G(a -> F[0, 3] b)\n";

/// Mined and nested rules, DTW, CTC and sparse Viterbi.
fn source() -> String {
    let example = |name| ltlc::cookbook::find(name).unwrap().source();
    let viterbi = example("viterbi").replace("  table", "  smoothing sparse\n  table");
    [RULES, example("dtw"), example("ctc"), &viterbi].concat()
}

/// One call's arguments, in numbers that f32 holds exactly.
struct Case {
    items: usize,
    parameter: f64,
    sizes: Vec<usize>,
    /// Empty for a size that has none.
    lengths: Vec<Vec<usize>>,
    inputs: Vec<Vec<f64>>,
}

impl Case {
    /// Every schedule, and at the last temperature the safe number formats.
    fn all(kernel: &Signature) -> [Case; 4] {
        let mut random = fastrand::Rng::with_seed(5);
        let schedules = [(1, false, 0.5), (5, false, 0.5), (6, true, 0.5), (5, true, 512.0)];
        schedules.map(|(items, ragged, temperature)| {
            let sizes = [9, 5, 3][..kernel.sizes.len()].to_vec();
            let mut lengths = vec![Vec::new(); sizes.len()];
            if ragged {
                lengths[0] = (0..items).map(|item| sizes[0] - item % 3).collect();
            }
            let is_gamma = kernel.kind == KernelKind::Rules;
            let parameter = if is_gamma { 1.0 / temperature } else { temperature };
            let mut case = Case { items, parameter, sizes, lengths, inputs: Vec::new() };
            for port in &kernel.inputs {
                let mut number = || match port.int {
                    true => f64::from(random.i8(1..5)),
                    false => f64::from(random.i8(..)) / 64.0 + 1.0 / 256.0,
                };
                case.inputs
                    .push((0..case.shape(port).iter().product()).map(|_| number()).collect());
            }
            case
        })
    }

    fn shape(&self, port: &ltlc::Port) -> Vec<usize> {
        let axis =
            |axis: &ltlc::Axis| axis.size.map_or(0, |size| self.sizes[size]) + axis.offset as usize;
        [self.items].into_iter().chain(port.shape.iter().map(axis)).collect()
    }

    /// As `driver.c` reads it.
    fn text(&self, kernel: &Signature) -> String {
        let mut numbers = vec![self.items as f64, self.parameter, self.sizes.len() as f64];
        for (&size, lengths) in self.sizes.iter().zip(&self.lengths) {
            numbers.extend([size, lengths.len()].iter().chain(lengths).map(|&n| n as f64));
        }
        numbers.push(self.inputs.len() as f64);
        for (port, input) in kernel.inputs.iter().zip(&self.inputs) {
            numbers.extend([f64::from(port.int), input.len() as f64].iter().chain(input));
        }
        numbers.push(kernel.outputs.len() as f64);
        numbers.extend(
            kernel.outputs.iter().map(|port| self.shape(port).iter().product::<usize>() as f64),
        );
        numbers.iter().map(|number| format!("{number} ")).collect()
    }

    /// The arrays that `driver.c` prints, and whether each is a derivative.
    fn expected(&self, kernel: &Kernel<f64>) -> Vec<(Vec<f64>, bool)> {
        let signature = kernel.signature();
        let integers = |input: &Vec<f64>| Vec::from_iter(input.iter().map(|&x| x as i64));
        let integers = Vec::from_iter(self.inputs.iter().map(integers));
        let mut call = match signature.kind {
            KernelKind::Rules => kernel.call().gamma(self.parameter),
            _ => kernel.call().temperature(self.parameter),
        };
        let mut directions = Vec::new();
        for (index, port) in signature.inputs.iter().enumerate() {
            let (name, shape) = (port.name.as_str(), self.shape(port));
            if port.int {
                call = call.int_input(name, View::new(&integers[index], &shape).unwrap());
            } else {
                let view = || View::new(&self.inputs[index], &shape).unwrap();
                call = call.input(name, view());
                directions.push((name, view()));
            }
        }
        if !self.lengths[0].is_empty() {
            call = call.lengths(&signature.sizes[0], &self.lengths[0]);
        }
        let ones = signature.outputs.iter().map(|port| (port.name.as_str(), View::scalar(&1.0)));
        let all = call.second_order(&Vec::from_iter(ones), &directions).unwrap();
        let (outputs, gradients) = ((&all.outputs, false), (&all.gradients, true));
        let second = [(&all.tangents, true), (&all.hvps, true)];
        let printed = [outputs, outputs, gradients, outputs, gradients].into_iter().chain(second);
        let arrays = |(arrays, derivative): (&Arrays<f64>, bool)| {
            Vec::from_iter(arrays.iter().map(|(_, array)| (array.to_vec(), derivative)))
        };
        printed.flat_map(arrays).collect()
    }
}

/// Runs every kernel in both precisions through `driver.c`. `cc` and `runner` are programs, each
/// with its flags.
fn agrees_with_the_interpreter(source: &str, flags: &str, cc: (&str, &str), runner: (&str, &str)) {
    let ((cc, cc_flags), (runner, runner_flags)) = (cc, runner);
    let [Some(cc), Some(runner)] = [cc, runner].map(tool) else { return };
    let folder = Folder::new();
    copy(&folder, "tests/suite/compiled/driver.c");
    folder.write("kernels.ltl", source);
    let mut compile = command();
    compile.current_dir(folder.path("")).env("CC", &cc).args([
        "compile",
        "kernels.ltl",
        "-o",
        "kernels.o",
    ]);
    Run::of(compile.args(flags.split_whitespace())).ok();
    run(&folder, &cc, "-shared -nostdlib -Wl,--no-undefined,-z,text kernels.o -o alone.so").ok();

    let program = Program::from_source(source).unwrap();
    for signature in program.signatures() {
        let (name, cases) = (&signature.name, Case::all(signature));
        folder.write("cases", String::from_iter(cases.iter().map(|case| case.text(signature))));
        let reference = program.interpret::<f64>(name).unwrap();
        let expected = Vec::from_iter(cases.iter().flat_map(|case| case.expected(&reference)));
        let parameter = if signature.kind == KernelKind::Rules { "gamma" } else { "temperature" };
        let slack = if signature.smoothing == Smoothing::Sparse { 1e-2 } else { 1e-3 };
        for (precision, real, bounds) in
            [("f32", "float", [1e-5, slack]), ("f64", "double", [1e-9; 2])]
        {
            let macros = format!(
                "-DKERNEL=kernels_{name}_{precision} -DREAL={real} -DPARAMETER={parameter}"
            );
            run(&folder, &cc, &format!("{macros} {cc_flags} driver.c kernels.o -o driver")).ok();
            let printed = run(&folder, &runner, &format!("{runner_flags} ./driver cases")).ok();
            assert_eq!(printed.lines().count(), expected.len());
            for (index, (line, (want, derivative))) in printed.lines().zip(&expected).enumerate() {
                let got =
                    Vec::from_iter(line.split_whitespace().map(|x| x.parse::<f64>().unwrap()));
                let finite = want.iter().filter(|x| x.is_finite());
                let bound = bounds[usize::from(*derivative)]
                    * finite.fold(1.0, |most, x| x.abs().max(most));
                let close = |(got, want): (&f64, &f64)| got == want || (got - want).abs() <= bound;
                let agrees = got.len() == want.len() && got.iter().zip(want).all(close);
                assert!(agrees, "{name} in {precision}, array {index}:\n{got:?}\n{want:?}");
            }
        }
    }
}

#[test]
fn baseline_code_runs_on_the_plainest_x86_64() {
    agrees_with_the_interpreter(
        &source(),
        "--target x86_64-unknown-linux-gnu --cpu baseline",
        ("x86_64-linux-gnu-gcc", "-static"),
        ("qemu-x86_64", "-cpu qemu64"),
    );
}

#[test]
fn aarch64_code_runs_on_the_first_aarch64() {
    agrees_with_the_interpreter(
        &source(),
        "--target aarch64-unknown-linux-gnu",
        ("aarch64-linux-gnu-gcc", "-static"),
        ("qemu-aarch64", "-cpu cortex-a53"),
    );
}

fn runs_at_the_width_of_neon(source: &str) {
    agrees_with_the_interpreter(
        source,
        "--engine native --target aarch64-unknown-linux-gnu",
        ("aarch64-linux-gnu-gcc", "-static"),
        ("qemu-aarch64", "-cpu cortex-a53"),
    );
}

#[test]
fn c_for_neon_runs() {
    runs_at_the_width_of_neon(ltlc::cookbook::find("dtw").unwrap().source());
}

#[test]
#[ignore = "a C compiler takes minutes over it"]
fn every_kind_of_kernel_runs_as_c_for_neon() {
    runs_at_the_width_of_neon(&source());
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn a_wide_library_tests_the_cpu_when_it_is_called() {
    let [Some(cc), Some(qemu)] = ["cc", "qemu-x86_64"].map(tool) else { return };
    let folder = Folder::new();
    folder.write("f.ltl", "dp f(x: real) { return 2 * x }");
    folder.write(
        "main.c",
        r#"#include <stdio.h>
        #include "libf.h"
        int main(void) { return !puts(ltlc_status_text(f_f_f32_value(NULL))); }"#,
    );
    folder.ltlc("compile f.ltl --engine native --cpu x86-64-v3 -o libf.so").ok();
    run(&folder, cc, "main.c -L. -lf -o main").ok();
    let lacks = "this CPU lacks instructions that the library uses\n";
    let said = ["qemu64", "Haswell,-fma", "Haswell"]
        .map(|cpu| run(&folder, &qemu, &format!("-cpu {cpu} ./main")).ok());
    assert_eq!(said, [lacks, lacks, "the arguments, the sizes or an input is null\n"]);
    let refusal = folder.ltlc("compile f.ltl --engine native --cpu baseline -o libf.so").error();
    assert!(refusal.contains("needs AVX2 or NEON"), "{refusal}");
}

#[test]
fn the_default_code_stays_inside_the_memory_that_it_asks_for() {
    agrees_with_the_interpreter(
        &source(),
        "",
        ("cc", ""),
        ("valgrind", "--quiet --error-exitcode=9"),
    );
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn a_cpu_that_lacks_a_feature_gets_an_error_and_no_fault() {
    let [Some(cc), Some(qemu)] = ["cc", "qemu-x86_64"].map(tool) else { return };
    let folder = Folder::new();
    folder.write("f.ltl", TINY);
    folder.write_npy("x.npy", &[1], &[1.0f32]);
    folder.ltlc("compile f.ltl --cpu x86-64-v3 -o libf.so").ok();
    folder.write(
        "main.c",
        r#"#include <stdio.h>
        #include "libf.h"
        int main(void) {
            const char *missing = f_missing_cpu_feature();
            return !puts(missing ? missing : ltlc_status_text(f_f_f32_value(NULL)));
        }"#,
    );
    run(&folder, cc, "-O2 main.c -L. -lf -o main").ok();
    let said = ["qemu64", "Nehalem", "SandyBridge", "Haswell,-fma", "Haswell"]
        .map(|cpu| run(&folder, &qemu, &format!("-cpu {cpu} ./main")).ok());
    let ran = "the arguments, the sizes or an input is null\n";
    assert_eq!(said, ["ssse3\n", "avx\n", "avx2\n", "fma\n", ran]);

    let mut emulated = std::process::Command::new(qemu);
    emulated.current_dir(folder.path("")).args(["-cpu", "Nehalem", env!("CARGO_BIN_EXE_ltlc")]);
    let refusal = Run::of(emulated.args(["run", "f.ltl", "x.npy", "--library", "libf.so"])).error();
    assert!(refusal.contains("needs CPU features that this machine lacks: `avx`"), "{refusal}");
}
