//! One label a frame, held as segments so that no job takes time for each frame.

use std::ops::Range;

use ltlc_runtime::Error;
use ltlc_runtime::abi::MAX_SIZE;

use super::misuse;

/// One video's labels: for each frame, the index of the one atom that holds there.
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
    /// No segment is empty, and neighbours differ in their label.
    segments: Vec<(usize, Range<usize>)>,
}

impl Labels {
    /// Appends `frames` frames that have one label.
    pub fn push(&mut self, label: usize, frames: usize) {
        let start = self.frames();
        let end = start.saturating_add(frames);
        match self.segments.last_mut() {
            Some((last, segment)) if *last == label => segment.end = end,
            _ if start < end => self.segments.push((label, start..end)),
            _ => {}
        }
    }

    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.segments.last().map_or(0, |(_, segment)| segment.end)
    }

    /// The label and the frames of each segment, if every label is one of `atoms` atoms.
    pub(super) fn segments(&self, atoms: usize) -> Result<&[(usize, Range<usize>)], Error> {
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
