//! Masked and scattered accesses, on a target that has neither.
//!
//! In a padded space, a masked store blends with what is there. Anywhere else each lane goes to
//! memory alone, and a dead one is sent to a spare slot on the stack.

use cranelift_codegen::ir::InstBuilder;

use super::emit::{Address, Cells, Datum, Ints, Mask, Reg};
use super::translate::Translator;
use crate::low::{Access, Binary, Element, Place, Type, Value};

impl Translator<'_> {
    pub fn load(&mut self, access: &Access, ty: Type) -> Datum {
        let cells = self.cells(access, ty);
        let cells = self.emit.redirect(ty.element, cells, self.live(access));
        self.emit.load(ty.element, cells)
    }

    pub fn store(&mut self, access: &Access, value: Value) {
        let ty = self.function.ty(value);
        let cells = self.cells(access, ty);
        self.store_cells(access, ty.element, cells, self.datum(value));
    }

    pub fn add(&mut self, access: &Access, value: Value) {
        let ty = self.function.ty(value);
        let terms = self.reals(value);
        match self.cells(access, ty) {
            Cells::One(address) => self.emit.add_to(address, terms, 0),
            cells @ Cells::Packed(_) if access.mask.is_none() || is_padded(access) => {
                let before = self.emit.load(ty.element, cells).reals();
                let sum = self.emit.reals_binary(Binary::Add, terms, before);
                self.store_cells(access, ty.element, cells, sum.into());
            }
            cells => {
                let cells = self.emit.redirect(ty.element, cells, self.live(access));
                for (lane, address) in cells.addresses(ty.element).into_iter().enumerate() {
                    self.emit.add_to(address, terms, lane);
                }
            }
        }
    }

    fn store_cells(
        &mut self,
        access: &Access,
        element: Element,
        mut cells: Cells,
        mut datum: Datum,
    ) {
        match self.live(access) {
            Some(live) if is_padded(access) && element != Element::Int => {
                let before = self.emit.load(element, cells);
                datum = self.emit.select(true, live, datum, before);
            }
            live => cells = self.emit.redirect(element, cells, live),
        }
        self.emit.store(element, cells, datum);
    }

    fn live(&self, access: &Access) -> Option<Mask> {
        access.mask.map(|mask| self.mask(mask))
    }

    fn cells(&mut self, access: &Access, ty: Type) -> Cells {
        let scattered =
            |bases: [Reg; 4], offset| Cells::Scattered(bases.map(|base| Address { base, offset }));
        match access.place {
            Place::At { base, offset, .. } => {
                let address = Address { base: self.word(base), offset };
                if ty.is_vector { Cells::Packed(address) } else { Cells::One(address) }
            }
            Place::Strided { base, offset, stride, .. } => {
                let [base, stride] = [base, stride].map(|value| self.word(value));
                let lane = |lane| {
                    let steps = self.emit.times(stride, lane);
                    self.emit.ins().iadd(base, steps)
                };
                scattered([0, 1, 2, 3].map(lane), offset)
            }
            Place::Scattered { base, offset, lanes, .. } => {
                let bases = self.emit.ints_binary(
                    Binary::Add,
                    self.ints(lanes),
                    Ints::uniform(self.word(base)),
                );
                scattered(self.emit.each(bases), offset)
            }
            Place::Element { .. } => unreachable!("a flat function has no buffers"),
        }
    }
}

/// Whether it is one vector, all of which may be read and written back.
fn is_padded(access: &Access) -> bool {
    matches!(access.place, Place::At { space, .. } if space.is_padded())
}
