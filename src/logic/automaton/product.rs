//! The automaton that runs several others side by side.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Instance;
use super::alphabet::Alphabet;
use super::budget::{Budget, Stop};
use super::dfa::Automaton;

/// Rules are conjoined among themselves up to this many states, and only then with the large
/// product, which so is built and minimised far less often.
const BATCH_STATES: usize = 16;

/// What a product knows of the rules that are broken.
#[derive(Clone, Copy, PartialEq)]
pub enum Faults {
    /// Whether there are any.
    Fatal,
    Counted,
}

impl Automaton {
    /// The minimal product.
    pub fn times(
        &self,
        other: &Automaton,
        kind: Faults,
        budget: Budget,
    ) -> Result<Automaton, Stop> {
        let (alphabet, letters) = self.alphabet.refined(&other.alphabet, budget.states)?;
        let dead = [self, other].map(|it| it.dead().filter(|_| kind == Faults::Fatal));
        let mut pairs = IndexSet::<_, FxBuildHasher>::from_iter([[0, 0]]);
        let mut sink = None;
        let mut next = Vec::new();
        let mut faults = Vec::new();
        while let Some(&[left, right]) = pairs.get_index(faults.len()) {
            budget.check(faults.len(), pairs.len(), letters.len())?;
            let rows = [self.row(left), other.row(right)];
            for &[a, b] in &letters {
                let pair = [rows[0][a as usize], rows[1][b as usize]];
                let mut number = || pairs.insert_full(pair).0 as u32;
                let is_dead = Some(pair[0]) == dead[0] || Some(pair[1]) == dead[1];
                next.push(if is_dead { *sink.get_or_insert_with(number) } else { number() });
            }
            let count = self.faults[left as usize] + other.faults[right as usize];
            faults.push(if kind == Faults::Fatal { count.min(1) } else { count });
        }
        Ok(Automaton { alphabet, letters: letters.len(), next, faults }.minimised())
    }
}

/// The conjunction of `parts`, whose atoms rise, over the frames that `universal` reads. A failure
/// comes with the index of the part that was added last.
///
/// Parts are taken by their last atoms. Each product on the way then holds all that is said of the
/// atoms so far, and so rules out as much as it can.
pub fn conjoin(
    universal: Automaton,
    parts: &[Instance],
    budget: Budget,
) -> Result<Automaton, (Stop, usize)> {
    let classes = match &universal.alphabet {
        Alphabet::Classes(letters) => letters.len(),
        Alphabet::Sets(_) => 0,
    };
    let mut seen = FxHashSet::default();
    let is_new =
        |&index: &usize| seen.insert((&raw const *parts[index].automaton, &parts[index].atoms));
    let mut order = Vec::from_iter((0..parts.len()).filter(is_new));
    order.sort_by(|&a, &b| parts[a].atoms.iter().rev().cmp(parts[b].atoms.iter().rev()));

    let mut whole = universal.clone();
    let mut rest = &order[..];
    while !rest.is_empty() {
        let placed = |index: usize| parts[index].automaton.placed(&parts[index].atoms, classes);
        let with = |product: &Automaton, index: usize| {
            product.times(&placed(index), Faults::Fatal, budget).map_err(|stop| (stop, index))
        };
        let mut batch = placed(rest[0]);
        let mut taken = 1;
        while taken < rest.len() && batch.states().max(batch.letters) <= BATCH_STATES {
            batch = with(&batch, rest[taken])?;
            taken += 1;
        }
        whole = match whole.times(&batch, Faults::Fatal, budget) {
            Ok(product) => product,
            // One at a time they may fit, or else it shows which is to blame.
            Err(Stop::TooLarge) if taken > 1 => {
                rest[..taken].iter().try_fold(whole, |product, &index| with(&product, index))?
            }
            Err(stop) => return Err((stop, rest[0])),
        };
        rest = &rest[taken..];
    }
    Ok(whole)
}
