//! Flattening storage: each element of a buffer becomes an address.
//!
//! An index is split into its affine terms, each is scaled by its axis's stride, and the terms are
//! summed from the outermost loop inwards, with the constant as a displacement. A back end then
//! hoists the start of each row out of the loop along it. What the lanes add says whether the
//! access is one vector, strided or scattered.
//!
//! The sum is only regrouped, in arithmetic that wraps, so each live lane's address is unchanged.

use std::collections::BTreeMap;

use super::affine::{IndexForms, LANE, terms};
use super::frame::LINE;
use crate::low::{
    Access, Binary, Buffer, BufferInfo, Builder, Element, Function, Op, Place, Rewrite, Sharing,
    Stmt, Stride, Type, Value,
};

/// Leaves room for the offsets of lanes in a 32-bit displacement.
const MAX_DISPLACEMENT: u64 = 1 << 30;

pub fn run(function: Function) -> Function {
    let affine = IndexForms::of(&function);
    let (b, body) = Builder::reopen(function);
    let mut pass = Flattening { b, affine };
    pass.rewrite_all(body);
    pass.b.finish()
}

struct Flattening {
    b: Builder,
    affine: IndexForms,
}

/// A number of bytes, in two parts.
#[derive(Clone, Copy, Default)]
struct Bytes {
    known: i64,
    computed: Option<Value>,
}

/// How far an index leads from the first element of its buffer.
#[derive(Default)]
struct Offset {
    constant: Bytes,
    /// From each lane to the next.
    step: Bytes,
    /// For each unit of a value, by the number of loops around it.
    terms: BTreeMap<(u32, Value), Bytes>,
}

impl Rewrite for Flattening {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn rewrite(&mut self, stmt: Stmt) {
        match stmt {
            Stmt::Load(value, access) => {
                let access = self.readable(&access, self.b.ty(value));
                self.b.push(Stmt::Load(value, access));
            }
            Stmt::Store(Access { place, mask }, value) => {
                let place = self.address(&place, self.b.ty(value));
                self.b.push(Stmt::Store(Access { place, mask }, value));
            }
            Stmt::Add(access, term) => self.add(access, term),
            Stmt::Prefetch(ref place @ Place::Element { buffer, .. }, ahead) => {
                let ty = Type::vector(self.b.function[buffer].element);
                if let place @ Place::At { .. } = self.address(place, ty) {
                    self.b.push(Stmt::Prefetch(place, ahead));
                }
            }
            Stmt::Fill(buffer, value) => self.fill(buffer, value),
            _ => self.keep(stmt),
        }
    }
}

impl Flattening {
    /// A flat access, with no mask if even dead lanes point at memory that may be read.
    fn readable(&mut self, access: &Access, ty: Type) -> Access {
        let place = self.address(&access.place, ty);
        let is_in_reach = match (&access.place, &place) {
            (_, Place::At { space, .. }) if space.is_padded() => true,
            (Place::Element { index, .. }, _) => index.iter().all(|&at| !self.b.ty(at).is_vector),
            _ => false,
        };
        Access { place, mask: access.mask.filter(|_| !is_in_reach) }
    }

    /// Lanes that each have their own elements cannot meet, and so add all at once.
    fn add(&mut self, access: Access, term: Value) {
        let ty = self.b.ty(term);
        let is_own = match &access.place {
            Place::Element { buffer, index, .. } => match self.b.function[*buffer].sharing {
                Sharing::Shared => false,
                Sharing::Interleaved => true,
                Sharing::Separate => index.iter().all(|&at| !self.b.ty(at).is_vector),
            },
            _ => false,
        };
        if !is_own {
            let place = self.address(&access.place, ty);
            return self.b.push(Stmt::Add(Access { place, ..access }, term));
        }
        let flat = self.readable(&access, ty);
        let before = self.b.load(ty, flat.clone());
        let mut after = self.b.binary(Binary::Add, term, before);
        if let (Some(live), None) = (access.mask, flat.mask) {
            after = self.b.select(live, after, before);
        }
        self.b.push(Stmt::Store(flat, after));
    }

    /// Whole lines and whole vectors, which may run into the padding.
    fn fill(&mut self, buffer: Buffer, value: Value) {
        let info = self.b.function[buffer].clone();
        let vector_bytes = self.b.width() * i64::from(info.element.bytes());
        let step = vector_bytes.max(LINE);
        let start = self.b.slot(info.base_slot);
        let mut span = self.b.slot(info.span_slot);
        if step > LINE {
            span = self.b.with_int(Binary::Add, span, step - 1);
            span = self.b.with_int(Binary::And, span, -step);
        }
        let end = self.b.binary(Binary::Add, start, span);
        let vector = self.b.splat(value);
        self.unless_empty(start, end, |this| {
            this.count(start, end, step, |this, base| {
                for offset in (0..step as i32).step_by(vector_bytes as usize) {
                    this.b.push(Stmt::Store(
                        Access::new(Place::At { space: info.space, base, offset }),
                        vector,
                    ));
                }
            });
        });
    }

    fn address(&mut self, place: &Place, ty: Type) -> Place {
        let &Place::Element { buffer, ref index, is_dense } = place else { return place.clone() };
        let info = &self.b.function[buffer];
        let &BufferInfo { space, sharing, base_slot, .. } = info;
        let element = i64::from(ty.element.bytes());
        let Offset { mut constant, mut step, terms } = self.offset(buffer, index, is_dense);
        if ty.is_vector && sharing == Sharing::Interleaved {
            step.known = step.known.wrapping_add(element);
        }
        let is_near = constant.known.unsigned_abs() <= MAX_DISPLACEMENT;
        let offset = if is_near { std::mem::take(&mut constant.known) as i32 } else { 0 };

        let zero = self.b.int(0);
        let (start, lanes) = match sharing {
            Sharing::Separate => (zero, self.b.op(Type::vector(Element::Int), Op::Slot(base_slot))),
            _ => (self.b.slot(base_slot), zero),
        };
        let constant = self.total(constant);
        let start = self.b.binary(Binary::Add, start, constant);
        let (vectors, scalars) =
            terms.into_iter().partition(|&((_, value), _)| self.b.ty(value).is_vector);
        let base = self.add_terms(start, scalars);
        let stride = self.total(step);
        if vectors.is_empty() && sharing != Sharing::Separate {
            let is_packed = step.computed.is_none() && step.known == element;
            return match !ty.is_vector || is_packed {
                true => Place::At { space, base, offset },
                false => Place::Strided { space, base, offset, stride },
            };
        }
        let each = self.b.ramp(zero, 1);
        let steps = self.b.binary(Binary::Mul, each, stride);
        let lanes = self.b.binary(Binary::Add, lanes, steps);
        Place::Scattered { space, base, offset, lanes: self.add_terms(lanes, vectors) }
    }

    fn offset(&mut self, buffer: Buffer, index: &[Value], is_dense: bool) -> Offset {
        let mut offset = Offset::default();
        for (axis, &position) in index.iter().enumerate() {
            let info = &self.b.function[buffer];
            let stride = match is_dense && axis + 1 == index.len() {
                true => Stride::Known(info.element.bytes().into()),
                false => info.strides[axis],
            };
            if let Some(rows) = info.rows.filter(|_| axis == 0) {
                let row = self.b.with_int(Binary::And, position, rows - 1);
                self.add_strides(
                    offset.terms.entry((self.affine.depth(position), row)).or_default(),
                    1,
                    stride,
                );
                continue;
            }
            let sum = self.affine.get(position);
            self.add_strides(&mut offset.constant, sum.constant as i64, stride);
            self.add_strides(&mut offset.step, sum.coefficient(LANE) as i64, stride);
            for (value, factor) in terms(&sum) {
                let bytes = offset.terms.entry((self.affine.depth(value), value)).or_default();
                self.add_strides(bytes, factor, stride);
            }
        }
        offset
    }

    /// Sums the terms of each depth, and adds those sums from the outermost on.
    fn add_terms(&mut self, start: Value, terms: Vec<((u32, Value), Bytes)>) -> Value {
        terms.chunk_by(|a, b| a.0.0 == b.0.0).fold(start, |outer, layer| {
            let zero = self.b.int(0);
            let sum = layer.iter().fold(zero, |sum, &((_, value), bytes)| {
                let bytes = self.total(bytes);
                let term = self.b.binary(Binary::Mul, value, bytes);
                self.b.binary(Binary::Add, sum, term)
            });
            self.b.binary(Binary::Add, outer, sum)
        })
    }

    fn add_strides(&mut self, bytes: &mut Bytes, count: i64, stride: Stride) {
        match stride {
            _ if count == 0 => {}
            Stride::Known(n) => bytes.known = bytes.known.wrapping_add(count.wrapping_mul(n)),
            Stride::InSlot(slot) => {
                let stride = self.b.slot(slot);
                let more = self.b.with_int(Binary::Mul, stride, count);
                bytes.computed =
                    Some(bytes.computed.map_or(more, |n| self.b.binary(Binary::Add, n, more)));
            }
        }
    }

    fn total(&mut self, bytes: Bytes) -> Value {
        match bytes.computed {
            Some(computed) => self.b.with_int(Binary::Add, computed, bytes.known),
            None => self.b.int(bytes.known),
        }
    }
}
