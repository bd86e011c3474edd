//! Differentiation: a function of one stage goes in, and one that also gives derivatives comes out.
//!
//! The gradient is the transpose of the function's linearisation, and the second order is the
//! linearisation of the gradient. Both take each operation's derivative from `partials` and each
//! reduction's from its kind. They differentiate everything, and leave it to dead-code elimination
//! to find what matters. Number formats and schedules carry over.
//!
//! A variable that a loop updates may be read inside that loop only where no derivative passes.

mod adjoint_tables;
mod linearise;
mod long_sums;
mod partials;
mod rematerialise;
mod shadows;
mod tape;
#[cfg(test)]
mod tests;
mod transpose;
mod weights;

pub use self::partials::partials;
use crate::ir::{Binary, Block, Builder, Function, Stmt};
use crate::opt::DCE;

/// Adds a backward stage, from cotangents to gradients. The forward stage saves what that needs.
pub fn gradient(function: &mut Function) {
    add_backward(function, true);
}

/// Leaves one stage, which gives outputs, gradients, and the derivatives of both along a direction.
pub fn second_order(function: &mut Function) {
    add_backward(function, false);
    function.stages = vec![std::mem::take(&mut function.stages).into_iter().flatten().collect()];
    linearise::run(
        function,
        if function.adjoint_facts.bounded { Binary::Mul } else { Binary::Scale },
    );
    DCE.apply(function);
}

fn add_backward(function: &mut Function, skips_zeros: bool) {
    function.rewrite_stages(prepare_reductions);
    let tape = tape::record(function);
    transpose::run(function, &tape, skips_zeros);
    DCE.apply(function);
}

fn prepare_reductions(b: &mut Builder, block: Block) {
    for mut stmt in block {
        b.rewrite_blocks(&mut stmt, prepare_reductions);
        match stmt {
            Stmt::Reduce(reduce) => reduce.max.kind().prepare(b, reduce),
            _ => b.push(stmt),
        }
    }
}
