//! Kernels as an object file.

use ltlc_runtime::{Error, ErrorKind, Manifest, Signature};
use target_lexicon::Architecture;

use crate::Program;
use crate::backend::c::{Imports, Isa};
use crate::backend::cranelift::{self, Target};
use crate::engine;
use crate::ir::Float;
use crate::low::Machine;
use crate::stack::with_deep_stack;

impl Program {
    /// These kernels in both precisions, and the manifest that the file holds. Its symbols start
    /// with `prefix`. If it `is_wide`, a C compiler builds its stages.
    pub(crate) fn object(
        &self,
        kernels: &[Signature],
        prefix: &str,
        target: &Target,
        is_wide: bool,
    ) -> Result<(Vec<u8>, Manifest), Error> {
        let isa = is_wide.then(|| widest(target)).transpose()?;
        let mut imports = isa.map(|isa| Imports::new(isa, prefix)).transpose()?;
        // A library has groups of one width.
        let machine = isa.map_or(cranelift::MACHINE, Isa::machine);
        let machine = Machine { least_width: machine.width, ..machine };
        let mut planners = Vec::new();
        for kernel in kernels {
            for float in [Float::F32, Float::F64] {
                planners.push(self.planner(&kernel.name, float, machine)?);
            }
        }
        let features = target.features.iter().map(|feature| feature.name.to_owned()).collect();
        let manifest =
            Manifest::new(prefix, &target.triple.to_string(), features, kernels.to_vec());
        // The launcher of a wide library must run on any CPU, to tell one that it is the wrong one.
        let plain = Target { triple: target.triple.clone(), features: Vec::new() };
        let mut object = with_deep_stack(|| {
            let module = engine::library(&planners, &manifest, imports.as_mut())?;
            cranelift::object(&module, if is_wide { &plain } else { target })
        })?;
        if let Some(imports) = imports {
            object = imports.link(object)?;
        }
        Ok((object, manifest))
    }
}

fn widest(target: &Target) -> Result<Isa, Error> {
    let has =
        |names: &[&str]| names.iter().all(|&name| target.features.iter().any(|it| it.name == name));
    let has_avx2 = has(&["avx2", "fma", "bmi1", "bmi2"]);
    match target.triple.architecture {
        Architecture::Aarch64(_) => Ok(Isa::Neon),
        _ if has_avx2 && has(&["avx512f", "avx512vl", "avx512dq"]) => Ok(Isa::Avx512),
        _ if has_avx2 => Ok(Isa::Avx2),
        _ => {
            let message =
                "the engine `native` needs AVX2 or NEON\n  = hint: choose `--cpu x86-64-v3`";
            Err(Error::new(ErrorKind::Compile, message))
        }
    }
}
