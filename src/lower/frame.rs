//! The frame: the 8-byte slots in which the launcher tells a stage about one group of items.
//!
//! Sizes, and the addresses of the caller's buffers, have a slot for each item that runs at once.
//! A group that is short repeats its last item.

use ltlc_runtime::abi::MAX_RANK;

use crate::ir::Table;
use crate::low::{self, Stmt, walk};
use crate::schedule::{Plan, StorageClass};

/// What a stage returns when its number formats cannot serve one of its items.
pub const GUARD_FAILED: i64 = -1;

/// Whether a block can return for a failed check, which may be what keeps a later index in range.
pub fn has_check(function: &low::Function, block: &[Stmt]) -> bool {
    let mut found = false;
    walk(block, &mut |stmt| {
        if let Stmt::Return(status) = stmt {
            found |= function.constant(status[0]) != Some(GUARD_FAILED.cast_unsigned());
        }
    });
    found
}

/// A cache line. Each table of the tape and the scratch starts on one, and spans whole ones.
pub const LINE: i64 = 64;

/// The bytes that dead lanes may stray from a table of the tape or the scratch, and that a fill may
/// run past it. The launcher leaves them free on each side.
pub fn padding(width: usize) -> i64 {
    LINE.max((width * size_of::<f64>()) as i64)
}

pub const SLOT: i32 = 8;
/// τ as an `f64`: the temperature, or 1/γ.
pub const TEMPERATURE: i32 = 0;
/// How many lanes hold an item of their own. The others add nothing to any gradient.
pub const LIVE_LANES: i32 = SLOT;
/// Written by a failed check: which item of the group, which site, and the values that it shows.
pub const FAULT_LANE: i32 = 2 * SLOT;
pub const FAULT_SITE: i32 = 3 * SLOT;
pub const FAULT_VALUES: i32 = 4 * SLOT;
/// Where the slots that depend on the plan start.
pub const SIZES: i32 = FAULT_VALUES + MAX_FAULT_VALUES * SLOT;
pub const MAX_FAULT_VALUES: i32 = 2 * MAX_RANK as i32;

/// The offsets, in bytes, of the slots that depend on the plan.
pub struct Frame {
    /// For each table, where its bases start and where its strides do.
    tables: Vec<(i32, i32)>,
    items: usize,
    pub bytes: i32,
}

impl Frame {
    pub fn of(plan: &Plan) -> Frame {
        let function = &plan.function;
        let items = plan.variant.items;
        let mut bytes = SIZES + (function.sizes.len() * items) as i32 * SLOT;
        let mut take = |slots: usize| {
            bytes += slots as i32 * SLOT;
            bytes - slots as i32 * SLOT
        };
        let place = |table| match plan.class(table) {
            StorageClass::Unused => (0, 0),
            StorageClass::Parameter => (take(items), take(function[table].shape.len())),
            StorageClass::Constant => (take(1), 0),
            StorageClass::Tape { .. } | StorageClass::Scratch { .. } => {
                (take(2), take(function[table].shape.len()))
            }
        };
        let tables = function.all_tables().map(place).collect();
        Frame { tables, items, bytes }
    }

    /// The first item's length along a size.
    pub fn size(&self, size: usize) -> i32 {
        SIZES + (size * self.items) as i32 * SLOT
    }

    /// The address of the first cell. Only a buffer of the caller's has one for each item.
    ///
    /// One that is null has strides of 0, and points at a spare number: one that stays
    /// zero if the buffer is read, and another if it is written.
    pub fn base(&self, table: Table) -> i32 {
        self.tables[table.index()].0
    }

    /// How many bytes a table of the tape or the scratch spans.
    pub fn span(&self, table: Table) -> i32 {
        self.base(table) + SLOT
    }

    /// In bytes. The tape and the scratch are in C order, and each of their axes is at least
    /// as long as the longest that an item of the group needs.
    pub fn stride(&self, table: Table, axis: usize) -> i32 {
        self.tables[table.index()].1 + axis as i32 * SLOT
    }
}
