//! The usual measures of action segmentation, in percent. Every class counts, background too.

use std::ops::Range;

use crate::common::mean;

/// A video's true and predicted labels.
pub type Pair<'a> = (&'a [usize], &'a [usize]);

pub fn segments(labels: &[usize]) -> Vec<(usize, Range<usize>)> {
    let mut end = 0;
    let segment = |run: &[usize]| {
        end += run.len();
        (run[0], end - run.len()..end)
    };
    labels.chunk_by(|a, b| a == b).map(segment).collect()
}

/// Over all frames.
pub fn accuracy(videos: &[Pair]) -> f64 {
    let frames = videos.iter().flat_map(|(truth, guess)| truth.iter().zip(*guess));
    100.0 * mean(frames.map(|(truth, guess)| f64::from(truth == guess)))
}

/// The Levenshtein similarity of the orders of segments, over videos.
pub fn edit(videos: &[Pair]) -> f64 {
    let order = |labels| segments(labels).into_iter().map(|(label, _)| label).collect::<Vec<_>>();
    mean(videos.iter().map(|&(truth, guess)| {
        let (truth, guess) = (order(truth), order(guess));
        let distance = strsim::generic_levenshtein::<Vec<usize>, Vec<usize>, _, _>(&truth, &guess);
        100.0 * (1.0 - distance as f64 / truth.len().max(guess.len()) as f64)
    }))
}

/// Over all segments. A predicted one is right if it is the first to claim the true segment of its
/// class that it overlaps most, and their intersection over union reaches `threshold`.
pub fn f1(videos: &[Pair], threshold: f64) -> f64 {
    let (mut right, mut total) = (0, 0);
    for (truth, guess) in videos.iter().map(|(truth, guess)| (segments(truth), segments(guess))) {
        let mut claimed = vec![false; truth.len()];
        for (label, a) in &guess {
            let overlap = |(other, b): &(usize, Range<usize>)| {
                let both = a.end.min(b.end).saturating_sub(a.start.max(b.start));
                f64::from(label == other) * both as f64 / (a.len() + b.len() - both) as f64
            };
            let best = truth.iter().map(overlap).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            if let Some((index, _)) = best.filter(|&(_, overlap)| overlap >= threshold) {
                claimed[index] = true;
            }
        }
        right += claimed.iter().filter(|&&claimed| claimed).count();
        total += truth.len() + guess.len();
    }
    200.0 * right as f64 / total as f64
}
