//! Rules go in, and a Core function comes out: the atoms' scores, the groups of steps, and then
//! the outputs.

mod atoms;
mod loops;
mod rows;

use std::collections::BTreeMap;

use ltlc_runtime::Scores;

use self::loops::{BLOCK, Trace, offer};
use self::rows::{Column, Operand, Rows, Sheet, each, upwards};
use super::group::{Groups, Reading, Source};
use super::kind::Domain;
use super::plan::Plan;
use super::step::Edge;
use super::{Formula, RuleSet};
use crate::ir::{
    Binary, Builder, Comparison, Extent, Function, Max, Role, Table, TableKind, Type, Unary, Value,
};

/// The kernel `rules`.
pub fn rules(set: &RuleSet, share: bool) -> Function {
    let roots: Vec<_> = set.rules.iter().map(|rule| (rule.formula, Domain::Start)).collect();
    lower(set, &roots, share, |b, scored| {
        let count = roots.len() as i64;
        let rules = port(b, "rules", Role::Output, 0, vec![Extent::Const(count)]);
        let (faults, ()) =
            b.block(|b| scored.each_root(b, |b, index, rule| offer(b, rule.negate(), index)));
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
    })
}

/// A kernel whose one output has each root's score at every frame. That of a root which is
/// demanded at the start alone fills its row.
pub fn scores_over_frames(set: &RuleSet, roots: &[(Formula, Domain)]) -> Function {
    lower(set, roots, true, |b, scored| {
        let shape = vec![Extent::Const(roots.len() as i64), Extent::Size(0)];
        let scores = port(b, "scores", Role::Output, 0, shape);
        scored.each_root(b, |b, index, root| {
            each(b, scored.trace.frames, |b, t| {
                let score = root.at(b, t);
                b.store(scores, &[index, t], score);
            });
        });
    })
}

/// ln(1 + e^(−score))
fn loss(b: &mut Builder, score: Value) -> Value {
    let fault = b.unary(Unary::Neg, score);
    b.unary(Unary::Softplus, fault)
}

fn port(b: &mut Builder, name: &str, role: Role, index: usize, shape: Vec<Extent>) -> Table {
    b.function.new_table(name, TableKind::Port { role, index, shared: false }, Type::REAL, shape)
}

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

/// The table of each source.
struct Sheets(BTreeMap<Source, Sheet>);

impl Sheets {
    fn new(b: &mut Builder, groups: &Groups, atoms: Table) -> Sheets {
        let own = groups.groups.iter().enumerate().map(|(index, group)| {
            (Source::Group(index), group.kind.name(), group.kind.domain(), group.len())
        });
        let pools = groups
            .pools
            .iter()
            .map(|(&domain, &rows)| (Source::Pool(domain), "pool".to_owned(), domain, rows));
        let sheets = own.chain(pools).map(|(source, name, domain, rows)| {
            let places = match domain {
                Domain::Blocks => {
                    Extent::Size(0).plus(BLOCK - 1).apply(Binary::FloorDiv, Extent::Const(BLOCK))
                }
                _ => Extent::Size(0),
            };
            // The spare place is where a scan starts.
            let shape = Sheet::axes(domain, Extent::Const(rows as i64), places.plus(1));
            let ty = if domain == Domain::Position { Type::Int } else { Type::REAL };
            let table = b.function.new_table(name, TableKind::Assigned, ty, shape);
            (source, Sheet { table, domain })
        });
        let atoms = (Source::Atoms, Sheet { table: atoms, domain: Domain::Frames });
        Sheets(sheets.chain([atoms]).collect())
    }

    fn operand(&self, b: &mut Builder, reading: Reading, rows: &[i64]) -> Operand<Column> {
        let sheet = self.0.get(&reading.source).copied();
        Operand { sheet, negated: reading.negated, row: Column::new(b, "operands", rows) }
    }

    fn compute(&self, b: &mut Builder, trace: Trace, groups: &Groups) {
        if groups.pools.is_empty() {
            return self.compute_level(b, trace, groups, None);
        }
        let levels = b.int(groups.levels as i64);
        upwards(b, trace.zero, levels, |b, level| {
            self.compute_level(b, trace, groups, Some(level))
        });
    }

    /// The rows of every group that are at one level, or else all of them.
    fn compute_level(&self, b: &mut Builder, trace: Trace, groups: &Groups, level: Option<Value>) {
        for (index, group) in groups.groups.iter().enumerate() {
            let (start, end) = match level {
                Some(level) => {
                    let starts = Column::new(b, "levels", &group.level_starts(groups.levels));
                    let next = b.with_int(Binary::Add, level, 1);
                    (starts.at(b, level), starts.at(b, next))
                }
                None => (trace.zero, b.int(group.len() as i64)),
            };
            let pool = self.0.get(&Source::Pool(group.kind.domain()));
            let operands = group.operands.iter();
            let rows = Rows {
                start,
                end,
                sheet: self.0[&Source::Group(index)],
                pool: pool.map(|&pool| (pool, Column::new(b, "places", &group.pool_rows))),
                operands: operands.map(|(reading, rows)| self.operand(b, *reading, rows)).collect(),
                parameters: group.parameters.each_ref().map(|all| Column::new(b, "frames", all)),
            };
            trace.compute(b, group.kind, &rows);
        }
    }

    /// The roots, in one run for each table and sign.
    fn runs(&self, b: &mut Builder, groups: &Groups, roots: &[Edge]) -> Vec<Run> {
        let mut runs = BTreeMap::<Reading, (Vec<i64>, Vec<i64>)>::new();
        for (index, &root) in (0..).zip(roots) {
            let (reading, row) = groups.locate(root);
            let (indices, rows) = runs.entry(reading).or_default();
            indices.push(index);
            rows.push(row);
        }
        let run = |(reading, (indices, rows)): (Reading, (Vec<i64>, Vec<i64>))| Run {
            count: rows.len() as i64,
            indices: Column::new(b, "roots", &indices),
            scores: self.operand(b, reading, &rows),
        };
        runs.into_iter().map(run).collect()
    }
}

struct Run {
    count: i64,
    indices: Column,
    scores: Operand<Column>,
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
