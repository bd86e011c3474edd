//! The flags that say what executes a kernel, and with what resources.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ltlc::{Error, KernelKind, Program, Signature, Smoothing, internals};
use ltlc_runtime::{Call, Kernel, Library, Real};

use super::library;
use super::source::{SourceArgs, only_kernel};

#[derive(clap::Args)]
#[command(next_help_heading = "Execution")]
#[group(skip)]
pub struct Engine {
    /// What executes the kernel [default: jit, and for `bench`, auto]
    #[arg(long)]
    engine: Option<Executor>,
    /// Run a compiled library in place of FILE's own code
    #[arg(long, value_name = "SO", conflicts_with_all = ["engine", "no_opt"])]
    library: Option<PathBuf>,
    /// The most threads [default: every core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// For tests: this many threads share each item, however small it is
    #[arg(long, hide = true, value_name = "N")]
    eager_team: Option<usize>,
    /// The most memory for tables and scratch; K, M, G and T are powers of 1024
    #[arg(long, value_name = "BYTES", default_value = "8G", value_parser = bytes)]
    max_memory: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Executor {
    /// Cranelift, with 128-bit vectors
    Jit,
    /// C at the CPU's full width, built by the system's compiler and cached
    Native,
    /// `native` where it can run, and else `jit`
    Auto,
    /// CUDA C on the first GPU, through NVRTC and cached; not yet tried on a real GPU
    Cuda,
    /// The same CUDA C on the CPU, slowly, for tests
    CudaHost,
    /// The slow reference
    Interp,
}

/// Where kernels come from.
#[derive(Clone)]
pub enum Code {
    Program(Program),
    Library(Library),
}

impl Engine {
    /// Makes `auto` the default, for a command whose calls are many enough to repay a C compiler.
    pub fn prefer_speed(&mut self) {
        self.engine.get_or_insert(Executor::Auto);
    }

    /// The code, and the signature of the one kernel that is to run.
    pub fn load(&self, source: &SourceArgs) -> Result<(Code, Signature), Error> {
        if let Some(path) = &self.library {
            let (library, signature) = library::open(path, source)?;
            return Ok((Code::Library(library), signature));
        }
        let program = source.load()?;
        let signature = only_kernel(source.chosen(program.signatures())?)?;
        if signature.kind == KernelKind::Rules {
            // Without atoms, nothing sensible could be said of the logits.
            internals::atoms(&program)?;
        }
        Ok((Code::Program(program), signature))
    }

    pub fn kernel<T: Real>(&self, code: &Code, name: &str) -> Result<Kernel<T>, Error> {
        let kernel = match (code, self.engine.unwrap_or(Executor::Jit)) {
            (Code::Library(library), _) => library.kernel(name),
            (Code::Program(program), Executor::Jit) => program.jit(name),
            (Code::Program(program), Executor::Native) => program.native(name),
            (Code::Program(program), Executor::Auto) => program.auto(name),
            (Code::Program(program), Executor::Cuda) => program.cuda(name),
            (Code::Program(program), Executor::CudaHost) => program.cuda_host(name),
            (Code::Program(program), Executor::Interp) => program.interpret(name),
        }?;
        Ok(self.eager_team.map_or(kernel.clone(), |threads| kernel.with_eager_team(threads)))
    }

    /// Starts a call with the flags that are its arguments. A library knows only its own default gamma
    /// or temperature.
    pub fn call<'a, T: Real>(&self, kernel: &Kernel<T>, source: &SourceArgs) -> Call<'a, T> {
        let mut call = kernel.call();
        let signature = kernel.signature();
        let is_exact =
            signature.kind == KernelKind::Rules && signature.smoothing == Smoothing::Hard;
        if let Some(gamma) = source.gamma.filter(|_| !is_exact) {
            call = call.gamma(gamma);
        }
        if let Some(temperature) = source.temperature {
            call = call.temperature(temperature);
        }
        call.threads(self.threads.map_or(0, NonZeroUsize::get)).max_memory(self.max_memory)
    }
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_lowercase();
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == unit);
    let count = number.parse::<u64>().ok().zip(power);
    let count = count.map(|(count, power)| count.saturating_mul(1 << (10 * power)));
    count.ok_or("expected a whole number of bytes, such as 1000000 or 512M")
}
