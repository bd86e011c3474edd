//! Decides whether a function is a path program, and finds what follows from its choices.
//!
//! A *choice* is a `max`, `min` or `logsumexp` of reals. If the value only adds their results, then
//! picking one candidate in each choice that is reached leaves a plain sum, which is a derivation.
//! So a sign is carried forward from each result, along the graph of which real flows into which. It
//! may pass through sums, copies and negations. It must arrive at every real in one way only, and at
//! every candidate as it left. What the value does not depend on is not judged.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::dp::Origins;
use crate::diag::Diagnostic;
use crate::ir::{
    Binary, Constant, Function, Max, Op, Role, Smoothing, Stmt, Table, TableKind, Temperature,
    Unary, Value, Var, retain,
};
use crate::opt::DCE;

/// Something that holds reals, or a comparison of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Value(Value),
    Table(Table),
    Var(Var),
}

pub type Nodes = FxHashSet<Node>;

pub struct Paths<'a> {
    origins: &'a Origins,
    /// What the function returns.
    pub value: Value,
    /// The choices that the value depends on, by their results.
    pub choices: FxHashMap<Value, Max>,
    /// What follows from a choice.
    pub chosen: Nodes,
    /// What follows from a choice or from a real input.
    pub active: Nodes,
    /// Present if a derivation's probability follows from its value alone.
    pub gibbs: Option<Gibbs>,
    /// Whether a derivation's value is the product of the inputs with its indicator.
    pub is_linear: bool,
    /// The first comparison that a real input decides.
    comparison: Option<Value>,
}

/// The log probability of a derivation is its value less the function's, over a temperature.
#[derive(Clone, Copy, Debug)]
pub struct Gibbs {
    pub temperature: Temperature,
    /// Less is likelier, as in DTW.
    pub is_negated: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// A copy, or a term of a sum.
    Term,
    NegatedTerm,
    /// The negation on either side of the maximum that stands for a minimum.
    Mirror,
    /// Of a choice.
    Candidate,
    /// A factor whose fellow is this value, or the dividend of it.
    Factor(Value),
    Compared,
    Other,
}

#[derive(Clone, Copy)]
struct Edge {
    from: Node,
    link: Link,
    to: Node,
    /// Where in the source it is.
    at: Value,
}

impl<'a> Paths<'a> {
    pub fn of(function: &Function, origins: &'a Origins) -> Result<Paths<'a>, Diagnostic> {
        let (function, value) = value_alone(function);
        let Parts { edges, choices, zeros, fills } = Parts::of(&function, origins);
        let uses = uses(&edges);

        let results = Vec::from_iter(choices.iter().map(|&(result, _)| Node::Value(result)));
        // Signs that agree with minima as maxima need not agree as they are written: `max − min`.
        let as_maxima = signs(&uses, &results, true);
        let chosen = match &as_maxima {
            Ok(signs) => signs.keys().copied().collect(),
            Err(_) => match signs(&uses, &results, false) {
                Ok(signs) => signs.into_keys().collect(),
                Err(edge) => return Err(no_path_program(origins, edge)),
            },
        };
        let temperatures = Vec::from_iter(choices.iter().map(|&(_, max)| soft(max).temperature));
        let temperature = temperatures.first().copied().unwrap_or(Temperature::One);
        let gibbs = as_maxima.ok().filter(|_| temperatures.iter().all(|&it| it == temperature));
        let gibbs = gibbs.map(|signs| Gibbs {
            temperature,
            is_negated: signs.get(&Node::Value(value)) == Some(&true),
        });

        let is_input = |&table: &Table| {
            let info = &function[table];
            info.ty.is_real() && matches!(info.kind, TableKind::Port { role: Role::Input, .. })
        };
        let inputs = function.all_tables().filter(is_input).map(Node::Table);
        let active = downstream(&uses, inputs.chain(results));
        let is_active = |value| active.contains(&Node::Value(value));
        let keeps_linear = |edge: &Edge| match (edge.link, active.contains(&edge.from)) {
            (Link::Factor(fellow), true) => !is_active(fellow),
            (Link::Other, true) => false,
            (Link::Factor(_) | Link::Other | Link::Compared, _) | (_, true) => true,
            (_, false) => !active.contains(&edge.to) || zeros.contains(&edge.from),
        };
        let is_linear = is_active(value)
            && edges.iter().all(keeps_linear)
            && !fills.iter().any(|fill| active.contains(fill));
        let comparison = first_comparison(&edges, &active);
        let choices = choices.into_iter().collect();
        Ok(Paths { origins, value, choices, chosen, active, gibbs, is_linear, comparison })
    }

    /// Only the weights of soft maxima make a distribution.
    pub fn require_soft(&self, what: &str) -> Result<(), Diagnostic> {
        if self.choices.values().all(|max| max.smoothing == Smoothing::Soft) {
            return Ok(());
        }
        Err(Diagnostic::unplaced(format!("{what} needs the smoothing `soft`"))
            .hint("under the others, derivations have no probabilities; the best are still there"))
    }

    /// Two sets of inputs have the same derivations unless their reals steer the program.
    pub fn require_one_support(&self) -> Result<(), Diagnostic> {
        let Some(comparison) = self.comparison else { return Ok(()) };
        let message = "this comparison of reals could give two distributions different derivations";
        Err(error_at(self.origins, comparison, message)
            .hint("compare `int` inputs, or mask a candidate with an input of `-inf`"))
    }

    /// Whether every choice can be run as `replace` has it, in a stage that has no outputs. A check
    /// that compares what follows from a choice must see the program's own values.
    pub fn require_same_checks(
        &self,
        function: &Function,
        stage: &[Stmt],
        replace: impl Fn(Max) -> Max,
    ) -> Result<(), Diagnostic> {
        let mut checks = Function { stages: vec![stage.to_vec()], ..function.clone() };
        DCE.apply(&mut checks);
        let edges = Parts::of(&checks, self.origins).edges;
        let changed = self.choices.iter().filter(|&(_, &max)| replace(max) != max);
        let changed = downstream(&uses(&edges), changed.map(|(&result, _)| Node::Value(result)));
        let Some(comparison) = first_comparison(&edges, &changed) else { return Ok(()) };
        let message = "the best derivations need the smoothing `soft` where a check compares \
                       the result of a maximum or minimum";
        Err(error_at(self.origins, comparison, message).hint(
            "a `require` or an index depends on this, and would see another smoothing's value",
        ))
    }
}

/// The maximum as it would be under soft smoothing.
pub fn soft(max: Max) -> Max {
    if max == Max::LOG_SUM_EXP { max } else { Max::of_call(Smoothing::Soft) }
}

/// The function without its checks and its other outputs, and the real that it returns.
fn value_alone(function: &Function) -> (Function, Value) {
    let mut stage = function.stages[0].clone();
    let mut output = None;
    retain(&mut stage, &mut |stmt| match *stmt {
        Stmt::Check { .. } | Stmt::WriteOnce { .. } => false,
        Stmt::Store { table, value, .. }
            if let TableKind::Port { index, .. } = function[table].kind =>
        {
            output = output.or((index == 0).then_some(value));
            index == 0
        }
        _ => true,
    });
    let value = stage.iter().find_map(|stmt| match *stmt {
        Stmt::Let(result, Op::Unary(Unary::Output, value)) if Some(result) == output => Some(value),
        _ => None,
    });
    let mut function = Function { stages: vec![stage], ..function.clone() };
    DCE.apply(&mut function);
    (function, value.expect("a `dp` returns a real"))
}

fn uses(edges: &[Edge]) -> FxHashMap<Node, Vec<Edge>> {
    let mut uses = FxHashMap::<Node, Vec<Edge>>::default();
    edges.iter().for_each(|&edge| uses.entry(edge.from).or_default().push(edge));
    uses
}

fn first_comparison(edges: &[Edge], of: &Nodes) -> Option<Value> {
    let compares = |edge: &&Edge| edge.link == Link::Compared && of.contains(&edge.from);
    edges.iter().find(compares).map(|edge| edge.at)
}

/// Whether each node that the choices reach has them negated, or the first link that is wrong.
fn signs(
    uses: &FxHashMap<Node, Vec<Edge>>,
    results: &[Node],
    counts_mirrors: bool,
) -> Result<FxHashMap<Node, bool>, Edge> {
    let mut signs = FxHashMap::from_iter(results.iter().map(|&result| (result, false)));
    let mut pending = VecDeque::from_iter(results.iter().copied());
    while let Some(node) = pending.pop_front() {
        for &edge in uses.get(&node).into_iter().flatten() {
            let sign = signs[&node]
                ^ match edge.link {
                    Link::Term | Link::Candidate => false,
                    Link::NegatedTerm => true,
                    Link::Mirror => counts_mirrors,
                    Link::Factor(_) | Link::Compared | Link::Other => return Err(edge),
                };
            match signs.insert(edge.to, sign) {
                None => pending.push_back(edge.to),
                Some(earlier) if earlier != sign => return Err(edge),
                Some(_) => {}
            }
        }
    }
    Ok(signs)
}

/// The reals that a derivative could pass to from `seeds`.
fn downstream(uses: &FxHashMap<Node, Vec<Edge>>, seeds: impl Iterator<Item = Node>) -> Nodes {
    let mut reached = Nodes::default();
    let mut pending = Vec::from_iter(seeds);
    while let Some(node) = pending.pop() {
        if reached.insert(node) {
            let edges = uses.get(&node).into_iter().flatten();
            pending.extend(edges.filter(|edge| edge.link != Link::Compared).map(|edge| edge.to));
        }
    }
    reached
}

fn no_path_program(origins: &Origins, edge: Edge) -> Diagnostic {
    let fault = match edge.link {
        Link::Factor(_) => "multiplies or divides",
        Link::Compared => "compares",
        Link::Other => "takes a function of",
        Link::Term | Link::NegatedTerm | Link::Mirror | Link::Candidate => "subtracts",
    };
    let message = format!("this is no path program: it {fault} the result of a maximum or minimum");
    error_at(origins, edge.at, &message).hint(
        "only a program that adds up the results of its `max`, `min` and `logsumexp` has derivations",
    )
}

fn error_at(origins: &Origins, value: Value, message: &str) -> Diagnostic {
    match origins.span(value) {
        Some(span) => Diagnostic::error(span, message),
        None => Diagnostic::unplaced(message),
    }
}

#[derive(Default)]
struct Parts {
    edges: Vec<Edge>,
    choices: Vec<(Value, Max)>,
    /// The constants that no factor changes: 0 and the infinities.
    zeros: Nodes,
    /// The tables whose fill is none of those.
    fills: Vec<Node>,
}

impl Parts {
    fn of(function: &Function, origins: &Origins) -> Parts {
        let mut graph = Graph { function, origins, parts: Parts::default() };
        graph.block(&function.stages[0], None);
        graph.parts
    }
}

struct Graph<'f> {
    function: &'f Function,
    origins: &'f Origins,
    parts: Parts,
}

fn is_scale_free(x: f64) -> bool {
    x == 0.0 || x.is_infinite()
}

impl Graph<'_> {
    fn link(&mut self, from: Value, link: Link, to: Node) {
        let at = match to {
            Node::Value(result) if link != Link::Candidate => result,
            _ => from,
        };
        if self.function[from].is_real() {
            self.parts.edges.push(Edge { from: Node::Value(from), link, to, at });
        }
    }

    /// `reduction` is the result of the one that the block offers to.
    fn block(&mut self, block: &[Stmt], reduction: Option<Value>) {
        for stmt in block {
            let inner = if let Stmt::Reduce(it) = stmt { Some(it.result) } else { reduction };
            stmt.blocks().into_iter().for_each(|block| self.block(block, inner));
            match *stmt {
                Stmt::Let(value, ref op) => self.op(value, op),
                Stmt::Fill(table, x) if !is_scale_free(x) => {
                    self.parts.fills.push(Node::Table(table))
                }
                Stmt::Store { table, value, .. } => {
                    self.link(value, Link::Term, Node::Table(table))
                }
                Stmt::Declare(var, value) | Stmt::Update(var, value) => {
                    self.link(value, Link::Term, Node::Var(var))
                }
                Stmt::If(ref branch) => {
                    for merge in &branch.merges {
                        self.link(merge.then, Link::Term, Node::Value(merge.result));
                        self.link(merge.otherwise, Link::Term, Node::Value(merge.result));
                    }
                }
                Stmt::Reduce(ref reduce) if self.origins.choices.contains(&reduce.result) => {
                    self.parts.choices.push((reduce.result, reduce.max))
                }
                Stmt::Offer(candidate) if let Some(result) = reduction => {
                    let is_choice = self.origins.choices.contains(&result);
                    let link = if is_choice { Link::Candidate } else { Link::Other };
                    self.link(candidate, link, Node::Value(result));
                }
                _ => {}
            }
        }
    }

    fn op(&mut self, value: Value, op: &Op) {
        let to = Node::Value(value);
        let mut read = |from| self.parts.edges.push(Edge { from, link: Link::Term, to, at: value });
        let links = match *op {
            Op::Load(table, _) => return read(Node::Table(table)),
            Op::Read(var) => return read(Node::Var(var)),
            Op::Const(Constant::Real(bits)) if is_scale_free(f64::from_bits(bits)) => {
                return self.parts.zeros.extend([to]);
            }
            Op::Unary(Unary::Neg, _) if self.origins.mirrors.contains(&value) => [Link::Mirror; 2],
            Op::Unary(Unary::Neg, _) => [Link::NegatedTerm; 2],
            Op::Unary(Unary::Output, _) | Op::Select(..) | Op::Binary(Binary::Add, ..) => {
                [Link::Term; 2]
            }
            Op::Binary(Binary::Sub, ..) => [Link::Term, Link::NegatedTerm],
            Op::Binary(Binary::Mul, a, b) => [Link::Factor(b), Link::Factor(a)],
            Op::Binary(Binary::Div, _, b) => [Link::Factor(b), Link::Other],
            Op::Compare(..) => [Link::Compared; 2],
            _ => [Link::Other; 2],
        };
        for (position, operand) in op.operands().into_iter().enumerate() {
            self.link(operand, links[position.min(1)], to);
        }
    }
}
