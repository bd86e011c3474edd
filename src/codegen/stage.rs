//! One stage of a plan as machine code that runs at any address.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CodegenResult, CompiledCode, Context};
use cranelift_module::{FuncId, Module};
use ltlc_runtime::Error;

use super::error::failed;
use super::{body, registers};
use crate::loops::Plan;

/// Translation recurses over the nesting of a program. Only the pages that it touches cost memory.
const COMPILER_STACK_BYTES: usize = 64 << 20;
/// A cache line, so that a loop's speed does not depend on what is linked before it.
const ALIGNMENT: u64 = 64;

#[derive(PartialEq, Eq, Hash)]
pub struct Code {
    bytes: Vec<u8>,
    /// How much stack it takes as it runs, which grows with the number of values in a program.
    pub stack_bytes: usize,
}

impl Code {
    pub fn of(plan: &Plan, stage: usize, isa: &dyn TargetIsa) -> Result<Code, Error> {
        stacker::grow(COMPILER_STACK_BYTES, || {
            let mut context = Context::for_function(body::translate(plan, stage, isa)?);
            let code = compile(&mut context, isa).map_err(|error| failed(format!("{error:?}")))?;
            let frame = code.buffer.frame_layout().expect("a compiled function has a frame");
            let stack_bytes = frame.frame_to_fp_offset as usize;
            match code.buffer.relocs() {
                [] => Ok(Code { bytes: code.code_buffer().to_vec(), stack_bytes }),
                [symbol, ..] => Err(failed(format!("a stage needs {:?}", symbol.target))),
            }
        })
    }

    pub fn define(&self, module: &mut dyn Module) -> Result<FuncId, Error> {
        // Stages are called only through pointers, so the declared signature does not matter.
        let id = module.declare_anonymous_function(&module.make_signature()).map_err(failed)?;
        module.define_function_bytes(id, ALIGNMENT, &self.bytes, &[]).map_err(failed)?;
        Ok(id)
    }
}

/// `Context::compile`, with a pass of our own between Cranelift's optimiser and its back end.
fn compile(context: &mut Context, isa: &dyn TargetIsa) -> CodegenResult<CompiledCode> {
    let mut control = ControlPlane::default();
    context.optimize(isa, &mut control)?;
    registers::relieve(context, isa);
    context.verify_if(isa)?;
    let (function, allocator) = (&context.func, &mut Default::default());
    let stencil =
        isa.compile_function(function, &context.domtree, allocator, false, &mut control)?;
    Ok(stencil.apply_params(&function.params))
}
