//! A `graph` in; its signature and its Core out.
//!
//! Whatever its size, a graph is the same loops over constant tables: its nodes in
//! topological order, and the edges into each.

mod edge_list;
mod network;
mod order;

use ltlc_runtime::{Axis, KernelKind, Port, Signature};

pub use self::network::Network;
use self::order::{Edges, Order};
use super::dp::{Origins, write_real};
use super::{Context, Folder, settings};
use crate::diag::{Diagnostic, Diagnostics};
use crate::ir::{Binary, Builder, Extent, Function, Max, Role, Stmt, TableKind, Type};
use crate::syntax::Graph;

/// The largest file of edges, which leaves a hundred bytes for each line at the limit on edges.
const FILE_MIB: usize = 1024;

/// Checks and lowers `graph`, or reports why not.
pub fn lower(
    graph: Graph,
    context: &Context,
    diagnostics: &mut Diagnostics,
) -> Option<(Signature, Function, Origins)> {
    let mut signature = Signature::new(graph.name().text, KernelKind::Graph);
    settings::apply(&Vec::from_iter(graph.settings()), context, &mut signature, diagnostics);
    let order = diagnostics.ok(with_edges(graph, context.folder, |edges| edges.order()))?;
    let mut origins = Origins::default();
    let function = best_path(order, &mut signature, &mut origins);
    Some((signature, function, origins))
}

/// Gives `work` the graph's edges, from its block or its file. There is at least one.
fn with_edges<T>(
    graph: Graph,
    folder: &Folder,
    work: impl FnOnce(&Edges) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let empty = |declaration| {
        let hint = "a graph needs at least one: `a -> b` in a block, or `a b` in a file";
        Err(Diagnostic::error(declaration, "this graph has no edges").hint(hint))
    };
    let path = match graph.path() {
        None if graph.edges().next().is_none() => return empty(graph.name().span),
        None => return work(&Edges::new(graph.edges().map(Ok))?),
        Some(path) => path,
    };
    let file = folder.read(path.text, FILE_MIB).map_err(|error| {
        let hint = "a file of edges is UTF-8 text, and its path is relative to the source file";
        Diagnostic::error(path.span, error.message()).hint(hint)
    })?;
    let in_file = |error: Diagnostic| error.in_file(&file);
    if !folder.is_stored() {
        edge_list::refuse_header(&file).map_err(in_file)?;
    }
    let edges = edge_list::edges(&file).and_then(Edges::new).map_err(in_file)?;
    if edges.0.edge_count() == 0 { empty(path.span) } else { work(&edges).map_err(in_file) }
}

/// weight[k] = theta[edge[k]], v[0] = 0, and
/// v[n] = max(weight[k] + v[parent[k]] for k in ends[n - 1]..ends[n]).
fn best_path(order: Order, signature: &mut Signature, origins: &mut Origins) -> Function {
    let nodes = order.ends.len() as i64;
    let edges = order.edge.len() as i64;
    signature.inputs.push(Port::new("theta", vec![Axis::new(None, edges)]));

    let mut function = Function::default();
    let mut table =
        |name, kind, ty, length| function.new_table(name, kind, ty, vec![Extent::Const(length)]);
    let input = TableKind::Port { role: Role::Input, index: 0, shared: false };
    let theta = table("theta", input, Type::REAL, edges);
    let edge = table("edge", TableKind::Constant(order.edge.into()), Type::Int, edges);
    let parent = table("parent", TableKind::Constant(order.parent.into()), Type::Int, edges);
    let ends = table("ends", TableKind::Constant(order.ends.into()), Type::Int, nodes);
    let weight = table("weight", TableKind::Assigned, Type::REAL, edges);
    let v = table("v", TableKind::Assigned, Type::REAL, nodes);

    let mut b = Builder::new(&mut function);
    // Edges come in any order. In a loop of their own, the cache misses of sorting them overlap.
    let start = b.int(0);
    let end = b.int(edges);
    let range = b.range(start, end);
    b.for_each(range, |b, k| {
        let edge = b.load(edge, &[k]);
        let given = b.load(theta, &[edge]);
        b.store(weight, &[k], given);
    });
    let root = b.int(0);
    let zero = b.real(0.0);
    b.store(v, &[root], zero);
    let first = b.int(1);
    let count = b.int(nodes);
    let range = b.range(first, count);
    b.for_each(range, |b, node| {
        let before = b.with_int(Binary::Sub, node, 1);
        let start = b.load(ends, &[before]);
        let end = b.load(ends, &[node]);
        let range = b.range(start, end);
        let (offers, ()) = b.block(|b| {
            b.for_each(range, |b, k| {
                let parent = b.load(parent, &[k]);
                let weight = b.load(weight, &[k]);
                let so_far = b.load(v, &[parent]);
                let candidate = b.binary(Binary::Add, weight, so_far);
                b.push(Stmt::Offer(candidate));
            });
        });
        let best = b.reduce(Max::of_call(signature.smoothing), offers);
        origins.choices.insert(best);
        b.store(v, &[node], best);
    });
    let leaf = b.int(nodes - 1);
    let value = b.load(v, &[leaf]);
    write_real(&mut b, signature, "value", value);
    function.stages = vec![b.finish()];
    function
}
