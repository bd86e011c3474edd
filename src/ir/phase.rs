//! Which of Core's constructs may remain at each point of the pipeline, so that no pass can meet
//! one that it does not know.

use super::{Binary, Function, Op, Stmt, Type, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// As lowered and optimised: one stage, in exact arithmetic.
    Exact,
    /// With number formats, and the guards that they need.
    Formatted,
    /// With weights, additions to tables and a tape.
    Differentiated,
    /// Only what a processor has.
    Expanded,
}

/// The first and the last phase that may hold the statement.
fn lifetime(stmt: &Stmt) -> (Phase, Phase) {
    use Phase::*;
    match stmt {
        Stmt::Guard(_) => (Formatted, Expanded),
        Stmt::Accumulate { .. } => (Differentiated, Expanded),
        Stmt::Reduce(_) | Stmt::Offer(_) | Stmt::WriteOnce { .. } => (Exact, Differentiated),
        Stmt::Let(_, op) => match op {
            Op::Octaves(_) | Op::Scaled(..) | Op::Unscaled(..) => (Formatted, Differentiated),
            Op::Binary(Binary::Times, ..) => (Formatted, Expanded),
            Op::Weight { .. } => (Differentiated, Differentiated),
            Op::Unary(op, _) if op.is_transcendental() => (Exact, Differentiated),
            Op::Unary(Unary::Narrow | Unary::Output, _)
            | Op::Binary(Binary::Pow | Binary::Scale, ..) => (Exact, Differentiated),
            Op::Unary(Unary::Pow2 | Unary::Exponent | Unary::Mantissa, _) => (Expanded, Expanded),
            _ => (Exact, Expanded),
        },
        _ => (Exact, Expanded),
    }
}

pub fn verify_phase(function: &Function, phase: Phase) -> Result<(), String> {
    if function.stages.len() > 1 && phase < Phase::Differentiated {
        return Err(format!("{phase:?} Core has one stage"));
    }
    let may_have = |ty| match ty {
        Type::Exp(_) => matches!(phase, Phase::Formatted | Phase::Differentiated),
        _ => phase > Phase::Exact || ty == Type::REAL || !ty.is_real(),
    };
    let mut misfit = None;
    function.walk(|stmt| {
        let (first, last) = lifetime(stmt);
        let has_its_types = stmt.results().into_iter().all(|value| may_have(function[value]));
        if !((first..=last).contains(&phase) && has_its_types) {
            misfit.get_or_insert(stmt);
        }
    });
    misfit.map_or(Ok(()), |stmt| Err(format!("{phase:?} Core may not hold {stmt:?}")))
}
