//! The registers that hold the four lanes of a value.

use cranelift_codegen::ir::{self, types};
use cranelift_frontend::Variable;

use super::{Emitter, Reg};
use crate::low::{Binary, Element, Type};

/// Lanes 0 and 1, then lanes 2 and 3. Where lanes have 32 bits, one register serves as both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector(pub [Reg; 2]);

impl Vector {
    pub fn twice(reg: Reg) -> Vector {
        Vector([reg; 2])
    }
}

/// Integers are scalars, because most end up in addresses. One scalar has a step of 0.
#[derive(Clone, Copy, Debug)]
pub enum Ints {
    Stepped { first: Reg, step: i64 },
    Each([Reg; 4]),
}

impl Ints {
    pub fn uniform(first: Reg) -> Ints {
        Ints::Stepped { first, step: 0 }
    }

    pub fn is_uniform(self) -> bool {
        matches!(self, Ints::Stepped { step: 0, .. })
    }

    pub fn first(self) -> Reg {
        let (Ints::Stepped { first, .. } | Ints::Each([first, ..])) = self;
        first
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    /// 0 or 1, for every lane.
    Scalar(Reg),
    /// Lanes of 32 or 64 bits, all set or all clear.
    Lanes(Vector),
}

#[derive(Clone, Copy, Debug)]
pub enum Datum {
    Ints(Ints),
    Mask(Mask),
    Reals(Vector),
}

macro_rules! kind {
    ($variant:ident($ty:ty), $get:ident) => {
        impl From<$ty> for Datum {
            fn from(lanes: $ty) -> Datum {
                Datum::$variant(lanes)
            }
        }

        impl Datum {
            pub fn $get(self) -> $ty {
                let Datum::$variant(lanes) = self else {
                    unreachable!("the function is well typed")
                };
                lanes
            }
        }
    };
}

kind!(Ints(Ints), ints);
kind!(Mask(Mask), mask);
kind!(Reals(Vector), reals);

/// The registers that hold a value of this type where paths meet.
fn register_types(ty: Type) -> Vec<ir::Type> {
    match ty.element {
        Element::Int => vec![types::I64; if ty.is_vector { 4 } else { 1 }],
        Element::Bool => vec![if ty.is_vector { types::I32X4 } else { types::I8 }],
        Element::F32 => vec![types::F32X4],
        Element::F64 => vec![types::F64X2; if ty.is_vector { 2 } else { 1 }],
    }
}

/// A datum that can change.
pub struct Local {
    ty: Type,
    variables: Vec<Variable>,
}

impl Emitter<'_> {
    pub fn local(&mut self, ty: Type, initial: Datum) -> Local {
        let variable = |ty| {
            let unused = self.unused.entry(ty).or_default().pop();
            unused.unwrap_or_else(|| self.builder.declare_var(ty))
        };
        let local = Local { ty, variables: register_types(ty).into_iter().map(variable).collect() };
        self.write(&local, initial);
        local
    }

    /// Lets a later local take its variables, for each of which Cranelift keeps a word a block.
    pub fn release(&mut self, local: Local) {
        for (ty, variable) in register_types(local.ty).into_iter().zip(local.variables) {
            self.unused.entry(ty).or_default().push(variable);
        }
    }

    pub fn read(&mut self, local: &Local) -> Datum {
        let regs = Vec::from_iter(local.variables.iter().map(|&it| self.builder.use_var(it)));
        match (local.ty.element, local.ty.is_vector) {
            (Element::Int, false) => Ints::uniform(regs[0]).into(),
            (Element::Int, true) => Ints::Each([0, 1, 2, 3].map(|lane| regs[lane])).into(),
            (Element::Bool, false) => Mask::Scalar(regs[0]).into(),
            (Element::Bool, true) => Mask::Lanes(Vector::twice(regs[0])).into(),
            _ => Vector([regs[0], regs[regs.len() - 1]]).into(),
        }
    }

    pub fn write(&mut self, local: &Local, datum: Datum) {
        let regs = match (datum, local.ty.is_vector) {
            (Datum::Ints(ints), false) => vec![ints.first()],
            (Datum::Ints(ints), true) => self.each(ints).into(),
            (Datum::Mask(mask), false) => vec![self.any(mask)],
            (Datum::Mask(mask), true) => vec![self.narrow(mask)],
            (Datum::Reals(reals), _) => reals.0.into(),
        };
        for (&variable, reg) in local.variables.iter().zip(regs) {
            self.builder.def_var(variable, reg);
        }
    }

    /// These bits in every lane.
    pub fn constant(&mut self, element: Element, bits: u64) -> Datum {
        match element {
            Element::Int => Ints::uniform(self.int(bits.cast_signed())).into(),
            Element::Bool => self.truth(bits != 0).into(),
            _ => self.real(element, bits).into(),
        }
    }

    /// `if condition then a else b`, in each lane.
    pub fn select(&mut self, is_vector: bool, condition: Mask, a: Datum, b: Datum) -> Datum {
        match a {
            Datum::Ints(a) => self.select_ints(is_vector, condition, a, b.ints()).into(),
            Datum::Mask(a) => {
                let opposite = self.not(condition);
                let a = self.and(condition, a);
                let b = self.and(opposite, b.mask());
                self.or(a, b).into()
            }
            Datum::Reals(a) => self.blend(condition, a, b.reals()).into(),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Datum, b: Datum) -> Datum {
        match a {
            Datum::Ints(a) => self.ints_binary(op, a, b.ints()).into(),
            Datum::Mask(a) if op == Binary::And => self.and(a, b.mask()).into(),
            Datum::Mask(a) => self.or(a, b.mask()).into(),
            Datum::Reals(a) => self.reals_binary(op, a, b.reals()).into(),
        }
    }

    /// The lanes combined, in every lane.
    pub fn across(&mut self, op: Binary, datum: Datum) -> Datum {
        match datum {
            Datum::Ints(ints) => {
                let lanes = self.each(ints);
                Ints::uniform(self.fold(op, lanes)).into()
            }
            Datum::Mask(mask) if op == Binary::Or => Mask::Scalar(self.any(mask)).into(),
            Datum::Mask(mask) => Mask::Scalar(self.all(mask)).into(),
            Datum::Reals(reals) => self.reals_across(op, reals).into(),
        }
    }
}
