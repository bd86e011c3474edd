//! Rules go in, and a Core function comes out: the atoms' scores, the groups of steps, and then
//! the outputs.

mod atoms;
mod loops;
mod recurrences;
mod rows;
mod sheets;

use ltlc_runtime::{Axis, Compat, Port, Scores, Signature};

use self::loops::each;
use self::recurrences::Trace;
use self::rows::Operand;
use self::sheets::{Run, Sheets};
use super::formula::{Formula, Node};
use super::kind::Domain;
use super::plan::Plan;
use super::rule_set::RuleSet;
use crate::ir::{
    Binary, Builder, Comparison, Extent, Function, Max, Role, Table, TableKind, Type, Unary, Value,
};

impl RuleSet {
    /// The kernel in Core. Without `share`, each rule computes all that it needs for itself.
    pub fn lower(&self, share: bool) -> Function {
        let roots: Vec<_> = self.rules.iter().map(|rule| (rule.formula, Domain::Start)).collect();
        lower(self, &roots, share, |b, scored| write_outputs(b, scored, roots.len() as i64))
    }

    /// A kernel whose output `scores` has a row of frames for each formula, and whether each is
    /// defined past frame 0. If it is not, its score there fills its row.
    pub fn lower_scores(&self, formulas: &[Formula]) -> (Signature, Function, Vec<bool>) {
        let roots = Vec::from_iter(formulas.iter().map(|&formula| (formula, self.domain(formula))));
        let count = roots.len() as i64;
        let function = lower(self, &roots, true, |b, scored| write_frames(b, scored, count));
        let mut signature = self.signature();
        let shape = vec![Axis::new(None, count), Axis::new(Some(0), 0)];
        signature.outputs = vec![Port::new("scores", shape)];
        (signature, function, roots.iter().map(|&(_, domain)| domain == Domain::Frames).collect())
    }

    /// Where a formula has a score. The DTL paper's evaluator has `W`, `S`, `U` and `R` only at 0.
    fn domain(&self, formula: Formula) -> Domain {
        let is_binary_temporal = |part| matches!(self.formulas[part], Node::Infix(operator, ..) if operator.is_temporal());
        let is_for_the_start = self.compat == Compat::Dtl
            && self.formulas.reachable([formula]).into_iter().any(is_binary_temporal);
        if is_for_the_start { Domain::Start } else { Domain::Frames }
    }
}

/// The four outputs of `count` rules, which a NaN in any atom that they name makes NaN.
fn write_outputs(b: &mut Builder, scored: &Scored, count: i64) {
    let rules = port(b, "rules", Role::Output, 0, vec![Extent::Const(count)]);
    let (faults, ()) =
        b.block(|b| scored.each_root(b, |b, index, rule| rule.negate().offer(b, index)));
    let worst = b.reduce(scored.trace.max, faults);
    let score = b.unary(Unary::Neg, worst);
    let shown = b.compare(Comparison::Ne, score, score);
    let hidden = atoms::any_nan(b, scored.trace, scored.atoms, &scored.hiding_rows);
    let poisoned = b.binary(Binary::Or, shown, hidden);
    let output = |b: &mut Builder, table: Table, index: &[Value], value: Value| {
        let nan = b.real(f64::NAN);
        let value = b.select(poisoned, nan, value);
        let value = b.unary(Unary::Output, value);
        b.store(table, index, value);
    };

    let zero = b.real(0.0);
    let losses = b.declare(Binary::Add, zero);
    scored.each_root(b, |b, index, rule| {
        let score = rule.only(b);
        output(b, rules, &[index], score);
        let loss = loss(b, score);
        b.update(losses, loss);
    });
    let losses = b.read(losses);
    let totals = [
        ("score", score),
        ("loss", loss(b, score)),
        ("mean_loss", b.with_real(Binary::Div, losses, count as f64)),
    ];
    for (index, (name, value)) in (1..).zip(totals) {
        let table = port(b, name, Role::Output, index, Vec::new());
        output(b, table, &[], value);
    }
}

/// The score of each of `count` roots at every frame.
fn write_frames(b: &mut Builder, scored: &Scored, count: i64) {
    let scores = port(b, "scores", Role::Output, 0, vec![Extent::Const(count), Extent::Size(0)]);
    scored.each_root(b, |b, index, root| {
        each(b, scored.trace.frames, |b, t| {
            let score = root.at(b, t);
            b.store(scores, &[index, t], score);
        });
    });
}

/// ln(1 + e^(−score))
fn loss(b: &mut Builder, score: Value) -> Value {
    let fault = b.unary(Unary::Neg, score);
    b.unary(Unary::Softplus, fault)
}

fn port(b: &mut Builder, name: &str, role: Role, index: usize, shape: Vec<Extent>) -> Table {
    b.function.new_table(name, TableKind::Port { role, index, shared: false }, Type::REAL, shape)
}

/// A function that scores the roots, and ends with what `outputs` writes.
fn lower(
    set: &RuleSet,
    roots: &[(Formula, Domain)],
    share: bool,
    outputs: impl FnOnce(&mut Builder, &Scored),
) -> Function {
    let Plan { groups, edges, hiding_rows } = Plan::new(set, roots, share);
    let mut function = Function { sizes: vec!["L".to_owned()], ..Function::default() };
    let mut b = Builder::new(&mut function);
    let classes = set.atoms.len() as i64;
    let mut atoms =
        port(&mut b, "logits", Role::Input, 0, vec![Extent::Const(classes), Extent::Size(0)]);
    let trace = Trace::new(&mut b, Max::of_call(set.smoothing()));
    if set.scores == Scores::Softmax {
        atoms = atoms::log_odds(&mut b, trace, atoms, classes);
    }
    let sheets = Sheets::new(&mut b, &groups, atoms);
    sheets.compute(&mut b, trace, &groups);
    let roots = sheets.runs(&mut b, &groups, &edges);
    outputs(&mut b, &Scored { trace, atoms, hiding_rows, roots });
    let body = b.finish();
    Function { stages: vec![body], ..function }
}

/// The point in a kernel where every root has its score.
struct Scored {
    trace: Trace,
    atoms: Table,
    hiding_rows: Vec<i64>,
    roots: Vec<Run>,
}

impl Scored {
    /// Loops that visit each root once, with its index.
    fn each_root(&self, b: &mut Builder, body: impl Fn(&mut Builder, Value, Operand)) {
        for run in &self.roots {
            let count = b.int(run.count);
            each(b, count, |b, row| {
                let (index, scores) = (run.indices.at(b, row), run.scores.of_row(b, row));
                body(b, index, scores);
            });
        }
    }
}
