//! Rules that only bound how long segments last.
//!
//! As automata they are counters, and would multiply the states of the other rules by thousands.
//! As bounds they cost nothing: the best end of a segment is a maximum over a sliding window. A rule
//! is known for one by its minimal automaton, however it is spelt.

use std::collections::VecDeque;
use std::ops::Range;

use super::problem::Problem;
use crate::logic::automaton::{Alphabet, Automaton};

/// Scores below this are masks, which are summed apart so that they swamp no other.
const MASK: f64 = -1e6;

/// The lengths that a segment of one class may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Duration {
    pub least: usize,
    /// The same for the segment that ends the trace.
    pub least_at_end: usize,
    pub most: usize,
}

impl Duration {
    pub const ANY: Duration = Duration { least: 1, least_at_end: 1, most: usize::MAX };

    pub fn and(self, other: Duration) -> Duration {
        Duration {
            least: self.least.max(other.least),
            least_at_end: self.least_at_end.max(other.least_at_end),
            most: self.most.min(other.most),
        }
    }

    /// Those of each class, if they are all that the minimal automaton asks.
    pub fn all_of(automaton: &Automaton) -> Option<Vec<Duration>> {
        let Alphabet::Classes(letters) = &automaton.alphabet else { return None };
        let dead = automaton.dead()?;
        let of_letter = |letter| Duration::of_letter(automaton, letter, dead);
        let durations = (0..automaton.letters as u32).map(of_letter).collect::<Option<Vec<_>>>()?;
        // A run of a letter is a segment only if the letter is one class.
        let is_one_class = |letter| letters.iter().filter(|&&it| it == letter).count() == 1;
        let is_sound =
            (0..).zip(&durations).all(|(letter, &it)| it == Duration::ANY || is_one_class(letter));
        is_sound.then(|| letters.iter().map(|&letter| durations[letter as usize]).collect())
    }

    /// After each length of a run, another letter must either be fatal or act as it does at the
    /// start. Once that is so for every letter, the start's runs stand for all.
    fn of_letter(automaton: &Automaton, letter: u32, dead: u32) -> Option<Duration> {
        let others = |state| {
            let row = automaton.row(state).iter().zip(0..);
            row.filter(move |&(_, other)| other != letter).map(|(&next, _)| next)
        };
        let mut least = None;
        let mut least_at_end = None;
        let mut state = automaton.step(0, letter);
        for length in 1..=automaton.states() {
            if state == dead {
                return Some(Duration {
                    least: least?,
                    least_at_end: least_at_end?,
                    most: length - 1,
                });
            }
            if others(state).eq(others(0)) {
                least.get_or_insert(length);
            } else if least.is_some() || others(state).any(|next| next != dead) {
                return None;
            }
            if automaton.accepts(state) {
                least_at_end.get_or_insert(length);
            } else if least_at_end.is_some() {
                return None;
            }
            if automaton.step(state, letter) == state {
                return Some(Duration {
                    least: least?,
                    least_at_end: least_at_end?,
                    ..Duration::ANY
                });
            }
            state = automaton.step(state, letter);
        }
        None
    }
}

/// What a segment of one class adds to the total, for any range of frames.
pub struct Spans {
    /// Over the frames before each.
    sums: Vec<Sums>,
    masks: SumTree,
    /// What each frame but the first adds for staying in the class.
    stay: f64,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    plain: f64,
    masked: u32,
    forbidden: u32,
}

/// Sums of ranges with no subtraction, by which a huge term outside one would swallow those in it.
/// The terms are the second half, and entry i of the first is the sum of entries 2i and 2i + 1.
struct SumTree(Vec<f64>);

impl SumTree {
    fn new(terms: &[f64]) -> SumTree {
        let mut tree = terms.repeat(2);
        for node in (1..terms.len()).rev() {
            tree[node] = tree[2 * node] + tree[2 * node + 1];
        }
        SumTree(tree)
    }

    fn sum(&self, range: Range<u32>) -> f64 {
        let mut start = self.0.len() / 2 + range.start as usize;
        let mut end = self.0.len() / 2 + range.end as usize;
        let mut sum = 0.0;
        while start < end {
            if start % 2 == 1 {
                sum += self.0[start];
            }
            if end % 2 == 1 {
                sum += self.0[end - 1];
            }
            start = start.div_ceil(2);
            end /= 2;
        }
        sum
    }
}

impl Spans {
    pub fn new(problem: &Problem, class: u32) -> Spans {
        let mut sums = vec![Sums::default()];
        let mut masks = Vec::new();
        for frame in 0..problem.frames {
            let mut sum = sums[frame];
            match problem.frame(frame)[class as usize] {
                f64::NEG_INFINITY => sum.forbidden += 1,
                score @ ..MASK => {
                    sum.masked += 1;
                    masks.push(score);
                }
                score => sum.plain += score,
            }
            sums.push(sum);
        }
        Spans { sums, masks: SumTree::new(&masks), stay: problem.transition(class, class) }
    }

    /// The segment from `first` to `last`, both included.
    #[inline]
    pub fn total(&self, first: usize, last: usize) -> f64 {
        let before = &self.sums[first];
        let after = &self.sums[last + 1];
        let stays = if last > first { self.stay * (last - first) as f64 } else { 0.0 };
        let plain = after.plain - before.plain + stays;
        if after.forbidden != before.forbidden {
            f64::NEG_INFINITY
        } else if after.masked != before.masked {
            plain + self.masks.sum(before.masked..after.masked)
        } else {
            plain
        }
    }
}

/// The ends that a segment may have as its start moves back through the frames, each with the best
/// total of what follows it.
#[derive(Clone, Default)]
pub struct Ends {
    /// Still too near the start.
    waiting: VecDeque<(u32, f64)>,
    /// Latest first, and each better than all the earlier ones, which outlast it.
    open: VecDeque<(u32, f64)>,
}

impl Ends {
    /// The best end and total of a segment from `start`, given what follows one that ends there.
    #[inline]
    pub fn step(
        &mut self,
        start: usize,
        after: f64,
        duration: Duration,
        spans: &Spans,
    ) -> (u32, f64) {
        if after > f64::NEG_INFINITY {
            self.waiting.push_back((start as u32, after));
        }
        let length = |end: u32| end as usize - start + 1;
        if let Some((end, after)) = self.waiting.pop_front_if(|it| length(it.0) >= duration.least) {
            let own = spans.total(end as usize, end as usize) + after;
            let is_beaten =
                |it: &mut (u32, f64)| spans.total(end as usize, it.0 as usize) + it.1 <= own;
            while self.open.pop_back_if(is_beaten).is_some() {}
            // Without an upper bound, the best end stays the best.
            if self.open.is_empty() || duration.most != usize::MAX {
                self.open.push_back((end, after));
            }
        }
        self.open.pop_front_if(|it| length(it.0) > duration.most);
        let total = |&(end, after): &(u32, f64)| (end, spans.total(start, end as usize) + after);
        self.open.front().map_or((0, f64::NEG_INFINITY), total)
    }
}
