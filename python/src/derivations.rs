//! The calls of a kernel that walks derivations.

use ltlc::{Derivations, Error, Real};
use numpy::ndarray::Array3;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Inputs, Results, publish};
use crate::call::{Call, in_precision, run};
use crate::numbers;

/// The scores in C order, how many were found for each item, and the indicators for `wrt`. They are
/// samples if there is a seed, and else the best.
#[pyfunction]
pub fn derivations(
    call: &Bound<Call>,
    inputs: Inputs,
    wrt: Vec<String>,
    count: &Bound<PyAny>,
    seed: Option<u64>,
) -> PyResult<(Py<PyAny>, Vec<usize>, Results)> {
    let py = call.py();
    let count = numbers::count("k", count)?;
    let inputs = call.get().kernel.get().copy_steering(inputs)?;
    in_precision!(call.get().double, |T| {
        let found = run::<T, _>(call, &inputs, wrt, move |call| match seed {
            Some(seed) => call.samples(count, seed),
            None => call.best(count),
        })?;
        let scores = PyArray1::from_slice(py, &found.scores).into_any().unbind();
        Ok((scores, found.found, publish(py, found.indicators)?))
    })
}

/// Whether each item has a derivation, and for each real input the cells that the best one uses.
#[pyfunction]
pub fn best_cells(call: &Bound<Call>, inputs: Inputs) -> PyResult<(Vec<usize>, Results)> {
    let py = call.py();
    let kernel = call.get().kernel.get();
    let reals = kernel.signature().inputs.iter().filter(|port| !port.int);
    let ranks = Vec::from_iter(reals.map(|port| (port.name.clone(), port.shape.len())));
    let inputs = kernel.copy_steering(inputs)?;
    let (found, cells) = in_precision!(call.get().double, |T| {
        run::<T, _>(call, &inputs, Vec::new(), move |call| {
            let best = call.best(1)?;
            let cells =
                ranks.into_iter().map(|(name, rank)| Ok((padded(&best, &name, rank)?, name)));
            let cells = cells.collect::<Result<Vec<_>, Error>>()?;
            Ok((best.found, cells))
        })?
    });
    let by_name = PyDict::new(py);
    for (array, name) in cells {
        by_name.set_item(name, array.into_pyarray(py))?;
    }
    Ok((found, by_name.unbind()))
}

/// `[item, cell, axis]`, with −1 after an item's last cell.
fn padded<T: Real>(best: &Derivations<T>, input: &str, rank: usize) -> Result<Array3<i64>, Error> {
    let items = (0..best.found.len()).map(|item| best.cells(input, item, 0));
    let items = items.collect::<Result<Vec<_>, _>>()?;
    let shape = (items.len(), items.iter().map(Vec::len).max().unwrap_or(0), rank);
    let at = |(item, cell, axis): (usize, usize, usize)| {
        items[item].get(cell).map_or(-1, |index| index[axis] as i64)
    };
    Ok(Array3::from_shape_fn(shape, at))
}
