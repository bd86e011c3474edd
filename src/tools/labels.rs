//! The labels of frames, held as segments so that no job takes time for each frame.

use std::ops::Range;

use ltlc_runtime::Error;
use ltlc_runtime::abi::MAX_SIZE;

use super::misuse;

/// One video's labels: for each frame, the index of the atom that holds there.
///
/// ```
/// let by_frame = ltlc::Labels::from_iter([0, 0, 0, 2, 2]);
/// let mut by_segment = ltlc::Labels::default();
/// by_segment.push(0, 3);
/// by_segment.push(2, 2);
/// assert_eq!(by_frame, by_segment);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// By their starts. None is empty, and no two of one label overlap.
    segments: Vec<(usize, Range<usize>)>,
    frames: usize,
}

impl Labels {
    /// From the label and the frames of each segment, in any order. No atom holds in a gap, and
    /// several hold where segments overlap. The video ends where its last segment does, even an
    /// empty one.
    pub fn from_segments(segments: impl IntoIterator<Item = (usize, Range<usize>)>) -> Labels {
        let mut segments =
            Vec::from_iter(segments.into_iter().filter(|(_, run)| run.start <= run.end));
        let frames = segments.iter().map(|(_, run)| run.end).max().unwrap_or(0);
        segments.retain(|(_, run)| !run.is_empty());
        segments.sort_by_key(|(label, run)| (*label, run.start));
        segments.dedup_by(|(label, run), (earlier_label, earlier)| {
            let meets = label == earlier_label && run.start <= earlier.end;
            if meets {
                earlier.end = earlier.end.max(run.end);
            }
            meets
        });
        segments.sort_by_key(|(_, run)| run.start);
        Labels { segments, frames }
    }

    /// Appends `frames` frames that have one label.
    pub fn push(&mut self, label: usize, frames: usize) {
        let start = self.frames;
        self.frames = start.saturating_add(frames);
        match self.segments.last_mut() {
            Some((last, segment)) if *last == label && segment.end == start => {
                segment.end = self.frames
            }
            _ if start < self.frames => self.segments.push((label, start..self.frames)),
            _ => {}
        }
    }

    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The label and the frames of each segment, by their starts.
    pub fn segments(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.segments.iter().cloned()
    }

    /// Whether every frame has exactly one label.
    pub(super) fn is_single_label(&self) -> bool {
        let next =
            |covered, (_, run): &(_, Range<usize>)| (run.start == covered).then_some(run.end);
        self.segments.iter().try_fold(0, next) == Some(self.frames)
    }

    /// The label and the frames of each segment, if every label is one of `atoms` atoms.
    pub(super) fn checked(&self, atoms: usize) -> Result<&[(usize, Range<usize>)], Error> {
        let why = match self.segments.iter().find(|&&(label, _)| label >= atoms) {
            Some((label, Range { start, .. })) => {
                format!("frame {start} has the label {label}, but there are only {atoms} atoms")
            }
            None if self.frames() > MAX_SIZE as usize => {
                format!("a trace is longer than the limit of {MAX_SIZE} frames")
            }
            None => return Ok(&self.segments),
        };
        Err(misuse(why))
    }
}

impl FromIterator<usize> for Labels {
    fn from_iter<I: IntoIterator<Item = usize>>(frames: I) -> Labels {
        let mut labels = Labels::default();
        frames.into_iter().for_each(|label| labels.push(label, 1));
        labels
    }
}
