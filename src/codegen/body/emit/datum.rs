//! The registers that hold the four lanes of a value.

use cranelift_codegen::ir::{self, types};
use cranelift_frontend::Variable;

use super::{Emitter, Reg};
use crate::ir::{Binary, Float, Type};
use crate::loops::Shape;

/// Lanes 0 and 1, then lanes 2 and 3. Where lanes have 32 bits, one register serves as both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector(pub [Reg; 2]);

impl Vector {
    pub fn twice(reg: Reg) -> Vector {
        Vector([reg; 2])
    }
}

/// Integers are scalars, because most end up in addresses.
#[derive(Clone, Copy, Debug)]
pub enum Ints {
    Stepped { first: Reg, step: i64 },
    Each([Reg; 4]),
}

impl Ints {
    pub fn uniform(first: Reg) -> Ints {
        Ints::Stepped { first, step: 0 }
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
                let Datum::$variant(lanes) = self else { unreachable!("Core is well typed") };
                lanes
            }
        }
    };
}

kind!(Ints(Ints), ints);
kind!(Mask(Mask), mask);
kind!(Reals(Vector), reals);

/// Fixes the registers of a datum where paths meet.
#[derive(Clone, Copy)]
pub struct Form {
    pub ty: Type,
    pub shape: Shape,
}

impl Form {
    pub fn types(self) -> Vec<ir::Type> {
        let varies = self.shape == Shape::Varying;
        match self.ty {
            Type::Int => vec![types::I64; if varies { 4 } else { 1 }],
            Type::Bool => vec![if varies { types::I32X4 } else { types::I8 }],
            Type::Real(Float::F32) => vec![types::F32X4],
            _ => vec![types::F64X2; if varies { 2 } else { 1 }],
        }
    }

    pub fn assemble(self, regs: &[Reg]) -> Datum {
        match (self.ty, self.shape) {
            (Type::Int, Shape::Step(step)) => Ints::Stepped { first: regs[0], step }.into(),
            (Type::Int, Shape::Varying) => Ints::Each([0, 1, 2, 3].map(|lane| regs[lane])).into(),
            (Type::Bool, Shape::Step(_)) => Mask::Scalar(regs[0]).into(),
            (Type::Bool, Shape::Varying) => Mask::Lanes(Vector::twice(regs[0])).into(),
            _ => Vector([regs[0], regs[regs.len() - 1]]).into(),
        }
    }
}

/// A datum that can change.
pub struct Local {
    pub form: Form,
    variables: Vec<Variable>,
}

impl Emitter<'_> {
    pub fn local(&mut self, form: Form, initial: Datum) -> Local {
        let variable = |ty| {
            let unused = self.unused.entry(ty).or_default().pop();
            unused.unwrap_or_else(|| self.builder.declare_var(ty))
        };
        let local = Local { form, variables: form.types().into_iter().map(variable).collect() };
        self.write(&local, initial);
        local
    }

    /// Lets a later local take its variables, for each of which Cranelift keeps a word a block.
    pub fn release(&mut self, local: Local) {
        for (ty, variable) in local.form.types().into_iter().zip(local.variables) {
            self.unused.entry(ty).or_default().push(variable);
        }
    }

    pub fn read(&mut self, local: &Local) -> Datum {
        let regs = local.variables.iter().map(|&variable| self.builder.use_var(variable));
        local.form.assemble(&Vec::from_iter(regs))
    }

    pub fn write(&mut self, local: &Local, datum: Datum) {
        for (&variable, reg) in local.variables.iter().zip(self.registers(local.form, datum)) {
            self.builder.def_var(variable, reg);
        }
    }

    /// The inverse of [`Form::assemble`].
    pub fn registers(&mut self, form: Form, datum: Datum) -> Vec<Reg> {
        match (datum, form.shape) {
            (Datum::Ints(ints), Shape::Step(_)) => vec![ints.first()],
            (Datum::Ints(ints), Shape::Varying) => self.each(ints).into(),
            (Datum::Mask(mask), Shape::Step(_)) => vec![self.any(mask)],
            (Datum::Mask(mask), Shape::Varying) => vec![self.narrow(mask)],
            (Datum::Reals(reals), _) => reals.0[..form.types().len()].into(),
        }
    }

    /// The number in every lane, as the given type has it.
    pub fn constant(&mut self, ty: Type, x: f64) -> Datum {
        match ty {
            Type::Int => Ints::uniform(self.int(x as i64)).into(),
            Type::Bool => self.truth(x != 0.0).into(),
            _ => self.real(ty, x).into(),
        }
    }

    /// `if condition then a else b`, in each lane.
    pub fn select(&mut self, shape: Shape, condition: Mask, a: Datum, b: Datum) -> Datum {
        match a {
            Datum::Ints(a) => self.select_ints(shape, condition, a, b.ints()).into(),
            Datum::Mask(a) => {
                let opposite = self.not(condition);
                let (a, b) = (self.and(condition, a), self.and(opposite, b.mask()));
                self.or(a, b).into()
            }
            Datum::Reals(a) => self.blend(condition, a, b.reals()).into(),
        }
    }

    pub fn binary(&mut self, shape: Shape, op: Binary, a: Datum, b: Datum) -> Datum {
        match a {
            Datum::Ints(a) => self.ints_binary(shape, op, a, b.ints()).into(),
            Datum::Mask(a) if op == Binary::And => self.and(a, b.mask()).into(),
            Datum::Mask(a) => self.or(a, b.mask()).into(),
            Datum::Reals(a) => self.reals_binary(op, a, b.reals()).into(),
        }
    }

    /// The sum, maximum or minimum of the lanes, in every lane.
    pub fn across(&mut self, op: Binary, datum: Datum) -> Datum {
        match datum {
            Datum::Ints(ints) => {
                let lanes = self.each(ints);
                Ints::uniform(self.fold(op, lanes)).into()
            }
            _ => self.reals_across(op, datum.reals()).into(),
        }
    }
}
