//! Programs with generated inputs, at the sizes of the performance table.

use std::fmt::Write;

use fastrand::Rng;
use ltlc::{Call, Kernel, Options, Smoothing, View};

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

/// Recurrences that no pass was tuned on, each at the size of `dtw_32` or `crf_32`.
pub const VARIATIONS: &[&str] =
    &["dtw_by_columns", "dtw_with_gaps", "dtw_five_moves", "crf_backwards"];

const DTW_BY_COLUMNS: &str = "dp by_columns(cost: [N, M]) {
  temperature 0.1
  table v[N + 1, M + 1] = inf
  v[0, 0] = 0
  for j in 1..=M, i in 1..=N {
    v[i, j] = cost[i - 1, j - 1] + min(v[i - 1, j], v[i, j - 1], v[i - 1, j - 1])
  }
  return v[N, M]
}";

const DTW_WITH_GAPS: &str = "dp with_gaps(cost: [N, M]) {
  temperature 0.1
  table v[N + 1, M + 1] = inf
  v[0, 0] = 0
  for i in 1..=N, j in 1..=M {
    v[i, j] = min(v[i - 1, j] + 0.7, v[i, j - 1] + 0.7, v[i - 1, j - 1] + cost[i - 1, j - 1])
  }
  return v[N, M]
}";

const DTW_FIVE_MOVES: &str = "dp five_moves(cost: [N, M]) {
  temperature 0.1
  table v[N + 2, M + 2] = inf
  v[1, 1] = 0
  for i in 2..=N + 1, j in 2..=M + 1 {
    let before = min(v[i - 1, j], v[i, j - 1], v[i - 1, j - 1], v[i - 2, j - 1], v[i - 1, j - 2])
    v[i, j] = cost[i - 2, j - 2] + before
  }
  return v[N + 1, M + 1]
}";

const CRF_BACKWARDS: &str = "dp backwards(emit: [T, S], shared trans: [S, S]) {
  table v[T + 1, S] = 0
  for t in rev(0..T), s in 0..S {
    v[t, s] = max(trans[s, n] + emit[t, n] + v[t + 1, n] for n in 0..S)
  }
  return max(v[0, s] for s in 0..S)
}";

struct Input<T> {
    name: &'static str,
    shape: Vec<usize>,
    cells: Vec<T>,
}

impl<T> Input<T> {
    fn new(name: &'static str, shape: &[usize], cell: impl FnMut(usize) -> T) -> Input<T> {
        Input {
            name,
            shape: shape.to_vec(),
            cells: (0..shape.iter().product()).map(cell).collect(),
        }
    }

    fn view(&self) -> View<'_, T> {
        View::new(&self.cells, &self.shape).unwrap()
    }
}

pub struct Workload {
    source: String,
    pub options: Options,
    reals: Vec<Input<f32>>,
    integers: Vec<Input<i64>>,
    lengths: Vec<(String, Vec<usize>)>,
    second_order: bool,
}

fn normal(rng: &mut Rng) -> f32 {
    (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos()
}

/// Noisy logits that favour one class in each eighth of the frames.
fn logits(rng: &mut Rng, shape @ [batch, atoms, frames]: [usize; 3]) -> Input<f32> {
    let labels = Vec::from_iter((0..batch * 8).map(|_| rng.usize(..atoms)));
    Input::new("logits", &shape, |cell| {
        let (item, atom, frame) = (cell / frames / atoms, cell / frames % atoms, cell % frames);
        1.5 * normal(rng) + if labels[item * 8 + frame * 8 / frames] == atom { 6.0 } else { -6.0 }
    })
}

/// As many rules of each kind as mining finds in a data set, on random pairs of atoms.
fn mined(rng: &mut Rng, atoms: usize, counts: [usize; 4]) -> String {
    let names = Vec::from_iter((0..atoms).map(|atom| format!("a{atom}")));
    let mut source = format!("atoms {}\n", names.join(", "));
    let all = (0..atoms * atoms).map(|pair| (pair / atoms, pair % atoms));
    let mut pairs = Vec::from_iter(all.filter(|(a, b)| a != b));
    for (kind, count) in ["BD", "FC", "Ip", "Ex"].into_iter().zip(counts) {
        rng.shuffle(&mut pairs);
        pairs[..count]
            .iter()
            .for_each(|(a, b)| writeln!(source, "rule {kind}(a{a}, a{b})").unwrap());
    }
    source
}

impl Workload {
    pub fn named(name: &str) -> Workload {
        let rng = &mut Rng::with_seed(0);
        let example = |name| ltlc::cookbook::find(name).unwrap().source().to_owned();
        let scores =
            |rng: &mut Rng, name, shape: &[usize]| Input::new(name, shape, |_| normal(rng));
        let cost = |rng: &mut Rng, shape: &[usize]| {
            vec![Input::new("cost", shape, |_| normal(rng).powi(2))]
        };
        let chain = |rng: &mut Rng| {
            vec![scores(rng, "emit", &[32, 128, 17]), scores(rng, "trans", &[17, 17])]
        };
        let breakfast = mined(rng, 48, [154, 154, 114, 1722]);
        let (source, reals) = match name {
            "breakfast_1" => (breakfast, vec![logits(rng, [1, 48, 2048])]),
            "breakfast_16" => (breakfast, vec![logits(rng, [16, 48, 2048])]),
            "salads_1" => (mined(rng, 19, [66, 66, 172, 0]), vec![logits(rng, [1, 19, 5776])]),
            "nested_16" => (example("nested"), vec![logits(rng, [16, 4, 1024])]),
            "tiny" => ("atoms a, b; rule G(a -> F b)".to_owned(), vec![logits(rng, [1, 2, 16])]),
            "dtw_32" => (example("dtw"), cost(rng, &[32, 256, 256])),
            "dtw_1" => (example("dtw"), cost(rng, &[1, 1024, 1024])),
            "dtw_hvp" => (example("dtw"), cost(rng, &[32, 128, 128])),
            "dtw_by_columns" => (DTW_BY_COLUMNS.to_owned(), cost(rng, &[32, 256, 256])),
            "dtw_with_gaps" => (DTW_WITH_GAPS.to_owned(), cost(rng, &[32, 256, 256])),
            "dtw_five_moves" => (DTW_FIVE_MOVES.to_owned(), cost(rng, &[32, 256, 256])),
            "crf_backwards" => (CRF_BACKWARDS.to_owned(), chain(rng)),
            "crf_32" => {
                let ends = ["first", "last"].map(|name| scores(rng, name, &[17]));
                (example("crf"), chain(rng).into_iter().chain(ends).collect())
            }
            "viterbi_sparse" => (example("viterbi"), vec![scores(rng, "theta", &[32, 64, 17, 17])]),
            "ctc_32" => {
                (example("ctc"), vec![Input::new("logp", &[32, 400, 32], |_| normal(rng) - 4.0)])
            }
            "cky_16" => (example("cky"), vec![scores(rng, "span", &[16, 40, 40, 8])]),
            _ => panic!("there is no workload {name}"),
        };
        let target =
            (name == "ctc_32").then(|| Input::new("target", &[32, 80], |_| rng.i64(1..32)));
        let options = match name {
            "viterbi_sparse" => Options::default().smoothing(Smoothing::Sparse),
            _ => Options::default(),
        };
        let (integers, second_order) = (Vec::from_iter(target), name == "dtw_hvp");
        Workload { source, options, reals, integers, lengths: Vec::new(), second_order }
    }

    /// Gives each item its own length along an axis of the first input, from half of it to all.
    pub fn ragged(mut self, size: &str, axis: usize) -> Workload {
        let (shape, mut rng) = (&self.reals[0].shape, Rng::with_seed(axis as u64));
        let lengths = (0..shape[0]).map(|_| rng.usize(shape[axis] / 2..=shape[axis])).collect();
        self.lengths.push((size.to_owned(), lengths));
        self
    }

    pub fn compile(&self) -> Kernel<f32> {
        let program = self.options.parse(&self.source).unwrap();
        program.jit(&program.signatures()[0].name).unwrap()
    }

    /// One call for the value and the gradient, and for `dtw_hvp` the second order too.
    pub fn run(&self, kernel: &Kernel<f32>) {
        let call = self.reals.iter().fold(kernel.call(), |call, it| call.input(it.name, it.view()));
        let call = self.integers.iter().fold(call, |call, it| call.int_input(it.name, it.view()));
        let call: Call<f32> = self.lengths.iter().fold(call, |call, it| call.lengths(&it.0, &it.1));
        let first = &self.reals[0];
        let output = if first.name == "logits" { "loss" } else { "value" };
        if self.second_order {
            call.second_order(&[(output, View::scalar(&1.0))], &[(first.name, first.view())])
                .unwrap();
        } else {
            call.gradient_of(output).unwrap();
        }
    }
}
