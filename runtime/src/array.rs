//! Owned arrays: what a call returns.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::abi::Role;
use crate::buffers::Lease;
use crate::shape::Shape;
use crate::{Error, ErrorKind, Real, Signature, View};

/// A result, which derefs to its elements in C order. Dropping it lets the kernel reuse its memory.
pub struct Array<T> {
    memory: Lease<T>,
    shape: Shape,
    len: usize,
}

impl<T: Real> Array<T> {
    /// `memory` must have at least `shape.count()` elements.
    pub(crate) fn new(memory: Lease<T>, shape: Shape) -> Array<T> {
        Array { memory, shape, len: shape.count() }
    }

    /// The extent of each axis, with the batch first if the call had one.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Borrows the array, to pass it to another call.
    pub fn view(&self) -> View<'_, T> {
        View::dense(self, self.shape)
    }

    /// The elements, without a copy. The kernel can then no longer reuse their memory.
    pub fn into_vec(mut self) -> Vec<T> {
        let mut data = std::mem::take(&mut self.memory.data);
        data.truncate(self.len);
        data
    }

    /// Replaces the array by the sum of its elements.
    pub(crate) fn sum_to_scalar(&mut self) {
        let sum = T::from_f64(self.iter().map(|x| x.to_f64()).fold(0.0, |sum, x| sum + x));
        *self = Array::new(Lease::detached(vec![sum]), Shape::default());
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.memory.data[..self.len]
    }
}

impl<T> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.memory.data[..self.len]
    }
}

impl<T: Real> Clone for Array<T> {
    fn clone(&self) -> Self {
        Array::new(Lease::detached(self.to_vec()), self.shape)
    }
}

impl<T: Real> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Array").field("shape", &self.shape).field("data", &&**self).finish()
    }
}

impl<'a, T: Real> From<&'a Array<T>> for View<'a, T> {
    fn from(array: &'a Array<T>) -> Self {
        array.view()
    }
}

/// Arrays by name: one for each output, or one for each input that was differentiated.
pub struct Arrays<T> {
    signature: Arc<Signature>,
    role: Role,
    /// In the order of the role's ports.
    pub(crate) slots: Vec<Option<Array<T>>>,
}

impl<T: Real> Arrays<T> {
    pub(crate) fn new(signature: Arc<Signature>, role: Role) -> Arrays<T> {
        Arrays { signature, role, slots: Vec::new() }
    }

    /// The array for the output or input called `name`.
    pub fn get(&self, name: &str) -> Result<&Array<T>, Error> {
        let port = self.signature.port(self.role, name)?;
        self.slots[port].as_ref().ok_or_else(|| self.absent(port))
    }

    /// Moves that array out.
    pub fn take(&mut self, name: &str) -> Result<Array<T>, Error> {
        let port = self.signature.port(self.role, name)?;
        self.slots[port].take().ok_or_else(|| self.absent(port))
    }

    /// Every array with its name, in the signature's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Array<T>)> {
        let ports = self.signature.ports(self.role).iter().zip(&self.slots);
        ports.filter_map(|(port, slot)| Some((port.name.as_str(), slot.as_ref()?)))
    }

    fn absent(&self, port: usize) -> Error {
        let port = &self.signature.ports(self.role)[port];
        let reason = match self.role.follows_outputs() {
            true => "it was already taken",
            false if port.int => "integers have no derivative",
            false => "it was already taken, or `wrt` left it out",
        };
        Error::new(ErrorKind::Argument, format!("there is no result for `{}`: {reason}", port.name))
    }
}

impl<T: Real> fmt::Debug for Arrays<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
