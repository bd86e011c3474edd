//! One variant of a kernel with every choice made: its lanes, and each table's storage class.

use super::parallel::Parallel;
use super::{Divergence, Folds, Lanes, Variant};
use crate::ir::{Float, Function, Stmt, Table, TableKind, Type, walk};
use crate::low::Machine;

#[derive(Debug)]
pub struct Plan {
    pub variant: Variant,
    pub machine: Machine,
    /// The lanes of a vector.
    pub width: usize,
    /// Expanded, with the loops that take the lanes marked.
    pub function: Function,
    pub divergence: Divergence,
    /// For each table.
    pub storage: Vec<StorageClass>,
    pub folds: Folds,
    /// Whether the first stage can fail a guard, before it has added to any gradient.
    pub is_guarded: bool,
    /// How threads share one item, if they do. Each stage then runs one of its pieces at a time.
    pub parallel: Option<Parallel>,
}

/// Where a table's cells are. A cell of the tape or the scratch may hold one number for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageClass {
    Unused,
    /// A buffer of the caller's.
    Parameter,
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

impl Plan {
    pub fn new(variant: Variant, machine: Machine, function: Function, folds: Folds) -> Plan {
        let width = if variant.lanes == Lanes::Loops { machine.width } else { variant.items };
        let divergence = Divergence::of(&function, variant.lanes);
        let mut storage = vec![StorageClass::Unused; function.tables.len()];
        let mut is_guarded = false;
        for (stage, block) in function.stages.iter().enumerate() {
            walk(block, &mut |stmt| {
                is_guarded |= matches!(stmt, Stmt::Guard(_));
                let Some(table) = stmt.table() else { return };
                let copies = if divergence.is_private(table) { width as u32 } else { 1 };
                let cell_bytes = element_bytes(function[table].ty) * copies;
                let scratch = StorageClass::Scratch { stage, cell_bytes };
                let class = &mut storage[table.index()];
                let is_own = [StorageClass::Unused, scratch].contains(class);
                *class = if is_own { scratch } else { StorageClass::Tape { cell_bytes } };
            });
        }
        for table in function.used_tables() {
            match function[table].kind {
                TableKind::Port { .. } => storage[table.index()] = StorageClass::Parameter,
                TableKind::Constant(_) => storage[table.index()] = StorageClass::Constant,
                _ => {}
            }
        }
        Plan {
            variant,
            machine,
            width,
            function,
            divergence,
            storage,
            folds,
            is_guarded,
            parallel: None,
        }
    }

    /// Whether a group that fails a guard should try the same formats in `f64`.
    pub fn has_wider(&self) -> bool {
        let facts = self.function.adjoint_facts;
        self.is_guarded && facts.widens && facts.float == Float::F32
    }

    /// Whether a subnormal result may become 0. Faint weights and adjoints often are, and are slow.
    /// A guard keeps τ far above them, and neither a derivative nor a decision may make much of one.
    pub fn may_flush(&self) -> bool {
        let facts = self.function.adjoint_facts;
        self.is_guarded && facts.bounded && !facts.decides
    }

    pub fn is_streamed(&self) -> bool {
        self.function.tables.iter().any(|table| table.kind == TableKind::Window)
    }

    pub fn class(&self, table: Table) -> StorageClass {
        self.storage[table.index()]
    }
}

/// The bytes that one lane takes in a cell. A condition is held as a 32-bit mask.
fn element_bytes(ty: Type) -> u32 {
    match ty {
        Type::Bool | Type::Real(Float::F32) => 4,
        _ => 8,
    }
}
