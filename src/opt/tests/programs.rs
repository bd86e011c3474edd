//! Whole programs: values, derivatives and failed checks are the same after every pass.

use fastrand::Rng;
use ltlc_runtime::{Kernel, Signature};

use crate::interp::Derivatives;
use crate::interp::samples::{self, SMOOTHINGS, Sample, end_alike, lower_all};
use crate::ir::Function;
use crate::opt::{Pass, SIMPLIFY, optimisations};
use crate::{ad, cookbook};

/// Each is near the edge of what some pass may do.
const NEAR_MISSES: &str = include_str!("near_misses.ltl");
const SPECIAL: [f64; 4] = [f64::NEG_INFINITY, f64::NEG_INFINITY, f64::INFINITY, f64::NAN];

/// `passes` run on each derivative.
fn kernel(signature: &Signature, function: &Function, passes: &'static [Pass]) -> Kernel<f64> {
    let then_passes = |derive: fn(&mut Function)| {
        Box::new(move |function: &mut Function| {
            derive(function);
            passes.iter().for_each(|pass| pass.apply(function));
        })
    };
    let gradient = then_passes(ad::gradient);
    let second_order = then_passes(ad::second_order);
    samples::kernel(signature, function, Derivatives { gradient, second_order })
}

/// Gives how many samples passed the program's own checks.
fn compare(signature: &Signature, mut function: Function, rng: &mut Rng) -> usize {
    let samples = [0, 0, 0, 10].map(|percent_special| {
        Sample::new(signature, rng, |rng| match rng.u32(..100) < percent_special {
            true => rng.choice(SPECIAL).unwrap(),
            false => rng.f64() * 4.0 - 2.0,
        })
    });
    let run = |function: &Function, passes| {
        let kernel = kernel(signature, function, passes);
        samples.each_ref().map(|sample| sample.results(&kernel))
    };
    let expected = run(&function, &[]);
    let require_same = |function: &Function, passes, step: &str| {
        for (found, expected) in run(function, passes).iter().zip(&expected) {
            let is_same = end_alike(found, expected);
            let name = &signature.name;
            assert!(is_same, "`{name}` after {step}: {found:?}, not {expected:?}\n{function}");
        }
    };
    for pass in optimisations() {
        let before = function.to_string();
        pass.apply(&mut function);
        if function.to_string() != before {
            require_same(&function, &[], pass.name);
        }
    }
    require_same(&function, SIMPLIFY, "simplifying the derivatives");
    expected.iter().flatten().count()
}

fn compare_all(source: &str) {
    let mut rng = Rng::with_seed(0);
    let mut passed = || -> usize {
        let kernels = SMOOTHINGS.into_iter().flat_map(|smoothing| lower_all(source, smoothing));
        kernels.map(|(signature, function)| compare(&signature, function, &mut rng)).sum()
    };
    // A program's own checks may refuse most random arguments.
    assert!((0..10).any(|_| passed() > 0), "this never ran to its end:\n{source}");
}

#[test]
fn the_cookbook_keeps_its_results() {
    cookbook::all().iter().for_each(|example| compare_all(example.source()));
}

#[test]
fn near_misses_keep_their_results() {
    NEAR_MISSES.split("\n\n").for_each(compare_all);
}
