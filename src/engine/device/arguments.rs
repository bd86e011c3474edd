//! A call's `Args`, once the launcher has accepted them.

use std::slice;

use ltlc_runtime::abi::{Args, MAX_SIZE, Role, Status};
use ltlc_runtime::{KernelKind, Port};

use super::OnDevice;
use crate::backend::cuda::Address;
use crate::ir::Float;
use crate::options::is_temperature;

pub struct Arguments<'a> {
    kernel: &'a OnDevice,
    pub args: &'a Args,
    pub items: usize,
    /// Whether a length or an `int` scalar differs between the items.
    varies: bool,
    pub temperature: f64,
}

/// A buffer, with the items as its first axis unless it is shared.
pub struct Array {
    /// That of the range's first item. It is null if the buffer is.
    pub address: Address,
    pub element_bytes: u64,
    pub shape: Vec<u64>,
    /// In bytes.
    pub strides: Vec<i64>,
}

impl Array {
    pub fn cells(&self) -> u64 {
        self.shape.iter().fold(1, |cells, &extent| cells.saturating_mul(extent))
    }

    pub fn bytes(&self) -> u64 {
        self.cells().saturating_mul(self.element_bytes)
    }

    pub fn is_absent(&self) -> bool {
        self.address == 0 || self.cells() == 0
    }
}

pub fn is_int_scalar(port: &Port) -> bool {
    port.int && port.shape.is_empty()
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// All that `args` points to on the host must be valid for `'a`.
    pub unsafe fn check(kernel: &'a OnDevice, args: &'a Args) -> Result<Arguments<'a>, Status> {
        // SAFETY: the description is this kernel's, and the caller vouches for the arguments.
        let varies = unsafe { kernel.host.choose(&kernel.kernel, args) }?.varying != 0;
        let signature = &kernel.signature;
        let parameter = if args.parameter == 0.0 { signature.parameter } else { args.parameter };
        is_temperature(parameter).then_some(()).ok_or(Status::BAD_PARAMETER)?;
        let temperature =
            if signature.kind == KernelKind::Rules { parameter.recip() } else { parameter };
        let items = args.end - args.begin;
        (items <= MAX_SIZE).then_some(()).ok_or(Status::BAD_SIZE)?;
        Ok(Arguments { kernel, args, items: items as usize, varies, temperature })
    }

    pub fn ports(&self, role: Role) -> &'a [Port] {
        let signature = &self.kernel.signature;
        if role.follows_outputs() { &signature.outputs } else { &signature.inputs }
    }

    pub fn size(&self, size: usize) -> i64 {
        // SAFETY: there is one for each size of the signature.
        unsafe { *self.args.sizes.add(size) }
    }

    /// Those of the range's items, if they have their own.
    pub fn lengths(&self, size: usize) -> Option<&'a [i64]> {
        // SAFETY: the list is null or has an entry for each size, which is null or covers the range.
        unsafe {
            let lengths = (!self.args.lengths.is_null()).then(|| *self.args.lengths.add(size))?;
            let first = (!lengths.is_null()).then(|| lengths.add(self.args.begin as usize))?;
            Some(slice::from_raw_parts(first, self.items))
        }
    }

    pub fn length(&self, size: usize, item: usize) -> i64 {
        self.lengths(size).map_or(self.size(size), |lengths| lengths[item])
    }

    /// How many items, from the first, stand for all in their lengths and `int` scalars.
    pub fn distinct_items(&self) -> usize {
        if self.varies { self.items } else { self.items.min(1) }
    }

    /// An item's value of the `int` scalar that is this input.
    pub fn scalar(&self, input: usize, item: usize) -> i64 {
        let array = self.array(Role::Input, input);
        let offset = array.strides.first().map_or(0, |stride| stride * item as i64);
        // SAFETY: it is on the host, and the launcher has refused a null one.
        unsafe { *(array.address.wrapping_add_signed(offset) as *const i64) }
    }

    pub fn array(&self, role: Role, index: usize) -> Array {
        let port = &self.ports(role)[index];
        let element_bytes = if port.int || self.kernel.float == Float::F64 { 8 } else { 4 };
        let extents = port
            .shape
            .iter()
            .map(|axis| (axis.size.map_or(0, |size| self.size(size)) + axis.offset).max(0) as u64);
        let batch = (!port.shared).then_some(self.items as u64);
        let shape = Vec::from_iter(batch.into_iter().chain(extents));
        let list = self.args.buffers[role as usize];
        // SAFETY: a list that is not null has a buffer for each port.
        let buffer = (!list.is_null()).then(|| unsafe { *list.add(index) });
        let mut strides = dense_strides(&shape, element_bytes);
        if let Some(given) = buffer.map(|buffer| buffer.strides).filter(|it| !it.is_null()) {
            // SAFETY: there is one for each axis.
            let given = unsafe { slice::from_raw_parts(given, shape.len()) };
            strides = given.iter().map(|it| it.wrapping_mul(element_bytes as i64)).collect();
        }
        let mut address = buffer.map_or(0, |buffer| buffer.data.expose_provenance() as Address);
        if address != 0 && !port.shared {
            address = address.wrapping_add_signed(strides[0].wrapping_mul(self.args.begin));
        }
        Array { address, element_bytes, shape, strides }
    }
}

/// Those of C order, in bytes. They wrap only in an array that is empty or cannot exist.
pub fn dense_strides(shape: &[u64], element_bytes: u64) -> Vec<i64> {
    let stride = |axis| shape[axis + 1..].iter().fold(element_bytes, |n, &it| n.wrapping_mul(it));
    (0..shape.len()).map(|axis| stride(axis) as i64).collect()
}
