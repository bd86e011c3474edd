//! Random programs, layouts, lengths and integers, between pages that fault.

use fastrand::Rng;
use ltlc::{ErrorKind, Real};
use ltlc_runtime::abi::{Entry, Role, Status};

use super::for_cases;
use crate::support::fenced::{Extents, Memories};
use crate::support::has_native;
use crate::support::random_dp::{Batch, Case, Dp, Holds, Job, Verdict, compare};

/// Lays `batch` out, and changes it to what the layouts make of it.
fn lay_out<T: Real>(dp: &Dp, batch: &mut Batch, rng: Rng) -> Memories<T> {
    let mut memories = Memories::new(rng);
    for (at, input) in dp.inputs.iter().enumerate() {
        let shape = batch.shape(input);
        if input.holds != Holds::Reals {
            memories.add_ints(&shape, &mut batch.inputs[at]);
            continue;
        }
        memories.add_read(Role::Input, &shape, &mut batch.inputs[at]);
        memories.add_read(Role::Direction, &shape, &mut batch.directions[at]);
        memories.add_written(Role::Gradient, format!("grad_{}", input.name), &shape);
        memories.add_written(Role::Hvp, format!("hvp_{}", input.name), &shape);
    }
    let items = [batch.count()];
    memories.add_read(Role::Cotangent, &items, &mut batch.cotangents);
    memories.add_written(Role::Output, "value".into(), &items);
    memories.add_written(Role::Tangent, "tangent_value".into(), &items);
    memories
}

/// Puts a few integers far out of range. A count stays small, since loops run up to it.
fn make_hostile(dp: &Dp, batch: &mut Batch, rng: &mut Rng) {
    let far = [
        -1.0,
        6.0,
        64.0,
        -1e6,
        2f64.powi(31),
        2f64.powi(32),
        -(2f64.powi(32)),
        2f64.powi(61),
        1e19,
        -1e19,
    ];
    for (input, data) in dp.inputs.iter().zip(&mut batch.inputs) {
        let choices = match input.holds {
            Holds::Reals => continue,
            Holds::Count => &[0.0, -1.0, -2.0, 9.0, -1e19][..],
            _ => &far,
        };
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..data.len());
            data[at] = *rng.choice(choices).unwrap();
        }
    }
}

/// Whatever the layout, the results are those of plain arrays; whatever the integers, the kernel
/// fails just where the interpreter does.
fn stays_inside<T: Real>(case @ Case { dp, seed, .. }: &Case, is_native: bool) -> Verdict {
    let program = case.program()?;
    let kernel = if is_native { program.native::<T>("f") } else { program.jit("f") }?;
    let interpreter = program.interpret::<f64>("f")?;
    let (job, entries): (_, &[_]) = match seed / 2 % 3 {
        0 => (Job::Value, &[Entry::Value]),
        1 => (Job::Gradient, &[Entry::Forward, Entry::Backward]),
        _ => (Job::SecondOrder, &[Entry::SecondOrder]),
    };
    let mut rng = Rng::with_seed(*seed);
    for round in 0..12 {
        let mut batch = Batch::any(dp, &mut rng);
        if round % 2 == 1 {
            make_hostile(dp, &mut batch, &mut rng);
        }
        let mut memories = lay_out::<T>(dp, &mut batch, rng.fork());
        let sum = (batch.sizes[0].padded + batch.sizes[1].padded, None);
        let sizes = batch.sizes.iter().map(|size| (size.padded, size.lengths.clone()));
        let sizes = sizes.chain([sum]).collect();
        batch.is_lean = seed % 5 < 2;
        let extents = Extents {
            is_lean: batch.is_lean,
            sizes,
            items: batch.count(),
            parameter: batch.temperature,
        };
        let status = memories.run(&kernel, &extents, entries);
        match batch.run(dp, &interpreter, Job::Value) {
            Err(error) if error.kind() == ErrorKind::Check && status == Status::CHECK_FAILED => {
                continue;
            }
            Ok(_) if status == Status::OK => {}
            other => {
                return Err(format!(
                    "round {round}: {status:?}, but the interpreter gave {other:?}"
                )
                .into());
            }
        }
        let expected = batch.run(dp, &kernel, job)?;
        let spoilt = expected["value"].iter().any(|value| value.is_nan());
        for (name, got) in memories.results() {
            let Some(expected) = expected.get(name).filter(|_| !spoilt || name == "value") else {
                continue;
            };
            compare(&format!("round {round}: {name}"), &got, expected, 1e-3)?;
        }
    }
    Ok(())
}

fn in_either_precision(case: &Case, is_native: bool) -> Verdict {
    match case.program() {
        Err(refusal) if !case.faults().is_empty() => super::is_refusal(&refusal),
        _ if case.seed.is_multiple_of(2) => stays_inside::<f32>(case, is_native),
        _ => stays_inside::<f64>(case, is_native),
    }
}

#[test]
fn valid_programs_stay_inside_their_memory() {
    for_cases(36, Case::valid, |case| in_either_precision(case, false));
}

#[test]
fn broken_programs_stay_inside_their_memory() {
    for_cases(36, Case::broken, |case| in_either_precision(case, false));
}

#[test]
fn native_code_stays_inside_its_memory() {
    let make =
        |dice, seed| if seed % 7 == 6 { Case::broken(dice, seed) } else { Case::valid(dice, seed) };
    for_cases(u64::from(has_native()), make, |case| in_either_precision(case, true));
}
