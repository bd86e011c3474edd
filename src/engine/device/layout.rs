//! Where an item's tables lie: in the tape, in the scratch, or in its block's shared memory.
//!
//! Every item has room for the longest. The smallest tables of the scratch, such as the live rows of
//! one that is folded, go to shared memory while it lasts. Byte counts saturate.

use rustc_hash::FxHashMap;

use super::arguments::{Arguments, dense_strides};
use crate::backend::cuda::source::{EXCHANGE_BYTES, SHARED_BYTES};
use crate::ir::{Extent, Table, TableKind};
use crate::schedule::{Plan, StorageClass};

/// What a warp reads at once.
pub const ALIGNMENT: u64 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Region {
    Tape,
    Scratch,
    Shared,
}

pub struct Placed {
    pub table: Table,
    pub region: Region,
    pub offset: u64,
    pub bytes: u64,
    pub strides: Vec<i64>,
}

/// For one stage of a plan.
pub struct Layout {
    pub tables: Vec<Placed>,
    /// What an item takes of each region.
    bytes: [u64; 3],
}

/// Takes bytes from the end of what is `taken`, and gives their offset.
pub fn take(taken: &mut u64, bytes: u64) -> u64 {
    let offset = *taken;
    *taken = offset.saturating_add(bytes).checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
    offset
}

impl Layout {
    pub fn new(plan: &Plan, stage: usize, arguments: &Arguments) -> Layout {
        let function = &plan.function;
        let mut longest = FxHashMap::default();
        let mut tables = Vec::new();
        for table in function.all_tables() {
            let (region, cell_bytes) = match plan.class(table) {
                StorageClass::Tape { cell_bytes } => (Region::Tape, cell_bytes.into()),
                StorageClass::Scratch { stage: own, cell_bytes } if own == stage => {
                    (Region::Scratch, cell_bytes.into())
                }
                _ => continue,
            };
            let shape = function[table].shape.iter();
            let shape = Vec::from_iter(
                shape.map(|it| *longest.entry(it).or_insert_with(|| length(it, plan, arguments))),
            );
            let bytes = shape.iter().fold(cell_bytes, |bytes: u64, &it| bytes.saturating_mul(it));
            let strides = dense_strides(&shape, cell_bytes);
            tables.push(Placed { table, region, offset: 0, bytes, strides });
        }
        tables.sort_by_key(|placed| placed.bytes);
        let mut bytes = [0; 3];
        take(&mut bytes[Region::Shared as usize], EXCHANGE_BYTES);
        for placed in &mut tables {
            let free = SHARED_BYTES - bytes[Region::Shared as usize];
            if placed.region == Region::Scratch && placed.bytes <= free {
                placed.region = Region::Shared;
            }
            placed.offset = take(&mut bytes[placed.region as usize], placed.bytes);
        }
        Layout { tables, bytes }
    }

    pub fn bytes(&self, region: Region) -> u64 {
        self.bytes[region as usize]
    }
}

/// The largest among the items.
fn length(extent: &Extent, plan: &Plan, arguments: &Arguments) -> u64 {
    let of_item = |item: usize| {
        let size = |size| arguments.length(size, item);
        extent.evaluate(&size, &|table| match plan.function[table].kind {
            TableKind::Port { index, .. } => arguments.scalar(index, item),
            _ => unreachable!("a scalar is an input"),
        })
    };
    (0..arguments.distinct_items()).map(of_item).fold(0, i128::max).try_into().unwrap_or(u64::MAX)
}
