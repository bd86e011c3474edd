//! The one item of a batch that a page shows, without its padding, and its results.

use ltlc::{Error, KernelKind, Signature};
use ltlc_runtime::{Arrays, Port};

use crate::data::Array;
use crate::job::{Float, Job, Values};
use crate::progress::Progress;
use crate::summary::worst_first;
use crate::terminal::{counted, misuse};

pub struct Item {
    /// Which item it is, and its sizes.
    pub facts: Vec<String>,
    /// In the signature's order.
    pub inputs: Vec<Array<f64>>,
    /// One for each input of reals.
    pub gradients: Vec<Option<Array<f64>>>,
    pub outputs: Vec<(String, Array<f64>)>,
}

impl Item {
    /// Narrows the job to the item, so that the gradients of `shared` inputs are that item's alone.
    pub fn of<T: Float>(job: &mut Job<T>, index: Option<usize>) -> Result<Item, Error> {
        let kernel = job.kernel.clone();
        let signature = kernel.signature();
        let _progress = Progress::of_call(&signature.name, Default::default());
        // This call also holds the shapes and the lengths against each other.
        let outputs = job.call()?.value()?;
        let is_rules = signature.kind == KernelKind::Rules;
        let scores = outputs.get(if is_rules { "score" } else { "value" })?;
        let items = scores.len();
        let worst = (0..items).min_by(|&a, &b| worst_first(scores[a].to_f64(), scores[b].to_f64()));
        let index = index.or(worst.filter(|_| is_rules)).unwrap_or(0);
        if index >= items {
            let items = counted(items, "item");
            return Err(misuse(format!("there is no item {index}: the inputs hold {items}")));
        }

        let lengths = std::mem::take(&mut job.lengths);
        let given = |size: usize| {
            let given = lengths.iter().rfind(|(name, _)| *name == signature.sizes[size]);
            given.map(|(_, lengths)| lengths[index])
        };
        let padded = padded_sizes(signature, &job.inputs);
        let length = |size: usize| match signature.sums.iter().find(|sum| sum.size == size) {
            Some(sum) => Some(sum.terms.iter().map(|&it| given(it).unwrap_or(padded[it])).sum()),
            None => given(size),
        };
        let mut inputs = Vec::new();
        for (port, values) in signature.inputs.iter().zip(&mut job.inputs) {
            inputs.push(match values {
                Values::Real(array) => narrow(array, port, index, length, T::to_f64),
                Values::Int(array) => narrow(array, port, index, length, |value| value as f64),
            });
        }

        let results = job.call()?.gradient_of(job.of())?;
        let gradient =
            |port: &Port| widened(&results.gradients).find(|(name, _)| *name == port.name);
        let place = (items > 1).then(|| format!("item {index} of {items}"));
        Ok(Item {
            facts: place.into_iter().collect(),
            inputs,
            gradients: signature.inputs.iter().map(|port| Some(gradient(port)?.1)).collect(),
            outputs: widened(&results.outputs).collect(),
        })
    }

    pub fn scalar_outputs(&self) -> Vec<(String, f64)> {
        let scalars = self.outputs.iter().filter(|(_, array)| array.shape.is_empty());
        scalars.map(|(name, array)| (name.replace('_', " "), array.values[0])).collect()
    }
}

fn widened<T: Float>(arrays: &Arrays<T>) -> impl Iterator<Item = (String, Array<f64>)> {
    arrays.iter().map(|(name, array)| {
        let values = array.iter().map(|value| value.to_f64()).collect();
        (name.to_owned(), Array { shape: array.shape().to_vec(), values })
    })
}

/// The value that the shapes of the inputs give each size.
fn padded_sizes<T>(signature: &Signature, inputs: &[Values<T>]) -> Vec<usize> {
    let mut sizes = vec![0; signature.sizes.len()];
    for (port, values) in signature.inputs.iter().zip(inputs) {
        let shape = values.shape();
        for (axis, &extent) in port.shape.iter().rev().zip(shape.iter().rev()) {
            axis.size
                .inspect(|&size| sizes[size] = extent.saturating_add_signed(-axis.offset as isize));
        }
    }
    sizes
}

/// Cuts `array` down to one item, and returns that in f64.
fn narrow<E: Copy>(
    array: &mut Array<E>,
    port: &Port,
    index: usize,
    length: impl Fn(usize) -> Option<usize>,
    widen: impl Fn(E) -> f64,
) -> Array<f64> {
    if array.shape.len() > port.shape.len() {
        *array = Array { shape: array.shape[1..].to_vec(), values: array.row(index).to_vec() };
    }
    let extents = port.shape.iter().zip(&array.shape).map(|(axis, &padded)| {
        let length = axis.size.and_then(&length);
        length.map_or(padded, |length| length.saturating_add_signed(axis.offset as isize))
    });
    *array = array.cropped(extents.collect());
    Array {
        shape: array.shape.clone(),
        values: array.values.iter().map(|&value| widen(value)).collect(),
    }
}
