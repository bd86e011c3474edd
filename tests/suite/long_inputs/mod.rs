//! Memory follows the live cells: bands, windows, packed winners and checkpoints.

mod lattices;

use fastrand::Rng;
use ltlc::{Error, ErrorKind, Kernel, Library, Options, Program, Real, Smoothing};

use crate::support::dp::{SMOOTHINGS, Tensor, call, call_with};
use crate::support::{Folder, has_cuda_host, has_native, seeds, tool};

/// Holds the plain code, the lean code and a batch against the interpreter.
fn check_lattice<T: Real>(seed: u64, compile: impl Fn(&Program) -> Result<Kernel<T>, Error>) {
    let rng = &mut Rng::with_seed(seed);
    let source = lattices::program(rng);
    let smoothing = SMOOTHINGS[(seed % 3) as usize];
    println!("seed {seed}, {smoothing:?}\n{source}");
    let program = Options::default().smoothing(smoothing).parse(&source).unwrap();
    let reference = program.interpret::<f64>("f").unwrap();
    let kernel = compile(&program).unwrap();
    for round in 0..10 {
        let inputs = lattices::inputs(rng, (round == 0 && seed.is_multiple_of(4)).then_some(5));
        let exact = call(&reference, &inputs, 1.0).unwrap();
        for is_lean in [false, true] {
            let got = call_with(&kernel, &inputs, |call| call.lean(is_lean)).unwrap();
            let context =
                format!("seed {seed}, lean {is_lean}, {:?}, {:?}", inputs[2].shape, &inputs[3..]);
            got.assert_near::<T>(&exact, smoothing, &context);
        }
    }
}

#[test]
fn random_lattices_match_the_interpreter() {
    for seed in seeds(10) {
        match seed % 5 {
            0 => check_lattice(seed, |program| program.jit::<f32>("f")),
            _ => check_lattice(seed, |program| program.jit::<f64>("f")),
        }
    }
}

#[test]
fn random_lattices_match_it_on_a_team_of_threads() {
    for seed in seeds(3) {
        check_lattice(seed + 300, |it| {
            Ok(it.jit::<f64>("f")?.with_eager_team(2 + seed as usize % 3))
        });
    }
}

/// `teams` runs it under ThreadSanitizer too.
#[test]
#[ignore = "a C compiler takes long over its six variants"]
fn random_lattices_match_it_on_a_team_in_native_code() {
    for seed in seeds(u64::from(has_native())) {
        check_lattice(seed + 400, |it| Ok(it.native::<f64>("f")?.with_eager_team(3)));
    }
}

#[test]
fn random_lattices_match_it_as_c_too() {
    for seed in seeds(u64::from(has_native())) {
        check_lattice(seed + 100, |program| program.native::<f64>("f"));
    }
}

#[test]
fn random_lattices_match_it_as_cuda_too() {
    for seed in seeds(u64::from(has_cuda_host())) {
        check_lattice(seed + 200, |program| program.cuda_host::<f64>("f"));
    }
}

const SLANTED: &str = "dp f(x: [N], y: [M], w: int) {
  table v[N + 1, M + 1] = inf
  v[0, 0] = 0
  for i in 1..=N, j in max(1, i * M // N - w)..=min(M, i * M // N + w) {
    v[i, j] = abs(x[i - 1] - y[j - 1]) + min(v[i - 1, j], v[i, j - 1], v[i - 1, j - 1])
  }
  return v[N, M]
}";
const LOCAL: &str = "dp f(x: [N], y: [M]) {
  table h[N + 1, M + 1] = 0
  for i in 1..=N, j in 1..=M {
    h[i, j] = max(0, h[i - 1, j - 1] + x[i - 1] * y[j - 1], h[i - 1, j] - 1, h[i, j - 1] - 1)
  }
  return max(h[i, j] for i in 0..=N for j in 0..=M)
}";
const EDITS: &str = "dp f(x: [N], y: [M]) {
  table d[N + 1, M + 1] = 1e9
  d[0, 0] = 0
  for j in 1..=M { d[0, j] = d[0, j - 1] + abs(y[j - 1]) }
  for i in 1..=N {
    d[i, 0] = d[i - 1, 0] + abs(x[i - 1])
    for j in 1..=M {
      d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + abs(x[i - 1] - y[j - 1]))
    }
  }
  return d[N, M]
}";
const SEGMENTS: &str = "dp f(x: [T], y: [S], longest: int, ends: int[1]) {
  table v[S, T + 1] = -inf
  v[0, 0] = 0
  for t in 1..=T, s in 1..S {
    v[s, t] = x[t - 1] * y[s] + max(v[s - 1, t - d] for d in 1..=min(t, longest))
  }
  return v[ends[0], T]
}";
const SHORT_SPANS: &str = "dp f(x: [N], w: int) {
  table c[N, N] = -inf
  for i in 0..N { c[i, i] = x[i] }
  for n in 1..=w, i in 0..N - n {
    c[i, i + n] = x[i] * x[i + n] + max(c[i, k] + c[k + 1, i + n] for k in i..i + n)
  }
  return max(c[i, min(N - 1, i + w)] for i in 0..N)
}";

const CHANNELS: &str = "dp f(x: [N], y: [M]) {
  table cost[N, M] = 0
  for i in 0..N, j in 0..M { cost[i, j] = (x[i] - y[j]) ^ 2 }
  table v[5, N + 1, M] = 0
  for c in 0..5, i in 1..=N, j in 1..M {
    v[c, i, j] = min(v[c, i - 1, j] + c, v[c, i - 1, j - 1])
  }
  table w[N + 1, M] = 0
  for i in 1..=N, j in 1..M { w[i, j] = min(w[i - 1, j] + cost[i - 1, j], cost[i - 1, j - 1]) }
  return w[N, M - 1] + sum(v[c, N, M - 1] for c in 0..5)
}";

#[test]
fn a_lag_far_past_the_table_takes_no_time() {
    let source = "dp f(x: [N], y: [M], lag: int) {
      table v[N + 1, M + 1] = 0
      for i in 1..=N, j in 1..=M {
        v[i, j] = x[i - 1] + max(v[i - 1, j], v[i - lag, j - 1] if lag > 0 and lag <= i)
      }
      return v[N, M]
    }";
    let kernel = Program::from_source(source).unwrap().jit::<f64>("f").unwrap();
    for lag in [1e12, -1e12] {
        let inputs = [Tensor::vector([1.0, 2.0]), Tensor::vector([0.0]), Tensor::scalar(lag)];
        let got = call_with(&kernel, &inputs, |call| call.lean(true)).unwrap();
        assert!((got.value[0] - 3.0).abs() < 1e-9, "{got:?}");
    }
}

/// The least limit on memory that a call's refusal names.
fn least_limit(kernel: &Kernel<f32>, inputs: &[Tensor]) -> u64 {
    let mut limit = 1;
    // The gradient is refused first, and then the second order.
    while let Err(error) = call_with(kernel, inputs, |call| call.threads(1).max_memory(limit)) {
        assert_eq!(error.kind(), ErrorKind::Memory, "{error}");
        let named = error.to_string().split(' ').next_back().unwrap().parse().unwrap();
        assert!(named > limit, "{error}");
        limit = named;
    }
    limit
}

#[test]
fn memory_grows_far_more_slowly_than_the_table() {
    let rng = &mut Rng::with_seed(1);
    let mut series = |length| Tensor::random(&[length], rng);
    let width = Tensor::scalar(3.0);
    let cases = [
        (SLANTED, vec![series(3000), series(4000), width.clone()], 0.02),
        (LOCAL, vec![series(900), series(1000)], 10.0),
        (EDITS, vec![series(900), series(1000)], 8.0),
        (SEGMENTS, vec![series(2000), series(1000), width.clone(), Tensor::vector([999.0])], 8.0),
        (CHANNELS, vec![series(900), series(1000)], 20.0),
        (SHORT_SPANS, vec![series(3000), width], 0.3),
    ];
    for (source, inputs, bytes_for_a_cell) in cases {
        let kernel = Program::from_source(source).unwrap().jit::<f32>("f").unwrap();
        let limit = least_limit(&kernel, &inputs);
        let cells = inputs[0].data.len() * inputs[1].data.len().max(900);
        assert!(limit as f64 <= bytes_for_a_cell * cells as f64, "{limit} bytes for {source}");
        let unlimited = call(&kernel, &inputs, 1.0).unwrap();
        let lean = call_with(&kernel, &inputs, |call| call.max_memory(limit)).unwrap();
        lean.assert_near::<f32>(&unlimited, Smoothing::Soft, source);
        assert!(call_with(&kernel, &inputs, |call| call.max_memory(limit - 1)).is_err());
    }
}

#[test]
fn a_compiled_library_saves_memory_too() {
    let Some(_) = tool("cc") else { return };
    let folder = Folder::new();
    folder.write("f.ltl", EDITS);
    folder.ltlc("compile f.ltl --smoothing hard -o libf.so").ok();
    // SAFETY: it has just been compiled.
    let kernel =
        unsafe { Library::open(folder.path("libf.so")) }.unwrap().kernel::<f32>("f").unwrap();
    let rng = &mut Rng::with_seed(2);
    let inputs = [900, 1000].map(|length| Tensor::random(&[length], rng));
    let lean = call_with(&kernel, &inputs, |call| call.max_memory(3 << 20)).unwrap();
    lean.assert_near::<f32>(&call(&kernel, &inputs, 1.0).unwrap(), Smoothing::Hard, "a library");
}
