//! Optimised Cranelift code in, the same code with less demand for registers out.
//!
//! Cranelift hoists every invariant out of its loop, whether or not a register is free for it, and
//! leaves loads far ahead of their uses. Its allocator then spills what it meets first, running
//! sums too, and stores spilled invariants again on every iteration.

mod invariants;
mod loads;

use cranelift_codegen::Context;
use cranelift_codegen::isa::TargetIsa;

/// Changes no branch.
pub fn reduce_pressure(context: &mut Context, isa: &dyn TargetIsa) {
    context.compute_cfg();
    context.compute_domtree();
    context.compute_loop_analysis();
    loads::gather_early(&mut context.func);
    loads::sink(&mut context.func);
    invariants::spill(context, isa);
}
