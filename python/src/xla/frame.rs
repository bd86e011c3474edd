//! XLA's call frame as safe values: attributes, operands to read, and results to fill.

use std::ffi::c_int;
use std::marker::PhantomData;

use ltlc::{Error, ErrorKind};

use super::abi;

pub fn refusal(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Argument, message)
}

/// A type that a buffer can hold.
pub trait Element: Copy {
    const DTYPE: c_int;
}

impl Element for i32 {
    const DTYPE: c_int = abi::S32;
}

impl Element for i64 {
    const DTYPE: c_int = abi::S64;
}

impl Element for f32 {
    const DTYPE: c_int = abi::F32;
}

impl Element for f64 {
    const DTYPE: c_int = abi::F64;
}

pub enum Readable {}
pub enum Writable {}

pub struct Buffer<'a, Access> {
    raw: &'a abi::Buffer,
    pub shape: Vec<usize>,
    access: PhantomData<Access>,
}

impl<Access> Buffer<'_, Access> {
    fn parts<E: Element>(&self) -> Result<(*mut E, usize), Error> {
        if self.raw.dtype != E::DTYPE {
            let expected = std::any::type_name::<E>();
            return Err(refusal(format!("an array of the XLA call does not hold {expected}")));
        }
        Ok(match self.shape.iter().product() {
            0 => (std::ptr::dangling_mut(), 0),
            len => (self.raw.data.cast(), len),
        })
    }
}

impl<'a> Buffer<'a, Readable> {
    pub fn elements<E: Element>(&self) -> Result<&'a [E], Error> {
        let (data, len) = self.parts()?;
        // SAFETY: XLA lends these aligned elements for the call, and their type is `E`.
        Ok(unsafe { std::slice::from_raw_parts(data, len) })
    }

    /// The elements in 64 bits, which JAX has only where `jax_enable_x64` is set.
    pub fn widened<Narrow: Element + Into<Wide>, Wide: Element>(&self) -> Result<Vec<Wide>, Error> {
        if self.raw.dtype == Narrow::DTYPE {
            return Ok(self.elements::<Narrow>()?.iter().map(|&x| x.into()).collect());
        }
        Ok(self.elements()?.to_vec())
    }
}

impl Buffer<'_, Writable> {
    pub fn fill<E: Element>(self, elements: &[E]) -> Result<(), Error> {
        let (data, len) = self.parts()?;
        if len != elements.len() {
            return Err(refusal("a result of the XLA call has the wrong shape"));
        }
        // SAFETY: XLA lends `len` elements of type `E` to this call alone.
        unsafe { std::ptr::copy_nonoverlapping(elements.as_ptr(), data, len) };
        Ok(())
    }
}

pub struct Frame<'a> {
    pub operands: Vec<Buffer<'a, Readable>>,
    pub results: Vec<Buffer<'a, Writable>>,
    strings: Vec<(&'a [u8], &'a [u8])>,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// `raw` must be the frame that XLA passed to execute a call, and that call must last for `'a`.
    pub unsafe fn new(raw: &'a abi::CallFrame) -> Frame<'a> {
        let attributes = &raw.attrs;
        // SAFETY: each list has `size` entries, and an attribute of this type is a span of bytes.
        unsafe {
            let bytes = |span: *const abi::ByteSpan| list((*span).ptr, (*span).len as i64);
            let strings = (0..attributes.size as usize)
                .filter(|&at| *attributes.types.add(at) == abi::ATTRIBUTE_STRING)
                .map(|at| (*attributes.names.add(at), *attributes.attrs.add(at)))
                .map(|(name, value)| (bytes(name), bytes(value.cast())))
                .collect();
            Frame { operands: buffers(&raw.args), results: buffers(&raw.rets), strings }
        }
    }

    pub fn attribute(&self, name: &str) -> Result<&'a str, Error> {
        let found = self.strings.iter().find(|(other, _)| *other == name.as_bytes());
        found
            .and_then(|(_, value)| str::from_utf8(value).ok())
            .ok_or_else(|| refusal(format!("the XLA call has no attribute `{name}`")))
    }
}

/// # Safety
/// `raw` must be part of a frame that XLA passed.
unsafe fn buffers<Access>(raw: &abi::Buffers) -> Vec<Buffer<'_, Access>> {
    // SAFETY: there are `size` valid buffers, each with `rank` extents.
    unsafe {
        let buffer = |&raw: &*const abi::Buffer| {
            let shape = list((*raw).dims, (*raw).rank).iter().map(|&extent| extent as usize);
            Buffer { raw: &*raw, shape: shape.collect(), access: PhantomData }
        };
        list(raw.buffers, raw.size).iter().map(buffer).collect()
    }
}

/// # Safety
/// As for `slice::from_raw_parts`, except that an empty list may be null.
unsafe fn list<'a, E>(first: *const E, len: i64) -> &'a [E] {
    // SAFETY: the caller vouches for the elements.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, len as usize) } }
}
