//! The frame: the 8-byte slots in which an entry point tells a stage about one group of items.
//!
//! With lanes over items, the slots of all lanes are filled, and a group that is short repeats its
//! last item. Otherwise only lane 0 is read.

use ltlc_runtime::abi::{LANES, MAX_RANK};

use crate::ir::Table;
use crate::loops::{Home, Plan};

/// What a stage returns when its number formats cannot serve one of its items.
pub const GUARD_FAILED: i32 = -1;

/// A cache line. Each table of the tape and the scratch starts on one, and spans whole ones.
pub const LINE: i64 = 64;

const SLOT: i32 = 8;
/// τ as an `f64`: the temperature, or 1/γ.
pub const TEMPERATURE: i32 = 0;
/// How many lanes hold an item of their own. The others add nothing to any gradient.
pub const LIVE_LANES: i32 = SLOT;
/// Written by a failed check: which item of the group, which site, and the values that it shows.
pub const FAULT_LANE: i32 = 2 * SLOT;
pub const FAULT_SITE: i32 = 3 * SLOT;
pub const FAULT_VALUES: i32 = 4 * SLOT;
/// Where the slots that depend on the plan start.
pub const SIZES: i32 = FAULT_VALUES + MOST_FAULT_VALUES * SLOT;
pub const MOST_FAULT_VALUES: i32 = 2 * MAX_RANK as i32;

/// The offsets, in bytes, of the slots that depend on the plan.
pub struct Frame {
    /// For each table, where its bases start and where its strides do.
    tables: Vec<(i32, i32)>,
    pub bytes: i32,
}

impl Frame {
    pub fn of(plan: &Plan) -> Frame {
        let function = &plan.function;
        let mut bytes = SIZES + (function.sizes.len() * LANES) as i32 * SLOT;
        let mut take = |slots: usize| {
            bytes += slots as i32 * SLOT;
            bytes - slots as i32 * SLOT
        };
        let place = |table| match plan.home(table) {
            Home::Unused => (0, 0),
            Home::Port => (take(LANES), take(function[table].shape.len())),
            Home::Constant => (take(1), 0),
            Home::Tape { .. } | Home::Scratch { .. } => {
                (take(2), take(function[table].shape.len()))
            }
        };
        let tables = function.all_tables().map(place).collect();
        Frame { tables, bytes }
    }

    /// The lane's own length along a size.
    pub fn size(&self, size: usize, lane: usize) -> i32 {
        SIZES + (size * LANES + lane) as i32 * SLOT
    }

    /// The address of the first cell. Only a port has one for each lane; the other tables have
    /// lane 0's alone.
    ///
    /// A port whose buffer is null has strides of 0, and points at a spare number: one that stays
    /// zero if the port is read, and another if it is written.
    pub fn base(&self, table: Table, lane: usize) -> i32 {
        self.tables[table.index()].0 + lane as i32 * SLOT
    }

    /// How many bytes a table of the tape or the scratch spans.
    pub fn span(&self, table: Table) -> i32 {
        self.base(table, 1)
    }

    /// In bytes. The tape and the scratch are in C order with no gaps, and each of their axes is
    /// as long as the longest that an item of the group needs.
    pub fn stride(&self, table: Table, axis: usize) -> i32 {
        self.tables[table.index()].1 + axis as i32 * SLOT
    }
}
