//! Named edges in; a topological order out, or an error that names the nodes at fault.

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::{astar, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diag::{Diagnostic, Span, code, list};
use crate::syntax::Name;

/// The most nodes that one message names.
const MAX_NAMED: usize = 8;

/// Nodes are numbered in topological order, so the root is the first and the leaf the last.
#[derive(Default)]
pub struct Order {
    /// The edges into node n are at `ends[n - 1]..ends[n]` of the other two lists.
    pub ends: Vec<i64>,
    /// Each edge's place in the source. It rises among the edges into one node, which settles ties.
    pub edge: Vec<i64>,
    /// The node that each edge leaves.
    pub parent: Vec<i64>,
}

/// Each node holds its first mention, and each edge the mention of its child.
pub struct Edges<'s>(pub DiGraph<Name<'s>, Span>);

impl<'s> Edges<'s> {
    pub fn new(
        edges: impl Iterator<Item = Result<[Name<'s>; 2], Diagnostic>>,
    ) -> Result<Edges<'s>, Diagnostic> {
        let mut graph = DiGraph::new();
        let mut nodes = FxHashMap::default();
        for ends in edges {
            let ends = ends?;
            let [parent, child] =
                ends.map(|name| *nodes.entry(name.text).or_insert_with(|| graph.add_node(name)));
            graph.add_edge(parent, child, ends[1].span);
        }
        Ok(Edges(graph))
    }

    /// There must be an edge.
    pub fn order(&self) -> Result<Order, Diagnostic> {
        let sorted = toposort(&self.0, None).map_err(|cycle| self.cycle(cycle.node_id()))?;
        self.only_one(Incoming)?;
        self.only_one(Outgoing)?;

        let mut place = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(node, at)| place[node.index()] = at);
        let mut order = Order::default();
        let mut incoming = Vec::new();
        for node in sorted {
            let edges = self.0.edges_directed(node, Incoming);
            incoming
                .extend(edges.map(|edge| (edge.id().index() as i64, place[edge.source().index()])));
            incoming.sort_unstable();
            for (edge, parent) in incoming.drain(..) {
                order.edge.push(edge);
                order.parent.push(parent);
            }
            order.ends.push(order.edge.len() as i64);
        }
        Ok(order)
    }

    /// The error that shows a shortest cycle through `start`, which lies on one.
    fn cycle(&self, start: NodeIndex) -> Diagnostic {
        let parents: FxHashSet<_> = self.0.neighbors_directed(start, Incoming).collect();
        let way_back = astar(&self.0, start, |node| parents.contains(&node), |_| 1, |_| 0);
        let mut nodes = way_back.map_or(vec![start], |(_, nodes)| nodes);
        // From the node that is written first, the last edge is the one that leads back.
        let first = (0..nodes.len()).min_by_key(|&at| nodes[at]).unwrap_or(0);
        nodes.rotate_left(first);
        let closing = self.0.find_edge(nodes[nodes.len() - 1], nodes[0]);
        let span = closing.map_or(self.0[start].span, |edge| self.0[edge]);
        let mut names = self.names(&nodes);
        names.push(names[0].clone());
        Diagnostic::error(span, format!("the graph has a cycle: {}", names.join(" -> ")))
            .label("this edge closes it")
            .hint("remove one of these edges, or unroll the cycle with a node for each step")
    }

    /// Checks that just one node has no edge in this direction.
    fn only_one(&self, direction: Direction) -> Result<(), Diagnostic> {
        let nodes: Vec<_> = self.0.externals(direction).collect();
        let [first, second, ..] = nodes[..] else { return Ok(()) };
        let (kind, hint) = match direction {
            Incoming if self.starts_apart() => {
                ("roots", "the first edge meets no other; if it is a header, put `#` before it")
            }
            Incoming => {
                ("roots", "every path starts at one node; add one with an edge to each of these")
            }
            Outgoing => {
                ("leaves", "every path ends at one node; add one with an edge from each of these")
            }
        };
        let names = list(&self.names(&nodes), "and");
        let message = format!("the graph has {} {kind}: {names}", nodes.len());
        let error = Diagnostic::error(self.0[second].span, message).label("the second");
        Err(error.also(self.0[first].span, "the first").hint(hint))
    }

    fn starts_apart(&self) -> bool {
        self.0.node_indices().take(2).all(|node| self.0.neighbors_undirected(node).count() == 1)
    }

    fn names(&self, nodes: &[NodeIndex]) -> Vec<String> {
        let named = nodes.iter().take(MAX_NAMED).map(|&node| code(self.0[node].text));
        let more = (nodes.len() > MAX_NAMED).then(|| format!("{} more", nodes.len() - MAX_NAMED));
        named.chain(more).collect()
    }
}
