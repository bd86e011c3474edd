//! What `dp` expressions mean, and the clauses on infinities, NaN and precision.

use fastrand::Rng;
use ltlc::{Options, Program, Smoothing};

use crate::support::dp::{Results, SMOOTHINGS, Tensor, call, engines, example};
use crate::support::error_of;

const INF: f64 = f64::INFINITY;

/// The body of a `dp`, run on x = [2, -3, 0] and k = 7.
#[track_caller]
fn assert_gives(body: &str, value: f64, gradient: [f64; 3]) {
    let program = Program::from_source(&format!("dp f(x: [N], k: int) {{ {body} }}")).unwrap();
    for kernel in engines(&program) {
        let got =
            call(&kernel, &[Tensor::vector([2.0, -3.0, 0.0]), Tensor::scalar(7.0)], 1.0).unwrap();
        let errors = [error_of(&got.value, &[value], 1.0), error_of(&got.gradient, &gradient, 1.0)];
        assert!(errors.iter().all(|&error| error < 1e-12), "{body}: {got:?}");
    }
}

#[test]
fn integers_round_down_and_turn_into_reals_only_where_needed() {
    assert_gives("return -k // 2 + 10 * (-k % 3) + 100 * (k % -2) + k / 2", -80.5, [0.0; 3]);
    assert_gives(
        "return x[abs(6 - k)] + max(1, k) + min(i for i in 2..k) + k ^ 0",
        7.0,
        [0.0, 1.0, 0.0],
    );
    assert_gives("return max(0, 0, x[0] if k > 9) + sum(i for i in 0..0)", 2f64.ln(), [0.0; 3]);
    assert_gives("return logsumexp(0, 0) + 2 ^ -2", 2f64.ln() + 0.25, [0.0; 3]);
    assert_gives("return (-2) ^ 63 // (2 ^ 62)", -2.0, [0.0; 3]);
}

#[test]
fn powers_and_functions_have_their_slopes() {
    assert_gives("return x[0] ^ 5 - x[1] ^ (2) + x[0] ^ (-1)", 23.5, [79.75, 6.0, 0.0]);
    assert_gives("return abs(x[2]) + sqrt(x[2]) + hardmax(0, x[1])", 0.0, [0.0; 3]);
}

/// Each value is held to its own size, so that the tails and the neighbourhood of 0 count too.
#[test]
fn the_polynomials_of_the_functions_match_the_standard_library() {
    type Exact = fn(f64) -> f64;
    let functions: [(&str, Exact, Exact); 4] = [
        ("tanh", f64::tanh, |x| x.cosh().powi(-2)),
        ("sigmoid", |x| 1.0 / (1.0 + (-x).exp()), |x| (2.0 * (x / 2.0).cosh()).powi(-2)),
        ("sin", f64::sin, f64::cos),
        ("cos", f64::cos, |x| -x.sin()),
    ];
    let sizes = [0.0, 1e-300, 1e-9, 0.1, 0.249, 0.251, 1.0, 1.6, 3.0, 4.7, 22.0, 300.0, 1e6];
    for (name, function, derivative) in functions {
        let source = format!("dp f(x: real) {{ return {name}(x) }}");
        let [interpreter, jit] = engines(&Program::from_source(&source).unwrap());
        for x in sizes.into_iter().flat_map(|size| [size, -size]) {
            let got = call(&jit, &[Tensor::scalar(x)], 1.0).unwrap();
            for (got, exact) in [(got.value[0], function(x)), (got.gradient[0], derivative(x))] {
                assert!((got - exact).abs() <= 1e-13 * exact.abs(), "{name}({x}): {got}, {exact}");
            }
            let exact = call(&interpreter, &[Tensor::scalar(x)], 1.0).unwrap();
            got.assert_near::<f64>(&exact, Smoothing::Soft, name);
        }
        for x in [INF, -INF, f64::NAN] {
            let got = call(&jit, &[Tensor::scalar(x)], 1.0).unwrap().value[0];
            assert!(got == function(x) || got.is_nan() && function(x).is_nan(), "{name}({x})");
        }
    }
}

#[test]
fn a_real_power_is_ieee_s_but_for_nan() {
    let numbers = [0.0, 0.5, 1.0, 2.0, 3.0, 1e300, INF, f64::NAN];
    let numbers = Vec::from_iter(numbers.into_iter().flat_map(|x| [x, -x]));
    for kernel in engines(&Program::from_source("dp f(x: real, y: real) { return x ^ y }").unwrap())
    {
        for (&x, &y) in numbers.iter().flat_map(|x| numbers.iter().map(move |y| (x, y))) {
            let got = call(&kernel, &[x, y].map(Tensor::scalar), 1.0).unwrap().value[0];
            let exact = if x.is_nan() || y.is_nan() { f64::NAN } else { (x + 0.0).powf(y) };
            let is_near = exact.is_finite() && (got - exact).abs() <= 1e-12 * exact.abs();
            assert!(
                is_near || got == exact || got.is_nan() && exact.is_nan(),
                "{x} ^ {y} is {got}"
            );
        }
    }
    assert_gives("return x[2] ^ 1.5 + x[2] ^ (k - 6) + x[1] ^ 2.0", 9.0, [0.0, -6.0, 1.0]);
    assert_gives("return x[0] ^ x[1]", 0.125, [-3.0 / 16.0, 0.125 * 2f64.ln(), 0.0]);
}

#[test]
fn an_int_table_holds_indices() {
    let body = "table best[N + 1] = int 1
        for i in 0..N { best[i + 1] = if x[i] > x[best[i]] then i else best[i] }
        return x[best[N]] + max(best[0], 0) + sum(1 for i in 0..N, j in 0..i, 10)";
    assert_gives(body, 16.0, [1.0, 0.0, 0.0]);
}

#[test]
fn a_sum_of_sizes_must_match_them() {
    let source = "dp f(both: [N + M + 1], x: [N], y: [M]) { return both[N + M] + x[0] + y[0] }";
    for kernel in engines(&Program::from_source(source).unwrap()) {
        let inputs = |both: &[f64]| [both, &[10.0], &[20.0, 30.0]].map(Tensor::vector);
        assert_eq!(call(&kernel, &inputs(&[1.0, 2.0, 3.0, 4.0]), 1.0).unwrap().value, [34.0]);
        let error = call(&kernel, &inputs(&[1.0; 5]), 1.0).unwrap_err().to_string();
        assert!(error.contains("`N + M` is 4 in input `both`, and 3 by"), "{error}");
    }
}

#[test]
fn only_what_is_needed_is_evaluated() {
    assert_gives(
        "return if k < N and x[k] > 0 or k >= N or 1 // (k - 7) > 0 then x[0] else x[k]",
        2.0,
        [1.0, 0.0, 0.0],
    );
    assert_gives(
        "return sum(x[k] if k < N, x[1]) + (if x[1] > 0 then log(x[1]) else 0)",
        -3.0,
        [0.0, 1.0, 0.0],
    );
}

#[test]
fn a_shape_may_use_names_and_a_name_may_be_that_of_a_function() {
    let body = "let sum = max(k, N) // 2; table exp[sum + 1] = -1; exp[sum] = x[0]; return exp[0] * exp[3]";
    assert_gives(body, -2.0, [-1.0, 0.0, 0.0]);
}

#[test]
fn a_hard_tie_goes_to_the_first_candidate_in_loop_order() {
    assert_gives("return hardmax(x[0] - 2, x[1] + 3, x[2])", 0.0, [1.0, 0.0, 0.0]);
    assert_gives(
        "return hardmin(x[i] + 2 * i for i in rev(0..N) if i != 1, x[1] + 5)",
        2.0,
        [1.0, 0.0, 0.0],
    );
    assert_gives("return hardmax(x[i] + i for i in rev(0..N))", 2.0, [0.0, 0.0, 1.0]);
}

/// Holds the JIT in both precisions against the interpreter, and gives the interpreter's results.
#[track_caller]
fn exact(name: &str, smoothing: Smoothing, calls: &[(Vec<Tensor>, f64)]) -> Vec<Results> {
    let program = example(name, smoothing);
    let ([interpreter, double], single) = (engines(&program), program.jit::<f32>(name).unwrap());
    let check = |(at, (inputs, temperature)): (usize, &(Vec<Tensor>, f64))| {
        let context = format!("{name}, call {at}, temperature {temperature:e}");
        let exact = call(&interpreter, inputs, *temperature).unwrap();
        call(&double, inputs, *temperature)
            .unwrap()
            .assert_near::<f64>(&exact, smoothing, &context);
        call(&single, inputs, *temperature)
            .unwrap()
            .assert_near::<f32>(&exact, smoothing, &context);
        exact
    };
    calls.iter().enumerate().map(check).collect()
}

#[test]
fn an_infinite_candidate_has_no_weight_and_no_path_has_no_gradient() {
    let mut cost = Tensor::random(&[5, 3, 3], &mut Rng::with_seed(1));
    // Item 0 must go round the middle, item 1 has a wall across it, and item 2 has a sink.
    for (at, value) in [(4, INF), (12, INF), (13, INF), (14, INF), (19, -INF)] {
        cost.data[at] = value;
    }
    for smoothing in SMOOTHINGS {
        let got = exact("dtw", smoothing, &[(vec![cost.clone()], 1.0)]).remove(0);
        assert!(got.value[0].is_finite() && got.gradient[4] == 0.0 && got.hvp[4] == 0.0);
        assert!((got.gradient[0] - 1.0).abs() < 1e-12);
        assert_eq!(got.value[1..3], [INF, -INF]);
        assert_eq!((&got.gradient[9..27], &got.hvp[9..27]), (&[0.0; 18][..], &[0.0; 18][..]));
    }
}

#[test]
fn a_target_that_is_too_long_for_ctc_has_an_infinite_loss_and_no_gradient() {
    let inputs = vec![Tensor::random(&[2, 3], &mut Rng::with_seed(2)), Tensor::vector([1.0, 1.0])];
    let got = exact("ctc", Smoothing::Soft, &[(inputs, 1.0)]).remove(0);
    assert_eq!((got.value, got.gradient, got.hvp), (vec![INF], vec![0.0; 6], vec![0.0; 6]));
}

#[test]
fn nan_spoils_its_own_item_and_no_other() {
    for (name, shape) in [("dtw", &[6, 3, 4][..]), ("viterbi", &[6, 3, 2, 2])] {
        let clean = Tensor::random(shape, &mut Rng::with_seed(3));
        for smoothing in SMOOTHINGS {
            let program = example(name, smoothing);
            let expected =
                call(&program.interpret::<f64>(name).unwrap(), std::slice::from_ref(&clean), 1.0)
                    .unwrap();
            let kernel = program.jit::<f32>(name).unwrap();
            for at in (0..clean.data.len()).step_by(5) {
                let (mut spoilt, item) = (clean.clone(), at / 12);
                spoilt.data[at] = f64::NAN;
                let mut got = call(&kernel, &[spoilt], 1.0).unwrap();
                assert!(got.value[item].is_nan(), "{name}, {smoothing:?}, cell {at}");
                let cells = item * 12..item * 12 + 12;
                got.value[item] = expected.value[item];
                got.gradient[cells.clone()].copy_from_slice(&expected.gradient[cells.clone()]);
                got.hvp[cells.clone()].copy_from_slice(&expected.hvp[cells]);
                got.assert_near::<f32>(&expected, smoothing, name);
            }
        }
    }
}

#[test]
fn any_temperature_and_any_size_of_score_work() {
    let mut rng = Rng::with_seed(4);
    let scales = [
        (1.0, 1e-3),
        (1.0, 1e-12),
        (1.0, 1e-30),
        (1.0, 1e-200),
        (1.0, 50.0),
        (1.0, 1e4),
        (1.0, 1e30),
    ];
    let large = [
        (2f64.powi(20), 1.0),
        (2f64.powi(100), 1.0),
        (2f64.powi(100), 1e30),
        (2f64.powi(-100), 1.0),
    ];
    for (name, shape) in [("dtw", &[5, 4, 6][..]), ("dtw", &[9, 8]), ("viterbi", &[5, 4, 3, 3])] {
        let scores = Tensor::random(shape, &mut rng);
        let scaled = |&(scale, temperature): &(f64, f64)| {
            (vec![scores.clone().map(|x| x * scale)], temperature)
        };
        let calls: Vec<_> = scales.iter().chain(&large).map(scaled).collect();
        let best = exact(name, Smoothing::Hard, &calls).remove(0);
        for smoothing in [Smoothing::Soft, Smoothing::Sparse] {
            let got = exact(name, smoothing, &calls);
            assert!(
                got.iter()
                    .flat_map(|got| got.value.iter().chain(&got.gradient))
                    .all(|x| x.is_finite())
            );
            got[2].assert_near::<f64>(&best, smoothing, "nearly hard");
        }
    }
}

/// Holds `f32` against `f64`, at sizes where the interpreter would be slow.
#[track_caller]
fn long(name: &str, smoothing: Smoothing, inputs: &[Tensor], temperature: f64) -> Results {
    let program = example(name, smoothing);
    let exact = call(&program.jit::<f64>(name).unwrap(), inputs, temperature).unwrap();
    assert!(exact.value.iter().all(|value| value.is_finite()));
    let got = call(&program.jit::<f32>(name).unwrap(), inputs, temperature).unwrap();
    got.assert_near::<f32>(&exact, smoothing, &format!("{name} at temperature {temperature}"));
    exact
}

/// Soft-DTW's value, as its paper gives it.
fn soft_dtw(cost: &[f64], columns: usize, gamma: f64) -> f64 {
    let mut above: Vec<f64> = (0..=columns).map(|j| if j == 0 { 0.0 } else { INF }).collect();
    for costs in cost.chunks(columns) {
        let mut row = vec![INF];
        for (j, cost) in costs.iter().enumerate() {
            let (a, b, c) = (above[j], above[j + 1], row[j]);
            let least = a.min(b).min(c);
            let total = ((least - a) / gamma).exp()
                + ((least - b) / gamma).exp()
                + ((least - c) / gamma).exp();
            row.push(cost + least - gamma * total.ln());
        }
        above = row;
    }
    above[columns]
}

#[test]
fn precision_holds_on_1024_by_1024_cells() {
    let cost = [Tensor::random(&[1024, 1024], &mut Rng::with_seed(5)).map(f64::abs)];
    let soft = long("dtw", Smoothing::Soft, &cost, 0.1);
    assert!(error_of(&soft.value, &[soft_dtw(&cost[0].data, 1024, 0.1)], 1.0) < 1e-9);
    long("dtw", Smoothing::Sparse, &cost, 1.0);
}

#[test]
fn precision_holds_over_20000_frames() {
    const T: usize = 20_000;
    let mut rng = Rng::with_seed(6);
    let shapes: [&[usize]; 4] = [&[4, T, 3], &[3, 3], &[3], &[3]];
    let crf = shapes.map(|shape| Tensor::random(shape, &mut rng));
    for smoothing in SMOOTHINGS {
        let marginals = long("crf", smoothing, &crf, 1.0).gradient;
        assert!(
            marginals[..4 * T * 3]
                .chunks(3)
                .all(|frame| (frame.iter().sum::<f64>() - 1.0).abs() < 1e-9)
        );
    }
    let target: Vec<_> = (0..12).map(|_| f64::from(rng.u8(1..5))).collect();
    let logp = Tensor::random(&[T, 5], &mut rng).map(|x| x - 1.0);
    long("ctc", Smoothing::Soft, &[logp, Tensor::vector(target)], 1.0);
}

#[test]
fn a_long_sum_keeps_its_small_terms() {
    let source = "dp f(x: [N], shared g: real) { return sum(g * x[i] for i in 0..N) + logsumexp(x[i] - 16 for i in 1..N, x[0] - 1) }";
    let program = Program::from_source(source).unwrap();
    let inputs =
        [Tensor::vector([&[1.0][..], &[f64::from(1e-4f32); 19_999]].concat()), Tensor::scalar(1.0)];
    let exact = call(&program.interpret::<f64>("f").unwrap(), &inputs, 1.0).unwrap();
    let got = call(&program.jit::<f32>("f").unwrap(), &inputs, 1.0).unwrap();
    got.assert_near::<f32>(&exact, Smoothing::Soft, "a long sum");
}

#[test]
fn the_logarithm_of_a_tiny_softplus_is_its_argument() {
    assert_gives("return log(max(0, 100 * x[1]))", -300.0, [0.0, 100.0, 0.0]);
    assert_gives("return log(logsumexp(0, 50 * x[i] for i in 1..2))", -150.0, [0.0, 50.0, 0.0]);
    let nested = "return log(max(0, 50 * x[1] + max(x[0], x[0])))";
    assert_gives(nested, -148.0 + 2f64.ln(), [1.0, 50.0, 0.0]);
}

#[test]
fn small_factors_that_compound_keep_their_precision() {
    let steps =
        ["2 * v[i] + max(0, x[i])", "(v[i] + max(0, x[i])) / 0.5", "max(v[i] + v[i], x[i])"];
    let inputs = [Tensor::vector([-17.0; 14])];
    for step in steps {
        let body =
            format!("table v[N + 1] = 0; for i in 0..N {{ v[i + 1] = {step} }}; return v[N]");
        let program = Program::from_source(&format!("dp f(x: [N]) {{ {body} }}")).unwrap();
        let exact = call(&program.interpret::<f64>("f").unwrap(), &inputs, 1.0).unwrap();
        let got = call(&program.jit::<f32>("f").unwrap(), &inputs, 1.0).unwrap();
        got.assert_near::<f32>(&exact, Smoothing::Soft, step);
    }
}

#[test]
fn factors_that_compound_do_not_overflow_an_adjoint() {
    let doubled = "table v[201] = 0; v[0] = x; for i in 0..200 { v[i + 1] = 2 * v[i] }";
    for (body, x, y) in [
        ("return x * x * y * y".to_owned(), 2f64.powi(-80), 2f64.powi(80)),
        ("return x * x * y * y".to_owned(), 2f64.powi(80), 2f64.powi(-80)),
        ("return x * 1e-60 * 1e60 + y".to_owned(), 1.0, 1.0),
        ("return x * 1e60 * 1e-60 + y".to_owned(), 1.0, 1.0),
        (format!("{doubled}; return v[200] * 2 ^ -200 + y"), 1.0, 1.0),
    ] {
        let program =
            Program::from_source(&format!("dp f(x: real, y: real) {{ {body} }}")).unwrap();
        let inputs = [x, y].map(Tensor::scalar);
        let exact = call(&program.interpret::<f64>("f").unwrap(), &inputs, 1.0).unwrap();
        let got = call(&program.jit::<f32>("f").unwrap(), &inputs, 1.0).unwrap();
        assert!(error_of(&got.gradient, &exact.gradient, 1e-3) < 1e-6, "{body}: {got:?}");
    }
}

#[test]
fn a_repeated_candidate_adds_no_curvature_at_any_temperature() {
    let inputs = [Tensor::random(&[40], &mut Rng::with_seed(7))];
    for term in ["max(x[i], x[i], x[i])", "max(max(x[i], x[i]), x[i] for k in 0..N)"] {
        for smoothing in [Smoothing::Soft, Smoothing::Sparse] {
            let source = format!("dp f(x: [N]) {{ return sum({term} for i in 0..N) }}");
            let program = Options::default().smoothing(smoothing).parse(&source).unwrap();
            let ([interpreter, double], single) = (engines(&program), program.jit("f").unwrap());
            for tau in [1e-3, 1e-4, 1e-5, 1e-7, 1e-15, 1e-30] {
                for (got, bound) in [
                    (call(&interpreter, &inputs, tau), 1e-9),
                    (call(&double, &inputs, tau), 1e-9),
                    (call::<f32>(&single, &inputs, tau), 1e-3),
                ] {
                    let error = error_of(&got.unwrap().hvp, &[0.0; 40], 1.0);
                    assert!(error <= bound, "{term}, {smoothing:?}, at {tau:e}: {error:e}");
                }
            }
        }
    }
}

/// The value of a `dp` of `x`, which holds ones, and the integer `n`, from every engine.
#[track_caller]
fn assert_value(body: &str, length: usize, n: f64, value: f64) {
    let program = Program::from_source(&format!("dp f(x: [N], n: int) {{ {body} }}")).unwrap();
    for kernel in engines(&program) {
        let got = call(&kernel, &[Tensor::vector(vec![1.0; length]), Tensor::scalar(n)], 1.0);
        assert_eq!(got.unwrap().value, [value], "{body}");
    }
}

/// With the least n, `n + (i - 3)` would overflow in just the iterations that the guard leaves out.
#[test]
fn an_integer_that_is_never_computed_may_overflow() {
    for (term, value) in [
        ("(if n + (i - 3) < i then x[i] else 0)", 7.0),
        ("sum(x[i] for k in n + (i - 3)..n + (i - 3) + N)", 70.0),
        ("x[i] * (min(n + (i - 3), i) - n)", 21.0),
        ("x[i] * (n + (i - 3)) / n", 7.0),
    ] {
        assert_value(
            &format!("return sum({term} for i in 0..N if i >= 3)"),
            10,
            i64::MIN as f64,
            value,
        );
    }
}

#[test]
fn an_empty_table_with_an_enormous_axis_takes_no_time_to_fill() {
    let body = "table v[n, N] = 0.5
      for i in 1..N { v[0, i] = max(v[0, i - 1], x[i]) }
      return max(0, v[0, i] for i in 0..N)";
    assert_value(body, 0, 1e18, 0.0);
}

#[test]
fn an_empty_input_with_enormous_axes_takes_no_time_to_copy() {
    let source = "dp f(w: [A, B, C], x: [T]) {
      return sum(max(x[t], w[a, b, c] for c in 0..C for a in 0..A for b in 0..B) for t in 0..T) }";
    let program = Program::from_source(source).unwrap();
    let w = Tensor { shape: vec![i32::MAX as usize, i32::MAX as usize, 0], data: Vec::new() };
    let inputs = [w, Tensor::vector([1.0, 2.0])];
    let narrow = call(&program.jit::<f32>("f").unwrap(), &inputs, 1.0);
    for got in
        engines(&program).map(|kernel| call(&kernel, &inputs, 1.0)).into_iter().chain([narrow])
    {
        let got = got.unwrap();
        assert!(error_of(&got.value, &[3.0], 1.0) < 1e-6, "{got:?}");
        assert!(error_of(&got.gradient, &[1.0; 2], 1.0) < 1e-6, "{got:?}");
    }
}

#[test]
fn an_empty_loop_takes_no_time_when_it_is_swapped_with_an_enormous_one() {
    let body = "table v[n, N] = 0
      for j in 0..N { for i in 0..n { v[i, j] = x[j] } }
      return sum(v[i, j] for j in 0..N for i in 0..n)";
    assert_value(body, 0, 1e18, 0.0);
}

#[test]
fn a_limit_that_is_never_reached_takes_no_memory() {
    let ends = [
        "(if n < N then n else N)",
        "(if n > 0 and n < N then n else N)",
        "N % n",
        "(N - 1) % n + 1",
        "(if x[0] > 9 then n else N)",
    ];
    for end in ends {
        let scan = format!(
            "table v[N + 1] = 0; for i in 0..{end} {{ v[i + 1] = logsumexp(v[i], x[i]) }}
             return exp(v[N]) + exp(logsumexp(log(x[i]) for i in 0..{end}))"
        );
        let program = Program::from_source(&format!("dp f(x: [N], n: int) {{ {scan} }}")).unwrap();
        for kernel in engines(&program) {
            let got =
                call(&kernel, &[Tensor::vector([1.0; 3]), Tensor::scalar(1e15)], 1.0).unwrap();
            let e = 1f64.exp();
            assert!(error_of(&got.value, &[3.0 * e + 4.0], 1.0) < 1e-12, "{end}: {got:?}");
            assert!(error_of(&got.gradient, &[e + 1.0; 3], 1.0) < 1e-12, "{end}: {got:?}");
        }
    }
}

/// The passes drop this table, so the call's limit on memory never sees it.
#[test]
fn a_table_has_at_most_2_to_the_38_cells() {
    let source = "dp f(x: real, rows: int, columns: int) { table v[rows, columns] = 0; return x }";
    let kernel = Program::from_source(source).unwrap().jit::<f64>("f").unwrap();
    let [most, huge] = [19, 62].map(|bits| 2f64.powi(bits));
    for (rows, columns, fits) in [
        (most, most, true),
        (most, most + 1.0, false),
        (huge, huge, false),
        (huge, 0.0, true),
        (-huge, -huge, true),
    ] {
        match call(&kernel, &[1.0, rows, columns].map(Tensor::scalar), 1.0) {
            Ok(got) => assert!(fits && got.value == [1.0], "{rows} by {columns}"),
            Err(error) => assert!(!fits && error.to_string().contains("limit of 2^38"), "{error}"),
        }
    }
}

#[test]
fn a_faint_candidate_keeps_its_curvature_at_a_low_temperature() {
    let program = Program::from_source("dp f(x: [N]) { return max(x[0], x[1]) }").unwrap();
    let (inputs, tau) = ([Tensor::vector([0.0, -14.0 / 1048576.0])], 1.0 / 1048576.0);
    let exact = call(&program.interpret::<f64>("f").unwrap(), &inputs, tau).unwrap();
    let got = call(&program.jit::<f32>("f").unwrap(), &inputs, tau).unwrap();
    got.assert_near::<f32>(&exact, Smoothing::Soft, "a weight of 1e-6");
}

/// With no transitions, a CRF's marginals are each frame's softmax.
#[test]
fn a_running_total_may_rise_or_fall_and_come_back() {
    const T: usize = 16_000;
    let kernel = example("crf", Smoothing::Soft).jit::<f32>("crf").unwrap();
    let noise = Tensor::random(&[T, 3], &mut Rng::with_seed(8));
    for (level, tau) in [(2500.0, 1.0), (-2500.0, 1.0), (30.0, 0.01)] {
        let shifted = |(at, x): (usize, &f64)| {
            f64::from((x * tau + if at < 3 * T / 2 { level } else { -level }) as f32)
        };
        let data = Vec::from_iter(noise.data.iter().enumerate().map(shifted));
        let softmax = |frame: &[f64]| {
            let weights = [0, 1, 2].map(|s| ((frame[s] - frame[0]) / tau).exp());
            weights.map(|weight| weight / weights.iter().sum::<f64>())
        };
        let marginals = Vec::from_iter(data.chunks(3).flat_map(softmax));
        let zeros = |shape: &[usize]| Tensor::random(shape, &mut Rng::with_seed(0)).map(|_| 0.0);
        let inputs = [Tensor { shape: vec![T, 3], data }, zeros(&[3, 3]), zeros(&[3]), zeros(&[3])];
        let got = call(&kernel, &inputs, tau).unwrap().gradient;
        assert!(error_of(&got[..3 * T], &marginals, 1e-3) < 1e-3, "{level} at {tau}");
    }
}

/// Holds the JIT against the interpreter, in both precisions.
#[track_caller]
fn assert_precise(source: &str, inputs: &[Tensor]) {
    let program = Program::from_source(source).unwrap();
    let [interpreter, double] = engines(&program);
    let exact = call(&interpreter, inputs, 1.0).unwrap();
    call(&double, inputs, 1.0).unwrap().assert_near::<f64>(&exact, Smoothing::Soft, source);
    let single = call(&program.jit::<f32>("f").unwrap(), inputs, 1.0).unwrap();
    single.assert_near::<f32>(&exact, Smoothing::Soft, source);
}

/// The labels have exactly the counts that zero scores expect, so the gradient is 0.
#[test]
fn the_gradient_of_a_fitted_crf_keeps_its_precision() {
    let source = "dp f(y: int[T], shared trans: [S, S], shared bias: [S]) {
      table v[T, S] = 0
      for t in 1..T, s in 0..S { v[t, s] = bias[s] + max(v[t - 1, p] + trans[p, s] for p in 0..S) }
      let gold = sum(trans[y[t - 1], y[t]] + bias[y[t]] for t in 1..T)
      return max(v[T - 1, s] for s in 0..S) - gold }";
    let every_pair = [0.0, 0.0, 1.0, 0.0, 2.0, 1.0, 1.0, 2.0, 2.0];
    let labels = Tensor::vector(Vec::from_iter(every_pair.into_iter().cycle().take(2998)));
    let trans = Tensor { shape: vec![3, 3], data: vec![0.0; 9] };
    assert_precise(source, &[labels, trans, Tensor::vector([0.0; 3])]);
}

#[test]
fn cells_that_are_added_together_keep_their_precision() {
    let doubling = "v[i] = v[i - 1] + v[i - 2] + max(0, x[i])";
    let within_a_maximum = "v[i] = max(v[i - 1] + v[i - 2], x[i])";
    let nested = "u[i] = max(u[i - 1], x[i]) + 1e-9; v[i] = v[i - 1] + u[i]";
    for (step, length, score) in [
        (doubling, 30, -17.0),
        (within_a_maximum, 30, -17.0),
        (within_a_maximum, 80, -40.0),
        (nested, 3000, -19.0),
    ] {
        let source = format!(
            "dp f(x: [N]) {{ table u[N] = 0; table v[N] = 0; for i in 2..N {{ {step} }}; return v[N - 1] }}"
        );
        assert_precise(&source, &[Tensor::vector(vec![score; length])]);
    }
}
