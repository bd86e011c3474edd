//! Seeded random `dp` programs, held against the language's definition, against central
//! differences, and engine against engine.
//!
//! | variable | effect |
//! | --- | --- |
//! | `LTLC_SEED` | tries this seed alone, or starts from it |
//! | `LTLC_PROGRAMS` | how many seeds each test tries |
//! | `LTLC_SHRINK` | makes a failing program as small as it will go |
//! | `LTLC_EMIT` | prints a failing program's IR after this stage |

#[cfg(unix)]
mod guard_pages;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use ltlc::{Error, ErrorKind};

use crate::support::random_dp::{Case, Dice, Fault, Holds, JOBS, Job, Verdict, compare};
use crate::support::{has_cuda_host, has_native, seeds};

type Make = fn(Dice, u64) -> Option<Case>;

/// Runs `test` on `count` cases that `make` accepts. A case is printed before it runs, so that
/// `--nocapture` shows one that ends the process.
fn for_cases(count: u64, make: Make, test: impl Fn(&Case) -> Verdict) {
    let complaint = |case: &Case| match catch_unwind(AssertUnwindSafe(|| test(case))) {
        Ok(verdict) => verdict.err().map(|error| error.to_string()),
        Err(_) => Some("it panicked".to_owned()),
    };
    let (seeds, mut failures) = (seeds(count), Vec::new());
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let mut attempts = (0..10_000).map(|_| Dice::new(rng.u64(..)));
        let (mut case, dice) =
            attempts.find_map(|dice| Some((make(dice.clone(), seed)?, dice))).unwrap();
        println!("seed {seed}");
        if seeds == (seed..seed + 1) {
            println!("{case}");
        }
        let Some(mut why) = complaint(&case) else { continue };
        if env::var_os("LTLC_SHRINK").is_some() {
            dice.shrink(|dice| {
                let Some(other) = make(dice.clone(), seed) else { return false };
                let (new, old) = (other.dp.to_string(), case.dp.to_string());
                new == old
                    || new.len() <= old.len()
                        && complaint(&other).map(|new| (why, case) = (new, other)).is_some()
            });
        }
        if failures.len() < 3 {
            report(&case, &why);
        }
        failures.push(seed);
    }
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
}

fn report(case: &Case, why: &str) {
    if let Ok(stage) = env::var("LTLC_EMIT") {
        let text = case.program().and_then(|program| program.emit::<f32>("f", &stage));
        eprintln!("{}", text.unwrap_or_else(|error| error.to_string()));
    }
    let thread = std::thread::current();
    let (seed, test) = (case.seed, thread.name().unwrap_or_default());
    eprintln!(
        "{case}{why}\nrerun: LTLC_SEED={seed} LTLC_SHRINK=1 cargo test --test suite {test}\n"
    );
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
        let tangent =
            slope(&ahead.values(dp, case.smoothing()), &behind.values(dp, case.smoothing()));
        compare("the tangent", &got["tangent_value"], &tangent, BOUND)?;

        let (ahead, behind) =
            (ahead.run(dp, &kernel, Job::Gradient)?, behind.run(dp, &kernel, Job::Gradient)?);
        let mut along = 0.0;
        for (input, direction) in
            dp.inputs.iter().zip(&batch.directions).filter(|(input, _)| input.holds == Holds::Reals)
        {
            let (grad, hvp) = (format!("grad_{}", input.name), format!("hvp_{}", input.name));
            compare(&hvp, &got[&hvp], &slope(&ahead[&grad], &behind[&grad]), BOUND)?;
            // The direction is NaN on padding, where the gradient must be exactly 0.
            along += got[&grad]
                .iter()
                .zip(direction)
                .filter(|(g, _)| **g != 0.0)
                .map(|(g, d)| g * d)
                .sum::<f64>();
        }
        let expected = tangent.iter().zip(&batch.cotangents).map(|(t, weight)| t * weight).sum();
        compare("the gradient along the direction", &[along], &[expected], BOUND)
    });
}

#[test]
fn the_jit_matches_the_interpreter_in_f64() {
    for_cases(36, Case::valid, Case::engines_agree::<f64>);
}

#[test]
fn the_jit_matches_the_interpreter_in_f32() {
    for_cases(36, Case::valid, Case::engines_agree::<f32>);
}

#[test]
fn lean_code_matches_the_interpreter() {
    for_cases(
        24,
        |dice, seed| Case::valid(dice, seed).map(Case::lean),
        |case| match case.seed % 5 {
            0 | 1 => case.engines_agree::<f32>(),
            2 | 3 => case.engines_agree::<f64>(),
            _ => case.agrees_with_interpreter(|program| program.interpret_low::<f32>("f", 16)),
        },
    );
}

#[test]
fn native_code_matches_the_interpreter_for_each_instruction_set() {
    for_cases(if has_native() { 4 } else { 0 }, Case::valid, |case| {
        let program = case.program()?;
        match case.seed % 2 {
            0 => program
                .every_native::<f32>("f")?
                .into_iter()
                .try_for_each(|it| case.agrees_with_interpreter(|_| Ok(it.clone()))),
            _ => program
                .every_native::<f64>("f")?
                .into_iter()
                .try_for_each(|it| case.agrees_with_interpreter(|_| Ok(it.clone()))),
        }
    });
}

/// A seed picks the size of the team too.
fn team_of(case: &Case) -> usize {
    2 + (case.seed / 2 % 3) as usize
}

#[test]
fn a_team_of_threads_matches_the_interpreter() {
    for_cases(24, Case::valid, |case| match case.seed % 2 {
        0 => case
            .agrees_with_interpreter(|it| Ok(it.jit::<f32>("f")?.with_eager_team(team_of(case)))),
        _ => case.agrees_with_interpreter(|it| {
            Ok(it.interpret_low::<f64>("f", 8)?.with_eager_team(team_of(case)))
        }),
    });
}

/// `teams` runs it under ThreadSanitizer too.
#[test]
fn a_team_of_threads_matches_the_interpreter_in_native_code() {
    for_cases(if has_native() { 2 } else { 0 }, Case::valid, |case| {
        case.agrees_with_interpreter(|it| Ok(it.native::<f32>("f")?.with_eager_team(team_of(case))))
    });
}

#[test]
fn cuda_code_matches_the_interpreter() {
    for_cases(if has_cuda_host() { 4 } else { 0 }, Case::valid, |case| match case.seed % 2 {
        0 => case.agrees_with_interpreter(|program| program.cuda_host::<f32>("f")),
        _ => case.agrees_with_interpreter(|program| program.cuda_host::<f64>("f")),
    });
}

#[test]
fn the_low_level_ir_matches_the_interpreter_at_every_width() {
    for_cases(12, Case::valid, |case| {
        [1, 4, 8, 16].into_iter().try_for_each(|width| match case.seed % 2 {
            0 => case.agrees_with_interpreter(|program| program.interpret_low::<f32>("f", width)),
            _ => case.agrees_with_interpreter(|program| program.interpret_low::<f64>("f", width)),
        })
    });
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
    let is_check = |line: &str| {
        ["error: this index", "error: this assigns"].iter().any(|start| line.starts_with(start))
    };
    let text = error.to_string();
    if text.lines().filter(|line| line.starts_with("error")).all(is_check) {
        Ok(())
    } else {
        Err(text.into())
    }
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
        let width = [1, 4, 8, 16][(seed / 27 % 4) as usize];
        let lowered = batch.run(dp, &program.interpret_low::<f32>("f", width)?, job);
        names_a_fault(case, &lowered.err().ok_or("the low-level IR gave a result")?)?;
        let compiled = batch.run(dp, &program.jit::<f32>("f")?, job);
        names_a_fault(case, &compiled.err().ok_or("the JIT gave a result")?)
    });
}

#[test]
fn native_code_reports_a_broken_check() {
    for_cases(if has_native() { 1 } else { 0 }, Case::broken, |case| {
        let program = match case.program() {
            Ok(program) => program,
            Err(refusal) => return is_refusal(&refusal),
        };
        let outcome = case.batch.run(
            &case.dp,
            &program.native::<f32>("f")?,
            JOBS[(case.seed / 3 % 3) as usize],
        );
        names_a_fault(case, &outcome.err().ok_or("native code gave a result")?)
    });
}

#[test]
fn a_broken_check_stops_a_whole_team() {
    for_cases(27, Case::broken, |case| {
        let program = match case.program() {
            Ok(program) => program,
            Err(refusal) => return is_refusal(&refusal),
        };
        let kernel = program.jit::<f32>("f")?.with_eager_team(team_of(case));
        let outcome = case.batch.run(&case.dp, &kernel, JOBS[(case.seed / 9 % 3) as usize]);
        names_a_fault(case, &outcome.err().ok_or("the team gave a result")?)
    });
}

#[test]
fn a_broken_check_stops_a_whole_block_of_threads() {
    for_cases(if has_cuda_host() { 9 } else { 0 }, Case::broken, |case| {
        let program = match case.program() {
            Ok(program) => program,
            Err(refusal) => return is_refusal(&refusal),
        };
        let job = JOBS[(case.seed / 3 % 3) as usize];
        let outcome = case.batch.run(&case.dp, &program.cuda_host::<f32>("f")?, job);
        names_a_fault(case, &outcome.err().ok_or("the block gave a result")?)
    });
}
