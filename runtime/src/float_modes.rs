//! A thread's rounding and flush-to-zero modes, which a host may have changed.

/// Runs `work` under IEEE's defaults, and then gives the thread its own modes back.
#[doc(hidden)]
pub fn with_default_float_modes<T>(work: impl FnOnce() -> T) -> T {
    with(DEFAULT, work)
}

pub(crate) fn current() -> u64 {
    let modes = swap(DEFAULT);
    swap(modes);
    modes
}

/// `modes` are the default, or came from `current`.
pub(crate) fn with<T>(modes: u64, work: impl FnOnce() -> T) -> T {
    struct Restore(u64);

    impl Drop for Restore {
        fn drop(&mut self) {
            swap(self.0);
        }
    }

    /// The optimiser knows nothing of the modes, and could move inlined arithmetic past a swap.
    #[inline(never)]
    fn call<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    let _restore = Restore(swap(modes));
    call(std::hint::black_box(work))
}

const DEFAULT: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

/// Sets the control register, and returns what it held.
#[cfg(target_arch = "x86_64")]
fn swap(modes: u64) -> u64 {
    let mut earlier = 0u32;
    // SAFETY: both operands are valid, and the modes are the default or a thread's own.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut earlier, in(reg) &(modes as u32));
    }
    earlier.into()
}

#[cfg(target_arch = "aarch64")]
fn swap(modes: u64) -> u64 {
    let earlier;
    // SAFETY: the modes are the default or a thread's own.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) earlier, in(reg) modes) };
    earlier
}

/// No kernel is compiled for any other architecture.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap(modes: u64) -> u64 {
    modes
}
