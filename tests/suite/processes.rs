//! What a host process may do around a kernel: change the float modes, or fork.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use ltlc::{Kernel, Program, View};

#[cfg(target_arch = "x86_64")]
mod float_modes {
    use std::arch::asm;

    use super::*;
    use crate::support::{Folder, tool};

    /// Rounding towards zero, with subnormal operands and results flushed.
    const CHANGED: u32 = 0x1f80 | 0x6000 | 0x8040;
    const STICKY_FLAGS: u32 = 0x3f;

    const SOURCE: &str = "dp f(x: [N], shared w: [N]) {
      return sum(x[i] * w[i] for i in 0..N) * (1.0 / 10.0) + max(x[i] for i in 0..N) * x[0]
    }";

    /// Gives the modes that it found.
    fn swap(modes: u32) -> u32 {
        let mut earlier = 0u32;
        // SAFETY: the thread does no arithmetic of its own until the modes are put back.
        unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut earlier, in(reg) &modes) };
        earlier
    }

    fn bits(x: &[f32]) -> Vec<u32> {
        let kernel: Kernel<f32> = Program::from_source(SOURCE).unwrap().jit("f").unwrap();
        let call =
            kernel.call().input("x", View::new(x, &[x.len() / 8, 8]).unwrap()).input("w", &x[..8]);
        let result = call.threads(2).gradient_of("value").unwrap();
        let arrays = result.outputs.iter().chain(result.gradients.iter());
        arrays.flat_map(|(_, array)| Vec::from_iter(array.iter().map(|x| x.to_bits()))).collect()
    }

    #[test]
    fn change_no_result_and_are_left_as_they_were() {
        let x =
            Vec::from_iter((1..=80_000).map(|i| if i % 8 == 1 { 1e-39 } else { (i as f32).sin() }));
        let expected = bits(&x);
        let default = swap(CHANGED);
        let found = bits(&x);
        assert_eq!(swap(default) & !STICKY_FLAGS, CHANGED);
        assert!(found == expected);
    }

    #[test]
    fn nor_in_a_library_that_c_calls() {
        let Some(_) = tool("cc") else { return };
        let folder = Folder::new();
        folder.write("k.ltl", "dp f(x: real) { return x * 0.1 }");
        folder.write("main.c", include_str!("processes.c"));
        folder.in_shell("ltlc compile k.ltl -o k.o && cc main.c k.o -o main && ./main").ok();
    }
}

#[test]
fn a_child_that_is_forked_during_the_first_compile_compiles_for_itself() {
    let program = Program::from_source(ltlc::cookbook::find("dtw").unwrap().source()).unwrap();
    let call = |kernel: &Kernel<f64>| {
        let cost = View::new(&[1.0], &[1, 1]).unwrap();
        kernel
            .call()
            .input("cost", cost)
            .gradient_of("value")
            .is_ok_and(|it| it.outputs.get("value").unwrap()[0] > 0.99)
    };
    for delay in [1, 10, 40] {
        let kernel = program.jit("dtw").unwrap();
        let started = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                started.wait();
                assert!(call(&kernel));
            });
            started.wait();
            thread::sleep(Duration::from_millis(delay));
            let mut status = -1;
            // SAFETY: the child takes no lock but the allocator's, which `fork` leaves usable, and
            // it ends without running the parent's handlers.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(120);
                    libc::_exit(i32::from(!call(&kernel)));
                }
                libc::waitpid(child, &mut status, 0);
            }
            assert_eq!(status, 0, "after {delay} ms");
        });
    }
}
