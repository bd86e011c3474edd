//! What `run`, `bench` and `explain` share: from their arguments to a kernel and its inputs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use ltlc::{Error, KernelKind, Signature, internals};
use ltlc_runtime::Progress;
use ltlc_runtime::{Arrays, Call, Derivations, Kernel, Real, View};
use serde_json::Value;

use super::data::{Array, Element, TableFlags};
use super::engine::{Code, Engine};
use super::inputs::{self, Given};
use super::logits::{self, Layout};
use super::requests::{Codes, Requests};
use super::source::{Dtype, SourceArgs};
use super::terminal::{misuse, warn};

/// `f32` or `f64`, with all that the command does to one.
pub trait Float: Real + Element + npyz::AutoSerialize + Into<f64> + Into<Value> {}
impl Float for f32 {}
impl Float for f64 {}

#[derive(clap::Args)]
#[group(skip)]
pub struct JobArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// An .npy, .csv or .tsv file, or a number; NAME= is needed where there are several inputs
    #[arg(value_name = "[NAME=]INPUT", allow_negative_numbers = true)]
    inputs: Vec<String>,
    /// A size for each item: a list such as L=120,87, or a file of integers
    #[arg(long = "len", value_name = "SIZE=INPUT", help_heading = "Inputs")]
    lengths: Vec<String>,
    /// Logits are [L, N] or [B, L, N], and so are their derivatives
    #[arg(long, help_heading = "Inputs")]
    time_major: bool,
    /// The precision [default: f64, unless the .npy files of reals are all narrower]
    #[arg(long, help_heading = "Inputs")]
    pub dtype: Option<Dtype>,
    /// Take the gradient of an output, summed over the batch
    #[arg(long, help_heading = "Derivatives")]
    grad: bool,
    /// That output [default: loss for rules, else value]
    #[arg(long, value_name = "OUTPUT", help_heading = "Derivatives")]
    of: Option<String>,
    #[command(flatten)]
    tables: TableFlags,
    #[command(flatten)]
    pub engine: Engine,
}

/// The program is checked and the files are open, which settles the precision.
pub struct Opened<'a> {
    args: &'a JobArgs,
    requests: &'a Requests,
    code: Code,
    signature: Signature,
    codes: Codes,
    inputs: Vec<Given>,
    directions: Vec<Option<Given>>,
    cotangent: Option<Given>,
    loading: Duration,
}

impl JobArgs {
    pub fn open<'a>(&'a self, requests: &'a Requests) -> Result<Opened<'a>, Error> {
        let start = Instant::now();
        let (code, signature) = self.engine.load(&self.source)?;
        let codes = requests.derive(&code, &signature)?;
        let loading = start.elapsed();
        if self.time_major && signature.kind != KernelKind::Rules {
            let name = &signature.name;
            return Err(misuse(format!(
                "`--time-major` is for the logits of rules, not for `{name}`"
            )));
        }
        let main = &codes.main.1;
        if let Some(of) = &self.of
            && main.outputs.iter().all(|port| port.name != *of)
        {
            let outputs = inputs::declarations(&main.outputs, main);
            return Err(misuse(format!("no output is named `{of}`; there are {outputs}")));
        }
        let given = inputs::open(&self.inputs, &signature, &self.tables)?
            .into_iter()
            .zip(&signature.inputs);
        let inputs = given.map(|(given, port)| {
            let name = &port.name;
            let declaration = inputs::declaration(port, &signature);
            let missing = format!("the input `{declaration}` is missing; give it as {name}=INPUT");
            given.ok_or_else(|| misuse(missing))
        });
        let inputs = inputs.collect::<Result<_, _>>()?;
        let directions = inputs::open(&requests.hvp, &signature, &self.tables)?;
        let cotangent = requests.cotangent.as_ref().map(|path| Given::file(path, &self.tables));
        let cotangent = cotangent.transpose()?;
        Ok(Opened {
            args: self,
            requests,
            code,
            signature,
            codes,
            inputs,
            directions,
            cotangent,
            loading,
        })
    }

    /// The output that is differentiated.
    fn of(&self, signature: &Signature) -> &str {
        self.of.as_deref().unwrap_or(if signature.kind == KernelKind::Rules {
            "loss"
        } else {
            "value"
        })
    }

    pub fn warn_of_idle_output(&self, requests: &Requests) {
        if self.of.is_some() && !self.grad && !requests.implies_gradient() {
            warn("`--of` does nothing without `--grad` or `--hvp`");
        }
    }
}

impl<'a> Opened<'a> {
    fn given(&self) -> impl Iterator<Item = &Given> {
        self.inputs.iter().chain(self.directions.iter().flatten()).chain(&self.cotangent)
    }

    /// The files that the program and its inputs come from.
    pub fn files(&self) -> Vec<PathBuf> {
        let inputs = self.given().filter_map(|given| match given {
            Given::File(path, _) => Some(path.clone()),
            Given::Number { .. } => None,
        });
        let lengths = self.args.lengths.iter().filter_map(|argument| argument.split_once('='));
        let program = match &self.code {
            Code::Program(program) => Some(program),
            Code::Library(_) => None,
        };
        let lengths = lengths.map(|(_, path)| PathBuf::from(path));
        inputs.chain(lengths).chain(self.args.source.files(program)).collect()
    }

    pub fn dtype(&self) -> Dtype {
        let widest = self.given().filter_map(Given::float_bytes).max();
        let is_narrow = widest.is_some_and(|bytes| bytes <= 4);
        self.args.dtype.unwrap_or(if is_narrow { Dtype::F32 } else { Dtype::F64 })
    }

    pub fn read<T: Float>(self) -> Result<Job<'a, T>, Error> {
        let Opened { args, requests, code, signature, codes, .. } = self;
        let mut inputs = Vec::new();
        let mut directions = Vec::new();
        let mut layout = None;
        let takes_signals = matches!(&code, Code::Program(it) if internals::takes_signals(it));
        for (given, port) in self.inputs.into_iter().zip(&signature.inputs) {
            inputs.push(if port.int {
                Values::Int(given.read(port, &signature, args.time_major)?.0)
            } else {
                let is_integer = matches!(&given, Given::File(_, file) if file.is_integer());
                let array;
                (array, layout) = given.read(port, &signature, args.time_major)?;
                if is_integer && signature.kind == KernelKind::Rules && !takes_signals {
                    logits::refuse_classes(&array)?;
                }
                Values::Real(array)
            });
        }
        for (given, port) in self.directions.into_iter().zip(&signature.inputs) {
            let Some(given) = given else { continue };
            // A direction is laid out as its input is.
            let time_major = layout.as_ref().is_some_and(Layout::is_time_major);
            let direction = match (given.read(port, &signature, time_major)?, &layout) {
                ((direction, Some(own)), Some(layout)) => layout.lend_order(&own, direction),
                ((direction, _), _) => direction,
            };
            directions.push((port.name.clone(), direction));
        }
        let lengths: Vec<_> = args
            .lengths
            .iter()
            .map(|argument| inputs::lengths(argument, &args.tables))
            .collect::<Result<_, _>>()?;
        if let (Code::Program(program), KernelKind::Rules, [Values::Real(array)]) =
            (&code, signature.kind, &inputs[..])
        {
            let lengths = lengths.first().map_or(&[][..], |(_, lengths)| lengths);
            logits::refuse_sigmoids(program, array, lengths)?;
        }
        let (main, derived) = &codes.main;
        let of = derived.outputs.iter().find(|port| port.name == args.of(derived));
        let cotangent = match self.cotangent.zip(of) {
            Some((given, port)) => given.read_as_it_is(port)?,
            None => Array::scalar(T::from_f64(1.0)),
        };
        if requests.learns() {
            inputs.push(Values::Real(Array::scalar(T::from_f64(signature.parameter))));
        }
        let start = Instant::now();
        let load = |code: &Code| args.engine.kernel(code, &signature.name);
        let compiling = super::progress::Progress::start("compiling");
        let kernel = load(main)?;
        drop(compiling);
        let ranker = codes.best.as_ref().map(load).transpose()?;
        let sampler = codes.samples.as_ref().map(load).transpose()?;
        let loading = self.loading + start.elapsed();
        Ok(Job {
            args,
            requests,
            code,
            kernel,
            ranker,
            sampler,
            inputs,
            directions,
            cotangent,
            lengths,
            layout,
            loading,
        })
    }
}

/// The array of one input or result.
pub enum Values<T> {
    Real(Array<T>),
    Int(Array<i64>),
}

impl<T> Values<T> {
    pub fn shape(&self) -> &[usize] {
        match self {
            Values::Real(array) => &array.shape,
            Values::Int(array) => &array.shape,
        }
    }
}

/// A call, ready to be made any number of times.
pub struct Job<'a, T> {
    pub args: &'a JobArgs,
    requests: &'a Requests,
    /// As it was written.
    pub code: Code,
    pub kernel: Kernel<T>,
    /// For `--best` and `--samples`.
    ranker: Option<Kernel<T>>,
    sampler: Option<Kernel<T>>,
    /// In the signature's order.
    pub inputs: Vec<Values<T>>,
    directions: Vec<(String, Array<T>)>,
    cotangent: Array<T>,
    pub lengths: Vec<(String, Vec<usize>)>,
    /// That of the logits, for rules.
    pub layout: Option<Layout>,
    /// From the source text to `kernel`, which makes its code at the first call.
    pub loading: Duration,
}

/// What a call gives, in the kernel's layout.
pub struct Results<T: Float> {
    pub outputs: Arrays<T>,
    pub gradients: Option<Arrays<T>>,
    pub hvps: Option<Arrays<T>>,
    pub best: Option<Derivations<T>>,
    pub samples: Option<Derivations<T>>,
}

impl<T: Float> Job<'_, T> {
    /// The output that is differentiated.
    pub fn of(&self) -> &str {
        self.args.of(self.kernel.signature())
    }

    pub fn call(&self) -> Result<Call<'_, T>, Error> {
        self.call_of(&self.kernel, &self.inputs)
    }

    fn call_of<'c>(
        &'c self,
        kernel: &Kernel<T>,
        inputs: &'c [Values<T>],
    ) -> Result<Call<'c, T>, Error> {
        let mut call = self.args.engine.call(kernel, &self.args.source);
        for (port, values) in kernel.signature().inputs.iter().zip(inputs) {
            call = match values {
                Values::Real(array) => {
                    call.input(&port.name, View::new(&array.values, &array.shape)?)
                }
                Values::Int(array) => {
                    call.int_input(&port.name, View::new(&array.values, &array.shape)?)
                }
            };
        }
        Ok(self.lengths.iter().fold(call, |call, (size, lengths)| call.lengths(size, lengths)))
    }

    /// Makes the calls that the arguments ask for. `done` follows the last.
    pub fn evaluate(&self, done: Option<&Progress>) -> Result<Results<T>, Error> {
        // These come first, since they refuse a count that is too large before any work.
        let own = &self.inputs[..self.inputs.len() - usize::from(self.requests.learns())];
        let walk = |kernel: &Option<Kernel<T>>| kernel.as_ref().map(|it| self.call_of(it, own));
        let best =
            walk(&self.ranker).zip(self.requests.best).map(|(call, count)| call?.best(count));
        let best = best.transpose()?;
        let samples = walk(&self.sampler).zip(self.requests.samples);
        let samples = samples.map(|(call, count)| call?.samples(count, self.requests.seed));
        let samples = samples.transpose()?;

        let call = done.into_iter().fold(self.call()?, Call::report_to);
        let cotangents = [(self.of(), View::new(&self.cotangent.values, &self.cotangent.shape)?)];
        let (outputs, gradients, hvps) = if !self.directions.is_empty() {
            let mut directions = Vec::new();
            for (name, array) in &self.directions {
                directions.push((name.as_str(), View::new(&array.values, &array.shape)?));
            }
            let all = call.second_order(&cotangents, &directions)?;
            (all.outputs, Some(all.gradients), Some(all.hvps))
        } else if self.args.grad || self.requests.implies_gradient() {
            let both = call.gradient(&cotangents)?;
            (both.outputs, Some(both.gradients), None)
        } else {
            (call.value()?, None, None)
        };
        Ok(Results { outputs, gradients, hvps, best, samples })
    }
}
