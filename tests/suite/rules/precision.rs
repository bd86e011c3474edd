//! The precision clause, on long traces and at extreme gammas and logits.

use fastrand::Rng;
use ltlc::{Kernel, Program, Real};

use super::batch::{Batch, Results};
use super::reference::log_odds;
use crate::support::error_of;

const FRAMES: usize = 20_000;

/// Every kind of step, with atoms for triggers, since a compound one may round either way.
const RULES: &str = "
atoms a, b, c, d
rule F a; rule G b; rule BD(a, b); rule FC(c, d); rule Once(c)
rule G(a -> F b); rule G(c -> F[2, 700] d); rule a U b; rule F(c W d); rule G[5, 15000](a S c)
rule G(a -> previously[2, 700] b); rule F(c since d); rule G(d -> historically prev a)
";

const SIGNAL_RULES: &str = "
atoms a, b, c, d
rule G(a > -0.3 -> F[0, 700] abs(b - c) < 0.1); rule F(sqrt((a - 1) ^ 2 + b ^ 2) < 1.5 since d)
rule (c / 3 >= a - 9) U[5, 15000] 1000 * d > 5000
";

struct Engines {
    exact: Kernel<f64>,
    single: Kernel<f32>,
    double: Kernel<f64>,
}

impl Engines {
    fn new(source: &str) -> Engines {
        let program = Program::from_source(source).unwrap();
        Engines {
            exact: program.interpret("rules").unwrap(),
            single: program.jit("rules").unwrap(),
            double: program.jit("rules").unwrap(),
        }
    }

    /// Returns the number of arrays that the clause covers.
    fn check(&self, batch: &Batch, of: &str, gamma: f64, context: &str) -> usize {
        let exact = batch.run(&self.exact, &[of], Some(gamma));
        let check = Check { engines: self, batch, of, gamma, exact, context };
        check.of(&self.single, f32::EPSILON.into()) + check.of(&self.double, f64::EPSILON)
    }
}

struct Check<'a> {
    engines: &'a Engines,
    batch: &'a Batch,
    of: &'a str,
    gamma: f64,
    exact: Results,
    context: &'a str,
}

impl Check<'_> {
    /// The clause leaves out an array that one rounding of the inputs moves by a tenth of its bound.
    fn of<T: Real>(&self, kernel: &Kernel<T>, epsilon: f64) -> usize {
        let Check { batch, of, gamma, context, .. } = *self;
        let mut errors = batch.run(kernel, &[of], Some(gamma)).errors::<T>(&self.exact);
        if errors.iter().any(|&(_, share)| share > 1.0) {
            let (mut rounded, mut rng) = (batch.clone(), Rng::with_seed(0));
            rounded.logits.iter_mut().for_each(|x| *x *= 1.0 + epsilon * f64::from(rng.i8(-1..=1)));
            let moved = rounded.run(&self.engines.exact, &[of], Some(gamma));
            let mut moves = moved.errors::<T>(&self.exact).into_iter();
            errors.retain(|_| moves.next().is_some_and(|(_, share)| share < 0.1));
        }
        let covered = errors.len();
        errors.retain(|&(_, share)| share > 1.0);
        assert!(errors.is_empty(), "{errors:?} in {}: {context}, gamma {gamma:e}, {of}", T::NAME);
        covered
    }
}

/// The arrays of one call, in both precisions.
const ARRAYS: usize = 20;

#[test]
fn twenty_thousand_frames() {
    let engines = Engines::new(RULES);
    let rng = &mut Rng::with_seed(1);
    let traces = [
        ("noise", Batch::random(4, &[FRAMES], rng)),
        // A plain f32 sum loses the many small terms beside the large one.
        ("one peak", Batch::new(4, &[FRAMES], |atom, t| if t == atom { 0.5 } else { -15.0 })),
        ("level", Batch::new(4, &[FRAMES], |atom, _| [0.1, -0.3, 2.0, -7.0][atom])),
    ];
    for (name, batch) in traces {
        assert_eq!(engines.check(&batch, "rules", 1.0, name), ARRAYS, "{name}");
    }
}

#[test]
fn twenty_thousand_frames_of_real_signals() {
    let batch = Batch::random(4, &[FRAMES], &mut Rng::with_seed(5));
    assert_eq!(Engines::new(SIGNAL_RULES).check(&batch, "rules", 1.0, "noise"), ARRAYS);
}

#[test]
fn twenty_thousand_frames_in_a_ragged_batch() {
    let batch = Batch::random(4, &[3, FRAMES, 700, 64, 1], &mut Rng::with_seed(2));
    assert_eq!(Engines::new(RULES).check(&batch, "loss", 1.0, "noise"), ARRAYS);
}

#[test]
fn extreme_gammas_and_logits() {
    let gammas = [1e-30, 1e-6, 0.01, 1.0, 900.0, 1e6, 1e30];
    let scales = [1e-30, 1e-6, 1e-3, 1.0, 100.0, 1e6, 1e30];
    for scores in ["logits", "softmax"] {
        let engines = Engines::new(&format!("{RULES}scores {scores}"));
        let (rng, mut covered) = (&mut Rng::with_seed(3), 0);
        let mut cases =
            Vec::from_iter(gammas.into_iter().flat_map(|gamma| scales.map(|scale| (gamma, scale))));
        // The kernel refuses this one.
        cases.retain(|&case| case != (1e30, 1e-30));
        for &(gamma, scale) in &cases {
            let lengths = if rng.bool() { &[70][..] } else { &[9, 1, 20, 5] };
            let batch = Batch::new(4, lengths, |_, _| scale * (4.0 * rng.f64() - 2.5));
            let of = rng.choice(["rules", "loss", "mean_loss"]).unwrap();
            covered += engines.check(&batch, of, gamma, &format!("{scores} of size {scale:e}"));
        }
        assert!(covered * 10 >= 9 * ARRAYS * cases.len(), "{covered} arrays");
    }
}

/// A class that is all but certain, tied, masked, or one of very many.
#[test]
fn a_softmax_keeps_its_digits() {
    let masked = f64::from(f32::MIN);
    let frames = [
        [0.0, 200.0, -3.0, 1.0],
        [2.5, 2.5, -1.0, 2.5],
        [masked, masked, masked, masked],
        [masked, 3.0, masked, masked],
        [f64::NEG_INFINITY, f64::NEG_INFINITY, -7.0, f64::NEG_INFINITY],
        [1.0, f64::NEG_INFINITY, f64::NEG_INFINITY, 1.5],
        [0.0, 1.0, f64::INFINITY, -1.0],
        [f64::NEG_INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY],
    ];
    let engines = Engines::new("atoms a, b, c, d; scores softmax; a; b; c; d");
    for frame in frames {
        let batch = Batch::new(4, &[1], |atom, _| frame[atom]);
        // Measured from the top, which the masks would otherwise make absorb their differences.
        let top = frame.into_iter().filter(|x| x.is_finite()).reduce(f64::max).unwrap_or(0.0);
        let expected = log_odds(&frame.map(|logit| vec![logit - top])).concat();
        assert!(error_of(&batch.value(&engines.exact)[0], &expected, 1.0) <= 1e-12, "{frame:?}");
        assert_eq!(engines.check(&batch, "mean_loss", 1.0, &format!("{frame:?}")), ARRAYS);
    }

    let crowded = Batch::new(4, &[1], |atom, _| [1.0, f64::INFINITY][atom % 2]);
    let finite = Engines::new("atoms a, b, c, d; scores softmax; a; c");
    assert_eq!(crowded.value(&finite.single)[0], [f64::NEG_INFINITY; 2]);

    let classes = Vec::from_iter((0..5_000).map(|class| format!("x{class}")));
    let engines =
        Engines::new(&format!("atoms {}; scores softmax; F x0; G x2", classes.join(", ")));
    let batch = Batch::new(classes.len(), &[9], |class, _| if class < 2 { 1.0 } else { -8.3 });
    assert_eq!(engines.check(&batch, "rules", 1.0, "many classes"), ARRAYS);
}

/// The clause would excuse any result here, since one rounding of the mask is 64.
#[test]
fn a_masked_class_costs_no_digits() {
    let lengths = [300, 40];
    let rng = &mut Rng::with_seed(6);
    let batch =
        Batch::new(4, &lengths, |atom, _| if atom == 1 { -1e9 } else { 8.0 * rng.f64() - 4.0 });
    for scores in ["logits", "softmax"] {
        let engines = Engines::new(&format!("{RULES}scores {scores}"));
        let exact = batch.run(&engines.exact, &["mean_loss"], None);
        let got = batch.run(&engines.single, &["mean_loss"], None);
        let errors = got.errors::<f32>(&exact);
        assert!(errors.iter().all(|&(_, share)| share <= 1.0), "{scores}: {errors:?}");
        let small = |rules: &[f64]| Vec::from_iter(rules.iter().map(|x| x.clamp(-1e3, 1e3)));
        assert!(
            error_of(&small(&got.outputs[0]), &small(&exact.outputs[0]), 1.0) <= 1e-7,
            "{scores}"
        );
    }
}

#[test]
fn infinite_logits_are_exact() {
    let (engines, rng) = (Engines::new(RULES), &mut Rng::with_seed(4));
    for round in 0..12 {
        let lengths = if round % 2 == 0 { &[6][..] } else { &[9, 1, 70, 5] };
        let batch = Batch::new(4, lengths, |_, _| match rng.u8(..12) {
            0 => f64::INFINITY,
            1..4 => f64::NEG_INFINITY,
            _ => 4.0 * rng.f64() - 2.0,
        });
        assert_eq!(engines.check(&batch, "rules", 1.0, &format!("round {round}")), ARRAYS);
    }
}
