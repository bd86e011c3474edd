//! Graphs against the list of all their paths, and files of edges as people save them.

use std::fmt::Write;

use fastrand::Rng;
use ltlc::{Options, Program, Smoothing};

use crate::support::Folder;
use crate::support::dp::{Tensor, assert_chooses_among, call, engines};

/// Edges in any order, some parallel, from the root 0 to the leaf `nodes - 1`.
pub fn random_edges(nodes: usize, rng: &mut Rng) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    for node in 1..nodes {
        edges.push((rng.usize(..node), node));
        edges.push((node - 1, rng.usize(node..nodes)));
    }
    rng.shuffle(&mut edges);
    edges
}

fn paths(edges: &[(usize, usize)], to: usize) -> Vec<Vec<usize>> {
    if to == 0 {
        return vec![Vec::new()];
    }
    let last_edges = edges.iter().enumerate().filter(|(_, edge)| edge.1 == to);
    last_edges
        .flat_map(|(at, edge)| {
            paths(edges, edge.0).into_iter().map(move |path| [path, vec![at]].concat())
        })
        .collect()
}

pub fn graph(edges: &[(usize, usize)], smoothing: Smoothing) -> Program {
    // The names say nothing of the order.
    let name = |node: usize| {
        [format!("{}", 99 - node), format!("n{node}"), format!("\"node {node}\"")][node % 3].clone()
    };
    let lines: String =
        edges.iter().map(|&(from, to)| format!("{} -> {}\n", name(from), name(to))).collect();
    Options::default().smoothing(smoothing).parse(&format!("graph g {{\n{lines}}}")).unwrap()
}

#[test]
fn soft_is_the_log_sum_exp_of_all_paths_and_hard_is_the_best() {
    let mut rng = Rng::with_seed(1);
    for nodes in (2..10).flat_map(|nodes| [nodes; 2]) {
        let edges = random_edges(nodes, &mut rng);
        let theta = [Tensor::random(&[edges.len()], &mut rng)];
        for smoothing in [Smoothing::Soft, Smoothing::Hard] {
            assert_chooses_among(&graph(&edges, smoothing), &theta, &paths(&edges, nodes - 1));
        }
    }
}

#[test]
fn a_sparse_gradient_is_a_unit_flow_with_exact_zeros() {
    let mut rng = Rng::with_seed(2);
    for nodes in 8..12 {
        let edges = random_edges(nodes, &mut rng);
        let theta = [Tensor::random(&[edges.len()], &mut rng)];
        for kernel in engines(&graph(&edges, Smoothing::Sparse)) {
            let flow = call(&kernel, &theta, 1.0).unwrap().gradient;
            assert!(flow.contains(&0.0) && flow.iter().all(|&share| share >= 0.0), "{flow:?}");
            let mut surplus = vec![0.0; nodes];
            (surplus[0], surplus[nodes - 1]) = (1.0, -1.0);
            for (&(from, to), share) in edges.iter().zip(&flow) {
                surplus[from] -= share;
                surplus[to] += share;
            }
            assert!(surplus.iter().all(|surplus| surplus.abs() < 1e-12), "{surplus:?}");
        }
    }
}

#[test]
fn a_hard_tie_goes_to_the_first_edge_in_the_source() {
    let edges = [(2, 3), (0, 1), (1, 3), (0, 2), (0, 2), (0, 3)];
    for kernel in engines(&graph(&edges, Smoothing::Hard)) {
        let gradient = call(&kernel, &[Tensor::vector([0.0; 6])], 1.0).unwrap().gradient;
        assert_eq!(gradient, [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    }
}

fn load(edges: impl AsRef<[u8]>) -> Result<Program, String> {
    let folder = Folder::new();
    folder.write("data/edges.txt", edges);
    let program = Program::from_file(folder.write("data/g.ltl", "graph g from \"edges.txt\""));
    program.map_err(|error| error.to_string().replace(folder.path("data/").to_str().unwrap(), ""))
}

#[test]
fn a_file_of_edges_reads_the_same_however_it_was_saved() {
    let theta = [Tensor::vector([0.5, -0.25, 1.0, 0.125])];
    let run = |edges: &str| {
        call(&load(edges).unwrap().interpret::<f64>("g").unwrap(), &theta, 1.0).unwrap().gradient
    };
    let clean = run("a b\na c\nb c\nc d\n");
    for saved in [
        "\u{feff}a,b\r\na,c\r\nb,c\r\nc,d\r\n,\r\n",
        "a;b;\ra;c;\r\rb;c;\rc;d;",
        "# FROM TO\n\n  a\tb  # the first\na\tc\nb\u{a0}c\nc\td\n\n",
        "\"a\",\"b\"\n\"a\", \"c, or so\"\nb \"c, or so\"\n\"c, or so\" d\n",
        "0 1 {}\n0 2 {'weight': 0.5, 'name': \"x\"}\n1 2 {}\n2 3 {}\n",
        "a b 0.5\na c 1.0\nb c 1e-05\nc d -2.0\n",
        "0 1 3\n0 2 1\n1 2 0.5\n2 3 -4\n",
        "a,b,3\na,c,1\nb,c,5\nc,d,4\n",
        "source -> target\nsource c\ntarget c\nc d\n",
        "a -> b\na->c\nb -> c\nc -> d\n",
        "-1 7\n-1 2.5\n7 2.5\n2.5 é-1\n",
    ] {
        assert_eq!(run(saved), clean, "{saved:?}");
    }
}

#[test]
fn a_bad_file_of_edges_is_refused_at_its_line() {
    for (name, edges) in [
        ("header", &b"left,right\na,b\nb,c\n"[..]),
        ("header_of_nodes", b"Source,Target\nSource,a\na,Target\n"),
        ("title", b"Edges\na b\n"),
        ("adjacency", b"0 1 2\n1 2\n"),
        ("quote", b"a b\nb \"c\n"),
        ("empty", b"# nothing yet\n"),
        ("cycle", b"a b\nb c\nc d\nd b\nd e\n"),
        ("latin1", b"a b\nb caf\xe9\n"),
    ] {
        insta::assert_snapshot!(format!("file_{name}"), load(edges).err().unwrap());
    }
    for adjacency in [&b"0 1 2\n1 3 4\n2 3 4\n"[..], b"0 1 2\n0 2 3\n3\n"] {
        assert!(load(adjacency).err().unwrap().to_string().contains("more than `FROM TO`"));
    }
}

#[test]
fn a_long_graph_needs_no_deep_stack_and_no_more_code() {
    let ladder = |rungs: usize| {
        let mut edges = String::new();
        (0..rungs)
            .rev()
            .for_each(|node| writeln!(edges, "{node} {0}\n{node} {0}", node + 1).unwrap());
        load(edges).unwrap()
    };
    let (rungs, long) = (100_000, ladder(100_000));
    let lines = |program: &Program| program.emit::<f32>("g", "opt").unwrap().lines().count();
    assert_eq!(lines(&long), lines(&ladder(1_000)));
    let got =
        call(&long.jit::<f32>("g").unwrap(), &[Tensor::vector(vec![0.0; 2 * rungs])], 1.0).unwrap();
    assert!((got.value[0] / (rungs as f64 * 2f64.ln()) - 1.0).abs() < 1e-5, "{:?}", got.value);
    assert!(got.gradient.iter().all(|share| (share - 0.5).abs() < 5e-4));
}
