//! Seeded random `dp` programs, held against the language's definition, against central
//! differences, and engine against engine.
//!
//! `LTLC_PROGRAMS` sets how many programs each test tries, and `LTLC_SEED` the seed of the first.
//! With `LTLC_SHRINK` set, a failing program is made as small as it will go.

mod batch;
mod generator;
#[cfg(unix)]
mod guard_pages;
mod reference;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use ltlc::{Error, ErrorKind, Options, Program, Real, Smoothing};

use self::batch::{Batch, JOBS, Job};
use self::generator::{Dice, Fault};
use self::generator::tree::{Dp, Holds};
use crate::support::dp::SMOOTHINGS;
use crate::support::error_of;

const FAULTS: [Fault; 3] = [Fault::OutOfRange, Fault::AssignedTwice, Fault::AssignedAfterRead];

/// The arrays that a call gave, by name.
type Numbers = BTreeMap<String, Vec<f64>>;
type Verdict = Result<(), Box<dyn std::error::Error>>;

struct Case {
    seed: u64,
    dp: Dp,
    batch: Batch,
}

impl Case {
    /// A program that keeps the three checks, with inputs on which it is well behaved.
    fn valid(dice: Dice, seed: u64) -> Option<Case> {
        let dp = generator::program(dice, None);
        let batch = Batch::tame(&dp, &mut Rng::with_seed(seed))?;
        Some(Case { seed, dp, batch })
    }

    /// A program with inputs on which it breaks one of the three.
    fn broken(dice: Dice, seed: u64) -> Option<Case> {
        let fault = FAULTS[(seed % 3) as usize];
        let dp = generator::program(dice, Some(fault));
        let batch = Batch::tame(&dp, &mut Rng::with_seed(seed))?;
        let case = Case { seed, dp, batch };
        case.faults().first().is_some_and(|first| first.0 == fault).then_some(case)
    }

    /// Consecutive seeds go through every pairing of smoothing, optimisation and fault.
    fn smoothing(&self) -> Smoothing {
        SMOOTHINGS[((self.seed + self.seed / 3) % 3) as usize]
    }

    fn is_optimised(&self) -> bool {
        self.seed % 4 != 3
    }

    fn program(&self) -> Result<Program, Error> {
        let mut options = Options::default().smoothing(self.smoothing());
options.optimise = self.is_optimised();
        options.parse(&self.dp.to_string())
    }

    fn faults(&self) -> Vec<(Fault, String)> {
        let of_item = |item| self.batch.outcome(&self.dp, item, self.smoothing()).faults;
        (0..self.batch.count()).flat_map(of_item).collect()
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Runs `test` on `count` cases that `make` accepts.
fn for_cases(count: u64, make: fn(Dice, u64) -> Option<Case>, test: impl Fn(&Case) -> Verdict) {
    let complaint = |case: &Case| match catch_unwind(AssertUnwindSafe(|| test(case))) {
        Ok(verdict) => verdict.err().map(|error| error.to_string()),
        Err(_) => Some("it panicked".to_owned()),
    };
    let first = setting("LTLC_SEED").unwrap_or(0);
    let mut failures = Vec::new();
    for seed in first..first + setting("LTLC_PROGRAMS").unwrap_or(count) {
        let mut rng = Rng::with_seed(seed);
        let mut attempts = (0..10_000).map(|_| Dice::new(rng.u64(..)));
        let (mut case, dice) = attempts.find_map(|dice| Some((make(dice.clone(), seed)?, dice))).unwrap();
        let Some(mut why) = complaint(&case) else { continue };
        if std::env::var_os("LTLC_SHRINK").is_some() {
            dice.shrink(|dice| {
                let smaller = make(dice.clone(), seed).filter(|smaller| smaller.dp.to_string().len() <= case.dp.to_string().len());
                let failed = smaller.and_then(|smaller| match smaller.dp.to_string() == case.dp.to_string() {
                    true => Some((why.clone(), smaller)),
                    false => Some((complaint(&smaller)?, smaller)),
                });
                failed.map(|failed| (why, case) = failed).is_some()
            });
        }
        let (smoothing, optimised, batch) = (case.smoothing(), case.is_optimised(), &case.batch);
        let settings = format!("{smoothing:?}, temperature {}, optimised: {optimised}", batch.temperature);
        eprintln!("LTLC_SEED={seed}: {why}\n{settings}, {} items of {:?}\n{}", batch.count(), batch.sizes, case.dp);
        failures.push(seed);
    }
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
}

/// Compares in the language's measure of error.
fn compare(what: &str, got: &[f64], expected: &[f64], bound: f64) -> Verdict {
    let error = error_of(got, expected, if what.contains("grad_") { 1e-3 } else { 1.0 });
    if error <= bound {
        return Ok(());
    }
    Err(format!("{what} is off by {error:e}\n     got {got:.7?}\nexpected {expected:.7?}").into())
}

#[test]
fn the_interpreter_gives_the_values_that_the_language_defines() {
    for_cases(500, Case::valid, |case @ Case { dp, batch, .. }| {
        assert_eq!(case.faults(), []);
        let got = batch.run(dp, &case.program()?.interpret::<f64>("f")?, Job::Value)?;
        compare("value", &got["value"], &batch.values(dp, case.smoothing()), 1e-9)
    });
}

#[test]
fn derivatives_match_central_differences() {
    const STEP: f64 = 1e-6;
    const BOUND: f64 = 1e-6;
    // An infinite value has no slope.
    let slope = |ahead: &[f64], behind: &[f64]| -> Vec<f64> {
        let slope = |(a, b): (&f64, &f64)| if a == b { 0.0 } else { (a - b) / (2.0 * STEP) };
        ahead.iter().zip(behind).map(slope).collect()
    };
    for_cases(500, Case::valid, |case @ Case { dp, batch, .. }| {
        let kernel = case.program()?.interpret::<f64>("f")?;
        let got = batch.run(dp, &kernel, Job::SecondOrder)?;
        let (ahead, behind) = (batch.moved(dp, STEP), batch.moved(dp, -STEP));
        let tangent = slope(&ahead.values(dp, case.smoothing()), &behind.values(dp, case.smoothing()));
        compare("the tangent", &got["tangent_value"], &tangent, BOUND)?;

        let (ahead, behind) = (ahead.run(dp, &kernel, Job::Gradient)?, behind.run(dp, &kernel, Job::Gradient)?);
        let mut along = 0.0;
        for (input, direction) in dp.inputs.iter().zip(&batch.directions).filter(|(input, _)| input.holds == Holds::Reals) {
            let (grad, hvp) = (format!("grad_{}", input.name), format!("hvp_{}", input.name));
            compare(&hvp, &got[&hvp], &slope(&ahead[&grad], &behind[&grad]), BOUND)?;
            // The direction is NaN on padding, where the gradient must be exactly 0.
            along += got[&grad].iter().zip(direction).filter(|(g, _)| **g != 0.0).map(|(g, d)| g * d).sum::<f64>();
        }
        let expected = tangent.iter().zip(&batch.cotangents).map(|(t, weight)| t * weight).sum();
        compare("the gradient along the direction", &[along], &[expected], BOUND)
    });
}

fn jit_matches_interpreter<T: Real>(case @ Case { dp, batch, .. }: &Case) -> Verdict {
    let program = case.program()?;
    let expected = batch.run(dp, &program.interpret::<f64>("f")?, Job::SecondOrder)?;
    let kernel = program.jit::<T>("f")?;
    for job in JOBS {
        for (name, got) in batch.run(dp, &kernel, job)? {
            let bound = match (T::NAME, name.as_str(), case.smoothing()) {
                ("f64", ..) => 1e-9,
                (_, "value", _) => 1e-5,
                (.., Smoothing::Sparse) => 1e-2,
                _ => 1e-3,
            };
            compare(&format!("{name} of {job:?} in {}", T::NAME), &got, &expected[&name], bound)?;
        }
    }
    Ok(())
}

#[test]
fn the_jit_matches_the_interpreter_in_f64() {
    for_cases(36, Case::valid, jit_matches_interpreter::<f64>);
}

#[test]
fn the_jit_matches_the_interpreter_in_f32() {
    for_cases(36, Case::valid, jit_matches_interpreter::<f32>);
}

/// The error must name a cell at which the program does break a check, and say which.
fn names_a_fault(case: &Case, error: &Error) -> Verdict {
    let text = error.to_string();
    let is_named = |(fault, cell): &(Fault, String)| {
        text.contains(&match fault {
            Fault::OutOfRange => format!("{cell} is out of range"),
            Fault::AssignedTwice => format!("{cell} is assigned twice"),
            Fault::AssignedAfterRead => format!("{cell} is assigned after it was read"),
        })
    };
    if error.kind() == ErrorKind::Check && case.faults().iter().any(is_named) {
        return Ok(());
    }
    Err(format!("the faults are {:?}, but:\n{text}", case.faults()).into())
}

/// A compile error must be for one of the three checks, and no slip of the generator.
fn is_refusal(error: &Error) -> Verdict {
    let is_check = |line: &str| ["error: this index", "error: this assigns"].iter().any(|start| line.starts_with(start));
    let text = error.to_string();
    if text.lines().filter(|line| line.starts_with("error")).all(is_check) { Ok(()) } else { Err(text.into()) }
}

#[test]
fn a_broken_check_is_always_an_error() {
    for_cases(108, Case::broken, |case @ Case { dp, batch, seed }| {
        let program = match case.program() {
            Ok(program) => program,
            Err(refusal) => return is_refusal(&refusal),
        };
        let job = JOBS[(seed / 9 % 3) as usize];
        let interpreted = batch.run(dp, &program.interpret::<f64>("f")?, job);
        names_a_fault(case, &interpreted.err().ok_or("the interpreter gave a result")?)?;
        let compiled = batch.run(dp, &program.jit::<f32>("f")?, job);
        names_a_fault(case, &compiled.err().ok_or("the JIT gave a result")?)
    });
}
