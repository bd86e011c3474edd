//! What NVRTC makes of the generated text.

use rayon::prelude::*;

use super::{Nvrtc, source};
use crate::ir::Float;
use crate::lower::threads::lower;
use crate::schedule::{Lanes, Order, Variant};
use crate::skip::skip;
use crate::{Program, cookbook};

fn assert_compiles(nvrtc: &Nvrtc, name: &str, text: &str) {
    for capability in [80, 90] {
        let cubin =
            nvrtc.compile(text, capability).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(cubin.starts_with(b"\x7fELF"), "{name}");
    }
}

/// Each kernel's gradient, and for some the second order or the safe plan in `f64`.
#[test]
fn every_kernel_of_the_cookbook_compiles_for_ampere_and_hopper() {
    let nvrtc = match Nvrtc::find(i32::MAX) {
        Ok(nvrtc) => nvrtc,
        Err(error) => return skip(error),
    };
    assert_compiles(&nvrtc, "write", &source::write());
    assert_compiles(&nvrtc, "sum", &source::sum());
    let of = |order| Variant::fast(order, Lanes::Loops, 1);
    let gradients = cookbook::all().iter().map(|it| (it.name(), Float::F32, of(Order::Gradient)));
    let others =
        [("crf", Float::F32, of(Order::Second)), ("ctc", Float::F64, of(Order::Value).safe())];
    Vec::from_iter(gradients.chain(others)).into_par_iter().for_each(|(name, float, variant)| {
        let program = Program::from_source(cookbook::find(name).unwrap().source()).unwrap();
        let (_, plan) = program.block_planner(&program.signatures()[0].name, float).unwrap();
        let plan = plan(variant).unwrap();
        for stage in 0..plan.plan.function.stages.len() {
            let function = lower(String::new(), &plan, stage).unwrap();
            assert_compiles(&nvrtc, name, &source::stage(&function));
        }
    });
}
