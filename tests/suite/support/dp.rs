//! Calling a `dp` or a `graph` on plain vectors, and the reference of listing every structure.

use fastrand::Rng;
use ltlc::{Call, Error, Kernel, Options, Program, Real, Signature, Smoothing, View, cookbook};

pub use super::numbers::SMOOTHINGS;
use super::numbers::{error_bounds, error_of};

/// An input's shape and its entries, which are whole if the kernel wants integers.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub data: Vec<f64>,
}

impl Tensor {
    pub fn scalar(x: f64) -> Tensor {
        Tensor { shape: Vec::new(), data: vec![x] }
    }

    pub fn vector(data: impl Into<Vec<f64>>) -> Tensor {
        let data = data.into();
        Tensor { shape: vec![data.len()], data }
    }

    /// Entries between −1 and 1, exact in `f32`.
    pub fn random(shape: &[usize], rng: &mut Rng) -> Tensor {
        let data = (0..shape.iter().product()).map(|_| f64::from(rng.f32() * 2.0 - 1.0)).collect();
        Tensor { shape: shape.to_vec(), data }
    }

    pub fn map(self, change: impl Fn(f64) -> f64) -> Tensor {
        Tensor { data: self.data.into_iter().map(change).collect(), ..self }
    }
}

/// A call's results. The derivatives of all the real inputs lie one after another.
#[derive(Debug)]
pub struct Results {
    pub value: Vec<f64>,
    pub gradient: Vec<f64>,
    /// Along a fixed direction.
    pub hvp: Vec<f64>,
}

impl Results {
    /// Insists on the precision clause for results that were computed in `T`.
    #[track_caller]
    pub fn assert_near<T: Real>(&self, exact: &Results, smoothing: Smoothing, context: &str) {
        let (of_values, of_derivatives) = error_bounds::<T>(smoothing);
        for (name, error, bound) in [
            ("value", error_of(&self.value, &exact.value, 1.0), of_values),
            ("gradient", error_of(&self.gradient, &exact.gradient, 1e-3), of_derivatives),
            ("hvp", error_of(&self.hvp, &exact.hvp, 1.0), of_derivatives),
        ] {
            assert!(
                error <= bound,
                "{context}, {smoothing:?}, {}: the {name} is off by {error:e}",
                T::NAME
            );
        }
    }
}

/// A program of the cookbook.
pub fn example(name: &str, smoothing: Smoothing) -> Program {
    Options::default().smoothing(smoothing).parse(cookbook::find(name).unwrap().source()).unwrap()
}

/// Two items in which the sizes are these, in turn. Targets are in range, and a DAG is a chain.
pub fn inputs(signature: &Signature, sizes: &[usize], rng: &mut Rng) -> Vec<Tensor> {
    let input = |port: &ltlc::Port| {
        let extent = |axis: &ltlc::Axis| axis.size.map_or(0, |size| sizes[size % sizes.len()]);
        let axes = port.shape.iter().map(|axis| (extent(axis) as i64 + axis.offset) as usize);
        let shape = Vec::from_iter((!port.shared).then_some(2).into_iter().chain(axes));
        let int = |cell: usize| match port.name.as_str() {
            "blank" => 0,
            "parent" | "ends" => cell % shape[1],
            _ if port.shape.is_empty() => 9 + cell,
            _ => 1 + cell * cell % 7 % 2,
        };
        let data = (0..shape.iter().product()).map(|cell| int(cell) as f64).collect();
        if port.int { Tensor { data, shape } } else { Tensor::random(&shape, rng) }
    };
    signature.inputs.iter().map(input).collect()
}

/// The interpreter and the JIT, for a program's first kernel.
pub fn engines(program: &Program) -> [Kernel<f64>; 2] {
    let name = &program.signatures()[0].name;
    [program.interpret(name).unwrap(), program.jit(name).unwrap()]
}

/// Calls `kernel` with `inputs` in the order of its signature. The value and the gradient come
/// from a forward and a backward pass.
pub fn call<T: Real>(
    kernel: &Kernel<T>,
    inputs: &[Tensor],
    temperature: f64,
) -> Result<Results, Error> {
    call_with(kernel, inputs, |call| call.temperature(temperature))
}

/// As [`call`], with whatever `set` adds to it.
pub fn call_with<T: Real>(
    kernel: &Kernel<T>,
    inputs: &[Tensor],
    set: impl for<'a> FnOnce(Call<'a, T>) -> Call<'a, T>,
) -> Result<Results, Error> {
    let narrow = |input: &Tensor| input.data.iter().map(|&x| T::from_f64(x)).collect::<Vec<_>>();
    let mut rng = Rng::with_seed(0);
    let reals: Vec<_> = inputs.iter().map(narrow).collect();
    let steps: Vec<_> =
        inputs.iter().map(|input| narrow(&Tensor::random(&input.shape, &mut rng))).collect();
    let ints: Vec<Vec<_>> =
        inputs.iter().map(|input| input.data.iter().map(|&x| x as i64).collect()).collect();

    let mut call = set(kernel.call());
    let mut directions = Vec::new();
    for (at, (port, Tensor { shape, .. })) in
        kernel.signature().inputs.iter().zip(inputs).enumerate()
    {
        if port.int {
            call = call.int_input(&port.name, View::new(&ints[at], shape)?);
        } else {
            call = call.input(&port.name, View::new(&reals[at], shape)?);
            directions.push((port.name.as_str(), View::new(&steps[at], shape)?));
        }
    }
    let joined = |arrays: &ltlc::Arrays<T>| {
        arrays.iter().flat_map(|(_, array)| array.iter().map(|x| x.to_f64())).collect()
    };
    let pass = call.forward()?;
    let shape = pass.outputs().get("value")?.shape();
    let ones = vec![T::from_f64(1.0); shape.iter().product()];
    let cotangents = [("value", View::new(&ones, shape)?)];
    let (value, gradient) = (joined(pass.outputs()), joined(&pass.backward(&cotangents)?));
    Ok(Results { value, gradient, hvp: joined(&call.second_order(&cotangents, &directions)?.hvps) })
}

/// Checks a program against a list of everything that it chooses among, at temperature 0.7. A
/// structure is a list of places in the real inputs, laid end to end, and scores their sum.
#[track_caller]
pub fn assert_chooses_among(program: &Program, inputs: &[Tensor], structures: &[Vec<usize>]) {
    const TEMPERATURE: f64 = 0.7;
    let signature = &program.signatures()[0];
    let reals = inputs.iter().zip(&signature.inputs).filter(|(_, port)| !port.int);
    let parts: Vec<f64> = reals.flat_map(|(input, _)| input.data.clone()).collect();
    let scores: Vec<f64> =
        structures.iter().map(|structure| structure.iter().map(|&at| parts[at]).sum()).collect();
    let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let value = match signature.smoothing {
        Smoothing::Soft => {
            TEMPERATURE * scores.iter().map(|score| (score / TEMPERATURE).exp()).sum::<f64>().ln()
        }
        _ => best,
    };
    let mut marginals = vec![0.0; parts.len()];
    for (structure, score) in structures.iter().zip(scores) {
        let probability = match signature.smoothing {
            Smoothing::Soft => ((score - value) / TEMPERATURE).exp(),
            _ => f64::from(score == best),
        };
        structure.iter().for_each(|&at| marginals[at] += probability);
    }
    for kernel in engines(program) {
        let got = call(&kernel, inputs, TEMPERATURE).unwrap();
        assert!(error_of(&got.value, &[value], 1.0) < 1e-9, "{got:?} against {value}");
        assert!(error_of(&got.gradient, &marginals, 1e-3) < 1e-9, "{got:?} against {marginals:?}");
    }
}
