//! A graph as it is written, for drawing it. Kernels have no use for names, so it is read again.

use std::sync::Arc;

use petgraph::visit::EdgeRef;

use super::with_edges;
use crate::check::Folder;
use crate::diag::{Diagnostics, Source};
use crate::syntax::{self, Item};

#[doc(hidden)]
pub struct Network {
    pub nodes: Vec<String>,
    /// The parent and the child of each edge.
    pub edges: Vec<(usize, usize)>,
}

impl Network {
    /// The graph of this name, if a source that has passed its checks has one.
    pub fn read(source: &Arc<Source>, folder: &Folder, name: &str) -> Option<Network> {
        let tree = syntax::parse(source, &mut Diagnostics::default())?;
        let graph = tree.items().find_map(|item| match item {
            Item::Graph(graph) if graph.name().text == name => Some(graph),
            _ => None,
        })?;
        let network = with_edges(graph, folder, |edges| {
            let ends = edges.0.edge_references();
            Ok(Network {
                nodes: edges.0.node_weights().map(|name| name.text.to_owned()).collect(),
                edges: ends.map(|edge| (edge.source().index(), edge.target().index())).collect(),
            })
        });
        network.ok()
    }
}
