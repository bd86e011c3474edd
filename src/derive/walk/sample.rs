//! Exact samples: at each choice, a walk draws a candidate by its weight.
//!
//! Each walk has a stream of random numbers of its own, which follows from a seed that the caller
//! gives. So a sample does not depend on what else runs, or in what order. The generator adds up two
//! multiplicative ones modulo 1, with the constants of L'Ecuyer (1988); its period is about 2⁶¹, and
//! it needs no arithmetic that Core lacks.

use ltlc_runtime::walks::SEEDS;
use ltlc_runtime::{Axis, Port, Signature};

use super::outline::Outline;
use super::pick::{Chooser, Gain, Pick, Register};
use super::{Walks, take_stage};
use crate::derive::paths::Paths;
use crate::derive::sweep::{Candidates, is_finite};
use crate::diag::Diagnostic;
use crate::ir::{Binary, Builder, Comparison, Function, Type, Unary, Value};

/// Each multiplier and its prime modulus.
const GENERATORS: [(i64, i64); 2] = [(40_014, 2_147_483_563), (40_692, 2_147_483_399)];

/// A walk's score is its log probability: −∞ where there is no path, and NaN where the value is.
pub fn samples(
    paths: &Paths,
    signature: &mut Signature,
    function: &mut Function,
) -> Result<(), Diagnostic> {
    paths.require_soft("sampling")?;
    let stage = take_stage(signature, function);
    let outline = Outline::of(function, &stage, &paths.active);
    let walks = Walks::new(signature, function, &outline);
    let mut port = Port::new(SEEDS, vec![Axis::new(Some(walks.count), 0)]);
    port.int = true;
    let seeds = function.new_input(signature, port);

    let mut b = Builder::new(function);
    outline.write(&mut b, &stage);
    let has_path = is_finite(&mut b, paths.value);
    let size = b.unary(Unary::Abs, paths.value);
    let impossible = b.unary(Unary::Neg, size);
    walks.each(&mut b, |b, walk| {
        let seed = b.load(seeds, &[walk.number]);
        let mut sampler = Sampler::new(b, seed);
        let mut outcome = Ok(());
        b.when(has_path, |b| outcome = walk.run(b, paths, &outline, &mut sampler));
        let score = b.read(walk.score);
        outcome.map(|()| b.select(has_path, score, impossible))
    })?;
    function.stages = vec![b.finish()];
    Ok(())
}

struct Sampler {
    states: [Register; 2],
}

impl Sampler {
    fn new(b: &mut Builder, mut seed: Value) -> Sampler {
        let states = GENERATORS.map(|(_, modulus)| {
            let digit = b.with_int(Binary::Mod, seed, modulus - 1);
            seed = b.with_int(Binary::FloorDiv, seed, modulus - 1);
            let state = Register::new(b, 0);
            let nonzero = b.with_int(Binary::Add, digit, 1);
            state.set(b, nonzero);
            state
        });
        Sampler { states }
    }

    /// A real from 0 to below 1.
    fn uniform(&self, b: &mut Builder) -> Value {
        let mut sum = b.real(0.0);
        for (state, (multiplier, modulus)) in self.states.into_iter().zip(GENERATORS) {
            let last = state.get(b);
            let product = b.with_int(Binary::Mul, last, multiplier);
            let next = b.with_int(Binary::Mod, product, modulus);
            state.set(b, next);
            let next = b.convert(Type::REAL, next);
            let fraction = b.with_real(Binary::Div, next, modulus as f64);
            sum = b.binary(Binary::Add, sum, fraction);
        }
        let one = b.real(1.0);
        let wrapped = b.binary(Binary::Sub, sum, one);
        let is_below = b.compare(Comparison::Lt, sum, one);
        b.select(is_below, sum, wrapped)
    }
}

impl Chooser for Sampler {
    fn shares_steps(&self) -> bool {
        true
    }

    /// The pick is the last possible candidate before which the shares have not passed the draw.
    fn choose(&mut self, b: &mut Builder, candidates: Candidates, _: Value, pick: &Pick) -> Gain {
        let tau = b.temperature(candidates.reduce.max.temperature);
        let scale = candidates.scale(b, tau, |candidate| candidate.value());
        let share = |b: &mut Builder, x| {
            let gap = scale.gap(b, x);
            b.unary(Unary::Exp, gap)
        };
        let [sum] = candidates.totals(b, [Binary::Add], |b, it| [share(b, it.value())]);
        let uniform = self.uniform(b);
        let draw = b.binary(Binary::Mul, uniform, sum);
        let zero = b.real(0.0);
        let passed = b.declare(Binary::Add, zero);
        candidates.sweep(b, |b, candidate| {
            let before = b.read(passed);
            let is_open = b.compare(Comparison::Le, before, draw);
            b.when(is_open, |b| {
                let share = share(b, candidate.value());
                let is_possible = b.compare(Comparison::Lt, zero, share);
                b.when(is_possible, |b| pick.set(b, candidate));
                b.update(passed, share);
            });
        });
        Gain { rate: scale.sharpness, origin: scale.origin, cost: b.unary(Unary::Log, sum) }
    }
}
