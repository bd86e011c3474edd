//! The words that a call writes to the device before its kernels run.
//!
//! They are a zero for absent buffers to read, the items' lengths and `int` scalars, and a frame for
//! each plan. One frame serves every item: each slot has its value for item 0 and a step.

use ltlc_runtime::abi::Role;

use super::Planned;
use super::arguments::{Arguments, Array, is_int_scalar};
use super::layout::{Layout, Region};
use crate::backend::cuda::source::{IN_ARRAY, IN_SHARED_MEMORY};
use crate::backend::cuda::{Address, Allocation};
use crate::ir::{Table, TableKind};
use crate::lower::frame::{SLOT, TEMPERATURE};
use crate::schedule::StorageClass;

/// Item 0's part of a region, and the bytes from each item's to the next.
pub type Spread = (Address, u64);

pub struct Header {
    address: Address,
    pub words: Vec<i64>,
    /// The slot of each size, and that of each input which is an `int` scalar.
    sizes: Vec<[i64; 2]>,
    scalars: Vec<[i64; 2]>,
}

impl Header {
    /// The most words for these arguments and plans.
    pub fn words(arguments: &Arguments, sizes: usize, plans: &[&Planned]) -> u64 {
        let lengths = (0..sizes).filter_map(|size| arguments.lengths(size));
        let scalars = arguments.ports(Role::Input).iter().filter(|port| is_int_scalar(port));
        let frames = plans.iter().map(|planned| 2 * (planned.frame.bytes / SLOT) as usize);
        (1 + (lengths.count() + scalars.count()) * arguments.items + frames.sum::<usize>()) as u64
    }

    pub fn new(address: Address, arguments: &Arguments, sizes: usize) -> Header {
        let mut header = Header { address, words: vec![0], sizes: vec![], scalars: vec![] };
        for size in 0..sizes {
            let slot = match arguments.lengths(size) {
                Some(lengths) => [header.push(lengths.iter().copied()), IN_ARRAY],
                None => [arguments.size(size), 0],
            };
            header.sizes.push(slot);
        }
        for (input, port) in arguments.ports(Role::Input).iter().enumerate() {
            let items = 0..if is_int_scalar(port) { arguments.items } else { 0 };
            let values = header.push(items.map(|item| arguments.scalar(input, item)));
            header.scalars.push([values, SLOT.into()]);
        }
        header
    }

    /// Gives their address on the device.
    fn push(&mut self, words: impl IntoIterator<Item = i64>) -> i64 {
        let address = self.address as i64 + size_of_val(&self.words[..]) as i64;
        self.words.extend(words);
        address
    }

    /// Adds the frame of one stage, and gives its address. `array` has a port's items first, or else
    /// serves them all.
    pub fn frame(
        &mut self,
        (planned, layout, constants): (&Planned, &Layout, &[(Table, Allocation)]),
        arguments: &Arguments,
        [tape, scratch]: [Spread; 2],
        array: impl Fn(Role, usize) -> Array,
    ) -> i64 {
        let frame = &planned.frame;
        let plan = &planned.block.plan;
        let mut slots = vec![[0; 2]; (frame.bytes / SLOT) as usize];
        let mut set = |offset: i32, slot| slots[(offset / SLOT) as usize] = slot;
        set(TEMPERATURE, [arguments.temperature.to_bits().cast_signed(), 0]);
        self.sizes.iter().enumerate().for_each(|(size, &slot)| set(frame.size(size), slot));
        for (table, cells) in constants {
            set(frame.base(*table), [cells.address as i64, 0]);
        }
        let mut place = |table, base, strides: &[i64]| {
            set(frame.base(table), base);
            (0..).zip(strides).for_each(|(axis, &it)| set(frame.stride(table, axis), [it, 0]));
        };
        for table in
            plan.function.all_tables().filter(|&it| plan.class(it) == StorageClass::Parameter)
        {
            let TableKind::Port { role, index, .. } = plan.function[table].kind else { continue };
            let array = array(role, index);
            let batch_axes = array.shape.len() - plan.function[table].shape.len();
            let (step, strides) = array.strides.split_at(batch_axes);
            if is_int_scalar(&arguments.ports(role)[index]) {
                place(table, self.scalars[index], &[]);
            } else if !array.is_absent() {
                place(table, [array.address as i64, step.first().copied().unwrap_or(0)], strides);
            } else if !role.is_written() {
                place(table, [self.address as i64, 0], &[]);
            }
        }
        for placed in &layout.tables {
            let spread = |(start, step): Spread| [(start + placed.offset) as i64, step as i64];
            let base = match placed.region {
                Region::Tape => spread(tape),
                Region::Scratch => spread(scratch),
                Region::Shared => [placed.offset as i64, IN_SHARED_MEMORY],
            };
            place(placed.table, base, &placed.strides);
        }
        layout.tables.iter().for_each(|it| set(frame.span(it.table), [it.bytes as i64, 0]));
        self.push(slots.into_iter().flatten())
    }
}
