//! Logits that a kernel of rules refuses, and those near them that it must not.

use fastrand::Rng;
use ltlc::{ErrorKind, Kernel, Options, Program, Real, Scores, View};

use super::batch::Batch;

const RULES: &str = "atoms a, b, c; rule BD(a, b); rule F c";

/// The message, if the call is refused.
fn refusal<T: Real>(kernel: &Kernel<T>, batch: &Batch, gamma: f64) -> Option<String> {
    let logits = Vec::from_iter(batch.logits.iter().map(|&x| T::from_f64(x)));
    let call = kernel.call().input("logits", View::new(&logits, &batch.shape).unwrap());
    let error = call.lengths("L", &batch.lengths).gamma(gamma).value().err()?;
    assert_eq!(error.kind(), ErrorKind::Check);
    Some(error.to_string())
}

/// Each frame is the softmax of noise, after `written`.
fn distributions(lengths: &[usize], written: impl Fn(f64) -> f64) -> Batch {
    let mut rng = Rng::with_seed(1);
    let weights = [(); 50].map(|()| [(); 3].map(|()| (6.0 * rng.f64()).exp()));
    Batch::new(3, lengths, |atom, t| written(weights[t][atom] / weights[t].iter().sum::<f64>()))
}

#[test]
fn distributions_are_refused_unless_scores_is_chosen() {
    let program = Program::from_source(RULES).unwrap();
    let kernels = [program.interpret::<f32>("rules").unwrap(), program.jit("rules").unwrap()];
    let chosen = [
        Options::default().scores(Scores::Logits).parse(RULES),
        Program::from_source(&format!("{RULES}; scores logits")),
    ];
    let softmax = Program::from_source(&format!("{RULES}; scores softmax")).unwrap();
    let softmax = [softmax.interpret::<f32>("rules").unwrap(), softmax.jit("rules").unwrap()];
    let chosen = chosen.map(|program| program.unwrap().interpret::<f32>("rules").unwrap());
    let in_bfloat16 = |x: f64| f32::from_bits(((x as f32).to_bits() + 0x8000) & !0xffff).into();
    for batch in [
        distributions(&[1], |p| p),
        distributions(&[1], f64::ln),
        distributions(&[50, 2, 7, 3, 9], |p| p),
        distributions(&[50, 2, 7, 3, 9], f64::ln),
        distributions(&[50], |p| (p * 100.0).round() / 100.0),
        distributions(&[50], |p| in_bfloat16(p.ln())),
        Batch::new(3, &[4], |atom, t| f64::from(atom == t % 3).ln()),
    ] {
        for kernel in &kernels {
            let why = refusal(kernel, &batch, 1.0).unwrap();
            assert!(why.contains("`scores softmax`, in the source"), "{why}");
        }
        chosen.iter().for_each(|kernel| assert_eq!(refusal(kernel, &batch, 1.0), None));
        for kernel in &softmax {
            let is_logarithm = batch.logits.iter().any(|&x| x < 0.0);
            let asks = refusal(kernel, &batch, 1.0).map(|why| why.contains("their logarithms"));
            assert_eq!(asks, (!is_logarithm).then_some(true));
        }
    }
}

#[test]
fn ordinary_logits_are_not_taken_for_distributions() {
    let kernel = Program::from_source(RULES).unwrap().jit::<f32>("rules").unwrap();
    let mut rng = Rng::with_seed(2);
    let short = Vec::from_iter((0..20_000).map(|item| 1 + item % 3));
    let mut batches = vec![
        Batch::new(3, &short, |_, _| 3.0 * rng.f64() - 2.5),
        Batch::new(3, &short, |_, _| rng.f64()),
        Batch::new(3, &[9], |_, _| 0.0),
        Batch::new(3, &[9], |atom, _| [2.0, -0.5, -0.5][atom]),
    ];
    for (frame, logit) in [(0, 2.0), (1, -9.0), (49, 2.0), (20, f64::NAN)] {
        let mut batch = distributions(&[50], f64::ln);
        [0, 50].into_iter().for_each(|row| batch.logits[row + frame] = logit);
        batch.logits[100 + frame] = -9.0;
        batches.push(batch);
    }
    batches.iter().for_each(|batch| assert_eq!(refusal(&kernel, batch, 1.0), None));

    let lone = Program::from_source("atoms a; rule F a").unwrap().interpret::<f32>("rules");
    assert_eq!(refusal(&lone.unwrap(), &Batch::new(1, &[5], |_, _| 1.0), 1.0), None);
}

#[test]
fn logits_as_small_as_the_reciprocal_of_a_huge_gamma_are_refused() {
    for scores in ["logits", "softmax"] {
        let program = Program::from_source(&format!("{RULES}; scores {scores}")).unwrap();
        let kernel = program.jit::<f64>("rules").unwrap();
        for (gamma, size, is_refused) in [
            (1e12, 1e-12, true),
            (1e12, 1.0, false),
            (1e6, 1e-6, false),
            (1e12, 0.0, scores == "softmax"),
        ] {
            let batch = Batch::new(3, &[5], |atom, t| size * (atom as f64 - t as f64));
            let refusal = refusal(&kernel, &batch, gamma);
            assert_eq!(refusal.is_some(), is_refused, "{scores}, {gamma:e}, {size:e}");
        }
    }
}

#[test]
fn an_infinite_rule_leaves_the_others_their_gradient() {
    let batch = Batch::random(3, &[4, 30, 2, 9, 5], &mut Rng::with_seed(3));
    let kernel = |more| Program::from_source(&format!("{RULES}{more}")).unwrap();
    let finite = batch.run(&kernel("").interpret::<f64>("rules").unwrap(), &["mean_loss"], None);
    let program = kernel("; rule F[40, 50] a; rule G[40, 50] b");
    for kernel in [program.interpret::<f64>("rules").unwrap(), program.jit("rules").unwrap()] {
        let got = batch.run(&kernel, &["mean_loss"], None);
        assert_eq!(got.outputs[3], [f64::INFINITY; 5]);
        for (got, of_two) in [(&got.gradient, &finite.gradient), (&got.hvp, &finite.hvp)] {
            assert!(got.iter().zip(of_two).all(|(x, y)| (2.0 * x - y).abs() < 1e-9));
        }
    }
}
