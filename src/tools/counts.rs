//! What mining needs to know of some videos, gathered in one pass over their segments.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

type Segment = (usize, Range<usize>);

/// For one label a.
#[derive(Clone, Default)]
pub struct Counts {
    /// The number of videos with a.
    pub videos: usize,
    /// The number where a forms several segments.
    pub repeats: usize,
    /// For each video with a, the frames in its shortest segment of a.
    pub shortest: Vec<usize>,
    /// The same for the longest.
    pub longest: Vec<usize>,
    /// For each other label b that shares a video with a.
    pub partners: BTreeMap<usize, Pair>,
}

/// Numbers of videos, for two labels a and b.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub shared: usize,
    /// Those with an a before or during a b.
    pub a_before_b: usize,
    /// Those whose first b comes no later than their first a.
    pub b_leads: usize,
    /// Those with a b in the frame after an a.
    pub b_is_next: usize,
}

/// Adds one video to the counts of each label. Its segments come by their starts.
pub fn count(segments: &[Segment], counts: &mut [Counts]) {
    let mut runs = BTreeMap::<usize, Vec<Range<usize>>>::new();
    for (label, run) in segments {
        let own = runs.entry(*label).or_default();
        match own.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => own.push(run.clone()),
        }
    }
    for (&a, of_a) in &runs {
        let own = &mut counts[a];
        own.videos += 1;
        own.repeats += usize::from(of_a.len() > 1);
        own.shortest.extend(of_a.iter().map(Range::len).min());
        own.longest.extend(of_a.iter().map(Range::len).max());
        for (&b, of_b) in runs.iter().filter(|&(&b, _)| b != a) {
            let pair = own.partners.entry(b).or_default();
            pair.shared += 1;
            pair.a_before_b += usize::from(of_a[0].start < of_b[of_b.len() - 1].end);
            pair.b_leads += usize::from(of_b[0].start <= of_a[0].start);
        }
    }
    for (a, b) in successions(segments) {
        counts[a].partners.entry(b).or_default().b_is_next += 1;
    }
}

/// The pairs of different labels (a, b) with a b in the frame after an a.
fn successions(segments: &[Segment]) -> BTreeSet<(usize, usize)> {
    let mut pairs = BTreeSet::new();
    let mut touching = Vec::<&Segment>::new();
    for segment in segments {
        touching.retain(|(_, earlier)| earlier.end >= segment.1.start);
        for &earlier in &touching {
            for ((a, of_a), (b, of_b)) in [(earlier, segment), (segment, earlier)] {
                if a != b && of_a.start + 1 < of_b.end && of_b.start <= of_a.end {
                    pairs.insert((*a, *b));
                }
            }
        }
        touching.push(segment);
    }
    pairs
}
