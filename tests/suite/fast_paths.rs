//! Matrix products, unrolled loops and the wide formats against the interpreter, where each ends.

use fastrand::Rng;
use ltlc::{Kernel, Options, Program, Real, Smoothing, View};

use crate::support::dp::{SMOOTHINGS, Tensor, call, example};
use crate::support::numbers::{error_bounds, error_of};

const INF: f64 = f64::INFINITY;

struct Call<'a> {
    inputs: &'a [Tensor],
    /// Of the first size, for each item.
    lengths: Option<&'a [usize]>,
    temperature: f64,
}

impl Call<'_> {
    /// The values, and then the gradient of each real input.
    fn on<T: Real>(&self, kernel: &Kernel<T>) -> Vec<Vec<f64>> {
        let reals =
            self.inputs.iter().map(|it| Vec::from_iter(it.data.iter().map(|&x| T::from_f64(x))));
        let reals = Vec::from_iter(reals);
        let ints = Vec::from_iter(
            self.inputs.iter().map(|it| Vec::from_iter(it.data.iter().map(|&x| x as i64))),
        );
        let signature = kernel.signature();
        let mut call = kernel.call().temperature(self.temperature);
        for (at, (port, Tensor { shape, .. })) in
            signature.inputs.iter().zip(self.inputs).enumerate()
        {
            call = match port.int {
                true => call.int_input(&port.name, View::new(&ints[at], shape).unwrap()),
                false => call.input(&port.name, View::new(&reals[at], shape).unwrap()),
            };
        }
        if let Some(lengths) = self.lengths {
            call = call.lengths(&signature.sizes[0], lengths);
        }
        let result = call.gradient_of("value").unwrap();
        let arrays = result.outputs.iter().chain(result.gradients.iter());
        arrays.map(|(_, array)| array.iter().map(|x| x.to_f64()).collect()).collect()
    }

    #[track_caller]
    fn assert_exact<T: Real>(&self, [reference, kernel]: &[Kernel<T>; 2], context: &str) {
        let (of_values, of_derivatives) = error_bounds::<T>(kernel.signature().smoothing);
        for (at, (got, exact)) in self.on(kernel).iter().zip(self.on(reference)).enumerate() {
            let (floor, bound) = if at == 0 { (1.0, of_values) } else { (1e-3, of_derivatives) };
            let error = error_of(got, &exact, floor);
            assert!(error <= bound, "{context}: array {at} is off by {error:e} in {}", T::NAME);
        }
    }
}

fn kernels<T: Real>(program: &Program) -> [Kernel<T>; 2] {
    let name = &program.signatures()[0].name;
    [program.interpret(name).unwrap(), program.jit(name).unwrap()]
}

/// Each has `emit: [T, S]` and `shared trans: [S, S]`.
const CHAINS: [&str; 4] = [
    "for t in 0..T, s in 0..S {
       v[t, s] = emit[t, s] + (if t == 0 then 0 else max(v[t - 1, p] + trans[p, s] for p in 0..S))
     }
     return max(v[T - 1, s] for s in 0..S)",
    "for s in 0..S { v[T, s] = 0 }
     for t in rev(0..T), s in 0..S {
       v[t, s] = max(trans[s, n] + emit[t, n] + v[t + 1, n] for n in 0..S)
     }
     return max(v[0, s] for s in 0..S)",
    "for s in 0..S { v[0, s] = 0 }
     for t in 0..T, s in 0..S {
       v[t + 1, s] = min(v[t, p] - emit[t, s] - trans[p, s] for p in 0..S)
     }
     return min(v[T, s] for s in 0..S)",
    "for s in 0..S { v[0, s] = 0 }
     for t in 0..T, s in 1..S {
       v[t + 1, s] = emit[t, s] + max(v[t, p] + trans[p, s] for p in 1..S - 1)
     }
     return max(v[T, s] for s in 0..S)",
];

#[test]
fn products_agree_at_every_width_and_where_their_sums_underflow() {
    let rng = &mut Rng::with_seed(1);
    for (number, body) in CHAINS.iter().enumerate() {
        let source = format!(
            "dp f(emit: [T, S], shared trans: [S, S]) {{ table v[T + 1, S] = -inf; {body} }}"
        );
        let program = Program::from_source(&source).unwrap();
        assert!(program.emit::<f32>("f", "products").unwrap().contains("scaled("), "{body}");
        let narrow = kernels::<f32>(&program);
        let wide = [program.interpret::<f64>("f").unwrap(), program.interpret_low("f", 8).unwrap()];
        for (items, frames, states) in [(1, 3, 53), (1, 70, 2), (3, 4, 13), (2, 1, 5), (5, 3, 1)] {
            for (mask, size) in [(0.0, 1.0), (-INF, 64.0), (-1e9, 64.0), (-40.0, 512.0)] {
                let emit = Tensor::random(&[items, frames, states], rng).map(|x| x * size);
                // Only the next state is easy to reach, so the best of a row is often no use.
                let mut trans = Tensor::random(&[states, states], rng);
                for (at, x) in trans.data.iter_mut().enumerate() {
                    *x += if matches!((at % states).wrapping_sub(at / states), 0 | 1) {
                        0.0
                    } else {
                        mask
                    };
                }
                let inputs = &[emit, trans.map(|x| f64::from(x as f32))];
                let lengths = Vec::from_iter((0..items).map(|item| 1 + item * 2 % frames));
                let lengths = (items == 3).then_some(&lengths[..]);
                let call = Call { inputs, lengths, temperature: 0.7 };
                let context = format!("chain {number}, {items} × {frames} × {states}, mask {mask}");
                call.assert_exact(&narrow, &context);
                if states < 20 && mask == -40.0 {
                    call.assert_exact(&wide, &context);
                }
            }
        }
    }
}

#[test]
fn a_check_that_every_column_repeats_leaves_a_product() {
    let source = "dp f(seen: int[T], shared emit: [S, V], shared trans: [S, S]) {
      table v[T + 1, S] = 0
      for t in 0..T, s in 0..S { v[t + 1, s] = emit[s, seen[t]] + max(v[t, p] + trans[p, s] for p in 0..S) }
      return max(v[T, s] for s in 0..S) }";
    let program = Program::from_source(source).unwrap();
    assert!(program.emit::<f32>("f", "products").unwrap().contains("scaled("));
    let rng = &mut Rng::with_seed(5);
    let mut inputs = [
        Tensor::vector([2.0, 0.0, 1.0]),
        Tensor::random(&[5, 3], rng),
        Tensor::random(&[5, 5], rng),
    ];
    let kernels = kernels::<f32>(&program);
    Call { inputs: &inputs, lengths: None, temperature: 1.0 }.assert_exact(&kernels, "in range");
    inputs[0].data[1] = 3.0;
    let [exact, got] = kernels.map(|kernel| call(&kernel, &inputs, 1.0).unwrap_err().to_string());
    assert_eq!(got, exact);
}

#[test]
fn a_batch_walks_along_the_rows_of_its_items() {
    for smoothing in SMOOTHINGS {
        let program = example("mas", smoothing);
        assert!(program.emit::<f32>("mas", "batch").unwrap().contains("[min((N + 1), 4), T + 1]"));
        let inputs = &[Tensor::random(&[5, 4, 11], &mut Rng::with_seed(6))];
        let call = Call { inputs, lengths: Some(&[4, 0, 3, 1, 4]), temperature: 1.0 };
        call.assert_exact(&kernels::<f32>(&program), "mas");
    }
}

#[test]
fn unrolled_loops_agree_at_every_remainder() {
    let rng = &mut Rng::with_seed(2);
    for (range, step) in [("1..M", "- 1"), ("rev(0..M - 1)", "+ 1")] {
        let source = format!(
            "dp f(x: [N, M]) {{
               table v[N + 1, M] = 0
               for i in 0..N, j in {range} {{
                 let own = if (j + 4) % 3 == 0 then x[i, 0] else x[i, (j + 1) // 3]
                 v[i + 1, j] = own + max(v[i, j], v[i + 1, j {step}] if j % 3 != 1)
               }}
               return max(v[N, j] for j in 0..M)
             }}"
        );
        for smoothing in SMOOTHINGS {
            let kernels =
                kernels::<f64>(&Options::default().smoothing(smoothing).parse(&source).unwrap());
            for columns in 1..9 {
                let inputs = &[Tensor::random(&[3, 2, columns], rng)];
                let call = Call { inputs, lengths: Some(&[2, 1, 2]), temperature: 1.0 };
                call.assert_exact(&kernels, &format!("{range}, {smoothing:?}, {columns} columns"));
            }
        }
    }
}

/// Log probabilities that favour the target by `margin`.
fn speech(items: usize, frames: usize, margin: f64, rng: &mut Rng) -> [Tensor; 2] {
    let mut logp = Tensor::random(&[items, frames, 3], rng);
    for (at, row) in logp.data.chunks_mut(3).enumerate() {
        row[if at % frames < 2 { 1 + at % frames } else { 0 }] += margin;
        let total = row.iter().map(|x| x.exp()).sum::<f64>().ln();
        row.iter_mut().for_each(|x| *x = f64::from((*x - total) as f32));
    }
    [logp, Tensor { shape: vec![items, 2], data: [1.0, 2.0].repeat(items) }]
}

#[test]
fn a_long_loss_near_zero_keeps_its_digits() {
    let kernels = kernels::<f32>(&example("ctc", Smoothing::Soft));
    for items in [1, 3] {
        let inputs = &speech(items, 3000, 17.5, &mut Rng::with_seed(3));
        Call { inputs, lengths: None, temperature: 1.0 }.assert_exact(&kernels, "trained");
    }
}

#[test]
fn only_an_infinite_mask_makes_an_item_impossible() {
    let kernels = kernels::<f32>(&example("ctc", Smoothing::Soft));
    for mask in [-INF, -1e4, -5e6, -2e7, -1e9, -1e12, -1e30] {
        for temperature in [1.0, 1e-3] {
            let [mut logp, target] = speech(3, 6, 1.0, &mut Rng::with_seed(4));
            // Every path of the first item takes one, and no path of the second need.
            (0..6).for_each(|frame| logp.data[3 * frame + 1] = mask);
            logp.data[18 + 3 * 4 + 2] = mask;
            let call = Call { inputs: &[logp, target], lengths: None, temperature };
            let [exact, got] = kernels.each_ref().map(|kernel| call.on(kernel));
            for item in 0..3 {
                let error = error_of(&got[0][item..=item], &exact[0][item..=item], 1.0);
                assert!(error < 1e-5, "{mask} at {temperature}: {:?}, {:?}", got[0], exact[0]);
            }
            assert!(error_of(&got[1][18..], &exact[1][18..], 1e-3) < 1e-3, "{mask}");
        }
    }
}

#[test]
fn a_subnormal_number_still_decides() {
    for term in [
        "if log(exp(y[0])) > -800 then 5 else 0",
        "if y[1] - y[2] > 0 then 5 else 0",
        "hardmax(y[2] - y[2], y[1] - y[2])",
        "abs(y[1] - y[2])",
    ] {
        let source =
            format!("dp f(x: [S], y: [3]) {{ return max(x[s] for s in 0..S) + ({term}) }}");
        let inputs = &[Tensor::vector([0.0; 2]), Tensor::vector([-720.0, 3e-308, 2.9e-308])];
        let kernels = kernels::<f64>(&Program::from_source(&source).unwrap());
        Call { inputs, lengths: None, temperature: 1.0 }.assert_exact(&kernels, term);
    }
}

#[test]
fn a_huge_term_that_all_paths_share_leaves_their_weights_alone() {
    let source = "dp f(x: [2], bias: [T]) {
      table v[T + 1, 2] = 0
      for s in 0..2 { v[0, s] = x[s] }
      for t in 1..=T, s in 0..2 { v[t, s] = max(v[t - 1, s], v[t - 1, 1 - s] if t > T) + bias[t - 1] }
      return max(v[T, 0], v[T, 1]) }";
    let kernels = kernels::<f32>(&Program::from_source(source).unwrap());
    for shift in 0..8 {
        let bias = Tensor::vector([-3.5e6 - f64::from(shift), -2.4e6, 2e5, 2e5]);
        let inputs = &[Tensor::vector([0.0, 0.75]), bias];
        Call { inputs, lengths: None, temperature: 1.0 }.assert_exact(&kernels, "shared");
    }
}
