//! When a call waits for its device.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ltlc_runtime::Error;

use crate::backend::cuda::{Address, Device, Grid, Program as Code, Stream};
use crate::cuda::{DeviceArray, DeviceCall, DeviceKernel, Region, Step};
use crate::{Program, cookbook};

/// It runs nothing and has no memory, and counts the copies that would wait.
#[derive(Default)]
struct Idle(AtomicUsize);

impl Code for Idle {
    unsafe fn launch(&self, _: Grid, _: &[i64], _: Stream) -> Result<(), Error> {
        Ok(())
    }
}

impl Device for Idle {
    fn threads(&self) -> u32 {
        32
    }

    fn load(&self, _: &str) -> Result<Box<dyn Code>, Error> {
        Ok(Box::new(Idle::default()))
    }

    fn allocate(&self, _: u64) -> Result<Address, Error> {
        Ok(256)
    }

    unsafe fn free(&self, _: Address, _: u64) {}

    unsafe fn zero(&self, _: Address, _: u64, _: Stream) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn upload(&self, _: Address, _: &[u8], _: Stream) -> Result<(), Error> {
        self.0.fetch_add(1, Relaxed);
        Ok(())
    }

    unsafe fn download(&self, _: &mut [u8], _: Address, _: Stream) -> Result<(), Error> {
        self.0.fetch_add(1, Relaxed);
        Ok(())
    }
}

/// Whether a warm forward and backward pass wait, on two items in which every size is 40.
fn waits(source: &str, change: fn(DeviceCall<f32>) -> DeviceCall<f32>) -> bool {
    let program = Program::from_source(source).unwrap();
    let signature = &program.signatures()[0];
    let device = Arc::new(Idle::default());
    let kernel = DeviceKernel::<f32>::new(&program, &signature.name, device.clone()).unwrap();
    let mut call = change(kernel.call());
    for port in &signature.inputs {
        let axes = port.shape.iter().map(|it| (it.size.map_or(0, |_| 40) + it.offset) as usize);
        let shape = Vec::from_iter((!port.shared).then_some(2).into_iter().chain(axes));
        call = match (port.int, port.shape.is_empty()) {
            (true, true) => call.int_scalar(&port.name, crate::View::scalar(&7)),
            (true, false) => call.int_input(&port.name, DeviceArray::new(256, &shape)),
            (false, _) => call.input(&port.name, DeviceArray::new(256, &shape)),
        };
    }
    let memory = Region { address: 256, bytes: 1 << 40 };
    let [cold, warm] = [(); 2].map(|()| {
        for step in [Step::Forward, Step::Backward] {
            // SAFETY: this device touches no memory.
            unsafe { call.run(step, memory, memory, Stream::default()) }.unwrap();
        }
        device.0.load(Relaxed)
    });
    warm > cold
}

#[test]
fn a_call_waits_only_if_a_check_can_fail() {
    let example = |name| cookbook::find(name).unwrap().source();
    for name in ["dtw", "series_dtw", "crf", "cky"] {
        assert!(!waits(example(name), |call| call), "{name}");
    }
    assert!(waits(example("ctc"), |call| call));

    let last = "dp f(x: [N]) { return x[N - 1] }";
    assert!(!waits(last, |call| call.lengths("N", &[40, 1])));
    assert!(waits(last, |call| call.lengths("N", &[40, 0])));

    let rules = "atoms a, b; rule G(a -> F b)";
    assert!(waits(rules, |call| call));
    assert!(!waits(&format!("scores logits; {rules}"), |call| call));
    assert!(waits(&format!("scores logits; {rules}"), |call| call.gamma(1e7)));
}
