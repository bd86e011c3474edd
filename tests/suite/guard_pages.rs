//! Rules, graphs and the cookbook between pages that fault, at sizes that reach their vector loops.
//! Whatever the layout, the results are those of plain arrays.

use std::collections::BTreeMap;

use fastrand::Rng;
use ltlc::{Arrays, Error, ErrorKind, Kernel, KernelKind, Options, Port, Program, Real, Smoothing};
use ltlc::{Signature, View};
use ltlc_runtime::abi::{Entry, Role, Status};

use crate::graphs::{graph, random_edges};
use crate::rules::formula::{Forms, Formula, Untils, source};
use crate::support::fenced::{Extents, Memories};
use crate::support::random_dp::{compare, integers};
use crate::support::{has_native, seeds};

const SMOOTHINGS: [Smoothing; 3] = [Smoothing::Soft, Smoothing::Sparse, Smoothing::Hard];

/// A plain copy of an array that the kernel reads.
struct Plain<'a, E> {
    name: &'a str,
    shape: Vec<usize>,
    values: Vec<E>,
}

impl<E: Copy> Plain<'_, E> {
    fn named(&self) -> (&str, View<'_, E>) {
        (self.name, View::new(&self.values, &self.shape).unwrap())
    }
}

/// One call, both in fenced memory and in plain arrays.
struct Trial<'a, T> {
    extents: Extents,
    memories: Memories<T>,
    ints: Vec<Plain<'a, i64>>,
    /// By the role's number.
    reals: [Vec<Plain<'a, T>>; 7],
}

impl<'a, T: Real> Trial<'a, T> {
    fn new(signature: &'a Signature, sizes: &[usize], rng: &mut Rng) -> Trial<'a, T> {
        let (items, is_ragged) = (rng.choice([1, 2, 4, 9]).unwrap(), rng.bool());
        let size = |size| {
            let (padded, least) = (*rng.choice(sizes).unwrap(), signature.least_length() as usize);
            let lengths = Vec::from_iter((0..items).map(|_| rng.usize(least..=padded)));
            (padded, (is_ragged && !signature.is_shared_size(size)).then_some(lengths))
        };
        let sizes = (0..signature.sizes.len()).map(size).collect();
        let mut trial = Trial {
            extents: Extents {
                is_lean: items == 2 && is_ragged,
                sizes,
                items,
                parameter: signature.parameter,
            },
            memories: Memories::new(rng.fork()),
            ints: Vec::new(),
            reals: Default::default(),
        };
        for port in &signature.inputs {
            if port.int {
                trial.add_ints(port, rng);
            } else {
                trial.add_reals(port, [Role::Input, Role::Direction], rng);
                trial.add_results(port, [(Role::Gradient, "grad_"), (Role::Hvp, "hvp_")]);
            }
        }
        for port in &signature.outputs {
            trial.add_reals(port, [Role::Cotangent], rng);
            trial.add_results(port, [(Role::Output, ""), (Role::Tangent, "tangent_")]);
        }
        trial
    }

    fn shape(&self, port: &Port) -> Vec<usize> {
        let padded = |size: usize| self.extents.sizes[size].0 as i64;
        let axes = port.shape.iter().map(|axis| axis.size.map_or(0, padded) + axis.offset);
        let batch = (!port.shared).then_some(self.extents.items);
        batch.into_iter().chain(axes.map(|extent| extent as usize)).collect()
    }

    /// Small enough that most calls pass their checks. A `target` never holds the blank, 0.
    fn add_ints(&mut self, port: &'a Port, rng: &mut Rng) {
        let (shape, most) = (self.shape(port), rng.choice([0, 1, 1, 3]).unwrap());
        let count = shape.iter().product();
        let least = u8::from(port.name == "target");
        let mut values = Vec::from_iter((0..count).map(|_| f64::from(rng.u8(..=most).max(least))));
        self.memories.add_ints(&shape, &mut values);
        self.ints.push(Plain { name: &port.name, shape, values: integers(&values) });
    }

    fn add_reals<const N: usize>(&mut self, port: &'a Port, roles: [Role; N], rng: &mut Rng) {
        for role in roles {
            let shape = self.shape(port);
            let count = shape.iter().product();
            let mut values = Vec::from_iter((0..count).map(|_| 4.0 * rng.f64() - 2.0));
            self.memories.add_read(role, &shape, &mut values);
            let values = values.into_iter().map(T::from_f64).collect();
            self.reals[role as usize].push(Plain { name: &port.name, shape, values });
        }
    }

    fn add_results(&mut self, port: &Port, roles: [(Role, &str); 2]) {
        for (role, prefix) in roles {
            self.memories.add_written(role, format!("{prefix}{}", port.name), &self.shape(port));
        }
    }

    /// What the safe API gives for the plain arrays, up to the derivatives of this order.
    fn expected(&self, kernel: &Kernel<T>, order: usize) -> Result<Results, Error> {
        let views = |role| Vec::from_iter(self.reals[role as usize].iter().map(Plain::named));
        let mut call = kernel.call().threads(1);
        for (name, view) in views(Role::Input) {
            call = call.input(name, view);
        }
        for (name, view) in self.ints.iter().map(Plain::named) {
            call = call.int_input(name, view);
        }
        for (name, (_, lengths)) in kernel.signature().sizes.iter().zip(&self.extents.sizes) {
            if let Some(lengths) = lengths {
                call = call.lengths(name, lengths);
            }
        }
        Ok(match order {
            0 => results([("", call.value()?)]),
            1 => {
                let first = call.gradient(&views(Role::Cotangent))?;
                results([("", first.outputs), ("grad_", first.gradients)])
            }
            _ => {
                let second = call.second_order(&views(Role::Cotangent), &views(Role::Direction))?;
                results([
                    ("", second.outputs),
                    ("grad_", second.gradients),
                    ("tangent_", second.tangents),
                    ("hvp_", second.hvps),
                ])
            }
        })
    }
}

type Results = BTreeMap<String, Vec<f64>>;

fn results<T: Real, const N: usize>(groups: [(&str, Arrays<T>); N]) -> Results {
    let mut results = Results::new();
    for (prefix, arrays) in groups {
        for (name, array) in arrays.iter() {
            results.insert(format!("{prefix}{name}"), array.iter().map(|x| x.to_f64()).collect());
        }
    }
    results
}

fn stays_inside<T: Real>(program: &Program, sizes: &[usize], seed: u64) {
    let (signature, rng) = (&program.signatures()[0], &mut Rng::with_seed(seed));
    let name = &signature.name;
    let mut kernels = vec![(program.jit::<T>(name).unwrap(), 12)];
    // The interpreter at 16 lanes strays as far as the widest code does, and needs no compiler.
    if seed % 5 == 3 {
        kernels.push((program.interpret_low(name, 16).unwrap(), 2));
    }
    // `.ci/native` names an instruction set, and tests only that.
    let is_only_native = std::env::var_os("LTLC_ISA").is_some();
    if (is_only_native || seed % 13 == 2) && has_native() {
        kernels.retain(|_| !is_only_native);
        kernels.push((program.native(name).unwrap(), 6));
    }
    let rounds = kernels.iter().flat_map(|(kernel, rounds)| std::iter::repeat_n(kernel, *rounds));
    let order = (seed / 2 % 3) as usize;
    let entries =
        [&[Entry::Value][..], &[Entry::Forward, Entry::Backward], &[Entry::SecondOrder]][order];
    let mut passed = 0;
    for (round, kernel) in rounds.enumerate() {
        let place = format!("`{}`, seed {seed}, round {round}", signature.name);
        println!("{place}");
        let mut trial = Trial::<T>::new(signature, sizes, rng);
        let status = trial.memories.run(kernel, &trial.extents, entries);
        let expected = match trial.expected(kernel, order) {
            Ok(expected) if status == Status::OK => expected,
            Err(error) if (error.kind(), status) == (ErrorKind::Check, Status::CHECK_FAILED) => {
                assert_eq!(signature.kind, KernelKind::Dp, "{place}");
                continue;
            }
            other => panic!("{place}: {status:?}, but plain arrays gave {other:?}"),
        };
        for (name, got) in trial.memories.results() {
            if let Some(expected) = expected.get(name) {
                compare(&format!("{place}: {name}"), &got, expected, 1e-3).unwrap();
            }
        }
        passed += 1;
    }
    assert!(passed > 0, "no call of `{}` passed its checks at seed {seed}", signature.name);
}

fn in_either_precision(program: &Program, sizes: &[usize], seed: u64) {
    let test = if seed.is_multiple_of(2) { stays_inside::<f32> } else { stays_inside::<f64> };
    test(program, sizes, seed);
}

#[test]
fn rules_stay_inside_their_memory() {
    for seed in seeds(12) {
        let rng = &mut Rng::with_seed(seed);
        let untils = if seed % 5 == 4 { Untils::Outermost } else { Untils::Anywhere };
        let count = rng.choice([1, 2, 3, 24]).unwrap();
        let scores = rng.choice(["logits", "logits", "softmax"]).unwrap();
        let forms = Forms::new(untils).comparisons(scores == "logits" && rng.bool());
        let rules =
            Vec::from_iter((0..count).map(|index| Formula::random(rng, 1 + index % 3, forms)));
        let settings = format!(
            "gamma {}\nscores {scores}\n{}",
            rng.choice(["1", "4", "inf"]).unwrap(),
            if untils == Untils::Outermost { "compat dtl" } else { "" },
        );
        let program = Program::from_source(&source(&settings, &rules)).unwrap();
        in_either_precision(&program, &[1, 2, 3, 4, 5, 17, 127, 128, 129, 261], seed);
    }
}

#[test]
fn graphs_stay_inside_their_memory() {
    for seed in seeds(6) {
        let rng = &mut Rng::with_seed(seed);
        let edges = random_edges(rng.usize(2..60), rng);
        in_either_precision(&graph(&edges, rng.choice(SMOOTHINGS).unwrap()), &[], seed);
    }
}

#[test]
fn the_cookbook_stays_inside_its_memory() {
    let examples = ltlc::cookbook::all();
    for seed in seeds(examples.len() as u64) {
        let text = examples[seed as usize % examples.len()].source();
        let smoothing = Rng::with_seed(!seed).choice(SMOOTHINGS).unwrap();
        let program = Options::default().smoothing(smoothing).parse(text);
        // Rules take no smoothing.
        let program = program.or_else(|_| Program::from_source(text)).unwrap();
        in_either_precision(&program, &[2, 3, 4, 5, 9, 18], seed);
    }
}
