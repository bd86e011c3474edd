//! Factored maxima against the interpreter, which runs each program as it was written.

mod random;

use fastrand::Rng;
use ltlc::{Kernel, Options, Program, Real, Smoothing};

use crate::support::dp::{SMOOTHINGS, Tensor, call, call_with, inputs};
use crate::support::numbers::error_of;

const INF: f64 = f64::INFINITY;
/// For each first size, the lengths of two items: alike, and then not.
static LENGTHS: [[[usize; 2]; 2]; 6] = [
    [[0, 0], [0, 0]],
    [[1, 1], [1, 0]],
    [[2, 2], [1, 2]],
    [[3, 3], [3, 1]],
    [[4, 4], [2, 4]],
    [[5, 5], [5, 2]],
];

fn program(smoothing: Smoothing) -> Program {
    Options::default().smoothing(smoothing).parse(include_str!("kernels.ltl")).unwrap()
}

/// The tables that a kernel has once it is optimised.
fn tables(program: &Program, kernel: &str) -> Vec<String> {
    let text = program.emit::<f32>(kernel, "lanes").unwrap();
    text.lines().filter_map(|line| Some(line.strip_prefix("table ")?.to_owned())).collect()
}

fn has_new_table(program: &Program, kernel: &str) -> bool {
    tables(program, kernel).iter().any(|it| it.starts_with("part") || it.starts_with("matrix"))
}

/// Every soft kernel, and the others that are factored.
fn factored_kernels() -> Vec<(Program, String)> {
    let mut kernels = Vec::new();
    for smoothing in SMOOTHINGS {
        let program = program(smoothing);
        let names = program.signatures().iter().map(|it| it.name.clone());
        let names = names.filter(|it| smoothing == Smoothing::Soft || has_new_table(&program, it));
        kernels.extend(names.map(|name| (program.clone(), name)));
    }
    kernels
}

#[test]
fn only_what_keeps_its_order_is_factored_under_other_smoothings() {
    let is_factored = |smoothing, name| has_new_table(&program(smoothing), name);
    assert!(is_factored(Smoothing::Hard, "window_by_length"));
    assert!(!is_factored(Smoothing::Hard, "window_by_test"));
    assert!(is_factored(Smoothing::Sparse, "window_by_start"));
    assert!(!is_factored(Smoothing::Sparse, "window_by_length"));
}

#[test]
fn each_kernel_is_factored_only_where_that_is_safe() {
    let program = program(Smoothing::Soft);
    for name in program.signatures().iter().map(|it| &it.name) {
        let is_factored = has_new_table(&program, name)
            || program.emit::<f32>(name, "products").unwrap().contains("scaled(");
        assert_eq!(is_factored, !name.starts_with("kept"), "{name}");
    }
}

#[test]
fn a_window_keeps_one_row_a_step_if_earlier_steps_have_the_rest() {
    let program = program(Smoothing::Soft);
    for (name, axes) in [
        ("window_by_length", 2),
        ("window_by_start", 2),
        ("window_by_test", 2),
        ("window_backwards", 2),
        ("window_that_starts_late", 3),
    ] {
        let tables = tables(&program, name);
        let part = tables.iter().find(|table| table.starts_with("part")).unwrap();
        assert_eq!(part.matches(',').count() - part.matches("min(").count() + 1, axes, "{part}");
    }
}

#[test]
fn memory_stays_linear_in_the_length() {
    for table in tables(&program(Smoothing::Soft), "window_of_every_step") {
        assert!(table.matches('T').count() <= 1, "{table}");
    }
}

fn compare<T: Real>(program: &Program, name: &str, kernel: &Kernel<T>) {
    let rng = &mut Rng::with_seed(5);
    let reference = program.interpret::<f64>(name).unwrap();
    let signature = kernel.signature();
    for sizes in [[5, 3, 2], [3, 9, 4], [4, 1, 3], [3, 2, 0], [2, 0, 2], [0, 2, 1], [1, 2, 5]] {
        // Whole numbers make ties.
        for masks in [0, 20] {
            let mut inputs = inputs(signature, &sizes, rng);
            for x in inputs.iter_mut().flat_map(|input| &mut input.data) {
                *x = if rng.u32(..100) < masks {
                    -30.0
                } else if masks > 0 {
                    x.round()
                } else {
                    *x
                };
            }
            let lengths = &LENGTHS[sizes[0]][usize::from(masks > 0)];
            let exact =
                call_with(&reference, &inputs, |it| it.lengths(&signature.sizes[0], lengths));
            let got = call_with(kernel, &inputs, |it| it.lengths(&signature.sizes[0], lengths));
            let context = format!("{name} at {sizes:?}, {masks}% masked");
            got.unwrap().assert_near::<T>(&exact.unwrap(), signature.smoothing, &context);
        }
    }
}

#[test]
fn factored_kernels_agree_to_the_second_order() {
    for (number, (program, name)) in factored_kernels().iter().enumerate() {
        match number % 2 {
            0 => compare(program, name, &program.jit::<f32>(name).unwrap()),
            _ => compare(program, name, &program.interpret_low::<f64>(name, 8).unwrap()),
        }
    }
}

#[test]
fn infinities_and_nan_count_as_they_were_written() {
    let rng = &mut Rng::with_seed(6);
    for (program, name) in &factored_kernels() {
        let kernels = [program.interpret::<f64>(name), program.jit(name)].map(Result::unwrap);
        for round in 0..40 {
            let mut inputs = inputs(kernels[0].signature(), &[3, 1 + round % 3, 2], rng);
            for special in [-INF, -INF, [-INF, INF, INF, f64::NAN][round % 4]] {
                let Tensor { data, .. } = rng.choice(&mut inputs).unwrap();
                *rng.choice(data).unwrap() = special;
            }
            let [exact, got] = kernels.each_ref().map(|it| call(it, &inputs, 0.7).unwrap().value);
            assert!(error_of(&got, &exact, 1.0) < 1e-9, "{name}: {got:?}, not {exact:?}");
        }
    }
}

#[test]
fn a_condition_is_not_tested_where_there_are_no_columns() {
    let source = "dp f(x: [T, S, D], shared trans: [S, S], w: [K, D], k: int) {
      table v[T + 1, S] = 0
      for t in 0..T, s in 0..S {
        v[t + 1, s] = max(max(v[t, p] + x[t, p, d] + trans[p, s] for p in 0..S) for d in 0..D if w[k, d] > 0)
      }
      return sum(v[T, s] for s in 0..S) }";
    let program = Program::from_source(source).unwrap();
    assert!(has_new_table(&program, "f"));
    let rng = &mut Rng::with_seed(8);
    let [x, trans, w] = [&[2, 0, 2][..], &[0, 0], &[1, 2]].map(|shape| Tensor::random(shape, rng));
    let inputs = [x, trans, w, Tensor::scalar(1e12)];
    assert_eq!(call(&program.jit::<f64>("f").unwrap(), &inputs, 1.0).unwrap().value, [0.0]);
}

#[test]
fn a_matrix_too_large_to_form_is_not_needed() {
    let program = program(Smoothing::Soft);
    let kernels = [program.interpret::<f64>("formula"), program.jit("formula")].map(Result::unwrap);
    let inputs = [Tensor::random(&[1, 1025], &mut Rng::with_seed(7)), Tensor::scalar(0.25)];
    let [exact, got] = kernels.each_ref().map(|kernel| {
        let [emit, weight] =
            inputs.each_ref().map(|it| ltlc::View::new(&it.data, &it.shape).unwrap());
        let call = kernel.call().input("emit", emit).input("weight", weight);
        let gradients = call.gradient_of("value").unwrap().gradients;
        Vec::from_iter(gradients.iter().flat_map(|(_, array)| array.iter().copied()))
    });
    assert!(error_of(&got, &exact, 1e-3) < 1e-9);
}
