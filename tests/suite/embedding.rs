//! The JIT inside a long-running program: threads, and memory that stays flat.

#[path = "../../examples/embed.rs"]
mod example;

use std::sync::Barrier;
use std::thread;

use ltlc::{Kernel, Program, View};

#[test]
fn the_example_repairs_its_trace() {
    example::main().unwrap();
}

fn crf() -> Kernel<f32> {
    let source = ltlc::cookbook::find("crf").unwrap().source();
    Program::from_source(source).unwrap().jit("crf").unwrap()
}

/// Every result of one call, whose kind, sizes and inputs all follow from `seed`.
fn call_crf(crf: &Kernel<f32>, seed: u64, threads: usize) -> Vec<Vec<f32>> {
    const STATES: usize = 3;
    let mut rng = fastrand::Rng::with_seed(seed);
    let (items, frames) = (rng.usize(1..12), rng.usize(1..9));
    let lengths = Vec::from_iter((0..items).map(|_| rng.usize(1..=frames)));
    let mut random = |count| Vec::from_iter((0..count).map(|_| rng.f32()));
    let [emit, trans, ends] = [items * frames * STATES, STATES * STATES, STATES].map(&mut random);
    let emit = View::new(&emit, &[items, frames, STATES]).unwrap();
    let call = crf.call().input("emit", emit).lengths("T", &lengths).threads(threads);
    let call = call.input("trans", View::new(&trans, &[STATES, STATES]).unwrap());
    let call = call.input("first", &ends).input("last", &ends);
    let one = [("value", View::scalar(&1.0))];
    let arrays = match seed % 4 {
        0 => call.value(),
        1 => call.forward().and_then(|pass| pass.backward(&one)),
        2 => call.gradient(&one).map(|result| result.gradients),
        _ => call.second_order(&one, &[("emit", emit)]).map(|result| result.hvps),
    };
    arrays.unwrap().iter().map(|(_, array)| array.to_vec()).collect()
}

/// The shared kernel starts cold, so the threads also race to compile each variant.
#[test]
fn eight_threads_on_one_kernel_get_what_one_thread_gets() {
    const THREADS: usize = 8;
    let (alone, shared, start) = (crf(), crf(), Barrier::new(THREADS));
    let wanted = Vec::from_iter((0..200).map(|seed| call_crf(&alone, seed, 2)));
    thread::scope(|scope| {
        for first in 0..THREADS {
            let (shared, start, wanted) = (&shared, &start, &wanted);
            scope.spawn(move || {
                start.wait();
                for seed in (first..wanted.len()).chain(0..first) {
                    assert_eq!(call_crf(shared, seed as u64, 2), wanted[seed], "seed {seed}");
                }
            });
        }
    });
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod memory {
    use std::process::Command;
    use std::{env, fs};

    use super::*;
    use crate::support::Run;

    #[test]
    fn stays_flat_over_kernels() {
        stays_flat(60, compile_and_drop);
    }

    #[test]
    #[ignore = "takes minutes"]
    fn stays_flat_over_5_000_kernels() {
        stays_flat(5_000, compile_and_drop);
    }

    #[test]
    fn stays_flat_over_calls() {
        let crf = crf();
        stays_flat(10_000, |round| drop(call_crf(&crf, round % 500, 0)));
    }

    #[test]
    #[ignore = "takes minutes"]
    fn stays_flat_over_a_million_calls() {
        let crf = crf();
        stays_flat(1_000_000, |round| drop(call_crf(&crf, round % 500, 0)));
    }

    /// No two sources are alike, and each kernel must give its own answer.
    fn compile_and_drop(round: u64) {
        let (name, source, value) = if round.is_multiple_of(2) {
            let body = format!("return {round} + hardmax(logits[0, t] for t in 0..L)");
            ("best", format!("dp best(logits: [1, L]) {{ {body} }}"), ("value", round as f32 + 2.0))
        } else {
            ("rules", format!("atoms a{round}; gamma inf; rule F a{round}"), ("score", 2.0))
        };
        let kernel = Program::from_source(&source).unwrap().jit::<f32>(name).unwrap();
        let logits = View::new(&[1.0, 2.0, -1.0], &[1, 3]).unwrap();
        let result = kernel.call().input("logits", logits).gradient_of(value.0).unwrap();
        assert_eq!(result.outputs.get(value.0).unwrap()[0], value.1);
        assert_eq!(**result.gradients.get("logits").unwrap(), [0.0, 1.0, 0.0]);
    }

    /// Runs the calling test again in a process of its own, where no other test allocates. A tenth
    /// as many rounds come first, to fill the pools.
    fn stays_flat(rounds: u64, work: impl Fn(u64)) {
        const ALONE: &str = "LTLC_TEST_ALONE";
        if env::var_os(ALONE).is_none() {
            let mut test = Command::new(env::current_exe().unwrap());
            test.env(ALONE, "1").arg(thread::current().name().unwrap());
            // The allocator would count the blocks in its per-thread caches as in use.
            test.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
            let printed = Run::of(test.args(["--exact", "--include-ignored", "--nocapture"])).ok();
            assert!(printed.contains("1 passed"), "{printed}");
            return print!("{printed}");
        }
        (rounds..rounds + rounds / 10).for_each(&work);
        let before = Usage::now();
        (0..rounds).for_each(&work);
        let after = Usage::now();
        println!("{before:?}\n{after:?}");
        assert_eq!(after.code, before.code);
        assert!(after.heap < before.heap + (16 << 10));
        assert!(after.resident < before.resident + (8 << 20));
    }

    /// In bytes.
    #[derive(Debug)]
    struct Usage {
        code: usize,
        heap: usize,
        resident: usize,
    }

    impl Usage {
        fn now() -> Usage {
            // SAFETY: it has no arguments, and takes the allocator's locks.
            let heap = unsafe { libc::mallinfo2() };
            let status = fs::read_to_string("/proc/self/status").unwrap();
            let kib = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let code = maps.lines().filter_map(|line| {
                let (start, end) = line.split_once(" r-xp ")?.0.split_once('-')?;
                Some(usize::from_str_radix(end, 16).ok()? - usize::from_str_radix(start, 16).ok()?)
            });
            let resident = kib.parse::<usize>().unwrap() << 10;
            Usage { code: code.sum(), heap: heap.uordblks + heap.hblkhd, resident }
        }
    }
}
