//! Kernels as an object file.

use ltlc_runtime::{Error, Manifest, Signature};

use crate::Program;
use crate::backend::cranelift::{self, Target};
use crate::engine;
use crate::ir::Float;
use crate::stack::with_deep_stack;

impl Program {
    /// These kernels in both precisions, and the manifest that the file holds. Its symbols start
    /// with `prefix`.
    pub(crate) fn object(
        &self,
        kernels: &[Signature],
        prefix: &str,
        target: &Target,
    ) -> Result<(Vec<u8>, Manifest), Error> {
        let mut planners = Vec::new();
        for kernel in kernels {
            for float in [Float::F32, Float::F64] {
                planners.push(self.planner(&kernel.name, float, cranelift::MACHINE)?);
            }
        }
        let features = target.features.iter().map(|feature| feature.name.to_owned()).collect();
        let manifest =
            Manifest::new(prefix, &target.triple.to_string(), features, kernels.to_vec());
        let object =
            with_deep_stack(|| cranelift::object(&engine::library(&planners, &manifest)?, target))?;
        Ok((object, manifest))
    }
}
