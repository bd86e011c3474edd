//! Holds the JIT against the interpreter, on any program.

use fastrand::Rng;
use ltlc::{ErrorKind, Program, Real, Signature};

use crate::inputs::Batch;
use crate::numbers::error_bounds;
use crate::random_dp::{JOBS, Verdict, compare};

/// Batches are cheap beside compiling.
const BATCHES: usize = 4;

/// Panics if one kernel, precision and kind of call, which `seed` chooses, differ between the two.
pub fn engines_agree(program: &Program, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let signature = &program.signatures()[rng.usize(..program.signatures().len())];
    let verdict = match rng.bool() {
        true => agree::<f32>(program, signature, f32::EPSILON.into(), rng),
        false => agree::<f64>(program, signature, f64::EPSILON, rng),
    };
    verdict.unwrap_or_else(|why| panic!("{why}\n{}", program.snapshot().source));
}

fn agree<T: Real>(program: &Program, signature: &Signature, ulp: f64, rng: &mut Rng) -> Verdict {
    // Rules that have no atoms cannot run.
    let Ok(reference) = program.interpret::<f64>(&signature.name) else { return Ok(()) };
    let (kernel, job) = (program.jit::<T>(&signature.name)?, JOBS[rng.usize(..JOBS.len())]);
    let (of_values, of_derivatives) = error_bounds::<T>(signature.smoothing);
    for _ in 0..BATCHES {
        let Some(batch) = Batch::random(signature, rng) else { continue };
        let context = || format!("{job:?} in {} on {batch:?}", T::NAME);
        let (expected, got) = match (batch.run(&reference, job), batch.run(&kernel, job)) {
            (Ok(expected), Ok(got)) => (expected, got),
            (Err(expected), Err(got)) if expected.kind() == got.kind() => continue,
            // The two lay out their tables differently.
            (Err(error), _) | (_, Err(error)) if error.kind() == ErrorKind::Memory => continue,
            (expected, got) => Err(format!("{}\nexpected {expected:?}\n got {got:?}", context()))?,
        };
        let overflows = |&x: &f64| x.is_finite() && T::from_f64(x).to_f64().is_infinite();
        if expected.values().flatten().any(overflows) {
            continue;
        }
        let is_output = |name: &String| signature.outputs.iter().any(|port| port.name == *name);
        let mut outputs = expected.iter().filter(|(name, _)| is_output(name));
        let has_derivatives = !outputs.any(|(_, values)| values.iter().any(|x| x.is_nan()));
        for name in expected.keys().filter(|name| has_derivatives || is_output(name)) {
            let bound = if is_output(name) { of_values } else { of_derivatives };
            if let Err(why) = compare(name, &got[name], &expected[name], bound) {
                // The bound holds where a rounding of the inputs moves the result by under a tenth of it.
                let is_steady = |_| {
                    let moved = batch.rounded_otherwise(ulp, rng).run(&reference, job);
                    moved.is_ok_and(|all| {
                        compare(name, &all[name], &expected[name], bound / 10.0).is_ok()
                    })
                };
                if (0..8).all(is_steady) {
                    return Err(format!("{}\n{why}", context()).into());
                }
            }
        }
    }
    Ok(())
}
