//! What `run`, `bench` and `explain` share: from their arguments to a kernel and its inputs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use ltlc::{Error, KernelKind, Signature, internals};
use ltlc_runtime::{Arrays, Call, Kernel, Real, View};
use serde_json::Value;

use super::data::{Array, Element, TableFlags};
use super::engine::{Code, Engine};
use super::inputs::{self, Given};
use super::logits::{self, Layout};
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

#[derive(clap::Args)]
pub struct Directions {
    /// A direction for the Hessian-vector product, zero for inputs not named; implies --grad
    #[arg(long, value_name = "NAME=INPUT", help_heading = "Derivatives")]
    pub hvp: Vec<String>,
}

/// The program is checked and the files are open, which settles the precision.
pub struct Opened<'a> {
    args: &'a JobArgs,
    code: Code,
    signature: Signature,
    inputs: Vec<Given>,
    directions: Vec<Option<Given>>,
    loading: Duration,
}

impl JobArgs {
    pub fn open(&self, directions: &[String]) -> Result<Opened<'_>, Error> {
        let start = Instant::now();
        let (code, signature) = self.engine.load(&self.source)?;
        let loading = start.elapsed();
        if self.time_major && signature.kind != KernelKind::Rules {
            let name = &signature.name;
            return Err(misuse(format!(
                "`--time-major` is for the logits of rules, not for `{name}`"
            )));
        }
        if let Some(of) = &self.of
            && signature.outputs.iter().all(|port| port.name != *of)
        {
            let outputs = inputs::declarations(&signature.outputs, &signature);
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
        let directions = inputs::open(directions, &signature, &self.tables)?;
        Ok(Opened { args: self, code, signature, inputs, directions, loading })
    }

    pub fn warn_of_idle_output(&self, directions: &Directions) {
        if self.of.is_some() && !self.grad && directions.hvp.is_empty() {
            warn("`--of` does nothing without `--grad` or `--hvp`");
        }
    }
}

impl<'a> Opened<'a> {
    /// The files that the program and its inputs come from.
    pub fn files(&self) -> Vec<PathBuf> {
        let given = self.inputs.iter().chain(self.directions.iter().flatten());
        let inputs = given.filter_map(|given| match given {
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
        let given = self.inputs.iter().chain(self.directions.iter().flatten());
        let widest = given.filter_map(Given::float_bytes).max();
        let is_narrow = widest.is_some_and(|bytes| bytes <= 4);
        self.args.dtype.unwrap_or(if is_narrow { Dtype::F32 } else { Dtype::F64 })
    }

    pub fn read<T: Float>(self) -> Result<Job<'a, T>, Error> {
        let Opened { args, code, signature, .. } = self;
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
        let start = Instant::now();
        let kernel = args.engine.kernel(&code, &signature.name)?;
        let loading = self.loading + start.elapsed();
        Ok(Job { args, code, kernel, inputs, directions, lengths, layout, loading })
    }
}

/// The array of one input.
pub enum Values<T> {
    Real(Array<T>),
    Int(Array<i64>),
}

/// A call, ready to be made any number of times.
pub struct Job<'a, T> {
    pub args: &'a JobArgs,
    pub code: Code,
    pub kernel: Kernel<T>,
    /// In the signature's order.
    pub inputs: Vec<Values<T>>,
    directions: Vec<(String, Array<T>)>,
    pub lengths: Vec<(String, Vec<usize>)>,
    /// That of the logits, for rules.
    pub layout: Option<Layout>,
    /// From the source text to `kernel`, which makes its code at the first call.
    pub loading: Duration,
}

/// What a call gives, in the kernel's layout.
pub struct Results<T> {
    pub outputs: Arrays<T>,
    pub gradients: Option<Arrays<T>>,
    pub hvps: Option<Arrays<T>>,
}

impl<T: Float> Job<'_, T> {
    /// The output that is differentiated.
    pub fn of(&self) -> &str {
        let is_rules = self.kernel.signature().kind == KernelKind::Rules;
        self.args.of.as_deref().unwrap_or(if is_rules { "loss" } else { "value" })
    }

    pub fn call(&self) -> Result<Call<'_, T>, Error> {
        let mut call = self.args.engine.call(&self.kernel, &self.args.source);
        for (port, values) in self.kernel.signature().inputs.iter().zip(&self.inputs) {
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

    /// Makes the call with the derivatives that the arguments ask for.
    pub fn evaluate(&self) -> Result<Results<T>, Error> {
        let call = self.call()?;
        if !self.directions.is_empty() {
            let mut directions = Vec::new();
            for (name, array) in &self.directions {
                directions.push((name.as_str(), View::new(&array.values, &array.shape)?));
            }
            let one = T::from_f64(1.0);
            let all = call.second_order(&[(self.of(), View::scalar(&one))], &directions)?;
            Ok(Results {
                outputs: all.outputs,
                gradients: Some(all.gradients),
                hvps: Some(all.hvps),
            })
        } else if self.args.grad {
            let both = call.gradient_of(self.of())?;
            Ok(Results { outputs: both.outputs, gradients: Some(both.gradients), hvps: None })
        } else {
            Ok(Results { outputs: call.value()?, gradients: None, hvps: None })
        }
    }
}
