//! A call's arguments, each checked on its own against the signature as it is given.

use std::sync::atomic::AtomicBool;

use crate::abi::Role;
use crate::error::refuse;
use crate::view::RawView;
use crate::{Error, KernelKind, Progress, Signature, Smoothing};

const DEFAULT_MAX_MEMORY: u64 = 8 << 30;

#[derive(Clone)]
pub(crate) struct Arguments<'a> {
    pub inputs: Vec<Option<RawView<'a>>>,
    /// For each size.
    pub lengths: Vec<Option<&'a [usize]>>,
    /// Whether each input's derivatives are wanted.
    pub wrt: Vec<bool>,
    /// Gamma, or the temperature.
    pub parameter: f64,
    pub threads: usize,
    /// Whether each item gets a call of its own, and so never shares lanes.
    pub runs_apart: bool,
    pub max_memory: u64,
    pub is_lean: bool,
    /// Once it is set, the call fails before it next enters the kernel.
    pub stop: Option<&'a AtomicBool>,
    pub progress: Option<&'a Progress>,
}

impl<'a> Arguments<'a> {
    pub fn new(signature: &Signature) -> Self {
        Arguments {
            inputs: vec![None; signature.inputs.len()],
            lengths: vec![None; signature.sizes.len()],
            wrt: signature.inputs.iter().map(|input| !input.int).collect(),
            parameter: signature.parameter,
            threads: 0,
            runs_apart: false,
            max_memory: DEFAULT_MAX_MEMORY,
            is_lean: false,
            stop: None,
            progress: None,
        }
    }

    pub fn input(
        &mut self,
        signature: &Signature,
        name: &str,
        int: bool,
        view: RawView<'a>,
    ) -> Result<(), Error> {
        let input = signature.port(Role::Input, name)?;
        if signature.inputs[input].int != int {
            let (wanted, given) = if int { ("reals", "integers") } else { ("integers", "reals") };
            refuse!("input `{name}` takes {wanted}, but was given {given}");
        }
        if self.inputs[input].replace(view).is_some() {
            refuse!("input `{name}` is given twice");
        }
        Ok(())
    }

    pub fn lengths(
        &mut self,
        signature: &Signature,
        name: &str,
        lengths: &'a [usize],
    ) -> Result<(), Error> {
        let size = signature.size(name)?;
        if signature.is_shared_size(size) {
            refuse!("`{name}` cannot have a length for each item, because a shared input uses it");
        }
        if self.lengths[size].replace(lengths).is_some() {
            refuse!("the lengths of `{name}` are given twice");
        }
        Ok(())
    }

    pub fn wrt(&mut self, signature: &Signature, names: &[&str]) -> Result<(), Error> {
        self.wrt.fill(false);
        for name in names {
            self.wrt[signature.real_port(Role::Gradient, name)?] = true;
        }
        Ok(())
    }

    pub fn gamma(&mut self, signature: &Signature, gamma: f64) -> Result<(), Error> {
        if signature.kind != KernelKind::Rules {
            refuse!(
                "`{}` takes a temperature, not a gamma\n  = hint: what soft-DTW papers call gamma \
                 is the temperature; the gamma of rules is a sharpness, 1 / temperature",
                signature.name
            );
        }
        match (signature.smoothing == Smoothing::Hard, gamma == f64::INFINITY) {
            (true, true) => Ok(()),
            (false, false) => self.parameter("gamma", gamma),
            (exact, _) => refuse!(
                "these rules were compiled with {}, so a call cannot use gamma {gamma}\n  = hint: \
                 `gamma inf` selects other code; choose it, or a finite gamma, when compiling",
                if exact { "`gamma inf`" } else { "a finite gamma" }
            ),
        }
    }

    pub fn temperature(&mut self, signature: &Signature, temperature: f64) -> Result<(), Error> {
        if signature.kind == KernelKind::Rules {
            refuse!(
                "rules take a gamma, not a temperature\n  = hint: gamma is a sharpness, \
                 1 / temperature"
            );
        }
        self.parameter("the temperature", temperature)
    }

    fn parameter(&mut self, name: &str, value: f64) -> Result<(), Error> {
        if !(value > 0.0 && value.is_finite() && value.recip().is_finite()) {
            refuse!("{name} must be above 0 and finite, as must its reciprocal, but is {value:?}");
        }
        self.parameter = value;
        Ok(())
    }
}
