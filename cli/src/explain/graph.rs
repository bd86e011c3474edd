//! The page of a `graph`: its edges, drawn by their marginals.

use ltlc::internals::Network;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::item::Item;
use super::layers::{self, Position};
use super::render::clipped;

const MAX_EDGES: usize = 200;
const MAX_LABEL_CHARS: usize = 20;

// In the drawing's units, which are pixels at its natural size.
const ROW_HEIGHT: f64 = 46.0;
const CHAR_WIDTH: f64 = 7.3;
const NODE_PADDING: f64 = 22.0;
const GAP: f64 = 96.0;
const MARGIN: f64 = 32.0;

#[derive(Serialize)]
pub struct Body {
    width: f64,
    height: f64,
    nodes: Vec<Node>,
    /// From the heaviest.
    edges: Vec<Edge>,
    edge_count: usize,
}

#[derive(Serialize)]
struct Node {
    name: String,
    label: String,
    centre: [f64; 2],
    width: f64,
}

#[derive(Serialize)]
struct Edge {
    index: usize,
    from: String,
    to: String,
    weight: f64,
    marginal: f64,
    /// The marginal, as a number from 0 to 1 whatever it is.
    share: f64,
    path: String,
    middle: [f64; 2],
}

pub fn body(network: &Network, item: &Item) -> Body {
    let Network { nodes: names, edges: ends } = network;
    let weights = &item.inputs[0].values;
    let marginals = &item.gradients[0].as_ref().expect("weights are reals").values;
    let mut heaviest: Vec<usize> = (0..ends.len()).collect();
    heaviest.sort_by(|&a, &b| marginals[b].total_cmp(&marginals[a]));
    heaviest.truncate(MAX_EDGES);

    // The nodes of those edges are numbered anew.
    let mut kept = Vec::new();
    let mut numbers = FxHashMap::default();
    let mut number = |node: usize| {
        *numbers.entry(node).or_insert_with(|| {
            kept.push(&names[node]);
            kept.len() - 1
        })
    };
    let pairs =
        Vec::from_iter(heaviest.iter().map(|&edge| (number(ends[edge].0), number(ends[edge].1))));
    let drawing = layers::draw(kept.len(), &pairs);

    let width_of = |name: &str| {
        (clipped(name, MAX_LABEL_CHARS).chars().count() as f64 * CHAR_WIDTH + NODE_PADDING).round()
    };
    let widest = kept.iter().map(|name| width_of(name)).fold(0.0, f64::max);
    let places = || drawing.routes.iter().flatten();
    let top = places().map(|place| place.row).fold(f64::INFINITY, f64::min);
    let point = |place: &Position| {
        let x = (widest + place.column as f64 * (widest + GAP)) / 2.0;
        [MARGIN + x, MARGIN + (place.row - top) * ROW_HEIGHT].map(f64::round)
    };
    let farthest = |axis: usize| places().map(|place| point(place)[axis]).fold(0.0, f64::max);

    let nodes = kept.iter().zip(&drawing.nodes).map(|(name, place)| Node {
        name: clipped(name, 200),
        label: clipped(name, MAX_LABEL_CHARS),
        centre: point(place),
        width: width_of(name),
    });
    let edges = heaviest.iter().zip(&drawing.routes).map(|(&index, route)| {
        let points: Vec<[f64; 2]> = route.iter().map(point).collect();
        Edge {
            index,
            from: clipped(&names[ends[index].0], 200),
            to: clipped(&names[ends[index].1], 200),
            weight: weights[index],
            marginal: marginals[index],
            share: if marginals[index] > 0.0 { marginals[index].min(1.0) } else { 0.0 },
            path: curve(&points),
            middle: points[points.len() / 2],
        }
    });
    Body {
        width: farthest(0) + widest / 2.0 + MARGIN,
        height: farthest(1) + MARGIN,
        nodes: nodes.collect(),
        edges: edges.collect(),
        edge_count: ends.len(),
    }
}

/// An SVG path through the points: a Catmull-Rom spline.
fn curve(points: &[[f64; 2]]) -> String {
    let at = |index: usize| points[index.min(points.len() - 1)];
    let control = |index: usize, sign: f64| {
        let before = at(index.saturating_sub(1));
        let after = at(index + 1);
        [0, 1].map(|axis| (at(index)[axis] + sign * (after[axis] - before[axis]) / 6.0).round())
    };
    let segment = |index: usize| {
        let [a, b] = control(index, -1.0);
        let [x, y] = at(index);
        format!("{}{a} {b} {x} {y}", if index == 1 { " " } else { "S" })
    };
    let [x, y] = at(0);
    let [a, b] = control(0, 1.0);
    format!("M{x} {y}C{a} {b}{}", String::from_iter((1..points.len()).map(segment)))
}
