//! Entropy, cross-entropy and KL divergence, as expectations over a path program's derivations.
//!
//! Each is the mean of a sum over a derivation's choices: of −ln w, of −ln w′, or of ln w − ln w′,
//! where w is the weight of the picked candidate and w′ is its weight under a second set of inputs.
//! Choices are independent once they are reached. So that mean adds up where reals do, and at a
//! choice it is Σ wᵢ (costᵢ + meanᵢ) over the candidates.
//!
//! With gᵢ for a candidate's gap and s = Σ e^gᵢ, ln wᵢ is gᵢ − ln s. The same exponentials so give
//! the maximum itself, and no large numbers cancel.

use ltlc_runtime::{Port, Signature};

use super::paths::Paths;
use super::shadow::{self, Kind, Shadow};
use super::sweep::{
    Candidate, Candidates, Scale, define, is_finite, keep_checks, zero_unless_finite,
};
use super::temperature::parameter;
use crate::check::dp::write_real;
use crate::diag::{Diagnostic, code};
use crate::ir::{
    Binary, Builder, Comparison, Function, Reduce, Renamer, Role, Stmt, TableKind, Temperature,
    Unary, Value,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Entropy,
    CrossEntropy,
    Kl,
}

impl Measure {
    fn name(self) -> &'static str {
        match self {
            Measure::Entropy => "entropy",
            Measure::CrossEntropy => "cross_entropy",
            Measure::Kl => "kl",
        }
    }

    /// The measure's combination of something of the first distribution and of the second.
    fn combine(self, b: &mut Builder, own: Value, other: Option<Value>) -> Value {
        match (self, other) {
            (Measure::CrossEntropy, Some(other)) => other,
            (Measure::Kl, Some(other)) => b.binary(Binary::Sub, other, own),
            _ => own,
        }
    }
}

/// Adds the measure as an output, and the inputs of the second distribution if it has one.
pub fn add(
    measure: Measure,
    paths: &Paths,
    signature: &mut Signature,
    function: &mut Function,
) -> Result<(), Diagnostic> {
    let name = measure.name();
    paths.require_soft(&code(name))?;
    if signature.outputs.iter().any(|output| output.name == name) {
        let message = format!("{} has an output {} already", code(&signature.name), code(name));
        return Err(Diagnostic::unplaced(message).hint("give that one another name"));
    }
    let mut shadows = vec![Shadow::new(Kind::Additive, name, &paths.chosen)];
    if measure != Measure::Entropy {
        paths.require_one_support()?;
        shadows.push(twin(paths, signature, function));
    }
    function.rewrite_stages(|b, stage| {
        let other_tau = (shadows.len() > 1).then(|| parameter(b, signature, "temperature'"));
        shadow::write(b, &mut shadows, stage, &mut |b, shadows, reduce| {
            if paths.choices.contains_key(&reduce.result) {
                return choice(b, measure, shadows, &reduce, other_tau);
            }
            b.push(Stmt::Reduce(reduce.clone()));
            if let [_, twin] = shadows
                && twin.tracks(reduce.result)
            {
                let result = twin_maximum(b, twin, &reduce);
                twin.values.insert(reduce.result, result);
            }
        });
        let mut mean = shadows[0].of(b, paths.value);
        let other = shadows.get(1).map(|twin| twin.of(b, paths.value));
        if let Some(other) = other {
            // No choice sees an infinity or a NaN that is added after the last of them.
            let has_path = is_finite(b, other);
            let infinity = b.real(f64::INFINITY);
            mean = b.select(has_path, mean, infinity);
        }
        let mean = defined_by(b, paths.value, mean);
        let mean = other.map_or(mean, |other| nan_with(b, other, mean));
        write_real(b, signature, name, mean);
    });
    Ok(())
}

/// `x` where the value is finite, 0 where there is no path, and else NaN.
pub fn defined_by(b: &mut Builder, value: Value, x: Value) -> Value {
    let x = zero_unless_finite(b, value, x);
    nan_with(b, value, x)
}

/// NaN where the value is, and else `x`.
fn nan_with(b: &mut Builder, value: Value, x: Value) -> Value {
    let is_number = b.compare(Comparison::Eq, value, value);
    let nan = b.real(f64::NAN);
    b.select(is_number, x, nan)
}

/// The reals of the second distribution, with a new input for each real one.
fn twin<'a>(paths: &'a Paths, signature: &mut Signature, function: &mut Function) -> Shadow<'a> {
    let mut twin = Shadow::new(Kind::Twin, "other", &paths.active);
    for table in function.all_tables() {
        if let TableKind::Port { role: Role::Input, index, .. } = function[table].kind
            && function[table].ty.is_real()
        {
            let mut port: Port = signature.inputs[index].clone();
            port.name.push('\'');
            twin.tables.insert(table, function.new_input(signature, port));
        }
    }
    twin
}

fn twin_of(twin: &Shadow, candidate: Candidate) -> Value {
    twin.beside(candidate).unwrap_or(candidate.value())
}

/// The second distribution's result of a `hardmax`, which is no choice.
fn twin_maximum(b: &mut Builder, twin: &Shadow, reduce: &Reduce) -> Value {
    let candidates = Candidates { reduce, names: &Renamer::default() };
    let offer =
        |b: &mut Builder, candidate: Candidate| b.push(Stmt::Offer(twin_of(twin, candidate)));
    let (body, ()) = b.block(|b| candidates.sweep(b, offer));
    b.reduce(reduce.max, body)
}

/// The second distribution's side of a choice: its scale, and ln s.
fn twin_choice(
    b: &mut Builder,
    twin: &mut Shadow,
    candidates: Candidates,
    tau: Value,
) -> (Scale, Value) {
    let scale = candidates.scale(b, tau, |candidate| twin_of(twin, candidate));
    let [sum] = candidates.totals(b, [Binary::Add], |b, candidate| {
        let gap = scale.gap(b, twin_of(twin, candidate));
        [b.unary(Unary::Exp, gap)]
    });
    let log_sum = b.unary(Unary::Log, sum);
    twin.values.insert(candidates.reduce.result, scale.restore(b, log_sum));
    // Where it has no path, its gaps of −∞ make the measure infinite.
    (scale, zero_unless_finite(b, log_sum, log_sum))
}

/// A finite candidate is possible even if its share underflows. So its term is ∞ if the second
/// distribution rules out it or a derivation below it, and else 0.
fn term_without_share(b: &mut Builder, shadows: &[Shadow], candidate: Candidate) -> Value {
    let [zero, infinity] = [0.0, f64::INFINITY].map(|x| b.real(x));
    let below = shadows[0].beside(candidate).unwrap_or(zero);
    let [is_possible, is_allowed, is_allowed_below] =
        [candidate.value(), twin_of(&shadows[1], candidate), below].map(|x| is_finite(b, x));
    let is_allowed = b.binary(Binary::And, is_allowed, is_allowed_below);
    let term = b.select(is_allowed, zero, infinity);
    b.select(is_possible, term, zero)
}

fn choice(
    b: &mut Builder,
    measure: Measure,
    shadows: &mut [Shadow],
    reduce: &Reduce,
    other_tau: Option<Value>,
) {
    keep_checks(b, reduce);
    let candidates = Candidates { reduce, names: &Renamer::default() };
    let tau = b.temperature(reduce.max.temperature);
    let other = other_tau.map(|other_tau| {
        let tau = if reduce.max.temperature == Temperature::Call { other_tau } else { tau };
        twin_choice(b, &mut shadows[1], candidates, tau)
    });
    let scale = candidates.scale(b, tau, |candidate| candidate.value());
    let zero = b.real(0.0);
    let [sum, weighted] = candidates.totals(b, [Binary::Add; 2], |b, candidate| {
        let gap = scale.gap(b, candidate.value());
        let share = b.unary(Unary::Exp, gap);
        let other_gap = other.map(|(scale, _)| scale.gap(b, twin_of(&shadows[1], candidate)));
        let gaps = measure.combine(b, gap, other_gap);
        let cost = b.binary(Binary::Sub, shadows[0].beside(candidate).unwrap_or(zero), gaps);
        let term = b.binary(Binary::Mul, share, cost);
        let has_share = b.compare(Comparison::Lt, zero, share);
        let otherwise = other.map_or(zero, |_| term_without_share(b, shadows, candidate));
        [share, b.select(has_share, term, otherwise)]
    });
    let log_sum = b.unary(Unary::Log, sum);
    let result = scale.restore(b, log_sum);
    define(b, reduce.result, result);

    let mean = b.binary(Binary::Div, weighted, sum);
    let log_sums = measure.combine(b, log_sum, other.map(|(_, log_sum)| log_sum));
    let mean = b.binary(Binary::Add, mean, log_sums);
    shadows[0].values.insert(reduce.result, zero_unless_finite(b, log_sum, mean));
}
