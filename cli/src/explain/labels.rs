//! The network's own labels, and under them the best that obey the rules.

use std::time::Duration;

use ltlc::internals::{code, list};
use ltlc::{Decoding, Program, Scores, Status, View};

use super::render::clipped;
use crate::data::Array;
use crate::terminal::counted;

/// A page should not keep its reader waiting.
const TIME_LIMIT: Duration = Duration::from_secs(2);
const MAX_NOTE_CHARS: usize = 600;

/// Each has 1 where an atom holds, and 0 elsewhere.
pub struct Labellings {
    pub own: Array<f64>,
    pub decoded: Option<Array<f64>>,
    pub note: String,
}

/// For one item's `[N, L]` logits.
pub fn labellings(program: &Program, logits: &Array<f64>) -> Labellings {
    let own = own_labels(logits, program.signatures()[0].scores);
    let how = Decoding::default().time_limit(TIME_LIMIT);
    let view = View::new(&logits.values, &logits.shape);
    let found = view.and_then(|view| program.decoder()?.decode(view, &how));
    let frames = logits.shape[1];
    let decoded = found.as_ref().ok().and_then(|found| found.labels.as_ref()).map(|labels| {
        let mut values = vec![0.0; logits.values.len()];
        labels.segments().for_each(|(atom, run)| values[atom * frames..][run].fill(1.0));
        Array { shape: logits.shape.clone(), values }
    });
    let note = match (found, &decoded) {
        (Err(why), _) => {
            format!("Nothing is decoded: {}.", why.message().lines().next().unwrap_or_default())
        }
        (Ok(found), Some(decoded)) => {
            let differs = |frame: &usize| {
                (0..logits.shape[0]).any(|atom| own.row(atom)[*frame] != decoded.row(atom)[*frame])
            };
            let which = match found.status {
                Status::Optimal => "The likeliest labels that obey",
                _ => "The best labels found in two seconds that obey",
            };
            format!(
                "{which} every rule differ at {}.",
                counted((0..frames).filter(differs).count(), "frame")
            )
        }
        (Ok(found), None) if !found.conflict.is_empty() => {
            let names = program.rule_names();
            let names = Vec::from_iter(found.conflict.iter().map(|&rule| code(names[rule])));
            format!("No labels of this item can obey {}.", list(&names, "and"))
        }
        (Ok(_), None) => "No labels that obey every rule were found.".to_owned(),
    };
    Labellings { own, decoded, note: clipped(&note, MAX_NOTE_CHARS) }
}

/// As `verify` reads them.
fn own_labels(logits: &Array<f64>, scores: Scores) -> Array<f64> {
    let mut by_frame = logits.transposed();
    for frame in by_frame.values.chunks_mut(logits.shape[0]) {
        let top = frame.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let first = frame.iter().position(|&logit| logit == top);
        for (atom, entry) in frame.iter_mut().enumerate() {
            *entry = f64::from(if scores == Scores::Softmax {
                Some(atom) == first
            } else {
                *entry > 0.0
            });
        }
    }
    by_frame.transposed()
}
