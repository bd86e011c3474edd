//! The ABI's entry points and size queries: everything between `Args` and a stage's frame.
//!
//! They are one small program, the same for every kernel, that reads a description of the kernel
//! and of the plan (`records`, `describe`). It is written in Cranelift (`writer`), so that a library
//! carries it with no outside symbol, and the JIT runs the very same code, compiled once a process.

mod arguments;
mod buffers;
mod describe;
mod layout;
mod records;
mod run;
mod writer;

use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_module::{FuncId, Module};
use ltlc_runtime::Error;
use ltlc_runtime::abi::Entry;

pub use describe::{Image, Word, possible_variation};
pub use writer::{Int, Writer};

use super::failed;
use crate::loops::Order;

/// The functions of the program. Each takes and returns 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Schedule,
    Query,
    Run,
    RunGroup,
    MeasureGroup,
    LayOut,
    Evaluate,
    Locate,
    Clear,
    Sweep,
}

/// What [`Routine::Schedule`] finds out about a range of items.
#[repr(C)]
#[derive(Default)]
pub struct Schedule {
    /// Whether to run a group of items at once.
    pub items: u64,
    /// The bits of a `Varying`: what differs within the range.
    pub varying: u64,
}

/// What an entry point runs.
pub struct Task {
    pub order: Order,
    pub stage: i64,
    /// How many of the roles `Gradient` and `Hvp` it writes.
    pub derivatives: i64,
}

impl Task {
    pub fn of(entry: Entry) -> Task {
        let (order, stage, derivatives) = match entry {
            Entry::Value => (Order::Value, 0, 0),
            Entry::Forward => (Order::Gradient, 0, 0),
            Entry::Backward => (Order::Gradient, 1, 1),
            Entry::SecondOrder => (Order::Second, 0, 2),
        };
        Task { order, stage, derivatives }
    }
}

/// The routines, as functions of a module.
pub struct Routines(Vec<FuncId>);

impl Routines {
    pub fn define(module: &mut dyn Module) -> Result<Routines, Error> {
        // In the order of `Routine`.
        let bodies = [
            Body::new(arguments::schedule),
            Body::new(layout::query),
            Body::new(run::run),
            Body::new(run::run_group),
            Body::new(layout::measure_group),
            Body::new(layout::lay_out),
            Body::new(layout::evaluate),
            Body::new(buffers::locate),
            Body::new(buffers::clear),
            Body::new(buffers::sweep),
        ];
        let declare = |body: &Body| {
            module.declare_anonymous_function(&body.signature(module)).map_err(failed)
        };
        let routines = Routines(bodies.iter().map(declare).collect::<Result<_, _>>()?);
        for (body, &id) in bodies.iter().zip(&routines.0) {
            writer::define(module, &routines, id, &body.write)?;
        }
        Ok(routines)
    }

    pub fn id(&self, routine: Routine) -> FuncId {
        self.0[routine as usize]
    }

    /// Defines a further function that calls the routines, and is already declared.
    pub fn define_caller(
        &self,
        module: &mut dyn Module,
        id: FuncId,
        write: impl for<'w> Fn(&'w Writer<'w>, &[Int<'w>]) -> Int<'w>,
    ) -> Result<(), Error> {
        writer::define(module, self, id, &|w, parameters| vec![write(w, parameters)])
    }
}

/// A Rust function that writes a routine, whose type gives the routine's signature.
struct Body {
    parameters: usize,
    results: usize,
    write: Box<writer::Write<'static>>,
}

impl Body {
    fn new<const P: usize, const R: usize>(
        write: for<'w> fn(&'w Writer<'w>, [Int<'w>; P]) -> [Int<'w>; R],
    ) -> Body {
        let write: Box<writer::Write> =
            Box::new(move |w, parameters| write(w, std::array::from_fn(|i| parameters[i])).into());
        Body { parameters: P, results: R, write }
    }

    fn signature(&self, module: &dyn Module) -> Signature {
        let words = |count| vec![AbiParam::new(types::I64); count];
        let (params, returns) = (words(self.parameters), words(self.results));
        Signature { params, returns, ..module.make_signature() }
    }
}
