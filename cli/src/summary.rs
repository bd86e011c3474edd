//! The results of `ltlc run`, as a few lines for people.

use std::cmp::Ordering;

use ltlc::{KernelKind, Signature};

use super::data::Array;
use super::job::Float;
use super::terminal::{BOLD, DIM, RED, counted, short_number};

const WORST_RULES: usize = 10;

/// `named` holds the outputs in the signature's order, and then any derivatives.
pub fn summary<T: Float>(signature: &Signature, named: &[(String, Array<T>)]) -> String {
    let (outputs, derivatives) = named.split_at(signature.outputs.len());
    let (rules, scalars) = outputs.split_at(usize::from(signature.kind == KernelKind::Rules));
    let mut paragraphs = vec![scalar_table(scalars)];
    paragraphs.extend(rules.iter().map(|(_, scores)| worst_rules(&signature.rules, scores)));
    if !derivatives.is_empty() {
        let lines: String = derivatives.iter().map(|(name, array)| outline(name, array)).collect();
        paragraphs.push(format!("{lines}{DIM}`--out DIR` or `--json` gives them in full{DIM:#}\n"));
    }
    paragraphs.join("\n")
}

/// Orders scores from the worst: NaN, and then the least.
pub fn worst_first(a: f64, b: f64) -> Ordering {
    b.is_nan().cmp(&a.is_nan()).then(a.partial_cmp(&b).unwrap_or(Ordering::Equal))
}

fn scalar_table<T: Float>(outputs: &[(String, Array<T>)]) -> String {
    let number = |array: &Array<T>, item: usize| short_number(array.values[item].to_f64());
    let [items] = outputs[0].1.shape[..] else {
        let line = |(name, array): &(String, _)| format!("{name:10}{:>12}\n", number(array, 0));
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

fn outline<T: Float>(name: &str, array: &Array<T>) -> String {
    let values = || array.values.iter().map(|value| value.to_f64());
    let range = match (values().reduce(f64::min), values().reduce(f64::max)) {
        _ if values().any(f64::is_nan) => "holds nan".to_owned(),
        (Some(least), Some(greatest)) if least < greatest => {
            format!("from {} to {}", short_number(least), short_number(greatest))
        }
        (Some(only), _) => short_number(only),
        (None, _) => "empty".to_owned(),
    };
    format!("{name} {:?}: {range}\n", array.shape)
}
