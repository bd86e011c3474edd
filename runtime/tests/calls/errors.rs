//! What a wrong call says.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ltlc_runtime::{Axis, Call, ErrorKind, Kernel, KernelKind, Library, Smoothing, View};

use crate::mock::{self, Mock};
use crate::{call, without_k};

const X: [f64; 6] = [0.0; 6];

#[track_caller]
fn refused(call: Call<f64>, expected: &str) {
    let error = call.value().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    assert!(error.to_string().contains(expected), "{error}");
}

/// A kernel with another signature, for calls that are refused before they reach the backend.
fn altered(change: impl FnOnce(&mut ltlc_runtime::Signature)) -> Kernel<f64> {
    let mut signature = mock::signature();
    change(&mut signature);
    // SAFETY: it never runs.
    unsafe { Kernel::new(signature, Arc::new(Mock::default())) }
}

#[test]
fn a_stopped_call_fails() {
    let kernel = Mock::default().kernel();
    assert!(call(&kernel, (&X).into()).stop_on(&AtomicBool::new(false)).value().is_ok());
    refused(call(&kernel, (&X).into()).stop_on(&AtomicBool::new(true)), "the call was stopped");
}

#[test]
fn names_and_types() {
    let kernel = Mock::default().kernel();
    let good = || call(&kernel, (&X).into());
    refused(kernel.call(), "input `x` of `mock` is missing: expected shape [N]");
    refused(good().input("y", &X), "`mock` has no input `y`; it has `x`, `w`, `scale`, `k`");
    refused(good().input("x", &X), "input `x` is given twice");
    refused(kernel.call().input("k", &X), "input `k` takes integers, but was given reals");
    refused(kernel.call().int_input("x", &[1]), "input `x` takes reals, but was given integers");
    refused(good().wrt(&["k"]), "input `k` holds integers, which have no derivative");
    refused(good().lengths("M", &[1]), "`mock` has no size `M`; it has `N`");
    let error = good().gradient_of("loss").unwrap_err();
    assert_eq!(error.to_string(), "error: `mock` has no output `loss`; it has `value`");
}

#[test]
fn shapes() {
    let kernel = Mock::default().kernel();
    let shaped = |shape: &[usize]| View::new(&X, shape).unwrap();
    refused(
        call(&kernel, shaped(&[1, 2, 3])),
        "input `x` has shape [1, 2, 3], but expected [N] or [batch, N]",
    );
    refused(
        without_k(&kernel, shaped(&[2, 3])).int_input("k", &[0; 3]),
        "input `k` has a batch of 3 (shape [3]), but `x` has a batch of 2 (shape [2, 3])",
    );
    refused(without_k(&kernel, shaped(&[6])).int_input("k", &[0]), "but `x` has no batch axis");
    refused(
        call(&altered(|s| s.inputs[1].shape[0].offset = 3), shaped(&[6])),
        "input `w` has shape [2], but expected [3] (it is shared",
    );
    refused(
        call(&altered(|s| s.inputs[1].shape[0] = Axis::new(Some(0), -1)), shaped(&[6])),
        "expected [N - 1] (it is shared, so it has no batch axis): `N` is 3 here and 6 in `x`",
    );
    refused(call(&altered(|s| s.inputs[0].shape[0].offset = 7), shaped(&[6])), "`N` would be -1");
    let endless = View::strided(&X, 0, &[usize::MAX], &[0]).unwrap();
    refused(call(&kernel, endless), "must be from 0 to 2147483647");

    let batch = call(&kernel, shaped(&[2, 3]));
    let error = batch.gradient(&[("value", shaped(&[6]))]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "error: the cotangent of `value` has shape [6], but expected [2]"
    );
    let error = batch.second_order(&[], &[("x", shaped(&[3, 2]))]).unwrap_err();
    assert!(error.to_string().ends_with("direction of `x` has shape [3, 2], but expected [2, 3]"));
}

#[test]
fn lengths() {
    let x = View::new(&X, &[2, 3]).unwrap();
    let kernel = Mock::default().kernel();
    refused(call(&kernel, x).lengths("N", &[1]), "each item: expected 2, but got 1");
    let shared = altered(|s| s.inputs[1].shape[0].size = Some(0));
    refused(call(&shared, x).lengths("N", &[1, 1]), "because a shared input uses it");
}

#[test]
fn gamma_and_temperature() {
    let dp = Mock::default().kernel();
    let rules = altered(|s| s.kind = KernelKind::Rules);
    let exact = altered(|s| (s.kind, s.smoothing) = (KernelKind::Rules, Smoothing::Hard));
    refused(dp.call().gamma(1.0), "`mock` takes a temperature, not a gamma");
    refused(rules.call().temperature(1.0), "rules take a gamma, not a temperature");
    refused(rules.call().gamma(f64::INFINITY), "compiled with a finite gamma");
    refused(exact.call().gamma(2.0), "compiled with `gamma inf`");
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e-320] {
        refused(dp.call().temperature(bad), "the temperature must be above 0 and finite");
    }
}

#[test]
fn a_failed_check_names_its_place_and_the_lowest_item() {
    let kernel = Mock { tape_bytes: 1 << 16, ..Mock::default() }.kernel();
    let mut k = [0; 40];
    (k[13], k[14], k[15], k[38]) = (-7, -8, -9, -1);
    let x = View::strided(&X, 0, &[40, 6], &[0, 1]).unwrap();
    for threads in [1, 2, 8] {
        let call = without_k(&kernel, x).int_input("k", &k).threads(threads);
        for error in [call.gradient_of("value").unwrap_err(), call.forward().unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Check);
            assert_eq!(
                error.to_string(),
                "error: x[-7] is outside x, which has shape [6]\n  \
                 --> `mock`, line 3, column 10: x[k]\n  = note: in item 13 of the batch"
            );
        }
    }
}

#[test]
fn a_file_that_is_no_library() {
    for path in ["Cargo.toml", "libabsent.so"] {
        // SAFETY: neither holds code.
        let error = unsafe { Library::open(path) }.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::File);
        assert!(
            error.to_string().starts_with(&format!("error: cannot load `{path}`: ")),
            "{error}"
        );
    }
}
