//! What the code generator takes: one variant of a kernel, with every choice made.

use ltlc_runtime::abi::LANES;

use super::Variance;
use crate::ir::{Float, Function, Stmt, Table, TableKind, Type, walk};

/// The choices that select code, beyond those of the kernel's signature and precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub order: Order,
    pub tier: Tier,
    pub lanes: Lanes,
}

impl Variant {
    /// The variant that runs an item again when a guard of this one fails.
    pub fn safe(self) -> Variant {
        Variant { tier: Tier::Safe, lanes: Lanes::Loops, ..self }
    }
}

/// How many times the kernel is differentiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// One stage: the outputs.
    Value,
    /// Two stages, forward and backward, with a tape between them.
    Gradient,
    /// One stage: outputs, gradients, and the derivatives of both along a direction.
    Second,
}

/// The number formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    /// The exp domain wherever it pays, behind guards.
    Fast,
    /// Plain `f64`, for an item on which a guard failed. It runs items one at a time.
    Safe,
}

/// What the vector lanes run along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// One item at a time, with lanes along the loops that are marked so.
    Loops,
    /// A group of items, one in each lane.
    Items(Varying),
}

/// Which of the sizes and `int` scalars may differ between the items of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Varying(pub u64);

impl Varying {
    pub const NONE: Varying = Varying(0);

    /// The bit of a size. Sizes take the low half, and the last bit serves all that remain.
    pub fn size_bit(size: usize) -> u64 {
        1 << size.min(31)
    }

    /// The bit of the `int` scalar that is input number `input`. These take the high half.
    pub fn scalar_bit(input: usize) -> u64 {
        Varying::size_bit(input) << 32
    }

    pub fn has(self, bit: u64) -> bool {
        self.0 & bit != 0
    }
}

/// A function of plain loops and arithmetic, with a home for each table.
#[derive(Debug)]
pub struct Plan {
    pub variant: Variant,
    pub function: Function,
    pub homes: Vec<Home>,
    /// Whether the first stage can fail a guard, before it has added to any gradient.
    pub guarded: bool,
}

impl Plan {
    pub fn new(variant: Variant, function: Function) -> Plan {
        let cell_bytes = cell_bytes(&function, variant.lanes);
        let (mut homes, mut guarded) = (vec![Home::Unused; function.tables.len()], false);
        for (stage, block) in function.stages.iter().enumerate() {
            walk(block, &mut |stmt| {
                guarded |= matches!(stmt, Stmt::Guard(_));
                let Some(table) = stmt.table().map(Table::index) else { return };
                let (own, cell_bytes) = (&mut homes[table], cell_bytes[table]);
                let scratch = Home::Scratch { stage, cell_bytes };
                *own = if [Home::Unused, scratch].contains(own) {
                    scratch
                } else {
                    Home::Tape { cell_bytes }
                };
            });
        }
        for table in function.used_tables() {
            match function[table].kind {
                TableKind::Port { .. } => homes[table.index()] = Home::Port,
                TableKind::Constant(_) => homes[table.index()] = Home::Constant,
                _ => {}
            }
        }
        Plan { variant, function, homes, guarded }
    }

    pub fn home(&self, table: Table) -> Home {
        self.homes[table.index()]
    }
}

/// Where a table's cells are. A cell of the tape or the scratch may hold one number for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Unused,
    /// A buffer of the caller's.
    Port,
    /// Read-only data, as `i64`.
    Constant,
    /// Written by the first stage and read by the second.
    Tape {
        cell_bytes: u32,
    },
    /// Used by one stage alone.
    Scratch {
        stage: usize,
        cell_bytes: u32,
    },
}

/// The bytes that one lane takes in a cell. A condition is held as a 32-bit mask.
pub fn element_bytes(ty: Type) -> u32 {
    match ty {
        Type::Bool | Type::Real(Float::F32) => 4,
        _ => 8,
    }
}

/// The size of a cell of each table, if it lies in the tape or the scratch.
fn cell_bytes(function: &Function, lanes: Lanes) -> Vec<u32> {
    let variance = Variance::of(function, lanes);
    let copies = |table| if variance.is_private(table) { LANES as u32 } else { 1 };
    function.all_tables().map(|table| element_bytes(function[table].ty) * copies(table)).collect()
}
