//! Memory follows the live cells: bands, windows, packed winners and checkpoints.

mod lattices;

use fastrand::Rng;
use ltlc::{Error, Kernel, Options, Program, Real};

use crate::support::dp::{SMOOTHINGS, call, call_with};
use crate::support::{has_cuda_host, has_native, seeds};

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
