//! One function as machine code, and its place in a Cranelift module.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, UserExternalName};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CodegenResult, CompiledCode, Context, FinalizedRelocTarget};
use cranelift_module::{FuncId, Module, ModuleReloc, ModuleRelocTarget};
use ltlc_runtime::Error;

use super::error::failed;
use super::translate::{SYMBOLS, translate};
use super::{float_modes, registers};
use crate::low::{Function, Symbol};

/// Translation recurses over the nesting of a program. Only the pages that it touches cost memory.
const COMPILER_STACK_BYTES: usize = 64 << 20;
/// A cache line, so that a loop's speed does not depend on what is linked before it.
const ALIGNMENT: u64 = 64;

pub struct Code {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// How much stack it takes as it runs, which grows with the number of values in a program.
    pub stack_bytes: usize,
}

pub struct Relocation {
    offset: u32,
    kind: Reloc,
    name: UserExternalName,
    addend: i64,
}

impl Code {
    pub fn of(function: &Function, isa: &dyn TargetIsa) -> Result<Code, Error> {
        stacker::grow(COMPILER_STACK_BYTES, || {
            let mut context = Context::for_function(translate(function, isa));
            let code = compile(&mut context, isa).map_err(|error| failed(format!("{error:?}")))?;
            let frame = code.buffer.frame_layout().expect("a compiled function has a frame");
            let relocations = code.buffer.relocs().iter().map(|it| match it.target {
                FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
                    let name = context.func.params.user_named_funcs()[name].clone();
                    Ok(Relocation { offset: it.offset, kind: it.kind, name, addend: it.addend })
                }
                ref outside => Err(failed(format!("the code needs {outside:?}"))),
            });
            Ok(Code {
                bytes: code.code_buffer().to_vec(),
                relocations: relocations.collect::<Result<_, _>>()?,
                stack_bytes: frame.frame_to_fp_offset as usize,
            })
        })
    }

    /// `resolve` says what the module calls each symbol.
    pub fn define(
        &self,
        module: &mut dyn Module,
        id: FuncId,
        resolve: impl Fn(Symbol) -> ModuleRelocTarget,
    ) -> Result<(), Error> {
        let mut swap = None;
        let mut relocations = Vec::new();
        for &Relocation { offset, kind, ref name, addend } in &self.relocations {
            let name = match (name.namespace, swap) {
                (SYMBOLS, _) => resolve(Symbol::from_u32(name.index)),
                (_, Some(swap)) => ModuleRelocTarget::from(swap),
                _ => (*swap.insert(define_swap(module)?)).into(),
            };
            relocations.push(ModuleReloc { offset, kind, name, addend });
        }
        module.define_function_bytes(id, ALIGNMENT, &self.bytes, &relocations).map_err(failed)
    }
}

/// Each call has its own signature in the code, so the declared one does not matter.
pub fn declare(module: &mut dyn Module) -> Result<FuncId, Error> {
    module.declare_anonymous_function(&module.make_signature()).map_err(failed)
}

fn define_swap(module: &mut dyn Module) -> Result<FuncId, Error> {
    let id = declare(module)?;
    let bytes = float_modes::swap(module.isa().triple().architecture);
    module.define_function_bytes(id, ALIGNMENT, &bytes, &[]).map_err(failed)?;
    Ok(id)
}

/// `Context::compile`, with a pass of our own between Cranelift's optimiser and its back end.
fn compile(context: &mut Context, isa: &dyn TargetIsa) -> CodegenResult<CompiledCode> {
    let mut control = ControlPlane::default();
    context.optimize(isa, &mut control)?;
    registers::reduce_pressure(context, isa);
    context.verify_if(isa)?;
    let allocator = &mut Default::default();
    let stencil =
        isa.compile_function(&context.func, &context.domtree, allocator, false, &mut control)?;
    Ok(stencil.apply_params(&context.func.params))
}
