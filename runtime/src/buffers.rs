//! A kernel's spare memory. Touching fresh pages costs more than most kernels do, so results, tapes
//! and scratch come from a pool and go back to it when they are dropped.

use std::alloc::{Layout, alloc_zeroed};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::{Error, ErrorKind, Real};

const MAX_IDLE_BUFFERS: usize = 64;
/// Idle memory up to this many bytes is kept whatever recent calls needed.
const LEAST_BUDGET: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Pool<T> {
    idle: Mutex<Idle<T>>,
}

#[derive(Default)]
struct Idle<T> {
    /// The longest unused is first.
    buffers: VecDeque<Vec<T>>,
    bytes: usize,
    budget: usize,
}

/// Memory on loan. It holds whatever its last user left there.
pub(crate) struct Lease<T> {
    pub data: Vec<T>,
    pool: Weak<Pool<T>>,
}

impl<T> Pool<T> {
    /// Gives up rather than block: after a fork, the holder of the lock may no longer exist.
    fn lock(&self) -> Option<MutexGuard<'_, Idle<T>>> {
        (0..64).find_map(|_| self.idle.try_lock().map_err(|_| std::thread::yield_now()).ok())
    }

    /// Makes room for what a call of `bytes` returns. The room for a large call fades as smaller
    /// ones follow.
    pub fn expect(&self, bytes: usize) {
        if let Some(mut idle) = self.lock() {
            idle.budget = bytes.saturating_mul(2).max(idle.budget - idle.budget / 8);
        }
    }

    fn reuse(&self, len: usize) -> Option<Vec<T>> {
        let mut idle = self.lock()?;
        // A small result that is kept for long must not hold a large buffer.
        let fits = len..=len.saturating_mul(2);
        let latest_first = idle.buffers.iter().map(Vec::len).enumerate().rev();
        let (best, _) = latest_first.filter(|(_, n)| fits.contains(n)).min_by_key(|&(_, n)| n)?;
        let data = idle.buffers.remove(best)?;
        idle.bytes -= size_of_val(data.as_slice());
        Some(data)
    }

    fn restore(&self, data: Vec<T>) {
        let Some(mut idle) = self.lock() else { return };
        idle.bytes += size_of_val(data.as_slice());
        idle.buffers.push_back(data);
        while (idle.buffers.len() > MAX_IDLE_BUFFERS || idle.bytes > idle.budget.max(LEAST_BUDGET))
            && let Some(oldest) = idle.buffers.pop_front()
        {
            idle.bytes -= size_of_val(oldest.as_slice());
        }
    }
}

impl<T: Real> Pool<T> {
    /// At least `len` elements.
    pub fn lease(self: &Arc<Self>, len: usize) -> Result<Lease<T>, Error> {
        if len == 0 {
            return Ok(Lease::detached(Vec::new()));
        }
        let data = self.reuse(len).or_else(|| zeroed(len)).ok_or_else(|| {
            let bytes = Bytes((len as u64).saturating_mul(size_of::<T>() as u64));
            Error::new(ErrorKind::Memory, format!("out of memory: cannot allocate {bytes}"))
        })?;
        Ok(Lease { data, pool: Arc::downgrade(self) })
    }
}

/// A kernel walks through many tables at once, and with small pages would miss the TLB in each.
fn advise_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    let length = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if !start.is_null() && length > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the pages lie in the block, and advice changes none of their contents.
        unsafe {
            libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE)
        };
    }
}

/// Unlike `vec![0.0; len]`, this can fail. Large blocks are fresh pages, which stay untouched.
fn zeroed<T: Real>(len: usize) -> Option<Vec<T>> {
    let layout = Layout::array::<T>(len).ok().filter(|layout| layout.size() > 0)?;
    // SAFETY: the layout is not empty.
    let data = unsafe { alloc_zeroed(layout) }.cast::<T>();
    advise_huge_pages(data.cast(), layout.size());
    // SAFETY: the global allocator gave `len` elements, and zero bits are a float.
    (!data.is_null()).then(|| unsafe { Vec::from_raw_parts(data, len, len) })
}

impl<T> Lease<T> {
    pub fn detached(data: Vec<T>) -> Lease<T> {
        Lease { data, pool: Weak::new() }
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade().filter(|_| !self.data.is_empty()) {
            pool.restore(std::mem::take(&mut self.data));
        }
    }
}

/// An amount of memory, for people.
/// It rounds up, so that a limit of that many is enough.
pub(crate) struct Bytes(pub u64);

impl std::fmt::Display for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let power = self.0.max(1).ilog2() / 10;
        let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let amount = (self.0 as f64 / 1024f64.powi(power as i32) * 100.0).ceil() / 100.0;
        write!(f, "{}{amount} {unit}", if self.0 == u64::MAX { "over " } else { "" })
    }
}
