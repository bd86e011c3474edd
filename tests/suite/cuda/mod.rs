//! The CUDA engines, as far as a machine with no GPU can test them.

mod device_arrays;
#[cfg(target_os = "linux")]
mod libraries;
#[cfg(target_os = "linux")]
mod races;

use fastrand::Rng;
use ltlc::{KernelKind, Program, Smoothing, cookbook};

use crate::support::dp::{SMOOTHINGS, call, example, inputs};
use crate::support::{has_cuda_host, seeds};

/// A seed picks a recurrence of the cookbook, a smoothing and the threads of a block. The sizes lie
/// on both sides of a warp.
#[test]
fn recurrences_give_what_the_interpreter_does() {
    let is_recurrence = |example: &&cookbook::Example| {
        Program::from_source(example.source()).unwrap().signatures()[0].kind != KernelKind::Rules
    };
    let all = Vec::from_iter(cookbook::all().iter().filter(is_recurrence));
    for seed in seeds(if has_cuda_host() { 6 } else { 0 }) {
        let mut rng = Rng::with_seed(seed);
        let name = all[seed as usize * 5 % all.len()].name();
        let smoothing = SMOOTHINGS[(seed + seed / all.len() as u64) as usize % 3];
        let program = example(name, smoothing);
        let sizes =
            if name == "dag" { vec![35] } else { vec![rng.usize(33..40), 11, rng.usize(3..7)] };
        let inputs = inputs(&program.signatures()[0], &sizes, &mut rng);
        let exact = call(&program.interpret::<f64>(name).unwrap(), &inputs, 0.5).unwrap();
        let kernel = program.cuda_host_with::<f32>(name, [256, 64, 32][seed as usize / 2 % 3]);
        let got = call(&kernel.unwrap(), &inputs, 0.5).unwrap();
        got.assert_near::<f32>(&exact, smoothing, &format!("{name}, seed {seed}"));
    }
}

#[test]
fn the_usual_recurrences_have_their_threads_along_a_front() {
    for name in ["dtw", "crf", "ctc", "rnnt", "cky"] {
        for smoothing in SMOOTHINGS {
            let text = example(name, smoothing).emit::<f32>(name, "threads").unwrap();
            for pass in text.split("backward") {
                let (_, recurrence) = pass.split_once("\n  in order").expect(&text);
                let inside = recurrence.lines().skip(1).take_while(|line| line.starts_with("   "));
                assert!(inside.into_iter().any(|line| line.contains("across")), "{name}:\n{text}");
            }
        }
    }
}

#[test]
fn mined_rules_are_shared_out_among_the_threads() {
    let mut source = String::from("atoms a, b, c, d, e, f, g, h, i, j\nscores logits\n");
    for (kind, x, y) in ["BD", "FC", "Ip", "Ex"].into_iter().flat_map(|kind| {
        "abcde".chars().flat_map(move |x| "fghij".chars().map(move |y| (kind, x, y)))
    }) {
        source += &format!("rule {kind}({x}, {y})\n");
    }
    let text = Program::from_source(&source).unwrap().emit::<f32>("rules", "threads").unwrap();
    assert!(text.contains("across") && !text.contains("\n  as one thread"), "{text}");
}

#[test]
fn a_backward_pass_that_no_data_steer_needs_no_atomics() {
    for name in ["dtw", "cky", "mas", "crf"] {
        let text = example(name, Smoothing::Soft).emit::<f32>(name, "barriers").unwrap();
        assert!(text.contains("call barrier") && !text.contains("  add "), "{name}");
    }
    let text = example("ctc", Smoothing::Soft).emit::<f32>("ctc", "threads").unwrap();
    assert!(text.contains("adds atomically to logp_adjoint\n"), "{text}");
}

/// Whole numbers make ties, which a hard maximum must break as the interpreter does.
#[test]
fn a_scan_runs_in_blocks() {
    let source = "dp f(x: [N], y: [N]) {
      table v[2, N + 1] = 1
      for i in rev(0..N) {
        v[0, i] = max(x[i], y[i], v[0, i + 1])
        v[1, i] = max(v[1, i + 1], y[i])
      }
      return sum(v[0, i] - 2 * v[1, i] for i in 0..=N)
    }";
    for smoothing in [Smoothing::Soft, Smoothing::Hard] {
        let program = ltlc::Options::default().smoothing(smoothing).parse(source).unwrap();
        let text = program.emit::<f32>("f", "threads").unwrap();
        assert!(
            text.contains("across threads; writes v_within") && !text.contains("atomic"),
            "{text}"
        );
        let Some(kernel) = has_cuda_host().then(|| program.cuda_host::<f64>("f").unwrap()) else {
            return;
        };
        for length in [0, 1, 32, 33, 100] {
            let inputs = inputs(&program.signatures()[0], &[length], &mut Rng::with_seed(1));
            let inputs = Vec::from_iter(inputs.into_iter().map(|it| it.map(|x| (2.4 * x).round())));
            let exact = call(&program.interpret::<f64>("f").unwrap(), &inputs, 0.5).unwrap();
            let got = call(&kernel, &inputs, 0.5).unwrap();
            got.assert_near::<f64>(&exact, smoothing, &format!("{length} steps"));
        }
    }
}
