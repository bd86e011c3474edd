//! `ltlc::cuda`, with the CPU as the device.

use ltlc::cuda::{DeviceArray, DeviceCall, Region, Step, Stream};
use ltlc::{Error, ErrorKind, Program, View};

use crate::support::{error_of, has_cuda_host};

const SOURCE: &str = "dp f(x: [N], shared w: [K], pick: int[N], rounds: int) {
  table v[rounds + 1] = 0
  for r in 1..=rounds { v[r] = max(v[r - 1] + x[i] + w[pick[i]] for i in 0..N) }
  return v[rounds]
}";

fn region(bytes: &mut [u8]) -> Region {
    // An odd address, since any alignment will do.
    Region { address: bytes[1..].as_mut_ptr() as u64, bytes: bytes.len() as u64 - 1 }
}

/// Forward and backward, each with a scratch of its own that is `short` of what it needs.
fn both_passes(call: &DeviceCall<f32>, short: usize) -> Result<(), Error> {
    let needs = call.needs(Step::Forward)?;
    let mut tape = vec![!0; needs.tape_bytes as usize + 1];
    [Step::Forward, Step::Backward].into_iter().try_for_each(|step| {
        let mut scratch = vec![!0; needs.scratch_bytes as usize + 1 - short];
        // SAFETY: the device is the host, on which the callers' arrays are.
        unsafe { call.run(step, region(&mut tape), region(&mut scratch), Stream::default()) }
    })
}

#[test]
fn a_call_reads_and_writes_the_callers_arrays() {
    if !has_cuda_host() {
        return;
    }
    let program = Program::from_source(SOURCE).unwrap();
    let kernel = program.on_emulated_gpu::<f32>("f").unwrap();
    // Its axes are [N, batch]. The third item fails a guard, and runs again in the safe plan.
    let x = [0.5, -1.0, 1e9, 2.0, 0.25, 1e9 + 64.0, 1.0, f32::NAN, 0.0];
    let w = [0.5f32, -0.25];
    let lengths = [3, 2, 3];
    let rounds = [2, 5, 1];
    let weight = 2f32;
    let mut value = [f32::NAN; 3];
    let mut of_x = [f32::NAN; 9];
    let mut of_w = [f32::NAN; 2];
    let results = [value.as_mut_ptr(), of_x.as_mut_ptr(), of_w.as_mut_ptr()].map(|it| it as u64);
    let call = |pick: &[i64; 9]| {
        (kernel.call())
            .input("x", DeviceArray::strided(x.as_ptr() as u64, &[3, 3], &[1, 3]))
            .input("w", DeviceArray::new(w.as_ptr() as u64, &[2]))
            .int_input("pick", DeviceArray::new(pick.as_ptr() as u64, &[3, 3]))
            .int_scalar("rounds", &rounds)
            .lengths("N", &lengths)
            .cotangent("value", DeviceArray::new(&raw const weight as u64, &[]))
            .output("value", results[0], &[3])
            .gradient("x", results[1], &[3, 3])
            .gradient("w", results[2], &[2])
    };

    let wrong = [0, 1, 1, 1, 7, 9, 0, 8, 0];
    let error = both_passes(&call(&wrong), 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Check);
    for part in ["w[7]", "line 3", "in item 1"] {
        assert!(error.to_string().contains(part), "{error}");
    }
    let pick = [0, 1, 1, 1, 0, 9, 0, 1, 0];
    let message = |outcome: Result<(), Error>| outcome.unwrap_err().to_string();
    assert!(message(both_passes(&call(&pick), 1)).contains("the scratch is shorter"));
    let misshapen = call(&pick).output("value", results[0], &[2]);
    assert!(message(both_passes(&misshapen, 0)).contains("has shape [2], but expected [3]"));
    let on_device = kernel.call().int_input("rounds", DeviceArray::new(8, &[]));
    assert!(message(both_passes(&on_device, 0)).contains("`int_scalar` takes from the host"));

    both_passes(&call(&pick), 0).unwrap();
    let exact = (program.interpret::<f32>("f").unwrap().call())
        .input("x", View::strided(&x, 0, &[3, 3], &[1, 3]).unwrap())
        .input("w", &w)
        .int_input("pick", View::new(&pick, &[3, 3]).unwrap())
        .int_input("rounds", &rounds)
        .lengths("N", &lengths)
        .gradient(&[("value", View::scalar(&weight))])
        .unwrap();
    let wide = |numbers: &[f32]| Vec::from_iter(numbers.iter().map(|&it| f64::from(it)));
    for (got, expected) in value.iter().zip(exact.outputs.get("value").unwrap().iter()) {
        assert!(error_of(&wide(&[*got]), &wide(&[*expected]), 1.0) < 1e-5, "{value:?}");
    }
    for (name, got) in [("x", &of_x[..]), ("w", &of_w)] {
        let expected = wide(exact.gradients.get(name).unwrap());
        assert!(error_of(&wide(got), &expected, 1e-3) < 1e-3, "{name}: {got:?}");
    }
}
