//! Programs with generated inputs, at the sizes of the performance table.

use fastrand::Rng;
use ltlc::{Kernel, KernelKind, Options, Smoothing, View};

use crate::inputs::{Input, chain, costs, logits, mined, normal, scores};

pub const NAMES: &[&str] = &[
    "breakfast_1",
    "breakfast_16",
    "salads_1",
    "nested_16",
    "dtw_32",
    "dtw_1",
    "dtw_hvp",
    "crf_32",
    "viterbi_sparse",
    "ctc_32",
    "cky_16",
];

/// The kernels of `variations.ltl`, each at the size of `dtw_32` or `crf_32`.
pub const VARIATIONS: &[&str] =
    &["dtw_by_columns", "dtw_with_gaps", "dtw_five_moves", "dtw_in_steps", "crf_backwards"];

/// How many rules of the kinds BD, FC, Ip and Ex mining finds.
const BREAKFAST: [usize; 4] = [154, 154, 114, 1722];
const SALADS: [usize; 4] = [66, 66, 172, 0];

#[derive(Default)]
pub struct Workload {
    source: String,
    /// Where the source has several.
    kernel: Option<String>,
    pub options: Options,
    reals: Vec<Input<f32>>,
    integers: Vec<Input<i64>>,
    lengths: Vec<(&'static str, Vec<usize>)>,
    second_order: bool,
}

fn program(source: impl Into<String>, reals: impl IntoIterator<Item = Input<f32>>) -> Workload {
    Workload { source: source.into(), reals: Vec::from_iter(reals), ..Workload::default() }
}

fn example(name: &str, reals: impl IntoIterator<Item = Input<f32>>) -> Workload {
    program(ltlc::cookbook::find(name).unwrap().source(), reals)
}

fn variation(name: &str, reals: impl IntoIterator<Item = Input<f32>>) -> Workload {
    Workload { kernel: Some(name.to_owned()), ..program(include_str!("variations.ltl"), reals) }
}

impl Workload {
    pub fn named(name: &str) -> Workload {
        let rng = &mut Rng::with_seed(0);
        match name {
            "breakfast_1" => program(mined(rng, 48, BREAKFAST), [logits(rng, [1, 48, 2048])]),
            "breakfast_16" => program(mined(rng, 48, BREAKFAST), [logits(rng, [16, 48, 2048])]),
            "breakfast_tenfold" => {
                let rules = mined(rng, 152, BREAKFAST.map(|count| 10 * count));
                program(rules, [logits(rng, [1, 152, 2048])])
            }
            "salads_1" => program(mined(rng, 19, SALADS), [logits(rng, [1, 19, 5776])]),
            "nested_16" => example("nested", [logits(rng, [16, 4, 1024])]),
            "tiny" => program("atoms a, b; rule G(a -> F b)", [logits(rng, [1, 2, 16])]),
            "dtw_32" => example("dtw", [costs(rng, [32, 256, 256])]),
            "dtw_1" => example("dtw", [costs(rng, [1, 1024, 1024])]),
            "dtw_hvp" => {
                Workload { second_order: true, ..example("dtw", [costs(rng, [32, 128, 128])]) }
            }
            "dtw_by_columns" | "dtw_with_gaps" | "dtw_five_moves" | "dtw_in_steps" => {
                variation(name, [costs(rng, [32, 256, 256])])
            }
            "crf_backwards" => variation(name, chain(rng)),
            "crf_32" => {
                let ends = ["first", "last"].map(|name| scores(rng, name, &[17]));
                example("crf", chain(rng).into_iter().chain(ends))
            }
            "viterbi_sparse" => Workload {
                options: Options::default().smoothing(Smoothing::Sparse),
                ..example("viterbi", [scores(rng, "theta", &[32, 64, 17, 17])])
            },
            "ctc_32" => Workload {
                integers: vec![Input::new("target", &[32, 80], |_| rng.i64(1..32))],
                ..example("ctc", [Input::new("logp", &[32, 400, 32], |_| normal(rng) - 4.0)])
            },
            "cky_16" => example("cky", [scores(rng, "span", &[16, 40, 40, 8])]),
            _ => panic!("there is no workload {name}"),
        }
    }

    /// Gives each item its own length along an axis of the first input, from half of it to all.
    pub fn ragged(mut self, size: &'static str, axis: usize) -> Workload {
        let (shape, mut rng) = (&self.reals[0].shape, Rng::with_seed(axis as u64));
        let lengths = (0..shape[0]).map(|_| rng.usize(shape[axis] / 2..=shape[axis])).collect();
        self.lengths.push((size, lengths));
        self
    }

    pub fn compile(&self) -> Kernel<f32> {
        let program = self.options.parse(&self.source).unwrap();
        program.jit(self.kernel.as_ref().unwrap_or(&program.signatures()[0].name)).unwrap()
    }

    /// One call for the value and the gradient, and perhaps for the second order too.
    pub fn run(&self, kernel: &Kernel<f32>) {
        let mut call = kernel.call();
        for input in &self.reals {
            call = call.input(input.name, input.view());
        }
        for input in &self.integers {
            call = call.int_input(input.name, input.view());
        }
        for (size, lengths) in &self.lengths {
            call = call.lengths(size, lengths);
        }
        let output = if kernel.signature().kind == KernelKind::Rules { "loss" } else { "value" };
        if self.second_order {
            let direction = (self.reals[0].name, self.reals[0].view());
            call.second_order(&[(output, View::scalar(&1.0))], &[direction]).unwrap();
        } else {
            call.gradient_of(output).unwrap();
        }
    }
}
