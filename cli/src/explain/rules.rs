//! The page of rules: the logits, the labels, the gradient, and the worst rules taken apart.

use ltlc::internals::{RuleTree, Subformula, rule_trees, smooth_scores, takes_signals};
use ltlc::{Error, Program, Scores, Semantics, View};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::grid::{BUDGET, Grid, Pool};
use super::item::Item;
use super::labels::labellings;
use super::render::{Kind, Page, Plot, clipped};
use crate::data::Array;
use crate::summary::worst_first;
use crate::terminal::counted;

const MAX_ATOMS: usize = 100;
const MAX_TREES: usize = 12;
const MAX_RULES: usize = 3000;
const MAX_COLUMNS: usize = 800;
const MAX_NAME_CHARS: usize = 80;
const MAX_FORMULA_CHARS: usize = 300;

#[derive(Serialize)]
pub struct Body {
    frames: usize,
    atoms: Vec<String>,
    /// What the input is called.
    input: &'static str,
    logits_note: String,
    logits: usize,
    gradient: usize,
    /// `None` for real signals.
    labels: Option<LabelPlots>,
    /// Which scores are smooth, unless all are.
    scores_note: &'static str,
    rule_count: usize,
    broken: usize,
    /// Why there is no verdict, as with a NaN.
    undecided: Option<String>,
    worst: Vec<Rule>,
    others: Vec<Rule>,
}

#[derive(Serialize)]
struct LabelPlots {
    own: usize,
    decoded: Option<usize>,
    note: String,
}

#[derive(Serialize)]
struct Rule {
    name: String,
    /// The formula, unless it is the name.
    source: Option<String>,
    score: f64,
    is_broken: bool,
    frame: Option<usize>,
    tree: Vec<Node>,
    is_cut: bool,
}

#[derive(Serialize)]
struct Node {
    text: String,
    /// The piece of the tree's lines at each depth, as a class of the style sheet.
    guides: Vec<&'static str>,
    score: f64,
    plot: Option<usize>,
}

pub fn body(program: &Program, item: &Item, page: &mut Page) -> Result<Body, Error> {
    let signature = &program.signatures()[0];
    let logits = &item.inputs[0];
    let gradient = item.gradients[0].as_ref().expect("logits are reals");
    let view = View::new(&logits.values, &logits.shape)?;
    let frames = logits.shape[1];
    let names = program.rule_names();
    let scores = item.outputs[0].1.values.clone();
    let (scores, scores_note) = match signature.semantics {
        Semantics::Smooth => (scores, ""),
        Semantics::Joint => (
            smooth_scores(program, view)?,
            "The joint score has no parts, so these are smooth scores.",
        ),
        _ => {
            (scores, "A rule's own score is its exact log-odds, and those of its parts are smooth.")
        }
    };

    let violations = program.verify_logits(view);
    let faults: FxHashMap<usize, Option<usize>> =
        violations.iter().flatten().map(|violation| (violation.rule, violation.frame)).collect();
    let mut ranked = Vec::from_iter(0..scores.len());
    let holds = |rule: &usize| !faults.contains_key(rule);
    ranked.sort_by(|a, b| holds(a).cmp(&holds(b)).then(worst_first(scores[*a], scores[*b])));
    ranked.truncate(MAX_RULES);
    let (worst, others) = ranked.split_at(ranked.len().min(MAX_TREES));

    let trees = rule_trees(program, worst, view)?;
    let rows = shown_atoms(gradient);
    // A node has two numbers a column, and an atom has four.
    let lanes = 2 * rows.len() + trees.iter().map(|tree| tree.nodes.len()).sum::<usize>();
    let step = frames.div_ceil(MAX_COLUMNS.min(BUDGET / (2 * lanes)));

    let atoms =
        Vec::from_iter(rows.iter().map(|&row| clipped(&signature.atoms[row], MAX_NAME_CHARS)));
    let map = |kind, array: &Array<f64>, pool| {
        let entry = |row: usize, frame| array.row(rows[row])[frame];
        let grid = Grid::new([rows.len(), frames], [1, step], pool, entry);
        Plot { rows: atoms.clone(), ..Plot::new(kind, vec![grid], ["atom", "frame"]) }
    };
    let logits = match signature.scores {
        Scores::Softmax => map(Kind::Logits, &leads(logits), Pool::Greatest),
        _ => map(Kind::Logits, logits, Pool::Greatest),
    };
    let descends = page.of.ends_with("loss");
    let gradient = Plot { descends, ..map(Kind::Gradient, gradient, Pool::Strongest) };
    let logits = page.add(logits);
    let gradient = page.add(gradient);
    let labels = (!takes_signals(program)).then(|| {
        let both = labellings(program, &item.inputs[0]);
        let mut plot = |labels: Array<f64>| page.add(map(Kind::Labels, &labels, Pool::Greatest));
        LabelPlots { own: plot(both.own), decoded: both.decoded.map(plot), note: both.note }
    });

    let outline = |&index: &usize| Rule {
        name: clipped(names[index], MAX_NAME_CHARS),
        source: None,
        score: scores[index],
        is_broken: !holds(&index),
        frame: faults.get(&index).copied().flatten(),
        tree: Vec::new(),
        is_cut: false,
    };
    let taken_apart = |(index, RuleTree { text, nodes, is_cut }): (&usize, RuleTree)| {
        let name = names[*index];
        Rule {
            name: clipped(name, MAX_FORMULA_CHARS),
            source: (text != name).then(|| clipped(&text, MAX_FORMULA_CHARS)),
            is_cut,
            tree: (0..nodes.len()).map(|at| node(&nodes, at, [frames, step], page)).collect(),
            ..outline(index)
        }
    };
    Ok(Body {
        frames,
        input: if takes_signals(program) { "signals" } else { "logits" },
        logits_note: logits_note(program, rows.len(), step),
        atoms,
        logits,
        gradient,
        labels,
        scores_note,
        rule_count: scores.len(),
        broken: faults.len(),
        undecided: violations.err().map(|why| why.message().to_owned()),
        worst: worst.iter().zip(trees).map(taken_apart).collect(),
        others: others.iter().map(outline).collect(),
    })
}

/// The rows with the most gradient, in their own order.
fn shown_atoms(gradient: &Array<f64>) -> Vec<usize> {
    let pull = |row| gradient.row(row).iter().map(|entry| entry.abs()).sum::<f64>();
    let mut rows = Vec::from_iter((0..gradient.shape[0]).map(|row| (pull(row), row)));
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut rows = Vec::from_iter(rows.into_iter().take(MAX_ATOMS).map(|(_, row)| row));
    rows.sort_unstable();
    rows
}

/// How far each logit lies above the best other one of its frame. Under `scores softmax`, the sign
/// of a logit itself means nothing.
fn leads(logits: &Array<f64>) -> Array<f64> {
    let mut by_frame = logits.transposed();
    for frame in by_frame.values.chunks_mut(logits.shape[0]) {
        let top_two = |[first, second]: [f64; 2], &logit: &f64| match logit > first {
            true => [logit, first],
            false => [first, second.max(logit)],
        };
        let [first, second] = frame.iter().fold([f64::NEG_INFINITY; 2], top_two);
        frame.iter_mut().for_each(|logit| *logit -= if *logit == first { second } else { first });
    }
    by_frame.transposed()
}

fn logits_note(program: &Program, shown: usize, step: usize) -> String {
    let signature = &program.signatures()[0];
    let mut note = match signature.scores {
        Scores::Softmax => "Each logit less the best other one of its frame. ".to_owned(),
        _ => String::new(),
    };
    note += match takes_signals(program) {
        true => "A comparison reads these numbers, and its score is the margin by which it holds.",
        false => "An atom holds where it is above 0.",
    };
    if step > 1 {
        note += &format!(" A column shows the greatest of {}.", counted(step, "frame"));
    }
    if shown < signature.atoms.len() {
        note +=
            &format!(" These {shown} of {} atoms have the most gradient.", signature.atoms.len());
    }
    note
}

fn node(tree: &[Subformula], at: usize, [frames, step]: [usize; 2], page: &mut Page) -> Node {
    let Subformula { depth, text, scores } = &tree[at];
    let guide = |level: usize| {
        let next = tree[at + 1..].iter().find(|later| later.depth <= level);
        match (level == *depth, next.is_some_and(|next| next.depth == level)) {
            (true, true) => "fork",
            (true, false) => "last",
            (false, true) => "through",
            (false, false) => "",
        }
    };
    let grid = |pool| Grid::new([1, frames], [1, step], pool, |_, frame| scores[frame]);
    let plot = (scores.len() == frames).then(|| {
        page.add(Plot::new(
            Kind::Trace,
            vec![grid(Pool::Least), grid(Pool::Greatest)],
            ["", "frame"],
        ))
    });
    let guides = (1..=*depth).map(guide).collect();
    Node { text: clipped(text, MAX_FORMULA_CHARS), guides, score: scores[0], plot }
}
