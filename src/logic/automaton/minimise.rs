//! Hopcroft's algorithm, in O(transitions · log states): a counter would take Moore's a round for
//! each of its states.
//!
//! States start in one block for each number of faults. A block is split wherever some letter leads
//! only some of its states into another block, until none does. Letters that then act alike are
//! merged, and both are numbered in the order of their first use, so the result is canonical.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::dfa::Automaton;

impl Automaton {
    pub fn minimised(&self) -> Automaton {
        let blocks = Blocks::coarsest(self);
        let block = |state: u32| blocks.block_of[state as usize];
        let example = |block: u32| blocks.states[blocks.ranges[block as usize].start];
        let row = |from: u32| self.row(example(from)).iter().map(move |&state| block(state));

        // The start's verdict is free, so a block that differs from it only in that can be the start.
        let twins = (0..blocks.ranges.len() as u32).filter(|&other| row(other).eq(row(block(0))));
        let entered =
            IndexSet::<_, FxBuildHasher>::from_iter(self.next.iter().map(|&state| block(state)));
        let start = twins
            .filter(|twin| entered.contains(twin))
            .min_by_key(|&twin| self.faults[example(twin) as usize]);

        let mut order = IndexSet::<_, FxBuildHasher>::from_iter([start.unwrap_or(block(0))]);
        let mut columns = vec![Vec::new(); self.letters];
        let mut faults = Vec::new();
        while let Some(&from) = order.get_index(faults.len()) {
            for (column, to) in columns.iter_mut().zip(row(from)) {
                column.push(order.insert_full(to).0 as u32);
            }
            faults.push(self.faults[example(from) as usize]);
        }
        if start.is_none() {
            faults[0] = 1;
        }
        let mut distinct = IndexSet::<_, FxBuildHasher>::default();
        let letters =
            Vec::from_iter(columns.into_iter().map(|it| distinct.insert_full(it).0 as u32));
        let next = (0..faults.len()).flat_map(|state| distinct.iter().map(move |it| it[state]));
        Automaton {
            alphabet: self.alphabet.relabelled(&letters),
            letters: distinct.len(),
            next: next.collect(),
            faults,
        }
    }
}

/// A partition of the states that can be refined in time proportional to the smaller part.
struct Blocks {
    /// Block by block.
    states: Vec<u32>,
    places: Vec<usize>,
    block_of: Vec<u32>,
    ranges: Vec<Range>,
}

/// A block's place in `states`, where those before `marked` are about to leave the others.
#[derive(Clone, Copy)]
struct Range {
    start: usize,
    marked: usize,
    end: usize,
}

impl Blocks {
    fn coarsest(automaton: &Automaton) -> Blocks {
        let incoming = automaton.incoming();
        let mut blocks = Blocks::by_faults(&automaton.faults);
        let mut sources = vec![Vec::new(); automaton.letters];
        let mut letters = Vec::new();
        // Each new block is the smaller half of an old one, and splits the others once. The first
        // need not, since all the others together say as much.
        let mut splitter = 1;
        while let Some(&Range { start, end, .. }) = blocks.ranges.get(splitter) {
            for &target in &blocks.states[start..end] {
                for &(letter, source) in &incoming[target as usize] {
                    if sources[letter as usize].is_empty() {
                        letters.push(letter as usize);
                    }
                    sources[letter as usize].push(source);
                }
            }
            for letter in letters.drain(..) {
                blocks.split(&sources[letter]);
                sources[letter].clear();
            }
            splitter += 1;
        }
        blocks
    }

    /// The most faults come first: a dead state has most of the transitions.
    fn by_faults(faults: &[u32]) -> Blocks {
        let count = faults.len();
        let mut states = Vec::from_iter(0..count as u32);
        states.sort_by_key(|&state| std::cmp::Reverse(faults[state as usize]));
        let mut places = vec![0; count];
        let mut block_of = vec![0; count];
        let mut ranges = Vec::new();
        let mut end = 0;
        for block in states.chunk_by(|&a, &b| faults[a as usize] == faults[b as usize]) {
            let start = end;
            for &state in block {
                places[state as usize] = end;
                block_of[state as usize] = ranges.len() as u32;
                end += 1;
            }
            ranges.push(Range { start, marked: start, end });
        }
        Blocks { states, places, block_of, ranges }
    }

    /// Parts these distinct states from the others in each block.
    fn split(&mut self, chosen: &[u32]) {
        let mut touched = Vec::new();
        for &state in chosen {
            let block = self.block_of[state as usize] as usize;
            let range = &mut self.ranges[block];
            if range.marked == range.start {
                touched.push(block);
            }
            let displaced = self.states[range.marked];
            self.states.swap(self.places[state as usize], range.marked);
            self.places.swap(state as usize, displaced as usize);
            range.marked += 1;
        }
        for block in touched {
            let Range { start, marked, end } = self.ranges[block];
            let mut halves = [(start, marked), (marked, end)];
            halves.sort_by_key(|(start, end)| end - start);
            let [smaller, larger] = halves.map(|(start, end)| Range { start, marked: start, end });
            self.ranges[block] = larger;
            if smaller.start < smaller.end {
                for &state in &self.states[smaller.start..smaller.end] {
                    self.block_of[state as usize] = self.ranges.len() as u32;
                }
                self.ranges.push(smaller);
            }
        }
    }
}
