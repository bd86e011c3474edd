//! How a batch is shared out.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use ltlc_runtime::View;
use ltlc_runtime::abi::Entry;

use crate::mock::{Log, Mock};
use crate::{awkward, call};

/// Large enough that a step is one group of lanes.
const TAPE_BYTES: u64 = 1 << 16;

fn threads_in(log: &Log) -> usize {
    log.lock().unwrap().drain(..).map(|run| run.thread).collect::<HashSet<_>>().len()
}

/// Whether a slow call gets help. A busy machine may delay the helper, so it has many tries.
fn gets_help() -> bool {
    let (log, delay) = (Log::default(), Duration::from_millis(5));
    let kernel = Mock { tape_bytes: TAPE_BYTES, delay, log: Some(log.clone()), ..Mock::default() };
    let (kernel, x) = (kernel.kernel(), awkward(32));
    let call = call(&kernel, View::new(&x, &[32, 1]).unwrap()).threads(2);
    (0..500).any(|_| call.forward().is_ok() && threads_in(&log) == 2)
}

#[test]
fn a_slow_call_gets_help_and_a_tiny_one_does_not() {
    assert!(gets_help());
    let log = Log::default();
    let kernel = Mock { log: Some(log.clone()), ..Mock::default() }.kernel();
    let x = awkward(64);
    for _ in 0..100 {
        call(&kernel, View::new(&x, &[16, 4]).unwrap()).threads(8).value().unwrap();
    }
    assert_eq!(threads_in(&log), 1);
}

#[cfg(unix)]
#[test]
fn a_forked_child_starts_its_own_helpers() {
    assert!(gets_help());
    // SAFETY: the child uses no lock but the allocator's, which `fork` leaves usable, and it ends
    // without returning to the harness.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(i32::from(!gets_help()));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert_eq!(status, 0);
}

#[test]
fn ranges_cover_the_batch_once_at_multiples_of_the_lanes() {
    for (items, threads) in [(1, 4), (5, 2), (37, 3), (403, 2)] {
        let log = Log::default();
        let kernel = Mock { tape_bytes: TAPE_BYTES, log: Some(log.clone()), ..Mock::default() };
        let x = awkward(items);
        let call = call(&kernel.kernel(), View::new(&x, &[items, 1]).unwrap()).threads(threads);
        call.gradient_of("value").unwrap();
        let log = log.lock().unwrap();
        let backward = log.iter().filter(|run| run.entry == Entry::Backward);
        let mut covered: Vec<_> = backward.flat_map(|run| run.items.clone()).collect();
        covered.sort();
        assert_eq!(covered, Vec::from_iter(0..items as i64));
        assert!(log.iter().all(|run| run.items.start % 4 == 0));
    }
}

#[test]
fn shared_sums_repeat_exactly_when_eight_threads_call_at_once() {
    let kernel = Mock { tape_bytes: TAPE_BYTES, scratch_bytes: TAPE_BYTES, ..Mock::default() };
    let (kernel, x) = (kernel.kernel(), awkward(203 * 3));
    let (x, one) = (View::new(&x, &[203, 3]).unwrap(), [("value", View::scalar(&1.0))]);
    let sums = |threads| {
        let call = call(&kernel, x).threads(threads);
        let second = call.second_order(&one, &[("x", x)]).unwrap();
        let backward = call.forward().unwrap().backward(&one).unwrap();
        let all = [call.gradient(&one).unwrap().gradients, backward, second.gradients, second.hvps];
        all.map(|mut arrays| arrays.take("w").unwrap().into_vec())
    };
    let (serial, first) = (sums(1), sums(3));
    for (serial, threaded) in serial.iter().flatten().zip(first.iter().flatten()) {
        assert!((serial / threaded - 1.0).abs() < 1e-12, "{serial} against {threaded}");
    }
    assert!((serial[0][0] / serial[1][0] - 1.0).abs() < 1e-12);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..20).for_each(|_| assert_eq!(sums(3), first)));
        }
    });
}
