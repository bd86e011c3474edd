//! Derivations as a call returns them: their scores, the cells that they use, and their indicators.

use std::collections::BTreeMap;
use std::fmt;

use crate::abi::Role;
use crate::shape::Shape;
use crate::walks::{ENTRIES, ENTRY_HEAD, NO_INPUT, SCORES};
use crate::{Array, Arrays, Error, Kernel, Real};

/// The results of [`Call::best`](crate::Call::best) or [`Call::samples`](crate::Call::samples): K
/// derivations for each item, even of a `shared` input.
#[non_exhaustive]
pub struct Derivations<T: Real> {
    /// `[K]` after the batch axis. For the best, their values, and NaN past [`found`](Self::found).
    /// For samples, their log probabilities, and −∞ where there is no path.
    pub scores: Array<T>,
    /// For each item, how many of the K exist.
    pub found: Vec<usize>,
    /// By the name of the input, and `[K]` of its shape after the batch axis: the gradient that each
    /// derivation would have under hard smoothing.
    pub indicators: Arrays<T>,
    kernel: Kernel<T>,
    entries: Array<T>,
}

impl<T: Real> Derivations<T> {
    /// `wanted` has the shape of an item of each input that gets an indicator.
    pub(crate) fn new(
        kernel: &Kernel<T>,
        mut outputs: Arrays<T>,
        wanted: &[Option<Shape>],
        are_samples: bool,
    ) -> Result<Derivations<T>, Error> {
        let scores = outputs.take(SCORES)?;
        let (&count, batch) = scores.shape().split_last().expect("scores have an axis");
        // The value of one of the best may be too large for `T`.
        let exists = |score: f64| if are_samples { score.is_finite() } else { !score.is_nan() };
        let found = (0..batch.iter().product()).map(|item: usize| {
            scores[item * count..][..count].iter().filter(|it| exists(it.to_f64())).count()
        });
        let mut derivations = Derivations {
            found: found.collect(),
            indicators: Arrays::new(kernel.0.signature.clone(), Role::Gradient),
            kernel: kernel.clone(),
            entries: outputs.take(ENTRIES)?,
            scores,
        };
        for input in 0..kernel.signature().inputs.len() {
            let shape = wanted.get(input).copied().flatten();
            let indicator = shape.map(|shape| derivations.indicator(input, shape)).transpose()?;
            derivations.indicators.slots.push(indicator);
        }
        let numbers: usize = derivations.indicators.iter().map(|(_, it)| it.len()).sum();
        kernel.0.pool.expect((numbers + derivations.entries.len()) * size_of::<T>());
        Ok(derivations)
    }

    /// The indices at which the indicator of an item's derivation number `k` is not 0, in ascending
    /// order. It needs no [`indicators`](Self::indicators), and is empty if there is no such derivation.
    pub fn cells(&self, input: &str, item: usize, k: usize) -> Result<Vec<Vec<usize>>, Error> {
        let signature = self.kernel.signature();
        let input = signature.real_port(Role::Gradient, input)?;
        let rank = signature.inputs[input].shape.len();
        let count = self.scores.len() / self.found.len().max(1);
        if item >= self.found.len() || k >= count {
            return Ok(Vec::new());
        }
        let mut cells = BTreeMap::<_, T>::new();
        for (factor, index) in self.entries_of(item * count + k, input) {
            *cells.entry(index[..rank].iter().map(|&at| whole(at)).collect()).or_default() +=
                factor;
        }
        cells.retain(|_, factor| *factor != T::default());
        Ok(cells.into_keys().collect())
    }

    /// The factors and indices that a walk has listed for an input.
    fn entries_of(&self, walk: usize, input: usize) -> impl Iterator<Item = (T, &[T])> {
        let &[.., room, width] = self.entries.shape() else { unreachable!("entries have axes") };
        let entries = self.entries[walk * room * width..][..room * width].chunks_exact(width);
        entries
            .take_while(|entry| entry[0].to_f64() != NO_INPUT)
            .filter(move |entry| whole(entry[0]) == input)
            .map(|entry| (entry[1], &entry[ENTRY_HEAD..]))
    }

    fn indicator(&self, input: usize, item: Shape) -> Result<Array<T>, Error> {
        let shape = Shape::new(self.scores.shape().iter().chain(&*item).copied())?;
        let mut indicator = Array::new(self.kernel.0.pool.lease(shape.count())?, shape);
        let strides = item.dense_strides();
        for (walk, cells) in indicator.chunks_exact_mut(item.count().max(1)).enumerate() {
            cells.fill(T::default());
            for (factor, index) in self.entries_of(walk, input) {
                let steps =
                    index.iter().zip(strides).map(|(&at, stride)| whole(at) * stride as usize);
                cells[steps.sum::<usize>()] += factor;
            }
        }
        Ok(indicator)
    }
}

fn whole<T: Real>(x: T) -> usize {
    x.to_f64() as usize
}

impl<T: Real> fmt::Debug for Derivations<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Derivations");
        fields.field("scores", &self.scores).field("found", &self.found).finish_non_exhaustive()
    }
}
