//! The kernel `rules`: from each rule's score to the losses.

use ltlc_runtime::Semantics;

use super::kernel::{Scored, lower, port, smooth};
use super::nans;
use super::probability::Chains;
use crate::diag::Diagnostic;
use crate::ir::{Binary, Builder, Comparison, Extent, Function, Role, Table, Unary, Value};
use crate::logic::kind::Resolution;
use crate::logic::rule_set::RuleSet;

impl RuleSet {
    /// The kernel in Core. Without `share`, each rule computes all that it needs for itself.
    pub fn lower(&self, share: bool) -> Result<Function, Diagnostic> {
        if self.semantics != Semantics::Smooth {
            let chains = Chains::new(self)?;
            return Ok(lower(self, |b, trace, atoms| chains.score(b, trace, atoms), write_outputs));
        }
        let roots: Vec<_> =
            self.rules.iter().map(|rule| (rule.formula, Resolution::Start)).collect();
        Ok(lower(self, smooth(self, &roots, share), write_outputs))
    }
}

/// The four outputs of the rules, which a NaN in any atom that they name makes NaN.
fn write_outputs(b: &mut Builder, scored: &Scored) {
    let count = scored.count();
    let rules = port(b, "rules", Role::Output, 0, vec![Extent::Const(count)]);
    let (faults, ()) =
        b.block(|b| scored.each_root(b, |b, index, rule| rule.negate().offer(b, index)));
    let worst = b.reduce(scored.trace.max, faults);
    let score = b.unary(Unary::Neg, worst);
    let shown = b.compare(Comparison::Ne, score, score);
    let hidden = nans::any_nan(b, scored.trace, scored.atoms, &scored.hiding_rows);
    let poisoned = b.binary(Binary::Or, shown, hidden);
    let output = |b: &mut Builder, table: Table, index: &[Value], value: Value| {
        let nan = b.real(f64::NAN);
        let value = b.select(poisoned, nan, value);
        let value = b.unary(Unary::Output, value);
        b.store(table, index, value);
        value
    };

    let zero = b.real(0.0);
    let losses = b.declare(Binary::Add, zero);
    scored.each_root(b, |b, index, rule| {
        let score = rule.only(b);
        let score = output(b, rules, &[index], score);
        let loss = loss(b, score);
        b.update(losses, loss);
    });
    for (index, (name, value)) in (1..).zip([("score", score), ("loss", loss(b, score))]) {
        let table = port(b, name, Role::Output, index, Vec::new());
        output(b, table, &[], value);
    }
    // Each term has passed through `Output`, and the mean does not. So an infinite rule has no
    // gradient, and the others keep theirs.
    let losses = b.read(losses);
    let mean = b.with_real(Binary::Div, losses, count as f64);
    let table = port(b, "mean_loss", Role::Output, 3, Vec::new());
    b.store(table, &[], mean);
}

/// ln(1 + e^(−score))
fn loss(b: &mut Builder, score: Value) -> Value {
    let fault = b.unary(Unary::Neg, score);
    b.unary(Unary::Softplus, fault)
}
