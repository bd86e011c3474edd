//! The results of `ltlc run`, as a few lines for people.

use std::cmp::Ordering;

use ltlc::{KernelKind, Signature};

use super::data::Array;
use super::job::{Float, Values};
use super::terminal::{BOLD, DIM, RED, counted, short_number};

const WORST_RULES: usize = 10;

/// `named` holds the outputs in the signature's order, and then any other results.
pub fn summary<T: Float>(signature: &Signature, named: &[(String, Values<T>)]) -> String {
    let mut scalars = Vec::new();
    let mut rules = None;
    let mut outlines = String::new();
    for (position, (name, values)) in named.iter().enumerate() {
        match (values, signature.outputs.get(position)) {
            (Values::Real(array), Some(port)) if port.shape.is_empty() => {
                scalars.push((name, array))
            }
            (Values::Real(array), Some(_)) if signature.kind == KernelKind::Rules => {
                rules = Some(worst_rules(&signature.rules, array))
            }
            (Values::Real(array), _) => outlines += &outline(name, array, T::to_f64, short_number),
            (Values::Int(array), _) => {
                outlines += &outline(name, array, |n| n as f64, |n| n.to_string())
            }
        }
    }
    let outlines = (!outlines.is_empty())
        .then(|| format!("{outlines}{DIM}`--out DIR` or `--json` gives them in full{DIM:#}\n"));
    Vec::from_iter([Some(scalar_table(&scalars)), rules, outlines].into_iter().flatten()).join("\n")
}

/// Orders scores from the worst: NaN, and then the least.
pub fn worst_first(a: f64, b: f64) -> Ordering {
    b.is_nan().cmp(&a.is_nan()).then(a.partial_cmp(&b).unwrap_or(Ordering::Equal))
}

fn scalar_table<T: Float>(outputs: &[(&String, &Array<T>)]) -> String {
    let number = |array: &Array<T>, item: usize| short_number(array.values[item].to_f64());
    let [items] = outputs[0].1.shape[..] else {
        let line =
            |(name, array): &(&String, &Array<T>)| format!("{name:10}{:>12}\n", number(array, 0));
        return outputs.iter().map(line).collect();
    };
    let names: String = outputs.iter().map(|(name, _)| format!("{name:>14}")).collect();
    let lines = (0..items).map(|item| {
        let cells = outputs.iter().map(|(_, array)| format!("{:>14}", number(array, item)));
        format!("{item:4}{}\n", String::from_iter(cells))
    });
    format!("{BOLD}item{names}{BOLD:#}\n{}", String::from_iter(lines))
}

fn worst_rules<T: Float>(names: &[String], scores: &Array<T>) -> String {
    let worst_item = |(rule, name)| {
        let items =
            scores.values.iter().skip(rule).step_by(names.len()).map(|score| score.to_f64());
        let (item, score) = items.enumerate().min_by(|a, b| worst_first(a.1, b.1))?;
        Some((score, item, name))
    };
    let mut ranked: Vec<_> = names.iter().enumerate().filter_map(worst_item).collect();
    ranked.sort_by(|a, b| worst_first(a.0, b.0));
    let below = ranked.iter().filter(|(score, ..)| *score < 0.0).count();
    let lines = ranked.iter().take(WORST_RULES).map(|&(score, item, name)| {
        let style = if score > 0.0 { Default::default() } else { RED };
        let place = if scores.shape.len() > 1 {
            format!("  {DIM}item {item}{DIM:#}")
        } else {
            String::new()
        };
        format!("{style}{:>12}{style:#}  {name}{place}\n", short_number(score))
    });
    let total = counted(names.len(), "rule");
    format!("{BOLD}worst of {total}{BOLD:#} ({below} below 0)\n{}", String::from_iter(lines))
}

fn outline<E: Copy>(
    name: &str,
    array: &Array<E>,
    real: fn(E) -> f64,
    show: fn(f64) -> String,
) -> String {
    let values = || array.values.iter().copied().map(real);
    let range = match (values().reduce(f64::min), values().reduce(f64::max)) {
        _ if values().any(f64::is_nan) => "holds nan".to_owned(),
        (Some(least), Some(greatest)) if least < greatest => {
            format!("from {} to {}", show(least), show(greatest))
        }
        (Some(only), _) => show(only),
        (None, _) => "empty".to_owned(),
    };
    format!("{name} {:?}: {range}\n", array.shape)
}
