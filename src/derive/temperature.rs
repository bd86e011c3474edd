//! Makes the temperature an input, so that it is differentiated like any other.
//!
//! Every smoothed maximum at temperature τ is τ times the same maximum, at temperature 1, of its
//! candidates over τ. They are first measured from the largest, so that nothing overflows and the
//! derivative is no difference of large numbers:
//!
//! ```text
//! m = softmax(x, y)    =>    o = max(x, y)
//!                            m = o + tau * logsumexp((x - o) / tau, (y - o) / tau)
//! ```

use ltlc_runtime::{Check, KernelKind, Port, Signature};

use super::sweep::{Candidates, define, is_finite, keep_checks};
use crate::diag::{Diagnostic, code};
use crate::ir::{
    Binary, Block, Builder, Comparison, Function, Max, Op, Renamer, Site, Stmt, Temperature, Value,
};

pub fn make_input(signature: &mut Signature, function: &mut Function) -> Result<(), Diagnostic> {
    let is_gamma = signature.kind == KernelKind::Rules;
    let name = if is_gamma { "gamma" } else { "temperature" };
    if signature.inputs.iter().any(|input| input.name == name) {
        return Err(Diagnostic::unplaced(format!("{} is an input already", code(name))));
    }
    function.rewrite_stages(|b, stage| {
        let given = parameter(b, signature, name);
        let tau = if is_gamma { b.real_over(1.0, given) } else { given };
        replace(b, stage, tau);
    });
    Ok(())
}

/// The value of a new input that stands for a temperature or a gamma, and is checked as one is.
pub fn parameter(b: &mut Builder, signature: &mut Signature, name: &str) -> Value {
    let mut port = Port::new(name, Vec::new());
    port.shared = true;
    let table = b.function.new_input(signature, port);
    let given = b.load(table, &[]);

    let zero = b.real(0.0);
    let reciprocal = b.real_over(1.0, given);
    let mut holds = b.compare(Comparison::Lt, zero, given);
    for x in [given, reciprocal] {
        let is_finite = is_finite(b, x);
        holds = b.binary(Binary::And, holds, is_finite);
    }
    let mut check = Check::default();
    check.message = format!(
        "`{name}` must be above 0 and finite in the precision of the inputs, as must its reciprocal"
    );
    b.push(Stmt::Check { holds, site: Site(signature.checks.len() as u32), shown: Vec::new() });
    signature.checks.push(check);
    given
}

fn replace(b: &mut Builder, block: Block, tau: Value) {
    for mut stmt in block {
        b.rewrite_blocks(&mut stmt, |b, inner| replace(b, inner, tau));
        match stmt {
            Stmt::Let(value, Op::Temperature) => define(b, value, tau),
            Stmt::Reduce(reduce) if reduce.max.temperature == Temperature::Call => {
                keep_checks(b, &reduce);
                let candidates = Candidates { reduce: &reduce, names: &Renamer::default() };
                let scale = candidates.scale(b, tau, |candidate| candidate.value());
                // The gaps of a flat maximum stand before it, so that it stays flat.
                let is_flat = reduce.flat_candidates().is_some();
                let (gaps, ()) = b.block(|b| {
                    candidates.sweep(b, |b, candidate| {
                        let gap = scale.gap(b, candidate.value());
                        b.push(Stmt::Offer(gap));
                    })
                });
                let (body, before): (Block, Block) =
                    gaps.into_iter().partition(|it| !is_flat || it.offers());
                b.extend(before);
                let gap = b.reduce(Max { temperature: Temperature::One, ..reduce.max }, body);
                let result = scale.restore(b, gap);
                define(b, reduce.result, result);
            }
            _ => b.push(stmt),
        }
    }
}
