//! What every kernel of rules starts with: the score of each root.

use ltlc_runtime::Scores;

use super::loops::each;
use super::recurrences::Trace;
use super::rows::Operand;
use super::sheets::{Run, Sheets};
use super::softmax;
use crate::ir::{Builder, Extent, Function, Max, Role, Table, TableKind, Type, Value};
use crate::logic::formula::Formula;
use crate::logic::kind::Resolution;
use crate::logic::plan::RulePlan;
use crate::logic::rule_set::RuleSet;

pub fn port(b: &mut Builder, name: &str, role: Role, index: usize, shape: Vec<Extent>) -> Table {
    b.function.new_table(name, TableKind::Port { role, index, shared: false }, Type::REAL, shape)
}

/// A function that checks the logits, gives the log-odds of the atoms to `score`, and ends with
/// what `outputs` writes.
pub fn lower(
    set: &RuleSet,
    score: impl FnOnce(&mut Builder, Trace, Table) -> Scored,
    outputs: impl FnOnce(&mut Builder, &Scored),
) -> Function {
    let mut function = Function { sizes: vec!["L".to_owned()], ..Function::default() };
    let mut b = Builder::new(&mut function);
    let classes = set.atoms.len() as i64;
    let logits =
        port(&mut b, "logits", Role::Input, 0, vec![Extent::Const(classes), Extent::Size(0)]);
    let trace = Trace::new(&mut b, Max::of_call(set.smoothing()));
    set.check_logits(&mut b, trace, logits);
    let atoms = match set.scores {
        Scores::Softmax => softmax::log_odds(&mut b, trace, logits, classes),
        _ => logits,
    };
    let scored = score(&mut b, trace, atoms);
    outputs(&mut b, &scored);
    let body = b.finish();
    Function { stages: vec![body], ..function }
}

/// What writes the smooth score of each root.
pub fn smooth(
    set: &RuleSet,
    roots: &[(Formula, Resolution)],
    share: bool,
) -> impl FnOnce(&mut Builder, Trace, Table) -> Scored {
    let RulePlan { groups, edges, hiding_rows } = RulePlan::new(set, roots, share);
    move |b, trace, atoms| {
        let sheets = Sheets::new(b, &groups, atoms);
        sheets.compute(b, trace, &groups);
        let roots = sheets.runs(b, &groups, &edges);
        Scored { trace, atoms, hiding_rows, roots }
    }
}

/// The point in a kernel where every root has its score.
pub struct Scored {
    pub trace: Trace,
    pub atoms: Table,
    pub hiding_rows: Vec<i64>,
    pub roots: Vec<Run>,
}

impl Scored {
    pub fn count(&self) -> i64 {
        self.roots.iter().map(|run| run.count).sum()
    }

    /// Loops that visit each root once, with its index.
    pub fn each_root(&self, b: &mut Builder, body: impl Fn(&mut Builder, Value, Operand)) {
        for run in &self.roots {
            let count = b.int(run.count);
            each(b, count, |b, row| {
                let index = run.indices.at(b, row);
                let scores = run.scores.of_row(b, row);
                body(b, index, scores);
            });
        }
    }
}
