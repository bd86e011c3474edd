//! The choices that make a program. A roll of 0 always picks the simplest thing, so a failing
//! program shrinks when its rolls are zeroed or cut out, and stays valid.

#[derive(Clone)]
pub struct Dice {
    rolls: Vec<u16>,
    used: usize,
}

impl Dice {
    pub fn new(seed: u64) -> Dice {
        let mut bytes = [0; 1200];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        Dice::from_bytes(&bytes)
    }

    /// Dice that a fuzzer loads: two bytes a roll.
    pub fn from_bytes(bytes: &[u8]) -> Dice {
        Dice {
            rolls: bytes.as_chunks().0.iter().map(|&roll| u16::from_le_bytes(roll)).collect(),
            used: 0,
        }
    }

    pub fn below(&mut self, n: usize) -> usize {
        self.used += 1;
        self.rolls.get(self.used - 1).map_or(0, |&roll| usize::from(roll) % n)
    }

    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == n - 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Simpler dice that still `fail`.
    pub fn shrink(mut self, mut fail: impl FnMut(&Dice) -> bool) -> Dice {
        for width in [256, 64, 16, 8, 4, 2, 1, 8, 3, 2, 1] {
            let mut at = 0;
            while at < self.rolls.len() {
                let part = at..self.rolls.len().min(at + width);
                let (mut cut, mut zeroed) = (self.clone(), self.clone());
                cut.rolls.drain(part.clone());
                zeroed.rolls[part].fill(0);
                if fail(&cut) {
                    self = cut;
                    continue;
                }
                if zeroed.rolls != self.rolls && fail(&zeroed) {
                    self = zeroed;
                }
                at += width;
            }
        }
        self
    }
}
