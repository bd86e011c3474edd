//! Borrowed arrays with any strides: what a call reads.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

use crate::abi::Buffer;
use crate::shape::{MAX_AXES, Shape};
use crate::{Error, ErrorKind};

/// A borrowed array of a kernel's float type, or of `i64`. Kernels read it where it lies.
///
/// A slice converts to a view of one axis and, with the `ndarray` feature, an `ArrayView` to a view
/// of its own shape.
///
/// ```
/// # use ltlc_runtime::View;
/// let data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let matrix = View::new(&data, &[2, 3])?;
/// let transposed = View::strided(&data, 0, &[3, 2], &[1, 3])?;
/// let reversed = View::strided(&data, 5, &[6], &[-1])?;
/// assert!(View::new(&data, &[2, 4]).is_err());
/// # Ok::<(), ltlc_runtime::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, E> {
    pub(crate) raw: RawView<'a>,
    element: PhantomData<&'a [E]>,
}

/// A view without its element type.
#[derive(Clone, Copy)]
pub(crate) struct RawView<'a> {
    data: *const c_void,
    pub shape: Shape,
    strides: [i64; MAX_AXES],
    borrow: PhantomData<&'a ()>,
}

// SAFETY: it is a shared borrow, and `View` carries the element type's own bounds.
unsafe impl Send for RawView<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawView<'_> {}

impl<'a, E> View<'a, E> {
    /// All of `data`, in C order: the last axis is the fastest.
    pub fn new(data: &'a [E], shape: &[usize]) -> Result<Self, Error> {
        let shape = Shape::new(shape.iter().copied())?;
        if shape.count() != data.len() {
            let (count, len) = (shape.count(), data.len());
            let message = format!("shape {shape:?} has {count} elements, but its slice has {len}");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(View::dense(data, shape))
    }

    /// The array whose element `[i, j, ..]` is `data[offset + i * strides[0] + j * strides[1] ..]`.
    /// Strides may be negative or zero, but every element must lie in `data`.
    pub fn strided(
        data: &'a [E],
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        let (mut lowest, mut highest) = (offset as i128, offset as i128);
        for (&extent, &stride) in shape.iter().zip(strides) {
            let reach = (extent as i128 - 1) * stride as i128;
            lowest = lowest.saturating_add(reach.min(0));
            highest = highest.saturating_add(reach.max(0));
        }
        let first = if shape.contains(&0) {
            data.as_ptr()
        } else if lowest >= 0 && highest < data.len() as i128 {
            data.as_ptr().wrapping_add(offset)
        } else {
            let message = format!(
                "shape {shape:?} with strides {strides:?} from offset {offset} reaches elements \
                 {lowest} to {highest}, but its slice has {}",
                data.len()
            );
            return Err(Error::new(ErrorKind::Argument, message));
        };
        // SAFETY: the lowest and the highest element lie in `data`, which is borrowed for 'a.
        unsafe { View::from_raw_parts(first, shape, strides) }
    }

    /// One number. As a scalar input it serves every item of a batch, and as a cotangent or a
    /// direction it stands for an array full of it.
    pub fn scalar(value: &'a E) -> Self {
        View::dense(std::slice::from_ref(value), Shape::default())
    }

    /// The array whose first element is at `first`, with strides counted in elements.
    ///
    /// # Safety
    /// Every element must be aligned and initialised, and must neither change nor be freed during
    /// `'a`.
    pub unsafe fn from_raw_parts(
        first: *const E,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        let shape = Shape::new(shape.iter().copied())?;
        if strides.len() != shape.len() {
            let message = format!("shape {shape:?} needs one stride an axis, not {strides:?}");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(View::assemble(first, shape, std::array::from_fn(|axis| stride_at(strides, axis))))
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.raw.shape
    }

    /// The element at this index, if there is one.
    #[doc(hidden)]
    pub fn get(&self, index: &[usize]) -> Option<&'a E> {
        let shape = self.shape();
        if index.len() != shape.len() || index.iter().zip(shape).any(|(at, extent)| at >= extent) {
            return None;
        }
        let steps = index.iter().zip(self.raw.strides).map(|(&at, stride)| at as i64 * stride);
        // SAFETY: the index is in range, and every constructor sees to it that each element is
        // valid for 'a.
        Some(unsafe { &*self.raw.data.cast::<E>().offset(steps.sum::<i64>() as isize) })
    }

    /// The first `frames` columns of one matrix of a batch, or of the only one, if it has them.
    #[doc(hidden)]
    pub fn item(&self, index: usize, frames: usize) -> Option<Self> {
        let (items, rows, columns) = match *self.shape() {
            [rows, columns] => (1, rows, columns),
            [items, rows, columns] => (items, rows, columns),
            _ => return None,
        };
        let [item, row, column, ..] = self.raw.with_batch_axis(2).strides.map(|it| it as isize);
        if index >= items || frames > columns {
            return None;
        }
        let first = self.raw.data.cast::<E>().wrapping_offset(item * index as isize);
        // SAFETY: its elements are among this view's own.
        unsafe { View::from_raw_parts(first, &[rows, frames], &[row, column]) }.ok()
    }

    /// `data` must have `shape.count()` elements.
    pub(crate) fn dense(data: &'a [E], shape: Shape) -> Self {
        View::assemble(data.as_ptr(), shape, shape.dense_strides())
    }

    fn assemble(first: *const E, shape: Shape, strides: [i64; MAX_AXES]) -> Self {
        let raw = RawView { data: first.cast(), shape, strides, borrow: PhantomData };
        View { raw, element: PhantomData }
    }
}

fn stride_at(strides: &[isize], axis: usize) -> i64 {
    strides.get(axis).map_or(0, |&stride| stride as i64)
}

impl RawView<'_> {
    /// The same elements for a port of `rank` axes after its batch axis, which is added if it is
    /// missing. Strides past the shape are zero, so a scalar serves any port.
    pub fn with_batch_axis(mut self, rank: usize) -> Self {
        if self.shape.len() == rank {
            self.strides.copy_within(..MAX_AXES - 1, 1);
            self.strides[0] = 0;
        }
        self
    }

    /// An item's value of an `int` scalar, with or without a batch axis, or 0 if there is no such item.
    ///
    /// # Safety
    /// The elements must be `i64`s.
    pub unsafe fn scalar(self, item: usize) -> i64 {
        let view = View::<i64> { raw: self, element: PhantomData };
        view.get(&[]).or_else(|| view.get(&[item])).copied().unwrap_or(0)
    }

    /// The ABI's form, which points into `self`.
    pub fn buffer(&self) -> Buffer {
        Buffer { data: self.data.cast_mut(), strides: self.strides.as_ptr() }
    }
}

impl<E> fmt::Debug for View<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let strides = &self.raw.strides[..self.raw.shape.len()];
        f.debug_struct("View").field("shape", &self.raw.shape).field("strides", &strides).finish()
    }
}

impl<'a, E> From<&'a [E]> for View<'a, E> {
    fn from(data: &'a [E]) -> Self {
        View::dense(data, Shape::vector(data.len()))
    }
}

impl<'a, E, const N: usize> From<&'a [E; N]> for View<'a, E> {
    fn from(data: &'a [E; N]) -> Self {
        data.as_slice().into()
    }
}

impl<'a, E> From<&'a Vec<E>> for View<'a, E> {
    fn from(data: &'a Vec<E>) -> Self {
        data.as_slice().into()
    }
}

#[cfg(feature = "ndarray")]
mod from_ndarray {
    use ndarray::{ArrayView, ArrayViewD, Dim, Dimension};

    use super::*;

    impl<'a, E, const N: usize> From<ArrayView<'a, E, Dim<[usize; N]>>> for View<'a, E>
    where
        Dim<[usize; N]>: Dimension,
    {
        fn from(array: ArrayView<'a, E, Dim<[usize; N]>>) -> Self {
            View::try_from(array.into_dyn()).expect("a fixed dimension has at most six axes")
        }
    }

    impl<'a, E> TryFrom<ArrayViewD<'a, E>> for View<'a, E> {
        type Error = Error;

        fn try_from(array: ArrayViewD<'a, E>) -> Result<Self, Error> {
            // SAFETY: an `ArrayView` is a shared borrow of these elements for 'a.
            unsafe { View::from_raw_parts(array.as_ptr(), array.shape(), array.strides()) }
        }
    }
}
