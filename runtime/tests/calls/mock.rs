//! A backend written by hand against the ABI, for
//! `dp mock(x: [N], shared w: [2], scale: real, k: int)` with value scale · Σ (w₀x² + w₁x), which
//! fails a check where k is negative.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ltlc_runtime::abi::{Args, Entry, Memory, Role, Status};
use ltlc_runtime::{Axis, Backend, Check, Error, Kernel, KernelKind, Port, Signature, Team};

const LANES: usize = 4;

#[derive(Default)]
pub struct Mock {
    /// Claimed for each item, beyond the one number that it keeps.
    pub tape_bytes: u64,
    pub scratch_bytes: u64,
    /// How long each call takes.
    pub delay: Duration,
    /// Where calls are noted, if anywhere.
    pub log: Option<Log>,
}

pub type Log = Arc<Mutex<Vec<Logged>>>;

pub struct Logged {
    pub entry: Entry,
    pub items: Range<i64>,
    pub thread: ThreadId,
    pub tape: usize,
    pub parameter: f64,
}

pub fn signature() -> Signature {
    let mut signature = Signature::new("mock", KernelKind::Dp);
    signature.sizes = vec!["N".into()];
    signature.inputs = vec![
        Port::new("x", vec![Axis::new(Some(0), 0)]),
        Port::new("w", vec![Axis::new(None, 2)]),
        Port::new("scale", vec![]),
        Port::new("k", vec![]),
    ];
    signature.inputs[1].shared = true;
    signature.inputs[3].int = true;
    signature.outputs = vec![Port::new("value", vec![])];
    let mut check = Check::default();
    (check.line, check.column, check.code) = (3, 10, "x[k]".into());
    check.message = "x[{0}] is outside x, which has shape [{1}]".into();
    signature.checks = vec![check];
    signature
}

impl Mock {
    pub fn kernel(self) -> Kernel<f64> {
        // SAFETY: `run` below keeps to this signature, in f64.
        unsafe { Kernel::new(signature(), Arc::new(self)) }
    }

    fn needs(&self, entry: Entry, args: &Args) -> Memory {
        let taped = matches!(entry, Entry::Forward | Entry::Backward);
        let items = if taped { (args.end - args.begin) as u64 } else { 0 };
        let tape_bytes = items.saturating_mul(self.tape_bytes + 8);
        Memory { tape_bytes, scratch_bytes: self.scratch_bytes, lanes: LANES as u64 }
    }
}

/// The cell at `index`, unless its buffer is absent.
unsafe fn cell<E>(args: &Args, role: Role, port: usize, index: &[i64]) -> Option<*mut E> {
    // SAFETY: the ABI has a buffer for each port, and a stride for each axis.
    unsafe {
        let buffer = *args.buffers[role as usize].add(port);
        let offset = match buffer.strides.is_null() {
            true => index.iter().fold(0, |offset, i| offset * *args.sizes + i),
            false => index.iter().enumerate().map(|(axis, i)| i * *buffer.strides.add(axis)).sum(),
        };
        (!buffer.data.is_null()).then(|| buffer.data.cast::<E>().offset(offset as isize))
    }
}

impl Backend for Mock {
    unsafe fn query(
        &self,
        _: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        *needs = self.needs(entry, args);
        Ok(Status::OK)
    }

    unsafe fn run(&self, _: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        use Role::*;
        let needs = self.needs(entry, args);
        assert!(args.tape_bytes >= needs.tape_bytes && args.scratch_bytes >= needs.scratch_bytes);
        if let Some(log) = &self.log {
            let (items, thread) = (args.begin..args.end, thread::current().id());
            let (tape, parameter) = (args.tape.addr(), args.parameter);
            log.lock().unwrap().push(Logged { entry, items, thread, tape, parameter });
        }
        thread::sleep(self.delay);
        // SAFETY: every index lies in the shapes of `signature`, and the tape has a number an item.
        unsafe {
            let get =
                |role, port, at: &[i64]| cell::<f64>(args, role, port, at).map_or(0.0, |x| *x);
            let set = |role, port, at: &[i64], x: f64| {
                cell::<f64>(args, role, port, at).into_iter().for_each(|cell| *cell = x);
            };
            // Lanes may meet a later item's failure first.
            for group in (args.begin..args.end).step_by(LANES) {
                for item in (group..args.end.min(group + LANES as i64)).rev() {
                    let k = *cell::<i64>(args, Input, 3, &[item]).unwrap();
                    if k < 0 {
                        let fault = &mut *args.fault;
                        (fault.item, fault.values[0], fault.values[1]) = (item, k, *args.sizes);
                        return Ok(Status::CHECK_FAILED);
                    }
                }
            }
            let w = [0, 1].map(|i| get(Input, 1, &[i]));
            let mut w_gradient = [0.0; 2];
            let mut w_hvp = [0.0; 2];
            for item in args.begin..args.end {
                let lengths = *args.lengths;
                let n = if lengths.is_null() { *args.sizes } else { *lengths.add(item as usize) };
                let (x, dx) = (|i| get(Input, 0, &[item, i]), |i| get(Direction, 0, &[item, i]));
                let (scale, seed) = (get(Input, 2, &[item]), get(Cotangent, 0, &[item]));
                let saved = args.tape.cast::<f64>().wrapping_add((item - args.begin) as usize);
                let sum = match entry {
                    Entry::Backward => *saved,
                    _ => (0..n).map(|i| w[0] * x(i) * x(i) + w[1] * x(i)).sum(),
                };
                if entry == Entry::Forward {
                    *saved = sum;
                }
                set(Output, 0, &[item], scale * sum);
                // Only `x` has a direction here.
                let slope = |i| 2.0 * w[0] * x(i) + w[1];
                let tangent: f64 = (0..n).map(|i| slope(i) * dx(i)).sum();
                set(Tangent, 0, &[item], scale * tangent);
                set(Gradient, 2, &[item], seed * sum);
                set(Hvp, 2, &[item], seed * tangent);
                for i in 0..*args.sizes {
                    let weight = if i < n { seed * scale } else { 0.0 };
                    let (x, dx) = if i < n { (x(i), dx(i)) } else { (0.0, 0.0) };
                    set(Gradient, 0, &[item, i], weight * (2.0 * w[0] * x + w[1]));
                    set(Hvp, 0, &[item, i], weight * 2.0 * w[0] * dx);
                    w_gradient = [w_gradient[0] + weight * x * x, w_gradient[1] + weight * x];
                    w_hvp = [w_hvp[0] + weight * 2.0 * x * dx, w_hvp[1] + weight * dx];
                }
            }
            for i in 0..2 {
                set(Gradient, 1, &[i], w_gradient[i as usize]);
                set(Hvp, 1, &[i], w_hvp[i as usize]);
            }
        }
        Ok(Status::OK)
    }
}
