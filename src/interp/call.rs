//! A caller's [`Args`], which the launcher has checked, with safe access to the strided buffers behind them.

use ltlc_runtime::abi::{Args, Buffer, Fault, Status};
use ltlc_runtime::{Axis, KernelKind, Port, Signature};

use crate::ir::{Float, Role};

pub struct Call<'a> {
    pub signature: &'a Signature,
    pub args: &'a Args,
    float: Float,
    /// The padded extent of each size.
    pub padded: Vec<i64>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// For as long as the call lives, each pointer in `args` that its methods are asked to follow
    /// must be valid as [`Args`] describes, with reals in `float`.
    pub unsafe fn new(signature: &'a Signature, float: Float, args: &'a Args) -> Self {
        // SAFETY: `sizes` has an entry for each of the signature's.
        let padded = (0..signature.sizes.len()).map(|size| unsafe { *args.sizes.add(size) });
        Call { signature, args, float, padded: padded.collect() }
    }

    pub fn items(&self) -> std::ops::Range<i64> {
        self.args.begin..self.args.end
    }

    /// Tells the caller why, if it asked, and passes the status on.
    pub fn report(&self, status: Status, fault: Fault) -> Status {
        if !self.args.fault.is_null() {
            // SAFETY: `fault` is writable unless it is null.
            unsafe { self.args.fault.write(fault) };
        }
        status
    }

    pub fn temperature(&self) -> f64 {
        let given = self.args.parameter;
        let parameter = if given == 0.0 { self.signature.parameter } else { given };
        if self.signature.kind == KernelKind::Rules { parameter.recip() } else { parameter }
    }

    fn length(&self, size: usize, item: i64) -> Option<i64> {
        let lists = self.args.lengths;
        // SAFETY: unless null, `lengths` has a list for each size.
        let list = (!lists.is_null()).then(|| unsafe { *lists.add(size) })?;
        // SAFETY: unless null, a list has a length for each item.
        (!list.is_null()).then(|| unsafe { *list.offset(item as isize) })
    }

    pub fn sizes_of(&self, item: i64) -> Vec<i64> {
        let padded = self.padded.iter().enumerate();
        padded.map(|(size, &padded)| self.length(size, item).unwrap_or(padded)).collect()
    }

    pub fn ports(&self, role: Role) -> &'a [Port] {
        if role.follows_outputs() { &self.signature.outputs } else { &self.signature.inputs }
    }

    /// One item's part of a buffer, cut to `sizes`. `None` if the caller gave no buffer.
    pub fn array(&self, role: Role, index: usize, item: i64, sizes: &[i64]) -> Option<Array> {
        let port = &self.ports(role)[index];
        let list = self.args.buffers[role as usize];
        // SAFETY: unless null, a list has a buffer for each port.
        let Buffer { data, strides } = (!list.is_null()).then(|| unsafe { *list.add(index) })?;
        if data.is_null() || (port.int && role != Role::Input) {
            return None;
        }
        let padded = shape(port, &self.padded);
        let rank = usize::from(!port.shared) + padded.len();
        let mut strides = if strides.is_null() {
            let later = |axis: usize| padded[axis + 1 + padded.len() - rank..].iter().copied();
            (0..rank).map(|axis| later(axis).fold(1, u64::wrapping_mul) as i64).collect()
        } else {
            // SAFETY: `strides` has an entry for each axis.
            unsafe { std::slice::from_raw_parts(strides, rank) }.to_vec()
        };
        let start = if port.shared { 0 } else { item.wrapping_mul(strides.remove(0)) };
        let float = (!port.int).then_some(self.float);
        Some(Array { data, float, start, strides, shape: shape(port, sizes) })
    }
}

pub fn shape(port: &Port, sizes: &[i64]) -> Vec<u64> {
    let length = |axis: &Axis| axis.size.map_or(0, |size| sizes[size]).saturating_add(axis.offset);
    port.shape.iter().map(|axis| length(axis).max(0) as u64).collect()
}

/// Elements of a caller's buffer, as the bits of an `i64` or an `f64`.
pub struct Array {
    data: *mut std::ffi::c_void,
    /// `None` for integers.
    float: Option<Float>,
    start: i64,
    strides: Vec<i64>,
    shape: Vec<u64>,
}

impl Array {
    /// The offset of each element, in C order.
    fn offsets(&self) -> impl Iterator<Item = isize> {
        let count = self.shape.iter().copied().fold(1, u64::saturating_mul);
        (0..count).map(|mut rest| {
            let mut offset = self.start;
            for axis in (0..self.shape.len()).rev() {
                offset += (rest % self.shape[axis]) as i64 * self.strides[axis];
                rest /= self.shape[axis];
            }
            offset as isize
        })
    }

    pub fn read(&self) -> impl Iterator<Item = u64> {
        // SAFETY: the shape lies within the padded one, so each offset is that of an element.
        self.offsets().map(|offset| unsafe {
            match self.float {
                Some(Float::F32) => f64::from(*self.data.cast::<f32>().offset(offset)).to_bits(),
                Some(Float::F64) | None => *self.data.cast::<u64>().offset(offset),
            }
        })
    }

    /// Only for the roles that kernels write.
    pub fn write(&self, cells: impl IntoIterator<Item = f64>) {
        for (offset, x) in self.offsets().zip(cells) {
            // SAFETY: as in `read`; and nothing else uses a buffer that the call writes.
            unsafe {
                match self.float {
                    Some(Float::F32) => *self.data.cast::<f32>().offset(offset) = x as f32,
                    Some(Float::F64) | None => *self.data.cast::<f64>().offset(offset) = x,
                }
            }
        }
    }
}
