//! Derived kernels: entropy, the k best, samples, and the temperature as an input.

mod programs;
mod random;

use fastrand::Rng;
use ltlc::{Derived, ErrorKind, Kernel, Options, Program, Smoothing, View};

use crate::support::dp::{Tensor, example};
use crate::support::{Folder, error_of};

fn derived(source: &str, derived: Derived) -> Kernel<f64> {
    Program::from_source(source).unwrap().derive("f", derived).unwrap().jit("f").unwrap()
}

const CHOICE: &str = "dp f(x: [N]) { return max(x[i] for i in 0..N) }";

#[test]
fn what_is_no_path_program_is_refused_at_its_expression() {
    let refusal = |value: &str, derived| {
        let source =
            format!("dp f(x: [N]) {{\n  let m = max(x[i] for i in 0..N)\n  return {value}\n}}");
        Program::from_source(&source).unwrap().derive("f", derived).unwrap_err().to_string()
    };
    let hard = Options::default().smoothing(Smoothing::Hard).parse(CHOICE).unwrap();
    let rules = Program::from_source("atoms a; rule F a").unwrap();
    let refusals = [
        refusal("1 + 2 * m + x[0]", Derived::Entropy),
        refusal("x[0] + tanh(m)", Derived::Best),
        refusal("hardmax(0, m) + 1", Derived::Samples),
        refusal("if m > 0 then m else 0", Derived::Entropy),
        refusal("m - max(x[0], 0) + 1", Derived::Entropy),
        refusal("max(x[0], x[1] - m)", Derived::Best),
        refusal("m + (if x[0] > 0 then 1 else 0)", Derived::Kl),
        hard.derive("f", Derived::Samples).unwrap_err().to_string(),
        rules.derive("rules", Derived::Entropy).unwrap_err().to_string(),
    ];
    insta::assert_snapshot!(refusals.join("\n\n"));
}

#[test]
fn only_what_the_value_depends_on_is_judged() {
    let source =
        "dp f(x: [N]) { let m = max(x[i] for i in 0..N); output twice = 2 * m; return 1 - m }";
    let outputs = derived(source, Derived::Entropy).call().input("x", &[0.0; 4]).value().unwrap();
    let got = Vec::from_iter(outputs.iter().map(|(_, array)| array[0]));
    let ln = 4f64.ln();
    assert!(error_of(&got, &[1.0 - ln, 2.0 * ln, ln], 1.0) < 1e-12, "{got:?}");
}

#[test]
fn infinities_and_nan_are_kept_apart() {
    const INF: f64 = f64::INFINITY;
    let x = [0.0, -INF, 0.0, -INF, -INF, -INF, 1.0, f64::NAN, 0.0, 1e300, -1e300, 1e300];
    let x = View::new(&x, &[4, 3]).unwrap();
    let both =
        derived(CHOICE, Derived::Entropy).call().input("x", x).gradient_of("entropy").unwrap();
    let entropy = both.outputs.get("entropy").unwrap();
    assert!(error_of(entropy, &[2f64.ln(), 0.0, f64::NAN, 2f64.ln()], 1.0) < 1e-12, "{entropy:?}");
    assert!(error_of(&both.gradients.get("x").unwrap()[..6], &[0.0; 6], 1.0) < 1e-12);

    let best = derived(CHOICE, Derived::Best).call().input("x", x).best(3).unwrap();
    assert_eq!(best.found, [2, 0, 0, 3]);
    assert_eq!(best.cells("x", 0, 1).unwrap(), [[2]]);
    let samples = derived(CHOICE, Derived::Samples).call().input("x", x).samples(1, 0).unwrap();
    let half = 0.5f64.ln();
    assert!(error_of(&samples.scores, &[half, -INF, f64::NAN, half], 1.0) < 1e-12, "{samples:?}");
}

#[test]
fn what_f32_cannot_hold_takes_nothing_else_away() {
    let best = |value: &str, x: &[f32; 3]| {
        let program = Program::from_source(&format!("dp f(x: [3]) {{ return {value} }}")).unwrap();
        let kernel = program.derive("f", Derived::Best).unwrap().jit::<f32>("f").unwrap();
        kernel.call().input("x", x).best(3).unwrap()
    };
    let tiny = best("exp(x[0]) + max(x[1], x[2])", &[-120.0, 2.0, 3.0]);
    assert_eq!(tiny.indicators.get("x").unwrap()[..6], [0.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
    assert_eq!(best("max(x[0] + x[0], x[1], x[2])", &[3e38, 2.0, 3.0]).found, [3]);
}

#[test]
fn a_divergence_sees_all_that_the_other_rules_out() {
    const INF: f64 = f64::INFINITY;
    let source = "dp f(x: [4]) { return max(x[0], max(x[1], x[2])) + x[3] }";
    let own = [0.0, -800.0, -800.0, 0.0];
    for (measure, name) in [(Derived::Kl, "kl"), (Derived::CrossEntropy, "cross_entropy")] {
        let kernel = derived(source, measure);
        for (x, other, expected) in [
            (own, own, 0.0),
            (own, [0.0, 0.0, 0.0, -INF], INF),
            (own, [0.0, 0.0, 0.0, f64::NAN], f64::NAN),
            (own, [0.0, -INF, -INF, 0.0], INF),
            (own, [0.0, 0.0, -INF, 0.0], INF),
            ([0.0, -INF, -INF, 0.0], [0.0, -INF, -INF, 0.0], 0.0),
            ([-INF; 4], [-INF; 4], 0.0),
        ] {
            let call = kernel.call().input("x", &x).input("x'", &other);
            let outputs = call.input("temperature'", View::scalar(&1.0)).value().unwrap();
            let got = outputs.get(name).unwrap();
            assert!(error_of(got, &[expected], 1.0) < 1e-12, "{name} to {other:?}: {got:?}");
        }
    }
}

#[test]
fn the_best_check_the_programs_own_values() {
    for check in ["require m > 1, \"too low\"", "output o = x[if m > 1 then 0 else 5]"] {
        let source =
            format!("dp f(x: [N]) {{ let m = max(x[i] for i in 0..N); {check}; return m }}");
        let ranker = |smoothing| {
            let program = Options::default().smoothing(smoothing).parse(&source).unwrap();
            program.derive("f", Derived::Best).and_then(|it| it.jit::<f64>("f"))
        };
        let [soft, hard] = [Smoothing::Soft, Smoothing::Hard].map(|it| ranker(it).unwrap());
        let best = soft.call().input("x", &[0.5, 0.75]).best(2).unwrap();
        assert!(error_of(&best.scores, &[0.75, 0.5], 1.0) < 1e-12, "{best:?}");
        for (kernel, x) in [(soft, [0.0; 2]), (hard, [0.5, 0.75])] {
            assert_eq!(kernel.call().input("x", &x).best(1).unwrap_err().kind(), ErrorKind::Check);
        }
        let error = ranker(Smoothing::Sparse).unwrap_err().to_string();
        assert!(error.contains("a check compares") && error.contains("<source>:1:"), "{error}");
    }
}

#[test]
fn a_walk_gets_the_room_that_it_needs_up_to_the_limit() {
    // Its derivations double in size with each cell.
    let source = "dp f(x: [2], n: int) {
        table v[n + 1] = 0
        for i in 1..=n { v[i] = v[i - 1] + v[i - 1] + max(x[0], x[1]) }
        return v[n]
    }";
    let kernel = derived(source, Derived::Best);
    let call = |n| kernel.call().input("x", &[1.0, 0.0]).int_input("n", View::scalar(n));
    let best = call(&10).best(2).unwrap();
    assert_eq!(**best.indicators.get("x").unwrap(), [1023.0, 0.0, 1022.0, 1.0]);

    let source = source.replace("v[i - 1] + v[i - 1]", "v[i - 1] + v[max(0, i - 2)]");
    let kernel = derived(&source, Derived::Samples);
    let call = kernel.call().input("x", &[1.0, 0.0]).int_input("n", View::scalar(&90));
    assert_eq!(call.max_memory(1 << 20).samples(1, 0).unwrap_err().kind(), ErrorKind::Memory);
}

#[test]
fn a_count_past_the_limit_on_memory_is_refused() {
    let best = derived(CHOICE, Derived::Best);
    let samples = derived(CHOICE, Derived::Samples);
    for count in [1 << 30, usize::MAX] {
        let errors = [
            best.call().input("x", &[0.0; 3]).best(count),
            samples.call().input("x", &[0.0; 3]).samples(count, 0),
        ];
        for error in errors.map(Result::unwrap_err) {
            assert!(error.to_string().contains(&format!("{count} derivations of each item need")));
        }
    }
    assert_eq!(best.call().input("x", &[0.0; 3]).best(0).unwrap().found, [0]);
    let error = best.call().input("x", &[0.0; 3]).samples(1, 0).unwrap_err();
    assert!(error.to_string().contains("`Derived::Samples`"), "{error}");
}

/// A linear program's entropy has a way of its own where no derivative is wanted.
#[test]
fn entropy_is_the_same_by_either_way_at_any_scale() {
    let mut rng = Rng::with_seed(2);
    let programs: [(&str, &[&[usize]]); 3] = [
        ("crf", &[&[5, 40, 6], &[6, 6], &[6], &[6]]),
        ("dtw", &[&[5, 40, 35]]),
        ("cky", &[&[5, 7, 7, 2]]),
    ];
    for (name, shapes) in programs {
        let program = example(name, Smoothing::Soft).derive(name, Derived::Entropy).unwrap();
        let jit = program.jit::<f32>(name).unwrap();
        let kernels = [program.interpret(name).unwrap(), jit.with_eager_team(2), jit];
        for (offset, tau) in [(0.0, 1.0), (0.0, 0.01), (1e3, 0.1), (1e6, 1e-3), (0.0, 1e-30)] {
            let mut draw = |shape: &&[usize]| {
                Vec::from_iter(
                    Tensor::random(shape, &mut rng).data.iter().map(|x| (x + offset) as f32),
                )
            };
            let inputs = Vec::from_iter(shapes.iter().map(&mut draw));
            let [exact, shared, batch] = kernels.each_ref().map(|kernel| {
                let mut call = kernel.call().temperature(tau);
                for ((port, input), shape) in
                    kernel.signature().inputs.iter().zip(&inputs).zip(shapes)
                {
                    call = call.input(&port.name, View::new(input, shape).unwrap());
                }
                Vec::from_iter(
                    call.value().unwrap().get("entropy").unwrap().iter().map(|&x| f64::from(x)),
                )
            });
            for got in [shared, batch] {
                assert!(
                    error_of(&got, &exact, 1.0) < 1e-5,
                    "{name} at {tau}: {got:?}, not {exact:?}"
                );
            }
        }
    }
}

/// Both orders of derivative, by the temperature and by the costs, against central differences.
#[test]
fn entropy_and_the_temperature_have_two_derivatives() {
    const STEP: f64 = 1e-6;
    let mut rng = Rng::with_seed(1);
    let [cost, along] = [(); 2].map(|()| Tensor::random(&[3, 4], &mut rng).data);
    let entropy = example("dtw", Smoothing::Soft).derive("dtw", Derived::Entropy).unwrap();
    for (program, of) in [(entropy, "entropy"), (example("dtw", Smoothing::Sparse), "value")] {
        let kernel = program.derive("dtw", Derived::Learnable).unwrap().jit::<f64>("dtw").unwrap();
        let at = |step: f64| {
            let cost = Vec::from_iter(cost.iter().zip(&along).map(|(x, d)| x + step * d));
            let tau = 0.6 + step;
            let call = kernel.call().input("cost", View::new(&cost, &[3, 4]).unwrap());
            let one = View::scalar(&1.0);
            let directions = [("cost", View::new(&along, &[3, 4]).unwrap()), ("temperature", one)];
            call.input("temperature", View::scalar(&tau))
                .second_order(&[(of, one)], &directions)
                .unwrap()
        };
        let [below, here, above] = [-STEP, 0.0, STEP].map(at);
        let slope = |a: &[f64], b: &[f64]| {
            Vec::from_iter(a.iter().zip(b).map(|(a, b)| (b - a) / (2.0 * STEP)))
        };
        let tangent = slope(below.outputs.get(of).unwrap(), above.outputs.get(of).unwrap());
        let by_cost: f64 =
            here.gradients.get("cost").unwrap().iter().zip(&along).map(|(g, d)| g * d).sum();
        let total = by_cost + here.gradients.get("temperature").unwrap()[0];
        assert!(error_of(&[total], &tangent, 1.0) < 1e-7, "{of}");
        for input in ["cost", "temperature"] {
            let hvp =
                slope(below.gradients.get(input).unwrap(), above.gradients.get(input).unwrap());
            assert!(error_of(here.hvps.get(input).unwrap(), &hvp, 1.0) < 1e-7, "{of} by {input}");
        }
    }
}

#[test]
fn the_command_writes_derivations_and_takes_stale_ones_away() {
    let folder = Folder::new();
    folder.write("f.ltl", CHOICE);
    folder.write_npy("x.npy", &[3], &[1.0, 3.0, 2.0]);
    let run = |flags: &str| folder.ltlc(&format!("run f.ltl x.npy {flags}"));
    let json = run("--best 4 --json").json();
    assert_eq!(json["found"], 3);
    assert_eq!(json["best"], serde_json::json!([3.0, 2.0, 1.0, "nan"]));
    assert_eq!(json["best_x"][1], serde_json::json!([0.0, 0.0, 1.0]));
    let draw = |seed: u32| run(&format!("--samples 50 --seed {seed} --json")).ok();
    assert!(draw(1) == draw(1) && draw(1) != draw(2));

    let files = |flags: &str| {
        run(&format!("{flags} --out out")).ok();
        std::fs::read_dir(folder.path("out")).unwrap().count()
    };
    assert_eq!(files("--entropy --best 2 --samples 2 --grad-temperature"), 9);
    assert_eq!(files(""), 1);
    assert!(run("--grad-gamma").error().contains("`--grad-temperature`"));
    assert!(run("--samples 99999999999").error().contains("ask for fewer"));
}
