//! Swept nests are held to the interpreter's results for the nests as written.

use fastrand::Rng;
use ltlc_runtime::{Signature, Smoothing};

use super::skew;
use crate::interp::samples::{
    ROUNDING, SMOOTHINGS, Sample, agree, end_alike, lower_all, optimised, reverse_independent_loops,
};
use crate::ir::{Extent, Function, verify};
use crate::opt::SIMPLIFY;
use crate::{Options, Program, ad, cookbook, schedule};

const SWEPT: &str = include_str!("swept.ltl");

/// Empty, thin both ways, and over the edge of a strip.
const SHAPES: [[i64; 2]; 7] = [[0, 2], [2, 0], [1, 1], [5, 7], [2, 30], [256, 1], [259, 3]];

fn swept(function: Function) -> Option<Function> {
    let mut function = optimised(function);
    skew(&mut function, &mut Default::default(), Default::default()).then_some(())?;
    assert_eq!(verify(&function), Ok(()), "{function}");
    SIMPLIFY.iter().for_each(|pass| pass.apply(&mut function));
    Some(function)
}

fn lower(source: &str) -> (Signature, Function) {
    lower_all(source, Smoothing::Soft).remove(0)
}

fn sources() -> impl Iterator<Item = &'static str> {
    let bundled = ["banded_dtw", "dtw", "rnnt", "smith_waterman"]
        .map(|name| cookbook::find(name).unwrap().source());
    bundled.into_iter().chain(SWEPT.split("\n\n"))
}

#[test]
fn sweeps_keep_values_and_derivatives() {
    let mut rng = Rng::with_seed(0);
    for (source, smoothing) in sources().zip(SMOOTHINGS.into_iter().cycle()) {
        let (signature, plain) = lower_all(source, smoothing).remove(0);
        let function = swept(plain.clone()).unwrap_or_else(|| panic!("not swept:\n{source}"));
        let [expected, interpreted] = [plain, function.clone()]
            .map(|function| Program::interpret_core((signature.clone(), function)).unwrap());
        let program = Options::default().smoothing(smoothing).parse(source).unwrap();
        let compiled = program.jit(&signature.name).unwrap();
        for [rows, columns] in SHAPES {
            let sample = Sample::of_sizes(&signature, &[rows, columns, 3], &mut rng, Rng::f64);
            let expected = sample.results(&expected);
            for kernel in [&interpreted, &compiled] {
                let is_same = end_alike(&sample.results(kernel), &expected);
                assert!(is_same, "{rows} × {columns}, {smoothing:?}:\n{source}\n{function}");
            }
        }
    }
}

#[test]
fn the_rows_of_a_diagonal_can_run_backwards() {
    for source in sources() {
        let (signature, plain) = lower(source);
        let mut function = swept(plain.clone()).unwrap();
        reverse_independent_loops(&mut function);
        let sample = Sample::of_sizes(&signature, &[6, 7, 3], &mut Rng::with_seed(0), Rng::f64);
        let [expected, found] = [plain, function].map(|function| {
            sample
                .outputs(&Program::interpret_core((signature.clone(), function)).unwrap())
                .unwrap()
        });
        assert!(agree(&found, &expected, ROUNDING), "{source}");
    }
}

#[test]
fn tables_and_tapes_stay_in_proportion_to_the_cells() {
    let (_, plain) = lower(cookbook::find("dtw").unwrap().source());
    let mut gradient = swept(plain).unwrap();
    ad::gradient(&mut gradient);
    schedule::contract_storage(&mut gradient, &Default::default());
    for shape in
        [[10, 100_000], [100_000, 10], [1, 100_000], [100_000, 1], [257, 257], [1024, 1024]]
    {
        for table in gradient.used_tables() {
            let length = |extent: &Extent| extent.evaluate(&|size| shape[size], &|_| 0);
            let cells: i128 = gradient[table].shape.iter().map(length).product();
            let most = 4 * i128::from((shape[0] + 1) * (shape[1] + 1));
            assert!(cells <= most, "`{}` has {cells} cells at {shape:?}", gradient[table].name);
        }
    }
}

#[test]
fn a_nest_is_left_alone_if_it_has_lanes_or_no_fixed_distances() {
    for cell in [
        "v[i - 1, j] + v[i - 1, j - 1]",
        "v[i, j - 1]",
        "v[i, j - 1] + v[i - 1, j // 2]",
        "v[i, j - 1] + v[i - 1, M - j]",
        "v[i, j - 1] + (if j + 9 < M then v[i - 1, j + 9] else 0)",
    ] {
        let source = format!(
            "dp f(x: [N, M]) {{\n table v[N, M] = 1\n for i in 1..N, j in 1..M {{ v[i, j] = x[i, j] * ({cell}) }}\n return v[N - 1, M - 1]\n}}"
        );
        assert!(swept(lower(&source).1).is_none(), "{cell}");
    }
}

#[test]
fn dtw() {
    insta::assert_snapshot!(swept(lower(cookbook::find("dtw").unwrap().source()).1).unwrap());
}
