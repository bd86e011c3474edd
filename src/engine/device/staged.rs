//! A kernel on a device, for arrays on the host: each call copies them there and back.
//!
//! It keeps no tape. Backward runs the forward pass again, which costs less than two copies of one.

use std::ptr;

use ltlc_runtime::abi::{Args, Buffer, Entry, Memory, Role, Status};
use ltlc_runtime::{Backend, Error, ErrorKind, Team};

use super::arguments::{Arguments, Array, is_int_scalar};
use super::{OnDevice, Waiting};
use crate::backend::cuda::{Allocation, Stream};

/// How many items the runtime should give a call at once: about what a large GPU runs at once.
const WAVE: u64 = 256;

pub struct Staged(pub OnDevice);

impl Backend for Staged {
    /// The device's memory is asked for as scratch, and left untouched, so that it meets the limit.
    unsafe fn query(
        &self,
        _: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments.
        let status = unsafe { self.0.query(entry, args, needs) }?;
        let scratch_bytes = needs.scratch_bytes.saturating_add(needs.tape_bytes);
        *needs = Memory { tape_bytes: 0, scratch_bytes, lanes: WAVE };
        Ok(status)
    }

    unsafe fn run(&self, _: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        let mut needs = Memory::default();
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            self.0.query(entry, args, &mut needs)?;
            Arguments::check(&self.0, args)
                .map_or_else(Ok, |it| self.there_and_back(entry, &it, needs))
        }
    }
}

impl Staged {
    unsafe fn there_and_back(
        &self,
        entry: Entry,
        arguments: &Arguments,
        needs: Memory,
    ) -> Result<Status, Error> {
        let device = &self.0.device;
        let stream = Stream::default();
        let roles: &[Role] = match entry {
            Entry::Value | Entry::Forward => &[Role::Input, Role::Output],
            Entry::Backward => &[Role::Input, Role::Cotangent, Role::Gradient],
            Entry::SecondOrder => &Role::ALL,
        };
        let mut lists = Role::ALL.map(|_| Vec::new());
        let mut copies = Vec::new();
        for &role in roles {
            for (index, port) in arguments.ports(role).iter().enumerate() {
                let array = arguments.array(role, index);
                let mut buffer = Buffer { data: ptr::null_mut(), strides: ptr::null() };
                if is_int_scalar(port) && role == Role::Input {
                    // SAFETY: the launcher has found the list of inputs, unless there is no item.
                    let given = unsafe { arguments.args.buffers[0].wrapping_add(index).as_ref() };
                    buffer.strides = given.map_or(ptr::null(), |given| given.strides);
                    buffer.data = array.address as _;
                } else if !array.is_absent() && (role == Role::Input || !port.int) {
                    let copy = match role.is_written() {
                        true => Allocation::new(device, array.bytes())?,
                        // SAFETY: the caller vouches for the array.
                        false => Allocation::holding(device, &unsafe { packed(&array) }?, stream)?,
                    };
                    buffer.data = copy.address as _;
                    copies.push((role, array, copy));
                }
                lists[role as usize].push(buffer);
            }
        }
        let sizes = 0..self.0.signature.sizes.len();
        let lengths = sizes.map(|size| arguments.lengths(size).map_or(ptr::null(), <[_]>::as_ptr));
        let lengths = Vec::from_iter(lengths);
        let tape = Allocation::new(device, needs.tape_bytes)?;
        let scratch = Allocation::new(device, needs.scratch_bytes)?;
        let args = Args {
            lengths: lengths.as_ptr(),
            begin: 0,
            end: arguments.items as i64,
            buffers: lists
                .each_ref()
                .map(|it| if it.is_empty() { ptr::null() } else { it.as_ptr() }),
            tape: tape.address as _,
            tape_bytes: needs.tape_bytes,
            scratch: scratch.address as _,
            scratch_bytes: needs.scratch_bytes,
            ..*arguments.args
        };
        let before = (entry == Entry::Backward).then_some(Entry::Forward);
        for entry in before.into_iter().chain([entry]) {
            // SAFETY: the buffers are whole copies, and the memory is what the query asked for.
            let status = unsafe { self.0.run(entry, &args, stream, Waiting::Allowed) }?;
            if status != Status::OK {
                // SAFETY: the fault is null or valid.
                unsafe { args.fault.as_mut() }
                    .into_iter()
                    .for_each(|it| it.item += arguments.args.begin);
                return Ok(status);
            }
        }
        for (_, array, copy) in copies.iter().filter(|(role, ..)| role.is_written()) {
            let mut bytes = room_for(array)?;
            // SAFETY: the copy is that long, and the caller vouches for the array.
            unsafe {
                device.download(&mut bytes, copy.address, stream)?;
                each_run(array, &mut bytes, |host, run| host.copy_from(run.as_ptr(), run.len()));
            }
        }
        Ok(Status::OK)
    }
}

fn room_for(array: &Array) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let refuse =
        |_| Error::new(ErrorKind::Memory, "out of memory: cannot copy an array for the device");
    bytes.try_reserve_exact(array.bytes() as usize).map_err(refuse)?;
    bytes.resize(array.bytes() as usize, 0);
    Ok(bytes)
}

/// The array in C order.
///
/// # Safety
/// It must be valid, on the host.
unsafe fn packed(array: &Array) -> Result<Vec<u8>, Error> {
    let mut bytes = room_for(array)?;
    // SAFETY: the caller vouches for the array.
    each_run(array, &mut bytes, |host, run| unsafe { host.copy_to(run.as_mut_ptr(), run.len()) });
    Ok(bytes)
}

/// Pairs each run of an array that has no gaps with its place in `packed`, which is not empty.
fn each_run(array: &Array, packed: &mut [u8], mut visit: impl FnMut(*mut u8, &mut [u8])) {
    let mut axes = Vec::from_iter(array.shape.iter().copied().zip(array.strides.iter().copied()));
    let mut run = array.element_bytes;
    while let Some((extent, _)) =
        axes.pop_if(|(extent, stride)| *extent == 1 || *stride == run as i64)
    {
        run *= extent;
    }
    for (mut rest, run) in (0..).zip(packed.chunks_mut(run as usize)) {
        let mut address = array.address;
        for &(extent, stride) in axes.iter().rev() {
            address = address.wrapping_add_signed((rest % extent) as i64 * stride);
            rest /= extent;
        }
        visit(ptr::with_exposed_provenance_mut(address as usize), run);
    }
}
