//! The extents of an array's axes, held without an allocation.

use std::fmt;
use std::ops::Deref;

use crate::abi::MAX_RANK;
use crate::{Error, ErrorKind};

/// The axes of the largest input, and its batch.
pub(crate) const MAX_AXES: usize = MAX_RANK + 1;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    rank: usize,
    extents: [usize; MAX_AXES],
}

impl Shape {
    pub fn new(extents: impl IntoIterator<Item = usize>) -> Result<Shape, Error> {
        let mut shape = Shape::default();
        for extent in extents {
            let Some(slot) = shape.extents.get_mut(shape.rank) else {
                let message = format!("an array may have at most {MAX_AXES} axes");
                return Err(Error::new(ErrorKind::Argument, message));
            };
            *slot = extent;
            shape.rank += 1;
        }
        Ok(shape)
    }

    pub fn vector(extent: usize) -> Shape {
        let mut extents = [0; MAX_AXES];
        extents[0] = extent;
        Shape { rank: 1, extents }
    }

    /// The number of elements, or `usize::MAX` if there are more.
    pub fn count(&self) -> usize {
        self.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// The strides of C order. They saturate only in an array that is empty or cannot exist.
    pub fn dense_strides(&self) -> [i64; MAX_AXES] {
        let mut strides = [0; MAX_AXES];
        let mut stride = 1i64;
        for axis in (0..self.rank).rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(self[axis].try_into().unwrap_or(i64::MAX));
        }
        strides
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.extents[..self.rank]
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}
