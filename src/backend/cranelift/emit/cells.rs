//! Moving lanes between registers and memory.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::{Datum, Emitter, Ints, Mask, Reg, Vector};
use crate::low::Element;

const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();
const VECTOR_BYTES: i32 = 16;

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Reg,
    pub offset: i32,
}

impl Address {
    pub fn plus(self, bytes: i32) -> Address {
        Address { offset: self.offset + bytes, ..self }
    }
}

/// Where the four lanes lie.
#[derive(Clone, Copy)]
pub enum Cells {
    /// All in one place.
    One(Address),
    /// Side by side.
    Packed(Address),
    Scattered([Address; 4]),
}

pub fn scalar_type(ty: Element) -> ir::Type {
    match ty {
        Element::Int => types::I64,
        Element::Bool => types::I32,
        Element::F32 => types::F32,
        Element::F64 => types::F64,
    }
}

impl Cells {
    pub fn addresses(self, ty: Element) -> [Address; 4] {
        match self {
            Cells::One(address) => [address; 4],
            Cells::Packed(first) => [0, 1, 2, 3].map(|i| first.plus(i * ty.bytes())),
            Cells::Scattered(addresses) => addresses,
        }
    }
}

impl Emitter<'_> {
    fn get(&mut self, ty: ir::Type, address: Address) -> Reg {
        self.ins().load(ty, ACCESS, address.base, address.offset)
    }

    pub fn put(&mut self, address: Address, reg: Reg) {
        self.ins().store(ACCESS, reg, address.base, address.offset);
    }

    /// The same cells for the live lanes, and a harmless place for the others.
    pub fn redirect(&mut self, ty: Element, cells: Cells, live: Option<Mask>) -> Cells {
        let Some(live) = live else { return cells };
        let flags = self.flags(live);
        let addresses = cells.addresses(ty);
        let slot = self.spare;
        let spare = self.ins().stack_addr(types::I64, slot, 0);
        Cells::Scattered([0, 1, 2, 3].map(|lane| {
            let Address { base, offset } = addresses[lane];
            let own = self.plus(base, offset.into());
            Address { base: self.ins().select(flags[lane], own, spare), offset: 0 }
        }))
    }

    pub fn load(&mut self, ty: Element, cells: Cells) -> Datum {
        let element = scalar_type(ty);
        let vector = match (cells, ty) {
            (Cells::One(address), Element::Int) => {
                return Ints::uniform(self.get(element, address)).into();
            }
            (_, Element::Int) => {
                return Ints::Each(cells.addresses(ty).map(|at| self.get(element, at))).into();
            }
            (Cells::One(address), Element::Bool) => {
                let bits = self.get(element, address);
                return Mask::Scalar(self.ins().icmp_imm_s(IntCC::NotEqual, bits, 0)).into();
            }
            (Cells::One(address), _) => {
                let scalar = self.get(element, address);
                self.splat(scalar)
            }
            (Cells::Packed(address), Element::Bool) => {
                Vector::twice(self.get(types::I32X4, address))
            }
            (Cells::Packed(address), Element::F32) => {
                Vector::twice(self.get(types::F32X4, address))
            }
            (Cells::Packed(address), _) => {
                Vector([0, VECTOR_BYTES].map(|half| self.get(types::F64X2, address.plus(half))))
            }
            (Cells::Scattered(addresses), _) => {
                let scalars = addresses.map(|address| self.get(element, address));
                self.pack(scalars)
            }
        };
        if ty == Element::Bool { Mask::Lanes(vector).into() } else { vector.into() }
    }

    /// Stores every lane, or lane 0 if there is one cell.
    pub fn store(&mut self, ty: Element, cells: Cells, datum: Datum) {
        let count = if let Cells::One(_) = cells { 1 } else { 4 };
        let addresses = cells.addresses(ty).into_iter().take(count);
        let vector = match datum {
            Datum::Ints(ints) => {
                return addresses.zip(self.each(ints)).for_each(|(at, n)| self.put(at, n));
            }
            Datum::Mask(mask) => Vector::twice(self.narrow(mask)),
            Datum::Reals(reals) => reals,
        };
        if let Cells::Packed(address) = cells {
            self.put(address, vector.0[0]);
            if !self.is_narrow(vector) {
                self.put(address.plus(VECTOR_BYTES), vector.0[1]);
            }
            return;
        }
        // Only an integer goes from its lane to memory in one instruction.
        let vector = self.halves([vector], |e, [half]| e.cast(e.type_of(half).as_int(), half));
        for (lane, address) in addresses.enumerate() {
            let scalar = self.extract(vector, lane);
            self.put(address, scalar);
        }
    }

    /// Adds one lane to a cell.
    pub fn add_to(&mut self, address: Address, reals: Vector, lane: usize) {
        let term = self.extract(reals, lane);
        let before = self.get(self.type_of(term), address);
        let after = self.ins().fadd(term, before);
        self.put(address, after);
    }
}
