//! Declares the buffer that stands for a table, from its storage class and its slots in the frame.

use rustc_hash::FxHashMap;

use super::frame::Frame;
use crate::ir::{self, Extent, Float, Table};
use crate::low::{Buffer, BufferInfo, Element, Function, Sharing, Space, Stride};
use crate::schedule::{Plan, StorageClass};

pub fn element(ty: ir::Type) -> Element {
    match ty {
        ir::Type::Int => Element::Int,
        ir::Type::Bool => Element::Bool,
        ir::Type::Real(Float::F32) => Element::F32,
        ir::Type::Real(Float::F64) => Element::F64,
        ir::Type::Exp(_) => unreachable!("expansion splits every pair"),
    }
}

pub struct Buffers<'p> {
    plan: &'p Plan,
    pub frame: Frame,
    declared: FxHashMap<Table, Buffer>,
    /// Axes whose strides are sure to be equal name one slot, so that they share a register.
    slots: FxHashMap<(&'p [Extent], u32), i32>,
}

impl<'p> Buffers<'p> {
    pub fn of(plan: &'p Plan) -> Buffers<'p> {
        Buffers {
            plan,
            frame: Frame::of(plan),
            declared: FxHashMap::default(),
            slots: FxHashMap::default(),
        }
    }

    pub fn get(&mut self, function: &mut Function, table: Table) -> Buffer {
        if let Some(&buffer) = self.declared.get(&table) {
            return buffer;
        }
        let info = &self.plan.function[table];
        let (space, cell_bytes) = match self.plan.class(table) {
            StorageClass::Parameter => (Space::Global, None),
            StorageClass::Constant => (Space::Constant, Some(Element::Int.bytes() as u32)),
            StorageClass::Tape { cell_bytes } => (Space::Tape, Some(cell_bytes)),
            StorageClass::Scratch { cell_bytes, .. } => (Space::Scratch, Some(cell_bytes)),
            StorageClass::Unused => unreachable!("a statement names `{}`", info.name),
        };
        let is_common = self.plan.parallel.as_ref().is_some_and(|it| it.common.contains(&table));
        let space = if is_common && space.is_padded() { Space::Common } else { space };
        let sharing = match (self.plan.divergence.is_private(table), space) {
            (false, _) => Sharing::Shared,
            (true, Space::Global) => Sharing::Separate,
            (true, _) => Sharing::Interleaved,
        };
        let buffer = function.buffers.push(BufferInfo {
            name: info.name.clone(),
            element: element(info.ty),
            space,
            sharing,
            base_slot: self.frame.base(table),
            rows: self.plan.folds.get(&table).copied(),
            span_slot: self.frame.span(table),
            strides: (0..info.shape.len())
                .map(|axis| self.stride(table, axis, cell_bytes))
                .collect(),
        });
        self.declared.insert(table, buffer);
        buffer
    }

    /// The caller's buffers have no `cell_bytes`, since their strides are the caller's choice.
    fn stride(&mut self, table: Table, axis: usize, cell_bytes: Option<u32>) -> Stride {
        let slot = self.frame.stride(table, axis);
        let Some(cell_bytes) = cell_bytes else { return Stride::InSlot(slot) };
        let inner = &self.plan.function[table].shape[axis + 1..];
        let known = inner.iter().try_fold(i64::from(cell_bytes), |bytes, extent| match *extent {
            Extent::Const(length) => bytes.checked_mul(length.max(0)),
            _ => None,
        });
        match known {
            Some(bytes) => Stride::Known(bytes),
            None => Stride::InSlot(*self.slots.entry((inner, cell_bytes)).or_insert(slot)),
        }
    }
}
