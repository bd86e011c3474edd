//! Finds the recurrences whose rounding errors grow faster than their number of steps.
//!
//! The fast formats assume that a result is a sum along one path, on which each rounded maximum
//! counts once, and that a path is no longer than its loops put end to end. This file looks for the
//! programs that break the assumption. It may suspect an innocent one, which then runs in `f64`.
//!
//! ```text
//! v[i] = v[i - 1] + v[i - 2]            compounds: an error counts twice, at every step
//! c[i, j] = c[i, k] + c[k + 1, j]       does not: the two cells share out one span
//! w[i] = w[i - 1] + v[i]                nests, if v is a total too: N²/2 roundings in w[N]
//! v[i, 0] = v[i - 1, M - 1]             restarts, if rows are scans: a path of N·M steps
//! log_z - sum(emit[t, gold[t]] for t…)  cancels: a small gradient is a difference of large ones
//! ```

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Flow, Link, Node};
use crate::analysis::{AffineForms, Constraint, IterationDomain, Linear, Solver, survey};
use crate::ir::{Binary, Function, Growth, Op, Stmt, Value};

/// The most ways in which one value may be made of cells. More are not looked into.
const MAX_SUMS: usize = 256;
/// How often one rounded value may count in a sum without a loop.
const MAX_COUNT: u32 = 256;

pub fn of(function: &Function, flow: &Flow) -> Growth {
    let smooth = flow.downstream(flow.targets(|link| link == Link::Smooth), |_| true);
    let totals = flow
        .links()
        .filter(|&(from, link, to)| smooth[from.index()] && flow.accumulates(from, link, to));
    let totals = Vec::from_iter(totals.map(|(.., to)| to));
    let adds = flow.links().any(|(_, link, _)| matches!(link, Link::Add { .. } | Link::Sum { .. }));
    let mut growth = Growth {
        cancels: !totals.is_empty() && flow.has_input_of_both_signs(),
        nests: nests(flow, &totals),
        ..Growth::default()
    };
    if adds {
        let forms = AffineForms::of(function);
        let mut walk = Walk::new(function, flow, &forms, &smooth);
        function.stages.iter().for_each(|stage| walk.block(stage, None));
        growth.compounds = walk.compounds;
        growth.restarts = !totals.is_empty() && walk.restarts();
    }
    growth
}

/// Whether something that follows from one of the `totals` is a term of another.
fn nests(flow: &Flow, totals: &[Node]) -> bool {
    let later = flow.downstream(totals.iter().copied(), |_| true);
    flow.links().any(|(from, link, to)| {
        let is_term = match link {
            Link::Add { .. } => flow.recurs(to),
            Link::Sum { long } => long,
            _ => false,
        };
        is_term && later[from.index()] && !flow.on_one_cycle(from, to)
    })
}

/// The loads, from a value's own recurrence, that one of its candidates adds up.
type Addends = Vec<Value>;

/// A load from a table of a recurrence.
struct LoadedCell {
    index: Vec<Linear>,
    domain: Rc<IterationDomain>,
}

/// A stored cell follows from a loaded one.
struct Dependence {
    table: Node,
    /// The stored index less the loaded one.
    distance: Vec<Linear>,
    domain: Rc<IterationDomain>,
}

struct Walk<'a> {
    function: &'a Function,
    flow: &'a Flow,
    forms: &'a AffineForms,
    smooth: &'a [bool],
    cells: FxHashMap<Value, LoadedCell>,
    sums: FxHashMap<Value, Vec<Addends>>,
    /// How many smooth maxima are added up in each node, if each loop runs once.
    counts: FxHashMap<Node, u32>,
    dependences: Vec<Dependence>,
    compounds: bool,
}

impl<'a> Walk<'a> {
    fn new(
        function: &'a Function,
        flow: &'a Flow,
        forms: &'a AffineForms,
        smooth: &'a [bool],
    ) -> Self {
        let mut cells = FxHashMap::default();
        for stage in &function.stages {
            survey(stage, forms, |visit| {
                if let Stmt::Let(value, Op::Load(_, index)) = visit.stmt
                    && flow.recurs(flow.value(*value))
                {
                    let cell =
                        LoadedCell { index: forms.index(index), domain: visit.domain.clone() };
                    cells.insert(*value, cell);
                }
            });
        }
        Walk {
            function,
            flow,
            forms,
            smooth,
            cells,
            sums: FxHashMap::default(),
            counts: FxHashMap::default(),
            dependences: Vec::new(),
            compounds: false,
        }
    }

    /// `reduction` is the result of the one that the block offers to.
    fn block(&mut self, block: &[Stmt], reduction: Option<Value>) {
        for stmt in block {
            let inner = if let Stmt::Reduce(it) = stmt { Some(it.result) } else { reduction };
            stmt.blocks().into_iter().for_each(|block| self.block(block, inner));
            match *stmt {
                Stmt::Let(value, Op::Load(..)) if self.cells.contains_key(&value) => {
                    self.sums.insert(value, vec![vec![value]]);
                }
                Stmt::Let(value, Op::Load(table, _)) => {
                    self.raise(self.flow.value(value), self.count(self.flow.table(table)));
                }
                Stmt::Let(value, Op::Binary(Binary::Add | Binary::Sub, a, b)) => {
                    self.add(value, a, b)
                }
                Stmt::Let(value, ref op) => {
                    op.operands().into_iter().for_each(|operand| self.pass(operand, value))
                }
                Stmt::If(ref branch) => {
                    for merge in &branch.merges {
                        self.pass(merge.then, merge.result);
                        self.pass(merge.otherwise, merge.result);
                    }
                }
                Stmt::Offer(candidate) if let Some(result) = reduction => {
                    self.pass(candidate, result)
                }
                // A running sum of the recurrence's own cells.
                Stmt::Update(var, value) if self.function[var].combine == Binary::Add => {
                    self.compounds |=
                        self.flow.on_one_cycle(self.flow.value(value), self.flow.var(var));
                }
                Stmt::Store { table, ref index, value } => {
                    let table = self.flow.table(table);
                    self.raise(table, self.count(self.flow.value(value)));
                    self.store(table, &self.forms.index(index), value);
                }
                _ => {}
            }
        }
    }

    fn count(&self, node: Node) -> u32 {
        self.counts.get(&node).copied().unwrap_or(u32::from(self.smooth[node.index()]))
    }

    fn raise(&mut self, node: Node, count: u32) {
        if count > self.count(node) {
            self.counts.insert(node, count);
            self.compounds |= count > MAX_COUNT;
        }
    }

    /// The sums of `from`, if it belongs to the recurrence of `to`.
    fn sums_for(&self, from: Value, to: Node) -> Option<Vec<Addends>> {
        let is_own = self.flow.on_one_cycle(self.flow.value(from), to);
        // What has come through a running sum is made of no cell that is known here.
        is_own.then(|| self.sums.get(&from).cloned().unwrap_or_else(|| vec![vec![from]]))
    }

    /// `to` may be `from`, or a function of it alone.
    fn pass(&mut self, from: Value, to: Value) {
        let node = self.flow.value(to);
        self.raise(node, self.count(self.flow.value(from)));
        if !self.compounds
            && let Some(more) = self.sums_for(from, node)
        {
            self.sums.entry(to).or_default().extend(more);
        }
    }

    fn add(&mut self, value: Value, a: Value, b: Value) {
        let node = self.flow.value(value);
        let counts = [a, b].map(|term| self.count(self.flow.value(term)));
        self.raise(node, counts[0].saturating_add(counts[1]));
        let sums = match [a, b].map(|term| self.sums_for(term, node)) {
            [None, None] => return,
            [Some(only), None] | [None, Some(only)] => only,
            [Some(left), Some(right)] => {
                self.compounds |= left.len() * right.len() > MAX_SUMS
                    || left.iter().chain(&right).any(|sum| sum.len() > MAX_SUMS);
                if self.compounds {
                    return;
                }
                let with_each =
                    |x: &Addends| Vec::from_iter(right.iter().map(|y| [&x[..], y].concat()));
                left.iter().flat_map(with_each).collect()
            }
        };
        self.sums.insert(value, sums);
    }

    fn store(&mut self, table: Node, index: &[Linear], value: Value) {
        for sum in self.sums_for(value, table).unwrap_or_default() {
            let cells = Vec::from_iter(sum.iter().filter_map(|load| self.cells.get(load)));
            if sum.len() > 1 {
                self.compounds |= cells.len() < sum.len() || !share_a_span(index, &cells);
            } else if let [cell] = cells[..]
                && cell.index.len() == index.len()
            {
                let distance = index.iter().zip(&cell.index).map(|(to, from)| to - from).collect();
                self.dependences.push(Dependence { table, distance, domain: cell.domain.clone() });
            }
        }
    }

    /// Whether a recurrence scans along an axis, and goes back along it as another axis advances.
    fn restarts(&self) -> bool {
        let moved_axes = |dependence: &Dependence| {
            let axes = 0..dependence.distance.len();
            Vec::from_iter(axes.filter(|&axis| dependence.distance[axis] != Linear::default()))
        };
        let scan = |dependence: &Dependence| match moved_axes(dependence)[..] {
            [axis] => {
                let direction = dependence.distance[axis].as_constant()?.signum();
                Some((self.flow.cycle(dependence.table), axis, direction))
            }
            _ => None,
        };
        let scans = FxHashSet::from_iter(self.dependences.iter().filter_map(scan));
        let mut solver = Solver::new(&self.forms.symbols);
        self.dependences.iter().any(|dependence| {
            let axes = moved_axes(dependence);
            let cycle = self.flow.cycle(dependence.table);
            let mut goes_back = |axis: usize, direction: i128| {
                let advance = &dependence.distance[axis] * direction;
                scans.contains(&(cycle, axis, direction))
                    && advance.as_constant().is_none()
                    && !solver.proves(&Constraint::non_negative(advance), dependence.domain.facts())
            };
            axes.len() > 1 && axes.iter().any(|&axis| goes_back(axis, 1) || goes_back(axis, -1))
        })
    }
}

/// Whether the widths of the `parts` add up to that of the `whole`, but for a constant. A width is
/// an index, or the difference of two. A derivation is then a tree with as many leaves as its width.
fn share_a_span(whole: &[Linear], parts: &[&LoadedCell]) -> bool {
    let rank = parts.iter().map(|part| part.index.len()).fold(whole.len(), usize::min);
    let by_axes = |end: usize, start: usize| {
        let width = |index: &[Linear]| match start == end {
            true => index[end].clone(),
            false => &index[end] - &index[start],
        };
        let widths = Vec::from_iter(parts.iter().map(|part| width(&part.index)));
        // In the layers of a matrix power, a span of width 0 is added to itself again and again.
        let is_layered = |axis: usize| {
            let mut steps =
                parts.iter().map(|part| (&whole[axis] - &part.index[axis]).as_constant());
            axis != start && axis != end && steps.all(|step| step.is_some_and(|step| step != 0))
        };
        let rest = widths.iter().fold(width(whole), |rest, part| rest - part);
        rest.as_constant().is_some()
            && widths.iter().all(|width| width.as_constant().is_none())
            && !(0..rank).any(is_layered)
    };
    (0..rank).any(|end| (0..=end).any(|start| by_axes(end, start)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Program, cookbook, opt};

    fn growth(source: &str) -> Growth {
        let program = Program::from_source(source).unwrap();
        let (_, mut function) = program.lower(&program.signatures()[0].name).unwrap();
        opt::optimisations().for_each(|pass| pass.apply(&mut function));
        of(&function, &Flow::of(&function))
    }

    #[test]
    fn the_cookbook_keeps_its_fast_formats() {
        // Its expectation is a running sum of the table's own cells.
        for example in cookbook::all().iter().filter(|it| it.name() != "value_iteration") {
            let cancels = example.name() == "crf_likelihood";
            let expected = Growth { cancels, ..Growth::default() };
            assert_eq!(growth(example.source()), expected, "{}", example.name());
        }
    }

    #[test]
    fn each_way_of_growing_is_found() {
        let none = Growth::default();
        let compounds = Growth { compounds: true, ..none };
        for (loops, expected) in [
            ("for i in 2..N { v[i, 0] = max(x[i], v[i - 1, 0] + v[i - 2, 0]) }", compounds),
            ("for i in 1..N { v[i, 0] = max(x[i], sum(v[k, 0] for k in 0..i)) }", compounds),
            (
                "for i in 1..N, j in 0..N { v[i, j] = x[j] + max(v[i - 1, k] + v[i - 1, j - k] for k in 0..=j) }",
                compounds,
            ),
            (
                "for w in 1..N, i in 0..N - w { v[w, i] = x[i] + max(v[k, i] + v[w - k - 1, i + k + 1] for k in 0..w) }",
                none,
            ),
            (
                "for i in 1..N, j in 0..N { v[i, j] = max(0, x[j]) + (if j == 0 then v[i - 1, N - 1] else v[i, j - 1]) }",
                Growth { restarts: true, ..none },
            ),
            (
                "for i in 1..N, j in 1..N { v[i, j] = x[j] + max(v[i, j - 1], v[i - 1, k] for k in 0..=j) }",
                none,
            ),
            (
                "table u[N] = 0; for i in 1..N { u[i] = u[i - 1] + max(0, x[i]); v[i, 0] = v[i - 1, 0] + u[i] }",
                Growth { nests: true, ..none },
            ),
            (
                "for i in 1..N { v[i, 0] = v[i - 1, 0] + max(0, x[i]) - x[i - 1] }",
                Growth { cancels: true, ..none },
            ),
        ] {
            let source =
                format!("dp f(x: [N]) {{ table v[N, N] = 0; {loops}; return v[N - 1, 0] }}");
            assert_eq!(growth(&source), expected, "{loops}");
        }
    }
}
