//! One stage of a plan as a Cranelift function of vector code.

use cranelift_codegen::ir;
use cranelift_codegen::isa::TargetIsa;

use crate::loops::Plan;

/// The stage as `fn(frame: *mut u8) -> i32`, in the target's default calling convention. It calls
/// nothing and names no symbol. It returns 0, `Status::CHECK_FAILED` or `frame::GUARD_FAILED`.
pub fn translate(_plan: &Plan, _stage: usize, _isa: &dyn TargetIsa) -> ir::Function {
    unimplemented!()
}
