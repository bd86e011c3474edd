//! NumPy's arrays as views, and results as NumPy's arrays, neither with a copy.

use std::any::Any;
use std::collections::BTreeMap;

use ltlc::{Arrays, Real, View};
use numpy::ndarray::ArrayViewD;
use numpy::prelude::*;
use numpy::{Element, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{ArgumentError, exception};

/// An array for each input, in the signature's order.
pub type Inputs<'py> = Vec<Bound<'py, PyAny>>;
/// Arrays by the name of a port.
pub type Named<'py> = BTreeMap<String, Bound<'py, PyAny>>;
/// Arrays by the name of a port, in the signature's order.
pub type Results = Py<PyDict>;

pub fn view<'a, E: Element>(array: &'a Bound<PyAny>) -> PyResult<View<'a, E>> {
    let array = array.cast::<PyArrayDyn<E>>()?;
    if !array.is_aligned() {
        return Err(ArgumentError::new_err("an array is not aligned"));
    }
    let strides = array.strides().iter().map(|bytes| bytes / size_of::<E>() as isize);
    // SAFETY: NumPy vouches for the aligned elements, which `array` keeps alive for 'a. As with any
    // NumPy function that releases the GIL, another thread that writes to them meanwhile gets wrong
    // numbers, but no worse: what can steer an address comes here as a private copy.
    unsafe { View::from_raw_parts(array.data(), array.shape(), &Vec::from_iter(strides)) }
        .map_err(exception)
}

/// A view that keeps its array alive, for a thread that may outlast the Python call.
pub struct Held<E: 'static> {
    view: View<'static, E>,
    _array: Py<PyAny>,
}

impl<E: Element + Copy> Held<E> {
    pub fn new(array: &Bound<PyAny>) -> PyResult<Held<E>> {
        // SAFETY: the view is valid while the array lives, and is lent for no longer than `self`.
        let view = unsafe { std::mem::transmute::<View<E>, View<'static, E>>(view(array)?) };
        Ok(Held { view, _array: array.clone().unbind() })
    }

    pub fn view(&self) -> View<'_, E> {
        self.view
    }
}

pub fn hold<E: Element + Copy>(arrays: Named) -> PyResult<Vec<(String, Held<E>)>> {
    arrays.into_iter().map(|(name, array)| Ok((name, Held::new(&array)?))).collect()
}

pub fn views<E: Element + Copy>(arrays: &[(String, Held<E>)]) -> Vec<(&str, View<'_, E>)> {
    arrays.iter().map(|(name, array)| (name.as_str(), array.view())).collect()
}

/// The base of a result. When Python drops it, its memory goes back to the kernel's pool.
#[pyclass(frozen, module = "ltlc._native")]
struct Memory {
    _array: Box<dyn Any + Send + Sync>,
}

pub fn publish<T: Real + Element>(py: Python, mut arrays: Arrays<T>) -> PyResult<Results> {
    let published = PyDict::new(py);
    for name in Vec::from_iter(arrays.iter().map(|(name, _)| name.to_owned())) {
        let mut array = arrays.take(&name).map_err(exception)?;
        let first = array.as_mut_ptr();
        // SAFETY: the elements lie in C order on the heap, and stay there when `array` moves.
        let elements = unsafe { ArrayViewD::from_shape_ptr(array.shape(), first) };
        let memory = Bound::new(py, Memory { _array: Box::new(array) })?.into_any();
        // SAFETY: `memory` owns the elements, and does nothing with them until it is dropped.
        published.set_item(name, unsafe { PyArrayDyn::borrow_from_array(&elements, memory) })?;
    }
    Ok(published.unbind())
}
