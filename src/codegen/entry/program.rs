//! The routines of the entry code, written and compiled into a module.

use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_module::{FuncId, Module};
use ltlc_runtime::Error;

use super::routine::Routine;
use super::writer::{self, Int, Writer};
use super::{arguments, buffers, layout, run};
use crate::codegen::error::failed;

/// In the order of [`Routine::ALL`].
pub struct Routines(Vec<FuncId>);

impl Routines {
    pub fn define(module: &mut dyn Module) -> Result<Routines, Error> {
        let bodies = Routine::ALL.map(Body::of);
        let declare = |body: &Body| {
            module.declare_anonymous_function(&body.signature(module)).map_err(failed)
        };
        let routines = Routines(bodies.iter().map(declare).collect::<Result<_, _>>()?);
        for (body, &id) in bodies.iter().zip(&routines.0) {
            writer::define(module, &routines.0, id, &body.write)?;
        }
        Ok(routines)
    }

    pub fn id(&self, routine: Routine) -> FuncId {
        self.0[routine as usize]
    }

    /// Defines a further function that calls the routines, and is already declared.
    #[cfg(feature = "cli")]
    pub fn define_caller(
        &self,
        module: &mut dyn Module,
        id: FuncId,
        write: impl for<'w> Fn(&'w Writer<'w>, &[Int<'w>]) -> Int<'w>,
    ) -> Result<(), Error> {
        writer::define(module, &self.0, id, &|w, parameters| vec![write(w, parameters)])
    }
}

/// A Rust function that writes a routine, whose type gives the routine's signature.
struct Body {
    parameters: usize,
    results: usize,
    write: Box<writer::Write<'static>>,
}

impl Body {
    fn of(routine: Routine) -> Body {
        match routine {
            Routine::Schedule => Body::new(arguments::schedule),
            Routine::Query => Body::new(layout::query),
            Routine::Run => Body::new(run::run),
            Routine::RunGroup => Body::new(run::run_group),
            Routine::MeasureGroup => Body::new(layout::measure_group),
            Routine::LayOut => Body::new(layout::lay_out),
            Routine::Evaluate => Body::new(layout::evaluate),
            Routine::Locate => Body::new(buffers::locate),
            Routine::Clear => Body::new(buffers::clear),
            Routine::Sweep => Body::new(buffers::sweep),
        }
    }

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
