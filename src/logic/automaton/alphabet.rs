//! Letters: the classes of frames that an automaton does not tell apart.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::budget::Stop;

/// Letters are numbered in the order of the first frame that each stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Alphabet {
    /// A frame is one class, and this is the letter of each.
    Classes(Vec<u32>),
    /// A frame is any set of atoms.
    Sets(Partition),
}

/// A decision diagram from sets of atoms to letters, which tests the atoms in rising order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Partition {
    /// Each after those that it leads to, so the last is the root.
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Decision<T = u32> {
    Letter(u32),
    /// Where to go on without the atom, and with it.
    Test(u32, [T; 2]),
}

type Numbering<T> = IndexSet<T, FxBuildHasher>;

impl Alphabet {
    /// The letters that tell apart all that either alphabet does, and the pair that each stands for.
    pub fn refined(
        &self,
        other: &Alphabet,
        most: usize,
    ) -> Result<(Alphabet, Vec<[u32; 2]>), Stop> {
        let mut pairs = Numbering::default();
        let mut letter = |pair: [u32; 2]| pairs.insert_full(pair).0 as u32;
        let alphabet = match (self, other) {
            (Alphabet::Classes(left), Alphabet::Classes(right)) => {
                Alphabet::Classes(left.iter().zip(right).map(|(&a, &b)| letter([a, b])).collect())
            }
            (Alphabet::Sets(left), Alphabet::Sets(right)) => {
                let expand = |&[a, b]: &[u32; 2]| match (left.at(a), right.at(b)) {
                    (Decision::Letter(a), Decision::Letter(b)) => Decision::Letter(letter([a, b])),
                    (first, second) => {
                        let atom = first.atom().min(second.atom());
                        let side =
                            |holds| [left.given(a, atom, holds), right.given(b, atom, holds)];
                        Decision::Test(atom, [false, true].map(side))
                    }
                };
                Alphabet::Sets(Partition::unfold([left.root(), right.root()], most, expand)?)
            }
            _ => unreachable!("the rules of a set read frames alike"),
        };
        Ok((alphabet, pairs.into_iter().collect()))
    }

    /// With each letter replaced, which may merge some.
    pub fn relabelled(&self, new: &[u32]) -> Alphabet {
        match self {
            Alphabet::Classes(letters) => {
                Alphabet::Classes(letters.iter().map(|&letter| new[letter as usize]).collect())
            }
            Alphabet::Sets(partition) => Alphabet::Sets(partition.relabelled(new)),
        }
    }

    /// With the rising `atoms` in place of 0, 1, 2 and so on, among this many classes.
    pub fn placed(&self, atoms: &[u32], classes: usize) -> Alphabet {
        match self {
            Alphabet::Classes(letters) => {
                let mut all = vec![letters[letters.len() - 1]; classes];
                atoms.iter().zip(letters).for_each(|(&atom, &letter)| all[atom as usize] = letter);
                Alphabet::Classes(all)
            }
            Alphabet::Sets(partition) => {
                let place = |&decision| match decision {
                    Decision::Test(atom, sides) => Decision::Test(atoms[atom as usize], sides),
                    letter => letter,
                };
                Alphabet::Sets(Partition {
                    decisions: partition.decisions.iter().map(place).collect(),
                })
            }
        }
    }

    /// For each of the letters, the atoms of one frame that it stands for.
    pub fn examples(&self, letters: usize) -> Vec<Vec<u32>> {
        let mut examples = vec![Vec::new(); letters];
        match self {
            Alphabet::Classes(classes) => {
                for (class, &letter) in classes.iter().enumerate().rev() {
                    examples[letter as usize] = vec![class as u32];
                }
            }
            Alphabet::Sets(Partition { decisions }) => {
                // The fewest atoms that lead to each decision.
                let mut paths: Vec<Option<Vec<u32>>> = vec![None; decisions.len()];
                for (index, &decision) in decisions.iter().enumerate().rev() {
                    let path = paths[index].take().unwrap_or_default();
                    match decision {
                        Decision::Letter(letter) => examples[letter as usize] = path,
                        Decision::Test(atom, [without, with]) => {
                            for (side, path) in
                                [(with, [&path[..], &[atom]].concat()), (without, path)]
                            {
                                let known = &mut paths[side as usize];
                                if known.as_ref().is_none_or(|known| path.len() < known.len()) {
                                    *known = Some(path);
                                }
                            }
                        }
                    }
                }
            }
        }
        examples
    }
}

impl Decision {
    /// The atom that it tests. A letter comes after every atom.
    fn atom(self) -> u32 {
        match self {
            Decision::Letter(_) => u32::MAX,
            Decision::Test(atom, _) => atom,
        }
    }
}

impl Partition {
    /// One letter for every frame.
    pub fn whole() -> Partition {
        Partition { decisions: vec![Decision::Letter(0)] }
    }

    /// The reduced diagram of what `expand` makes of `root`, unless it has over `most` parts.
    pub fn unfold<K: Clone + Eq + Hash>(
        root: K,
        most: usize,
        mut expand: impl FnMut(&K) -> Decision<K>,
    ) -> Result<Partition, Stop> {
        let mut unfolding =
            Unfolding { decisions: Numbering::default(), known: FxHashMap::default(), most };
        unfolding.visit(root, &mut expand)?;
        Ok(Partition { decisions: unfolding.decisions.into_iter().collect() })
    }

    pub fn relabelled(&self, new: &[u32]) -> Partition {
        let expand = |&index: &u32| match self.at(index) {
            Decision::Letter(letter) => Decision::Letter(new[letter as usize]),
            test => test,
        };
        Partition::unfold(self.root(), usize::MAX, expand).expect("there is no limit")
    }

    pub fn root(&self) -> u32 {
        self.decisions.len() as u32 - 1
    }

    pub fn at(&self, index: u32) -> Decision {
        self.decisions[index as usize]
    }

    /// Where a decision leads once this is known of an atom, which comes no later than its own.
    pub fn given(&self, index: u32, atom: u32, holds: bool) -> u32 {
        match self.at(index) {
            Decision::Test(tested, sides) if tested == atom => sides[usize::from(holds)],
            _ => index,
        }
    }

    /// The atoms that it tests, rising.
    pub fn atoms(&self) -> Vec<u32> {
        let tested = self.decisions.iter().map(|decision| decision.atom());
        let mut atoms = Vec::from_iter(tested.filter(|&atom| atom != u32::MAX));
        atoms.sort_unstable();
        atoms.dedup();
        atoms
    }
}

struct Unfolding<K> {
    decisions: Numbering<Decision>,
    known: FxHashMap<K, u32>,
    most: usize,
}

impl<K: Clone + Eq + Hash> Unfolding<K> {
    fn visit(&mut self, key: K, expand: &mut impl FnMut(&K) -> Decision<K>) -> Result<u32, Stop> {
        if let Some(&index) = self.known.get(&key) {
            return Ok(index);
        }
        if self.known.len() > self.most {
            return Err(Stop::TooLarge);
        }
        let index = match expand(&key) {
            Decision::Letter(letter) => self.add(Decision::Letter(letter)),
            Decision::Test(atom, [without, with]) => {
                let mut visit =
                    |side| stacker::maybe_grow(64 << 10, 1 << 20, || self.visit(side, expand));
                let sides = [visit(without)?, visit(with)?];
                if sides[0] == sides[1] { sides[0] } else { self.add(Decision::Test(atom, sides)) }
            }
        };
        self.known.insert(key, index);
        Ok(index)
    }

    fn add(&mut self, decision: Decision) -> u32 {
        self.decisions.insert_full(decision).0 as u32
    }
}
