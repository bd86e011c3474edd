//! Which reals flow into which, and through what kind of operation.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use petgraph::{Incoming, Outgoing};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    Binary, Constant, Float, Function, Max, Op, Role, Stmt, Table, TableKind, Unary, Value, Var,
};

/// One constant factor up to this leaves a rounding error about as small as it was.
const MODEST_FACTOR: f64 = 4.0;
/// A larger constant factor could make much of an adjoint that is too small for `f32`.
const LARGEST_FACTOR: f64 = f32::MAX as f64;

/// A value, a table or a variable.
pub type Node = NodeIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The result is this operand or another, perhaps negated: a load, a store, a branch.
    Copy { negates: bool },
    /// A term of a sum or a difference.
    Add { negates: bool },
    /// Like `Copy`, but chosen by comparing, which needs plain numbers.
    Pick,
    /// A candidate of a soft or sparse maximum.
    Smooth,
    /// A term of a running sum, which is `long` if its loops have no fixed length.
    Sum { long: bool },
    /// An operation whose slope is at most 1.
    Gentle,
    /// An operand of an operation that `Unary::Narrow` vouches for.
    Narrow,
    /// A modest constant factor above 1, which is harmless unless another follows it.
    Scale,
    /// A factor.
    Product,
    /// An operation whose slope has no bound.
    Steep,
    /// An operand of a comparison.
    Test,
}

impl Link {
    fn of_factor(factor: f64) -> Link {
        match factor.abs() {
            ..=1.0 => Link::Gentle,
            ..=MODEST_FACTOR => Link::Scale,
            ..=LARGEST_FACTOR => Link::Product,
            _ => Link::Steep,
        }
    }

    pub fn magnifies(self) -> bool {
        matches!(self, Link::Product | Link::Steep)
    }

    fn negates(self) -> bool {
        self.in_exp_domain() == Some(true)
    }

    /// If the exp domain has this operation, whether it changes the sign.
    pub fn in_exp_domain(self) -> Option<bool> {
        match self {
            Link::Copy { negates } | Link::Add { negates } => Some(negates),
            _ => None,
        }
    }
}

pub struct Reduction {
    pub max: Max,
    pub result: Node,
    /// Every candidate has a link to it.
    pub top: Node,
}

pub struct Flow {
    graph: DiGraph<(), Link>,
    first_table: usize,
    first_var: usize,
    constants: FxHashMap<Value, f64>,
    /// The sources whose numbers `f32` may not hold.
    inexact: Vec<Node>,
    /// The operands of `Unary::Narrow`.
    narrowed: Vec<Node>,
    /// A number for each node on a cycle, which it shares with the others on it.
    cycles: FxHashMap<Node, usize>,
    /// The products with a negative constant.
    negative_multiples: FxHashSet<Node>,
    inputs: Vec<Node>,
    outputs: Vec<Node>,
    pub reductions: Vec<Reduction>,
}

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    /// The link from an offer to the result, and the two nodes of the reduction.
    offers: Option<(Link, Node, Node)>,
    in_long_loop: bool,
}

impl Flow {
    pub fn of(function: &Function) -> Flow {
        let first_table = function.values.len();
        let first_var = first_table + function.tables.len();
        let mut graph = DiGraph::new();
        (0..first_var + function.vars.len()).for_each(|_| _ = graph.add_node(()));
        let ports = |wanted: Role| {
            let is_wanted = |table: &Table| matches!(function[*table].kind, TableKind::Port { role, .. } if role == wanted);
            let tables = function.all_tables().filter(is_wanted);
            tables.map(|table| Node::new(first_table + table.index())).collect()
        };
        let mut flow = Flow {
            graph,
            first_table,
            first_var,
            constants: FxHashMap::default(),
            inexact: Vec::new(),
            narrowed: Vec::new(),
            cycles: FxHashMap::default(),
            negative_multiples: FxHashSet::default(),
            inputs: ports(Role::Input),
            outputs: ports(Role::Output),
            reductions: Vec::new(),
        };
        function
            .stages
            .iter()
            .for_each(|stage| flow.block(function, stage, Surroundings::default()));
        flow.narrow();
        flow.find_cycles();
        flow.excuse_conditions();
        flow
    }

    pub fn value(&self, value: Value) -> Node {
        Node::new(value.index())
    }

    pub fn table(&self, table: Table) -> Node {
        Node::new(self.first_table + table.index())
    }

    pub fn var(&self, var: Var) -> Node {
        Node::new(self.first_var + var.index())
    }

    pub fn is_value(&self, node: Node) -> bool {
        node.index() < self.first_table
    }

    pub fn sources(&self, node: Node) -> impl Iterator<Item = (Node, Link)> {
        self.graph.edges_directed(node, Incoming).map(|edge| (edge.source(), *edge.weight()))
    }

    pub fn uses(&self, node: Node) -> impl Iterator<Item = (Node, Link)> {
        self.graph.edges_directed(node, Outgoing).map(|edge| (edge.target(), *edge.weight()))
    }

    pub fn links(&self) -> impl Iterator<Item = (Node, Link, Node)> {
        self.graph.edge_references().map(|edge| (edge.source(), *edge.weight(), edge.target()))
    }

    /// For each node, whether one of `seeds` reaches it along links that `passes` accepts.
    pub fn downstream(
        &self,
        seeds: impl IntoIterator<Item = Node>,
        passes: impl Fn(Link) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.graph.node_count()];
        let mut pending = Vec::from_iter(seeds);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node.index()], true) {
                pending.extend(self.uses(node).filter(|&(_, link)| passes(link)).map(|to| to.0));
            }
        }
        reached
    }

    /// The nodes that such a link leads to.
    pub fn targets(&self, matches: impl Fn(Link) -> bool) -> impl Iterator<Item = Node> {
        self.links().filter(move |&(_, link, _)| matches(link)).map(|(.., to)| to)
    }

    /// For each node, whether it reaches an output with its own sign, and with the opposite one.
    fn signs(&self) -> Vec<[bool; 2]> {
        let mut signs = vec![[false; 2]; self.graph.node_count()];
        let mut pending = Vec::from_iter(self.outputs.iter().map(|&output| (output, false)));
        while let Some((node, negated)) = pending.pop() {
            if !std::mem::replace(&mut signs[node.index()][usize::from(negated)], true) {
                let negated = negated ^ self.negative_multiples.contains(&node);
                let sources = self.sources(node);
                pending.extend(sources.map(|(from, link)| (from, negated ^ link.negates())));
            }
        }
        signs
    }

    /// Whether some input counts both for and against the outputs. One that is a term of a factor,
    /// as in (x − y)², counts with the sign that it is written with.
    pub fn has_input_of_both_signs(&self) -> bool {
        let signs = self.signs();
        self.inputs.iter().any(|input| signs[input.index()] == [true; 2])
    }

    /// Arithmetic on inputs that only conditions read has no derivative, and so magnifies nothing.
    fn excuse_conditions(&mut self) {
        let signs = self.signs();
        let rounded = self.rounded();
        for edge in self.graph.edge_indices() {
            if let Some((from, to)) = self.graph.edge_endpoints(edge)
                && matches!(self.graph[edge], Link::Scale | Link::Product | Link::Steep)
                && signs[to.index()] == [false; 2]
                && !rounded[from.index()]
            {
                self.graph[edge] = Link::Gentle;
            }
        }
    }

    /// Whether the link adds to a total that grows with the length of a loop.
    pub fn accumulates(&self, from: Node, link: Link, to: Node) -> bool {
        match link {
            Link::Sum { long: true } => true,
            Link::Add { .. } | Link::Sum { .. } | Link::Gentle => self.on_one_cycle(from, to),
            _ => false,
        }
    }

    /// Whether a link that `matches` leads on to another such link.
    pub fn repeats(&self, matches: impl Fn(Node, Link) -> bool) -> bool {
        let links = || self.links().filter(|&(from, link, _)| matches(from, link));
        let reached = self.downstream(links().map(|(.., to)| to), |_| true);
        links().any(|(from, ..)| reached[from.index()])
    }

    /// For each node, whether the result of a reduction reaches it.
    pub fn rounded(&self) -> Vec<bool> {
        self.downstream(self.reductions.iter().map(|reduction| reduction.result), |_| true)
    }

    /// For each node, whether it can hold anything but copies of inputs and of `f32` constants.
    /// If `narrows`, what `Unary::Narrow` vouches for counts as an input.
    pub fn computed(&self, narrows: bool) -> Vec<bool> {
        let passes = |link| !narrows || link != Link::Narrow;
        let rounds =
            |link| passes(link) && !matches!(link, Link::Copy { .. } | Link::Pick | Link::Test);
        let results = self.links().filter(|&(_, link, _)| rounds(link)).map(|(_, _, to)| to);
        self.downstream(results.chain(self.inexact.iter().copied()), passes)
    }

    /// Whether the node's numbers feed its later ones.
    pub fn recurs(&self, node: Node) -> bool {
        self.cycles.contains_key(&node)
    }

    /// A number that the node shares with the others on its cycle.
    pub fn cycle(&self, node: Node) -> Option<usize> {
        self.cycles.get(&node).copied()
    }

    pub fn on_one_cycle(&self, a: Node, b: Node) -> bool {
        self.recurs(a) && self.cycles.get(&a) == self.cycles.get(&b)
    }

    /// Marks the links into each narrowed value, and into the running sum that it reads.
    fn narrow(&mut self) {
        while let Some(node) = self.narrowed.pop() {
            let mut links = self.graph.neighbors_directed(node, Incoming).detach();
            while let Some((link, from)) = links.next(&self.graph) {
                self.graph[link] = Link::Narrow;
                self.narrowed.extend((from.index() >= self.first_var).then_some(from));
            }
        }
    }

    fn find_cycles(&mut self) {
        let cycles = kosaraju_scc(&self.graph).into_iter().filter(|nodes| nodes.len() > 1);
        for (number, nodes) in cycles.enumerate() {
            self.cycles.extend(nodes.into_iter().map(|node| (node, number)));
        }
        for &Reduction { result, top, .. } in &self.reductions {
            self.cycles.extend(self.cycles.get(&result).map(|&number| (top, number)));
        }
    }

    fn link(&mut self, from: Value, to: Node, link: Link) {
        self.graph.add_edge(self.value(from), to, link);
    }

    fn link_from(&mut self, from: Node, to: Value, link: Link) {
        self.graph.add_edge(from, self.value(to), link);
    }

    fn constant(&mut self, node: Node, x: f64) {
        if Float::F32.round(x) != x && !x.is_nan() {
            self.inexact.push(node);
        }
    }

    fn block(&mut self, function: &Function, block: &[Stmt], outer: Surroundings) {
        const COPY: Link = Link::Copy { negates: false };
        for stmt in block {
            let mut context = outer;
            match *stmt {
                Stmt::Let(value, ref op) => self.op(function, value, op),
                Stmt::Fill(table, x) => self.constant(self.table(table), x),
                Stmt::Store { table, value, .. } if function[value].is_real() => {
                    self.link(value, self.table(table), COPY)
                }
                Stmt::Declare(var, value) | Stmt::Update(var, value)
                    if function[value].is_real() =>
                {
                    let sum = Link::Sum { long: outer.in_long_loop };
                    let is_sum = function[var].combine == Binary::Add;
                    self.link(value, self.var(var), if is_sum { sum } else { Link::Pick });
                }
                Stmt::For(ref range) => {
                    let is_fixed = |bound| self.constants.contains_key(&bound);
                    context.in_long_loop |= !is_fixed(range.start) || !is_fixed(range.end);
                }
                Stmt::If(ref branch) => {
                    for merge in branch.merges.iter().filter(|it| function[it.result].is_real()) {
                        self.link(merge.then, self.value(merge.result), COPY);
                        self.link(merge.otherwise, self.value(merge.result), COPY);
                    }
                }
                Stmt::Reduce(ref reduce) => {
                    let result = self.value(reduce.result);
                    let top = self.value(reduce.residuals.top);
                    let selects = reduce.max.properties().selects;
                    context.offers =
                        Some((if selects { Link::Pick } else { Link::Smooth }, result, top));
                    self.reductions.push(Reduction { max: reduce.max, result, top });
                    self.inexact.extend((!selects).then_some(result));
                }
                Stmt::Offer(candidate) if let Some((link, result, top)) = outer.offers => {
                    self.link(candidate, result, link);
                    self.link(candidate, top, Link::Pick);
                }
                _ => {}
            }
            stmt.blocks().into_iter().for_each(|inner| self.block(function, inner, context));
        }
    }

    fn op(&mut self, function: &Function, value: Value, op: &Op) {
        let node = self.value(value);
        let constant = |operand| self.constants.get(&operand);
        let link = match *op {
            Op::Const(Constant::Int(n)) => {
                self.constants.insert(value, n as f64);
                return;
            }
            Op::Const(Constant::Real(bits)) => {
                self.constants.insert(value, f64::from_bits(bits));
                return self.constant(node, f64::from_bits(bits));
            }
            Op::Compare(..) => Link::Test,
            _ if !function[value].is_real() => return,
            Op::Load(table, _) => {
                if matches!(function[table].kind, TableKind::Constant(_)) {
                    self.inexact.push(self.table(table));
                }
                return self.link_from(self.table(table), value, Link::Copy { negates: false });
            }
            Op::Read(var) => return self.link_from(self.var(var), value, Link::Pick),
            Op::Temperature | Op::Convert(_) => {
                self.inexact.push(node);
                Link::Pick
            }
            Op::Binary(Binary::Sub, a, b) => {
                self.link(a, node, Link::Add { negates: false });
                return self.link(b, node, Link::Add { negates: true });
            }
            Op::Select(..) => Link::Copy { negates: false },
            Op::Unary(Unary::Neg, _) => Link::Copy { negates: true },
            Op::Binary(Binary::Add, a, b) if a == b => Link::Scale,
            Op::Binary(Binary::Add, ..) => Link::Add { negates: false },
            Op::Unary(Unary::Abs | Unary::Output, _)
            | Op::Binary(Binary::Min | Binary::Max, ..) => Link::Pick,
            Op::Unary(Unary::Softplus, _) => Link::Gentle,
            Op::Unary(Unary::Narrow, x) => {
                self.narrowed.push(self.value(x));
                Link::Narrow
            }
            Op::Binary(Binary::Mul, a, b) => {
                constant(a).or(constant(b)).map_or(Link::Product, |&factor| Link::of_factor(factor))
            }
            Op::Binary(Binary::Div, _, b) if let Some(divisor) = constant(b) => {
                Link::of_factor(divisor.recip())
            }
            Op::Binary(Binary::Div, a, b) => {
                self.link(a, node, Link::Product);
                return self.link(b, node, Link::Steep);
            }
            _ => Link::Steep,
        };
        if let Op::Binary(Binary::Mul | Binary::Div, a, b) = *op
            && constant(a).or(constant(b)).is_some_and(|&factor| factor < 0.0)
        {
            self.negative_multiples.insert(node);
        }
        for operand in op.operands().into_iter().filter(|&operand| function[operand].is_real()) {
            self.link(operand, node, link);
        }
    }
}
