//! Draws a DAG from left to right: edges go in, and a place for each node and a route for each
//! edge come out.
//!
//! Nodes take the even columns. An edge has a waypoint in every column that it crosses, which keeps
//! it clear of nodes and of its parallel twins.

use petgraph::Incoming;
use petgraph::algo::toposort;
use petgraph::graph::DiGraph;

/// Rounds of ordering each column by its neighbours. More rarely undo another crossing.
const SWEEPS: usize = 8;

/// A column, and a distance in rows from the middle line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub column: usize,
    pub row: f64,
}

pub struct Drawing {
    pub nodes: Vec<Position>,
    /// From the edge's first node to its last.
    pub routes: Vec<Vec<Position>>,
}

pub fn draw(node_count: usize, edges: &[(usize, usize)]) -> Drawing {
    // Nodes, and then waypoints.
    let mut places: Vec<Position> = depths(node_count, edges)
        .into_iter()
        .map(|depth| Position { column: 2 * depth, row: 0.0 })
        .collect();
    let mut routes: Vec<Vec<usize>> = Vec::new();
    for &(from, to) in edges {
        let first = places.len();
        let crossed = places[from].column + 1..places[to].column;
        places.extend(crossed.map(|column| Position { column, row: 0.0 }));
        routes.push([from].into_iter().chain(first..places.len()).chain([to]).collect());
    }
    let mut before = vec![Vec::new(); places.len()];
    let mut after = before.clone();
    for step in routes.iter().flat_map(|route| route.windows(2)) {
        after[step[0]].push(step[1]);
        before[step[1]].push(step[0]);
    }
    let mut columns =
        vec![Vec::new(); places.iter().map(|place| place.column + 1).max().unwrap_or(0)];
    for (index, place) in places.iter().enumerate() {
        columns[place.column].push(index);
    }
    for _ in 0..SWEEPS {
        columns.iter_mut().for_each(|column| arrange(column, &before, &mut places));
        columns.iter_mut().rev().for_each(|column| arrange(column, &after, &mut places));
    }
    let neighbours: Vec<Vec<usize>> =
        before.into_iter().zip(after).map(|(b, a)| [b, a].concat()).collect();
    for _ in 0..SWEEPS {
        columns.iter_mut().for_each(|column| arrange(column, &neighbours, &mut places));
    }
    let routes = routes.iter().map(|route| route.iter().map(|&index| places[index]).collect());
    Drawing { routes: routes.collect(), nodes: places[..node_count].to_vec() }
}

/// The longest way to each node, in edges. A node whose parents are left out stands just before
/// its children.
fn depths(node_count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let graph = DiGraph::<(), (), usize>::from_edges(edges);
    let mut depths = vec![0; node_count];
    for node in toposort(&graph, None).expect("a checked graph has no cycle") {
        for child in graph.neighbors(node) {
            depths[child.index()] = depths[child.index()].max(depths[node.index()] + 1);
        }
    }
    for node in graph.externals(Incoming) {
        let nearest = graph.neighbors(node).map(|child| depths[child.index()]).min();
        depths[node.index()] = nearest.map_or(0, |depth| depth - 1);
    }
    depths
}

/// Puts each member of a column as near to the mean of its neighbours as a row's spacing allows.
fn arrange(column: &mut [usize], neighbours: &[Vec<usize>], places: &mut [Position]) {
    for &member in column.iter().filter(|&&member| !neighbours[member].is_empty()) {
        let rows = neighbours[member].iter().map(|&neighbour| places[neighbour].row);
        places[member].row = rows.sum::<f64>() / neighbours[member].len() as f64;
    }
    column.sort_by(|&a, &b| places[a].row.total_cmp(&places[b].row));
    // Members that crowd each other form a run, centred on what they ask for: (sum, count) of
    // where each would have the column's first row be.
    let mut runs: Vec<(f64, usize)> = Vec::new();
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    for (rank, &member) in column.iter().enumerate() {
        let mut run = (places[member].row - rank as f64, 1);
        while let Some(earlier) = runs.pop_if(|earlier| mean(*earlier) > mean(run)) {
            run = (run.0 + earlier.0, run.1 + earlier.1);
        }
        runs.push(run);
    }
    let starts = runs.into_iter().flat_map(|run| std::iter::repeat_n(mean(run), run.1));
    for (rank, (&member, start)) in column.iter().zip(starts).enumerate() {
        places[member].row = start + rank as f64;
    }
}
