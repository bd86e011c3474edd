//! Derivatives against finite differences, and the code and the tape that they cost.

mod formats;

use fastrand::Rng;
use ltlc_runtime::{Kernel, Signature, Smoothing};

use super::{gradient, second_order};
use crate::cookbook;
use crate::interp::Derivatives;
use crate::interp::samples::{self, Results, SMOOTHINGS, Sample, agree, lower_all, optimised};
use crate::ir::{Function, Table, TableKind};
use crate::opt::SIMPLIFY;

const CORNERS: &str = include_str!("corners.ltl");

fn kernel(signature: &Signature, function: &Function) -> Kernel<f64> {
    let derivatives =
        Derivatives { gradient: Box::new(gradient), second_order: Box::new(second_order) };
    samples::kernel(signature, function, derivatives)
}

fn dot(a: impl IntoIterator<Item = f64>, b: &[f64]) -> f64 {
    a.into_iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Whether the sample passed the program's own checks, and so could be compared.
fn follows_differences(kernel: &Kernel<f64>, sample: &Sample, context: &str) -> bool {
    const STEP: f64 = 1e-6;
    let Ok(here) = sample.results(kernel) else { return false };
    let [ahead, behind] = [STEP, -STEP].map(|step| {
        let mut moved = sample.clone();
        for input in &mut moved.inputs {
            input.reals.iter_mut().zip(&input.direction).for_each(|(x, along)| *x += step * along);
        }
        moved.results(kernel).unwrap()
    });
    let slopes = |of: fn(&Results) -> &[f64]| -> Vec<f64> {
        let slope = |(a, b): (&f64, &f64)| if a == b { 0.0 } else { (a - b) / (2.0 * STEP) };
        of(&ahead).iter().zip(of(&behind)).map(slope).collect()
    };
    let tangents = slopes(|all| &all.outputs);
    let hvps = slopes(|all| &all.gradients);
    assert!(agree(&here.tangents, &tangents, 1e-6), "{here:?}, not {tangents:?}: {context}");
    assert!(agree(&here.hvps, &hvps, 1e-6), "{here:?}, not {hvps:?}: {context}");
    let reals = sample.inputs.iter().filter(|input| !input.port.int);
    let backward = dot(reals.flat_map(|input| input.direction.clone()), &here.gradients);
    let forward = dot(sample.cotangents.iter().flat_map(|each| each.reals.clone()), &here.tangents);
    assert!(agree(&[backward], &[forward], 1e-10), "{backward}, not {forward}: {context}");
    true
}

fn check_by_differences(source: &str) {
    let mut rng = Rng::with_seed(1);
    for smoothing in SMOOTHINGS {
        for (signature, function) in lower_all(source, smoothing) {
            let kernels = [kernel(&signature, &function), kernel(&signature, &optimised(function))];
            let context = format!("`{}`, {smoothing:?}", signature.name);
            let samples =
                (0..100).map(|_| Sample::new(&signature, &mut rng, |rng| rng.f64() * 4.0 - 2.0));
            let compared = samples.filter(|sample| {
                kernels.iter().all(|kernel| follows_differences(kernel, sample, &context))
            });
            assert_eq!(compared.take(4).count(), 4, "{context} seldom runs to its end");
        }
    }
}

#[test]
fn the_cookbook_follows_finite_differences() {
    cookbook::all().iter().for_each(|example| check_by_differences(example.source()));
}

#[test]
fn corners_follow_finite_differences() {
    check_by_differences(CORNERS);
}

/// Too many shapes of rule for a loop each, and most of the rules at one level.
fn pooled_rules() -> String {
    let wrappers = ["F(a & #)", "G(b | #)", "(a U #)", "X(c | #)", "F[1, 3](b & #)", "(# W c)"];
    let deep = wrappers
        .iter()
        .cycle()
        .take(60)
        .fold("a".to_owned(), |inner, outer| outer.replace('#', &inner));
    let wide = (1..200).map(|frames| format!("rule G(a | F[0, {frames}] b)\n"));
    format!("atoms a, b, c\nscores softmax\nrule {deep}\n{}", String::from_iter(wide))
}

#[test]
fn pooled_rules_follow_finite_differences() {
    let (signature, function) = lower_all(&pooled_rules(), Smoothing::Soft).remove(0);
    // Long enough for the ten windows of the deep rule, which is else infinite.
    let sample =
        Sample::of_sizes(&signature, &[12], &mut Rng::with_seed(3), |rng| rng.f64() * 4.0 - 2.0);
    assert!(follows_differences(&kernel(&signature, &function), &sample, "pooled rules"));
}

#[test]
fn the_tape_of_pooled_rules_is_in_proportion_to_their_tables() {
    let cells = |function: &Function, tables: &[Table]| -> i128 {
        let lengths = |table: &Table| {
            function[*table].shape.iter().map(|axis| axis.evaluate(&|_| 1000, &|_| 0))
        };
        tables.iter().map(|table| lengths(table).product::<i128>()).sum()
    };
    let (_, mut function) = lower_all(&pooled_rules(), Smoothing::Soft).remove(0);
    let own = function.used_tables();
    assert!(own.iter().any(|&table| function[table].name == "pool"));
    gradient(&mut function);
    let mut tape = function.used_tables();
    tape.retain(|table| !own.contains(table) && function[*table].kind != TableKind::Accumulator);
    assert!((1..2 * cells(&function, &own)).contains(&cells(&function, &tape)));
}

#[test]
fn an_adjoint_of_zero_may_have_a_tangent() {
    let source = "dp f(x: [N], y: real) { return y * max(x[i] for i in 0..N) }";
    for smoothing in SMOOTHINGS {
        let (signature, function) = lower_all(source, smoothing).remove(0);
        let mut sample = Sample::new(&signature, &mut Rng::with_seed(2), Rng::f64);
        sample.inputs[1].reals = vec![0.0];
        assert!(follows_differences(&kernel(&signature, &function), &sample, source));
    }
}

/// The gradient of a dp with one input, `x: [4]`.
fn gradient_at(returned: &str, x: [f64; 4]) -> Vec<f64> {
    let source = format!("dp f(x: [4]) {{ return {returned} }}");
    let (signature, function) = lower_all(&source, Smoothing::Soft).remove(0);
    let mut sample = Sample::new(&signature, &mut Rng::with_seed(0), Rng::f64);
    (sample.inputs[0].reals, sample.cotangents[0].reals) = (x.into(), vec![1.0]);
    let results = sample.results(&kernel(&signature, &function)).unwrap();
    assert!(results.hvps.iter().chain(&results.tangents).all(|x| x.is_finite()), "{results:?}");
    results.gradients
}

#[test]
fn the_first_of_tied_candidates_wins() {
    let tied = [1.0; 4];
    assert_eq!(
        gradient_at("hardmax(x[i] for i in 0..4 if i > 0, x[0])", tied),
        [0.0, 1.0, 0.0, 0.0]
    );
    assert_eq!(gradient_at("hardmin(x[i] for i in rev(0..3), x[3])", tied), [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(
        gradient_at("hardmax(x[3 - j] for i in 0..4 for j in 0..i)", tied),
        [0.0, 0.0, 0.0, 1.0]
    );
}

#[test]
fn infinities_and_kinks_have_no_slope() {
    let x = [0.0, 1.0, f64::NEG_INFINITY, f64::INFINITY];
    assert_eq!(gradient_at("max(log(x[0]), x[1], x[2] * x[1])", x), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(gradient_at("min(max(x[i] for i in 0..4), x[1])", x), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(gradient_at("x[1] + x[3]", x), [0.0; 4]);
    assert_eq!(gradient_at("sqrt(x[0]) + abs(x[0])", x), [0.0; 4]);
}

fn simplified_gradient(example: &str, smoothing: Smoothing) -> String {
    let source = cookbook::find(example).unwrap().source();
    let mut function = optimised(lower_all(source, smoothing).remove(0).1);
    function.adjoint_facts.are_finite = true;
    gradient(&mut function);
    SIMPLIFY.iter().for_each(|pass| pass.apply(&mut function));
    function.to_string()
}

#[test]
fn a_flat_maximum_saves_its_weights() {
    insta::assert_snapshot!(simplified_gradient("dtw", Smoothing::Soft));
}

#[test]
fn a_hard_maximum_saves_its_winner() {
    insta::assert_snapshot!(simplified_gradient("viterbi", Smoothing::Hard));
}
