//! For tests of passes: random arguments for a kernel, and all that the interpreter makes of them.

use std::sync::Arc;

use fastrand::Rng;
use ltlc_runtime::{Arrays, ErrorKind, Kernel, Port, Signature, Smoothing, View};

use super::{Derivatives, Interpreter};
use crate::ir::{Float, Function, Stmt, walk_mut};
use crate::{Options, Program, opt};

pub const SMOOTHINGS: [Smoothing; 3] = [Smoothing::Soft, Smoothing::Sparse, Smoothing::Hard];

/// Every kernel of a source. Rules keep their own smoothing.
pub fn lower_all(source: &str, smoothing: Smoothing) -> Vec<(Signature, Function)> {
    let mut program = Program::from_source(source).unwrap();
    if program.signatures().iter().any(|signature| signature.rules.is_empty()) {
        program = Options::default().smoothing(smoothing).parse(source).unwrap();
    }
    program.signatures().iter().map(|signature| program.lower(&signature.name).unwrap()).collect()
}

pub fn optimised(mut function: Function) -> Function {
    opt::optimisations().for_each(|pass| pass.apply(&mut function));
    function
}

/// The interpreter runs a loop in order, whatever its mark says. This puts the marks to the test.
pub fn reverse_independent_loops(function: &mut Function) {
    walk_mut(&mut function.stages[0], &mut |stmt| {
        if let Stmt::For(range) = stmt {
            range.reversed ^= range.independent;
        }
    });
}

pub fn kernel(signature: &Signature, function: &Function, derivatives: Derivatives) -> Kernel<f64> {
    let interpreter =
        Interpreter::new(signature.clone(), Float::F64, function.clone(), derivatives);
    // SAFETY: the interpreter was made for this signature and for f64.
    unsafe { Kernel::new(signature.clone(), Arc::new(interpreter)) }
}

/// The arguments of one item.
#[derive(Clone)]
pub struct Sample {
    pub inputs: Vec<Argument>,
    pub cotangents: Vec<Argument>,
}

#[derive(Clone)]
pub struct Argument {
    pub port: Port,
    shape: Vec<usize>,
    pub ints: Vec<i64>,
    pub reals: Vec<f64>,
    pub direction: Vec<f64>,
}

/// Each holds the cells of all its ports, one after another.
#[derive(Debug, Default, PartialEq)]
pub struct Results {
    pub outputs: Vec<f64>,
    pub gradients: Vec<f64>,
    pub tangents: Vec<f64>,
    pub hvps: Vec<f64>,
}

impl Sample {
    /// Sizes are from 1 to 5 and integers 0 or 1, which most programs accept. A `target` holds
    /// 1 or 2, since 0 is its blank.
    pub fn new(signature: &Signature, rng: &mut Rng, real: impl Fn(&mut Rng) -> f64) -> Sample {
        let sizes: Vec<_> = signature.sizes.iter().map(|_| rng.i64(1..6)).collect();
        Sample::of_sizes(signature, &sizes, rng, real)
    }

    pub fn of_sizes(
        signature: &Signature,
        sizes: &[i64],
        rng: &mut Rng,
        real: impl Fn(&mut Rng) -> f64,
    ) -> Sample {
        let mut argument = |port: &Port, real: &dyn Fn(&mut Rng) -> f64| {
            let axes = port.shape.iter();
            let lengths = axes.map(|axis| axis.size.map_or(0, |size| sizes[size]) + axis.offset);
            let shape: Vec<_> = lengths.map(|length| length.max(0) as usize).collect();
            let cells = 0..shape.iter().product::<usize>();
            let least_int = i64::from(port.name == "target");
            Argument {
                port: port.clone(),
                shape,
                ints: cells.clone().map(|_| least_int + rng.i64(0..2)).collect(),
                reals: cells.clone().map(|_| real(rng)).collect(),
                direction: cells.map(|_| rng.f64() - 0.5).collect(),
            }
        };
        Sample {
            inputs: signature.inputs.iter().map(|port| argument(port, &real)).collect(),
            cotangents: signature.outputs.iter().map(|port| argument(port, &Rng::f64)).collect(),
        }
    }

    /// The outputs alone, or the message of the check that failed.
    pub fn outputs(&self, kernel: &Kernel<f64>) -> Result<Vec<f64>, String> {
        match self.call(kernel).value() {
            Err(error) if error.kind() == ErrorKind::Check => Err(error.to_string()),
            outputs => Ok(cells(&outputs.unwrap())),
        }
    }

    /// The derivatives of NaN are unspecified, and are left empty.
    pub fn results(&self, kernel: &Kernel<f64>) -> Result<Results, String> {
        let outputs = self.outputs(kernel)?;
        if outputs.iter().any(|x| x.is_nan()) {
            return Ok(Results { outputs, ..Results::default() });
        }
        let cotangents = views(&self.cotangents, |argument| &argument.reals);
        let directions = views(&self.inputs, |argument| &argument.direction);
        let gradients = cells(&self.call(kernel).gradient(&cotangents).unwrap().gradients);
        let second = self.call(kernel).second_order(&cotangents, &directions).unwrap();
        assert!(agree(&cells(&second.outputs), &outputs, ROUNDING));
        assert!(agree(&cells(&second.gradients), &gradients, ROUNDING));
        let tangents = cells(&second.tangents);
        let hvps = cells(&second.hvps);
        Ok(Results { outputs, gradients, tangents, hvps })
    }

    fn call<'a>(&'a self, kernel: &Kernel<f64>) -> ltlc_runtime::Call<'a, f64> {
        self.inputs.iter().fold(kernel.call(), |call, Argument { port, shape, ints, reals, .. }| {
            match port.int {
                true => call.int_input(&port.name, View::new(ints, shape).unwrap()),
                false => call.input(&port.name, View::new(reals, shape).unwrap()),
            }
        })
    }
}

impl Results {
    pub fn agree(&self, other: &Results) -> bool {
        let [ours, theirs] =
            [self, other].map(|all| [&all.outputs, &all.gradients, &all.tangents, &all.hvps]);
        ours.iter().zip(theirs).all(|(ours, theirs)| agree(ours, theirs, ROUNDING))
    }
}

/// Whether both runs give the same results, or fail with the same message.
pub fn end_alike(ours: &Result<Results, String>, theirs: &Result<Results, String>) -> bool {
    match (ours, theirs) {
        (Ok(ours), Ok(theirs)) => ours.agree(theirs),
        _ => ours == theirs,
    }
}

fn views(all: &[Argument], cells: fn(&Argument) -> &[f64]) -> Vec<(&str, View<'_, f64>)> {
    let reals = all.iter().filter(|argument| !argument.port.int);
    reals.map(|each| (&*each.port.name, View::new(cells(each), &each.shape).unwrap())).collect()
}

fn cells(arrays: &Arrays<f64>) -> Vec<f64> {
    arrays.iter().flat_map(|(_, array)| array.to_vec()).collect()
}

pub const ROUNDING: f64 = 1e-10;

/// Whether infinities and NaN are in the same places, and the rest is within the relative error.
pub fn agree(ours: &[f64], theirs: &[f64], error: f64) -> bool {
    let scale = theirs.iter().filter(|x| x.is_finite()).fold(1.0, |most, x| x.abs().max(most));
    let close = |(a, b): (&f64, &f64)| {
        a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= error * scale
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(close)
}
