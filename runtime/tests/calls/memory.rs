//! The memory limit, and the reuse of buffers, seen through a counting allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ltlc_runtime::{ErrorKind, View};

use crate::mock::{Log, Mock};
use crate::{awkward, call};

thread_local! {
    static ALLOCATED: Cell<isize> = const { Cell::new(0) };
    static FREED: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size() as isize);
        // SAFETY: the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        FREED.set(FREED.get() + layout.size() as isize);
        // SAFETY: the same contract.
        unsafe { System.dealloc(data, layout) }
    }
}

fn allocated_by(work: impl FnOnce()) -> isize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

fn live() -> isize {
    ALLOCATED.get() - FREED.get()
}

#[test]
fn a_warm_call_allocates_nothing_that_grows_with_the_input() {
    let warm_bytes = |items: usize, n: usize| {
        let tape_bytes = 64 * n as u64;
        let kernel = Mock { tape_bytes, scratch_bytes: tape_bytes, ..Mock::default() }.kernel();
        let (x, lengths) = (awkward(items * n), vec![n / 2; items]);
        let x = View::new(&x, &[items, n]).unwrap();
        let one = [("value", View::scalar(&1.0))];
        let every_way = || {
            let call = call(&kernel, x).lengths("N", &lengths).threads(1);
            call.value().unwrap();
            call.forward().unwrap().backward(&one).unwrap();
            call.gradient(&one).unwrap();
            call.second_order(&one, &[("x", x)]).unwrap();
        };
        every_way();
        allocated_by(every_way)
    };
    assert_eq!(warm_bytes(8, 10), warm_bytes(200, 300));
}

#[test]
fn idle_memory_is_bounded_and_goes_with_the_kernel() {
    let x = awkward(4);
    let before = live();
    let kernel = Mock { tape_bytes: 1 << 20, ..Mock::default() }.kernel();
    let forward = |items| {
        let x = View::strided(&x, 0, &[items, 4], &[0, 1]).unwrap();
        call(&kernel, x).threads(1).forward().unwrap()
    };
    (1..=100).for_each(|items| drop(forward(items)));
    assert!(live() - before < 210 << 20, "growing calls left {}", live() - before);
    (0..100).for_each(|_| drop(forward(1)));
    assert!(live() - before < 17 << 20, "small calls left {}", live() - before);

    let (outputs, _) = forward(1).into_parts();
    drop(kernel);
    assert_eq!(outputs.get("value").unwrap().len(), 1);
    drop(outputs);
    assert_eq!(live(), before);
}

#[test]
fn the_limit_is_applied_before_anything_is_allocated() {
    let kernel = Mock { scratch_bytes: 9 << 30, ..Mock::default() }.kernel();
    let bytes = allocated_by(|| {
        let error = call(&kernel, (&[1.0]).into()).value().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
        assert!(error.to_string().contains("needs 9 GiB of memory"), "{error}");
        assert!(error.to_string().contains("over the limit of 8 GiB"), "{error}");
    });
    assert!(bytes < 1 << 16);
}

#[test]
fn memory_that_cannot_be_had_is_an_error() {
    for scratch_bytes in [1 << 60, u64::MAX - 200, u64::MAX] {
        let kernel = Mock { scratch_bytes, ..Mock::default() }.kernel();
        let error = call(&kernel, (&[1.0]).into()).max_memory(u64::MAX).value().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
    }
}

#[test]
fn a_fused_gradient_reuses_one_small_tape_and_drops_threads_to_fit() {
    let log = Log::default();
    let kernel = Mock { tape_bytes: 1 << 20, log: Some(log.clone()), ..Mock::default() }.kernel();
    let x = awkward(64);
    let call = call(&kernel, View::new(&x, &[32, 2]).unwrap()).threads(8).max_memory(5 << 20);
    assert_eq!(call.forward().unwrap_err().kind(), ErrorKind::Memory);
    call.gradient_of("value").unwrap();
    let log = log.lock().unwrap();
    assert_eq!(log.len(), 16);
    assert!(log.iter().all(|run| run.tape == log[0].tape && run.items.clone().count() == 4));
}
